//! An existing HTTP API as an MCP server: each operation of its OpenAPI 3.0 or 3.1 description is a tool.
//!
//! ```no_run
//! use trunkline_openapi::{Api, Options, Source};
//!
//! # async fn run() -> Result<(), Box<dyn std::error::Error>> {
//! let api = Api::load(&Source::File("openapi.yaml".into()), &Options::default()).await?;
//! trunkline_mcp::serve_stdio(api, Default::default()).await?;
//! # Ok(()) }
//! ```

#![warn(missing_docs)]

mod api;
mod body;
mod document;
mod operation;
mod parameter;
mod request;
mod response;
mod routes;
mod schema;
mod source;
mod web;

pub use api::{Api, Options, Skipped};
pub use source::Source;
