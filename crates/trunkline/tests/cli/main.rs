//! The `trunkline` binary, used from the outside as people and their apps use it.

mod bridging;
mod commands;
mod configuration;
mod console;
mod discovery;
mod docs;
mod failures;
mod guard;
mod host;
mod http;
mod limits;
mod lists;
mod logins;
mod neighbours;
mod processes;
mod properties;
mod resources;
mod results;
mod setup;
mod support;
mod team;
