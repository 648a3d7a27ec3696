//! Trunkline's gateway: many MCP servers as one provider, with every call checked and recorded.
//!
//! It knows nothing of wire revisions, terminals or HTML. The `trunkline` binary is its only user, so its interface
//! is not stable.

pub mod access;
pub mod client;
pub mod config;
mod docs;
mod gateway;
pub mod home;
mod local;
mod routes;
pub mod secrets;
mod setup;
pub mod store;
mod suggest;
pub mod text;
pub mod upstream;
pub mod view;

pub use gateway::{Entrance, Gateway, Services};
pub use home::Home;
pub use local::Local;
pub use routes::Target;
pub use setup::Setup;
pub use store::Store;
pub use suggest::{nearest, unknown};
