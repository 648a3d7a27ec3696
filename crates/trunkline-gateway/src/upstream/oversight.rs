//! A server's time limit and its traffic log, for the servers that have either.

use std::sync::Arc;
use std::time::Duration;

use trunkline_mcp::protocol::names::method;
use trunkline_mcp::{BoxFuture, Caller, Error, ErrorKind, Json, Outcome, Provider, Request};

use super::Upstream;
use super::log::ServerLog;
use crate::{Home, Setup};

/// A longer message is cut in the log.
const TRACED_BYTES: usize = 8000;

struct Overseen {
    server: Arc<dyn Provider>,
    limit: Option<Duration>,
    log: Option<(ServerLog, Arc<Setup>)>,
}

pub(super) fn overseen(
    server: Arc<dyn Provider>,
    upstream: &Upstream,
    setup: &Arc<Setup>,
    home: &Home,
) -> Arc<dyn Provider> {
    let seconds = upstream.entry.timeout_seconds.filter(|seconds| *seconds > 0.0);
    let limit = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let log =
        setup.settings.trace.then(|| (ServerLog::open(home, &upstream.label, setup.secrets.clone()), setup.clone()));
    if limit.is_none() && log.is_none() { server } else { Arc::new(Overseen { server, limit, log }) }
}

impl Overseen {
    fn trace(&self, arrow: &str, method: &str, body: impl FnOnce() -> Json) {
        let Some((log, setup)) = &self.log else { return };
        let body = body();
        // Masking comes first, since half a secret would not be recognised.
        let masked = setup.secrets.mask_arguments(&body, body.parse().ok().as_ref(), true);
        let text = masked.text();
        log.write(&format!("{arrow} {method} {}", &text[..text.floor_char_boundary(TRACED_BYTES)]));
    }
}

impl Provider for Overseen {
    fn call<'a>(&'a self, request: Request, caller: &'a Caller) -> BoxFuture<'a, Outcome> {
        Box::pin(async move {
            let name = request.method().to_owned();
            self.trace("->", &name, || request.params.clone().into());
            let call = self.server.call(request, caller);
            let outcome = match self.limit.filter(|_| name == method::CALL_TOOL) {
                Some(limit) => tokio::time::timeout(limit, call).await.unwrap_or_else(|_| {
                    let reason = format!("it did not answer within {} s (its timeoutSeconds)", limit.as_secs_f64());
                    Err(Error::local(ErrorKind::TimedOut, reason))
                }),
                None => call.await,
            };
            self.trace("<-", &name, || outcome.as_ref().unwrap_or_else(|error| error.body()).clone().into());
            outcome
        })
    }
}
