//! The gateway's judgements that are best stated as tables.

mod arguments;
mod flow;
mod secrets;
mod store;
