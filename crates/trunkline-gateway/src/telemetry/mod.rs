//! What an operator sees of a running gateway. Metrics and traces are off unless they are configured.

mod metrics;
mod traces;

use std::sync::Arc;

use tokio_util::task::TaskTracker;
use trunkline_mcp::protocol::names::method;
use trunkline_mcp::{BoxFuture, Caller, Outcome, Provider, Request, rarely};

pub use self::metrics::Metrics;
pub(crate) use self::traces::Traces;
use crate::{Entrance, Services};

/// An entrance whose requests are counted and traced, and on a team's audit before they are answered.
pub struct Observed {
    entrance: Entrance,
    services: Arc<Services>,
    is_counted: bool,
}

impl Observed {
    /// `is_counted` keeps [`Services::in_flight`].
    pub fn new(entrance: Entrance, services: Arc<Services>, is_counted: bool) -> Observed {
        Observed { entrance, services, is_counted }
    }
}

impl Provider for Observed {
    fn call<'a>(&'a self, mut request: Request, caller: &'a Caller) -> BoxFuture<'a, Outcome> {
        let Services { traces, store, audit, in_flight, .. } = &*self.services;
        // A subscription never ends, so there is no waiting for it.
        if !(self.is_counted || traces.is_some() || store.is_shared()) || request.method() == method::LISTEN {
            return self.entrance.call(request, caller);
        }
        let (counted, span) = (TaskTracker::token(in_flight), traces.as_ref().and_then(|it| it.begin(&mut request)));
        let answering = self.entrance.call(request, caller);
        Box::pin(async move {
            let outcome = answering.await;
            if store.is_shared() {
                // If this fails the record is still on disk, and follows when the store is back.
                let _ = rarely(audit.ship()).await;
            }
            span.into_iter().for_each(|mut span| span.settle(&outcome));
            drop(counted);
            outcome
        })
    }
}
