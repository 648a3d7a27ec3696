//! A language model, spoken to with MCP's types. This is the only crate that knows the provider library.

#![warn(missing_docs)]

mod conversation;
mod model;
mod sampling;
mod target;

pub use conversation::Conversation;
pub use model::{Model, Reply, Usage};
pub use target::Choice;
