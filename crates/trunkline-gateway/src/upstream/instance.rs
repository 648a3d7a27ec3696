//! One server as one client has it: what it offers, and its process or session while that runs.

use std::sync::{Arc, Weak};

use futures_util::FutureExt;
use futures_util::future::Shared;
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use trunkline_mcp::{BoxFuture, Caller, Error, rarely};

use super::catalog::Place;
use super::{Running, Upstream, supervisor};
use crate::view::{Offer, Tool};
use crate::{Services, Setup};

/// Hears that an instance offers something else than before.
pub trait Watcher: Send + Sync {
    fn offer_changed(&self);
}

pub(super) type Started = Result<Arc<Running>, Error>;

pub struct Instance {
    pub upstream: Arc<Upstream>,
    setup: Mutex<Arc<Setup>>,
    pub(super) services: Arc<Services>,
    /// For requests of the gateway's own.
    pub(super) caller: Caller,
    pub(super) place: Place,
    pub(super) state: Mutex<State>,
    /// Keeps an older catalog from being published after a newer one.
    pub(super) refreshing: tokio::sync::Mutex<Option<Instant>>,
    pub(super) stop: CancellationToken,
    pub(super) changed: Notify,
}

/// Ends a server for good when the last client or call that may use it has gone.
pub struct Lease(pub Arc<Instance>);

impl Drop for Lease {
    fn drop(&mut self) {
        self.0.stop();
    }
}

#[derive(Default)]
pub(super) struct State {
    pub offer: Option<Arc<Offer>>,
    pub running: Option<Arc<Running>>,
    starting: Option<Shared<BoxFuture<'static, Started>>>,
    pub failure: Option<Error>,
    pub is_loading: bool,
    pub is_known_to_hang: bool,
    pub roots: super::roots::Roots,
    /// The count of verdicts that the offer reflects.
    pub verdicts: u64,
    pub watchful_polls: u32,
    /// Whether a client has called this run of the server, which may therefore hold state.
    pub was_used: bool,
    /// Whether a list took too long to be waited for.
    pub is_partial: bool,
    watchers: Vec<Weak<dyn Watcher>>,
}

#[derive(Clone, Debug)]
pub enum Health {
    /// It has not been needed yet, or will start again on the next call.
    Idle,
    Starting,
    Running(Option<trunkline_mcp::Revision>),
    Failed(Error),
}

impl Instance {
    /// An instance that knows nothing yet; see [`Instance::load`].
    pub fn new(upstream: Arc<Upstream>, setup: Arc<Setup>, services: Arc<Services>, caller: &Caller) -> Arc<Instance> {
        let instance = Arc::new(Instance {
            place: Place::new(&upstream, caller),
            stop: services.stopping.child_token(),
            caller: caller.aside(),
            state: Mutex::default(),
            refreshing: Default::default(),
            changed: Notify::new(),
            upstream,
            setup: Mutex::new(setup),
            services,
        });
        let watching = instance.clone();
        tokio::spawn(instance.stop.clone().run_until_cancelled_owned(async move { watching.follow_verdicts().await }));
        instance
    }

    pub(super) fn setup(&self) -> Arc<Setup> {
        self.setup.lock().clone()
    }

    /// What to start it with: the keychain is asked now, if this server needs it.
    pub(super) async fn unlocked(&self) -> (Arc<Upstream>, Arc<Setup>) {
        if !self.upstream.is_locked {
            return (self.upstream.clone(), self.setup());
        }
        let setup = self.setup().unlocked().await;
        *self.setup.lock() = setup.clone();
        (setup.upstream(&self.upstream.name).unwrap_or(&self.upstream).clone(), setup)
    }

    /// Goes on under a new configuration in which its own entry is the same.
    pub(crate) fn reconfigure(self: &Arc<Self>, setup: &Arc<Setup>) {
        let (old, new) = (std::mem::replace(&mut *self.setup.lock(), setup.clone()), &setup.settings);
        // An offer has these two worked into its tools.
        if old.settings.arguments != new.arguments || old.settings.labels != new.labels {
            let this = self.clone();
            tokio::spawn(async move {
                let _in_order = this.refreshing.lock().await;
                if let Some(offer) = this.offer()
                    && let Err(error) = this.publish(offer.catalog.clone(), false).await
                {
                    tracing::warn!("the new settings cannot be applied to {}: {error}", this.upstream.name);
                }
            });
        }
    }

