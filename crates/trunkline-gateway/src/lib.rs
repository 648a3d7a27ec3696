//! Trunkline's gateway: many MCP servers as one provider, with every call checked and recorded.
//!
//! It knows nothing of wire formats or terminals. The `trunkline` binary is its only user, so its interface
//! is not stable.

pub mod access;
pub mod apps;
pub mod audit;
pub mod client;
pub mod config;
pub mod context;
mod docs;
mod gateway;
pub mod guard;
pub mod home;
pub mod hosts;
mod live;
mod local;
pub mod login;
pub mod model;
pub mod pins;
pub mod review;
mod routes;
pub mod sandbox;
pub mod secrets;
mod services;
mod setup;
pub mod store;
mod suggest;
pub mod telemetry;
pub mod text;
pub mod upstream;
pub mod view;

pub use gateway::{Entrance, Gateway};
pub use home::Home;
pub use local::Local;
pub use routes::{Miss, Target};
pub use services::Services;
pub use setup::Setup;
pub use store::Store;
pub use suggest::{nearest, unknown};
