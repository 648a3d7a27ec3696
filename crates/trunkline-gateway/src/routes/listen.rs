//! Subscriptions, which outlast restarts of the servers behind them.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use trunkline_mcp::protocol::names::method;
use trunkline_mcp::types::{Event, Filter};
use trunkline_mcp::{Call, Caller, Error, Outcome, Request, Signal, Step};

use super::resources;
use crate::client::Client;
use crate::view::{Located, View};

/// One resource that a client watches.
struct Watch {
    view: Arc<View>,
    located: Located,
    call: Call,
}

pub async fn listen(client: Arc<Client>, request: &Request, caller: &Caller) -> Outcome {
    let mut filter = Filter::of(request)?;
    let wanted = std::mem::take(&mut filter.resource_subscriptions);
    let limit = client.setup.settings.max_calls_in_flight;
    if wanted.len() > limit {
        return Err(Error::invalid_params(format!("a subscription may name {limit} resources (maxCallsInFlight)")));
    }
    let opened = join_all(wanted.iter().map(async |uri| {
        let (view, located) = resources::locate_permitted(&client, uri, caller).await.ok()?;
        Some(Watch { call: subscribe(&view, &located, caller).await?, view, located })
    }));
    let (granted, watches): (Vec<_>, Vec<_>) =
        wanted.iter().zip(opened.await).filter_map(|(uri, watch)| Some((uri.clone(), watch?))).unzip();
    filter.resource_subscriptions = granted;
    // Holding the client would keep servers alive that an edit has removed.
    let events = client.events.clone();
    drop(client);
    // The acknowledgement goes out when the first future is first polled, before any update can.
    tokio::join!(biased; events.listen(filter, caller), join_all(watches.into_iter().map(|watch| watch.relay(caller))))
        .0
}

/// `None` unless the server agrees.
async fn subscribe(view: &View, located: &Located, caller: &Caller) -> Option<Call> {
    let served = Some(&view.servers[located.server])
        .filter(|served| served.offer.capabilities.has(&["resources", "subscribe"]))?;
    let running = served.instance.ready().await.ok()?;
    let mut call = Call::to(running.provider.clone(), Filter::resource(&located.uri).request(), caller.aside());
    let Step::Signal(Signal::Notify(first)) = call.step().await else { return None };
    Filter::of(&first).is_ok_and(|granted| !granted.resource_subscriptions.is_empty()).then_some(call)
}

impl Watch {
    async fn relay(mut self, caller: &Caller) {
        loop {
            let mut pause = Duration::from_millis(250);
            let mut update = match self.call.step().await {
                Step::Signal(Signal::Notify(update)) if update.method() == method::RESOURCE_UPDATED => update,
                Step::Signal(_) => continue,
                Step::Done(_) => loop {
                    tokio::time::sleep(pause).await;
                    pause = (pause * 2).min(Duration::from_secs(30));
                    if let Some(call) = subscribe(&self.view, &self.located, caller).await {
                        self.call = call;
                        // It may have changed while nobody was listening.
                        break Event::ResourceUpdated(self.located.uri.clone()).notification();
                    }
                },
            };
            if self.located.is_aliased {
                self.view.alias_member(self.located.server, &mut update.params, "uri");
            }
            caller.notify(update);
        }
    }
}