    pub(super) fn announce(&self) {
        let watchers: Vec<_> = self.state.lock().watchers.iter().filter_map(Weak::upgrade).collect();
        watchers.iter().for_each(|watcher| watcher.offer_changed());
        self.changed.notify_waiters();
    }

    pub fn watch(&self, watcher: Weak<dyn Watcher>) {
        let watchers = &mut self.state.lock().watchers;
        watchers.retain(|other| other.strong_count() > 0);
        watchers.push(watcher);
    }

    pub fn offer(&self) -> Option<Arc<Offer>> {
        self.state.lock().offer.clone()
    }

    pub fn health(&self) -> Health {
        let state = self.state.lock();
        match (&state.running, &state.starting, &state.failure) {
            (Some(running), ..) if !running.is_closed() => {
                Health::Running(running.connection.as_ref().map(|it| it.revision()))
            }
            (_, Some(_), _) => Health::Starting,
            (.., Some(failure)) => Health::Failed(failure.clone()),
            _ => Health::Idle,
        }
    }

    /// Waits until there is a catalog, or a reason why there is none.
    pub async fn settled(self: &Arc<Self>) {
        self.until(|state| state.offer.is_some() || state.failure.is_some()).await
    }

    /// [`Instance::settled`], but not for a server that has kept an earlier client waiting in vain.
    pub async fn worth_the_wait(self: &Arc<Self>) {
        self.until(|state| state.offer.is_some() || state.failure.is_some() || state.is_known_to_hang).await
    }

    async fn until(self: &Arc<Self>, is_done: impl Fn(&State) -> bool) {
        self.load();
        loop {
            let changed = self.changed.notified();
            if is_done(&self.state.lock()) {
                return;
            }
            changed.await;
        }
    }

    /// The server, if it is running.
    pub fn running(&self) -> Option<Arc<Running>> {
        self.state.lock().running.clone().filter(|running| !running.is_closed())
    }

    /// The server, for a client's call. If it has to be started, [`Instance::offer`] is live by the time this returns.
    pub async fn ready(self: &Arc<Self>) -> Started {
        self.state.lock().was_used = true;
        match self.running() {
            Some(running) => Ok(running),
            None => rarely(self.start()).await,
        }
    }

    /// The start goes on if the one who wanted it gives up.
    pub async fn start(self: &Arc<Self>) -> Started {
        let starting = {
            let mut state = self.state.lock();
            if let Some(running) = state.running.clone().filter(|running| !running.is_closed()) {
                return Ok(running);
            }
            let begin = || {
                let (report, started) = oneshot::channel();
                self.services.tasks.spawn(supervisor::run(self.clone(), report));
                started
                    .map(|started| started.unwrap_or_else(|_| Err(Error::not_sent("it was stopped"))))
                    .boxed()
                    .shared()
            };
            state.starting.get_or_insert_with(begin).clone()
        };
        starting.await
    }

    /// Records how a start has ended, in words that hold no secret.
    pub(super) fn started(&self, started: Started) -> Started {
        let started = started.map_err(|error| self.masked(error));
        if let (Err(error), None) = (&started, &self.state.lock().failure) {
            tracing::warn!(
                "the server {} is not available: {}",
                self.upstream.name,
                crate::text::harmless(&error.message())
            );
        }
        {
            let mut state = self.state.lock();
            (state.running, state.failure, state.starting) = (started.clone().ok(), started.clone().err(), None);
        }
        self.changed.notify_waiters();
        started
    }

    /// A failure on the way to the server may quote its command line or its stderr.
    pub fn masked(&self, error: Error) -> Error {
        Error::local(error.kind(), self.setup().secrets.mask(&error.message()))
    }

    /// Whether the server still defines a tool as it did when a call to it was checked.
    pub fn still_offers(&self, tool: &Tool) -> bool {
        let Some(offer) = self.offer() else { return false };
        let now = offer.tools.get(&tool.name);
        now.map_or(tool.definition.is_empty(), |now| {
            std::ptr::eq(&**now, tool)
                // Approving the call has approved its change, so the same definition is now served in full.
                || tool.change.as_ref().is_some_and(|change| now.change.is_none() && change.is_in(&offer.catalog))
                || (now.definition == tool.definition && (now.change.is_none() || now.change == tool.change))
        })
    }

    pub fn services(&self) -> &Services {
        &self.services
    }

    pub(super) async fn started_or_failed(&self) {
        let starting = self.state.lock().starting.clone();
        futures_util::future::OptionFuture::from(starting).await;
    }

    /// Ends the server for good.
    pub fn stop(&self) {
        self.stop.cancel();
    }
}
