//! The serve edge: any [`Provider`], offered to clients of every revision.

mod exchange;
mod http;
mod legacy;
mod meta;
mod modern;
mod parking;
mod pending;
mod session;
mod streams;
mod tasks;

use std::sync::Arc;

pub use self::http::{Authenticator, Body, HttpEndpoint, Refusal, serve_http};
pub use self::streams::{serve_stdio, serve_streams};
use crate::{Limits, Provider};

/// What all clients of one provider share.
struct Edge {
    provider: Arc<dyn Provider>,
    limits: Limits,
    parking: parking::Parking,
    tasks: tasks::Tasks,
}

impl Edge {
    fn new(provider: Arc<dyn Provider>, limits: Limits) -> Arc<Edge> {
        Arc::new(Edge { provider, limits, parking: parking::Parking::new(), tasks: tasks::Tasks::default() })
    }
}
