use std::sync::Arc;

pub use futures_util::future::BoxFuture;

use crate::{Caller, Outcome, Request};

/// Anything that answers MCP requests: a [`Server`](crate::Server), a [`Connection`](crate::Connection) to one, or
/// a gateway over many.
///
/// A provider sees one shape of the protocol, the newest, whatever its caller speaks:
///
/// - `server/discover` stands for the handshake.
/// - `subscriptions/listen` is a call that stays open and emits events through its caller; see
///   [`Events`](crate::Events).
/// - A question is awaited with [`Caller::ask`], or returned as an `input_required` result.
/// - A call is cancelled by dropping its future.
/// - A legacy client's `notifications/roots/list_changed` comes as a call whose result is ignored.
pub trait Provider: Send + Sync + 'static {
    /// Answers one request.
    fn call<'a>(&'a self, request: Request, caller: &'a Caller) -> BoxFuture<'a, Outcome>;
}

impl<P: Provider + ?Sized> Provider for Arc<P> {
    fn call<'a>(&'a self, request: Request, caller: &'a Caller) -> BoxFuture<'a, Outcome> {
        (**self).call(request, caller)
    }
}
