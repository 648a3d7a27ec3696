//! The `trunkline` binary, used from the outside as people and their apps use it.

mod bridging;
mod support;
