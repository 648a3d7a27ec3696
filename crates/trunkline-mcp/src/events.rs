use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use trunkline_protocol::types::{Event, Filter};

use crate::{Caller, Outcome, Request};

/// Passes a provider's events to those who are listening for them.
#[derive(Default)]
pub struct Events {
    listeners: Mutex<HashMap<u64, (Filter, Caller)>>,
    next_key: AtomicU64,
}

impl Events {
    /// Answers `subscriptions/listen`: acknowledges `filter`, then relays events until the call is dropped.
    pub async fn listen(&self, filter: Filter, caller: &Caller) -> Outcome {
        let key = self.next_key.fetch_add(1, Ordering::Relaxed);
        {
            let mut listeners = self.listeners.lock();
            caller.notify(filter.acknowledgement());
            listeners.insert(key, (filter, caller.clone()));
        }
        let _listening = crate::defer(|| drop(self.listeners.lock().remove(&key)));
        std::future::pending().await
    }

    /// Announces an event.
    pub fn emit(&self, event: &Event) {
        self.relay(event, &event.notification());
    }

    /// Announces an event in the words of the notification that brought it.
    pub(crate) fn relay(&self, event: &Event, notification: &Request) {
        for (_, caller) in self.listeners.lock().values().filter(|(filter, _)| filter.admits(event)) {
            caller.notify(notification.clone());
        }
    }
}
