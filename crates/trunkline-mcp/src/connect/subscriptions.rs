//! `subscriptions/listen`, for a legacy server that has only `resources/subscribe`.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use trunkline_protocol::names::method;
use trunkline_protocol::types::Filter;

use super::Connection;
use crate::support::spawn_if_running;
use crate::{Caller, Outcome, Request, object};

/// How many listeners each URI has.
#[derive(Default)]
pub(super) struct Subscriptions(Arc<Mutex<HashMap<String, usize>>>);

impl Connection {
    pub(super) async fn listen(&self, request: &Request, caller: &Caller) -> Outcome {
        let mut filter = Filter::of(request)?;
        if !self.capabilities.has(&["resources", "subscribe"]) {
            filter.resource_subscriptions.clear();
        }
        let mut held = Vec::new();
        for uri in filter.resource_subscriptions.clone() {
            *self.subscriptions.0.lock().entry(uri.clone()).or_default() += 1;
            let subscribe = Request::new(method::SUBSCRIBE, object! { "uri" => uri.as_str() });
            held.push(crate::defer(move || self.release(uri)));
            self.link.request(subscribe, &self.inbox).await?;
        }
        tokio::select! {
            outcome = self.inbox.events.listen(filter, caller) => outcome,
            end = self.closed() => Err(end),
        }
    }

    fn release(&self, uri: String) {
        let (counts, link, inbox) = (self.subscriptions.0.clone(), self.link.clone(), self.inbox.clone());
        // The count falls in the task, so that a listener who takes this one's place at once is not unsubscribed.
        spawn_if_running(async move {
            let is_last = {
                let mut counts = counts.lock();
                counts.get_mut(&uri).into_iter().for_each(|count| *count -= 1);
                counts.get(&uri) == Some(&0) && counts.remove(&uri).is_some()
            };
            if is_last {
                let _ = link.request(Request::new(method::UNSUBSCRIBE, object! { "uri" => uri }), &inbox).await;
            }
        });
    }
}
