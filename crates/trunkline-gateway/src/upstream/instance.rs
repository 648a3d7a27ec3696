//! One server as one client has it: what it offers, and its process or session while that runs.

use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::Shared;
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;
use trunkline_mcp::{BoxFuture, Caller, Error, ErrorKind};

use super::catalog::{Catalog, Place};
use super::{Running, Upstream, Way, supervisor};
use crate::view::{Offer, Tool};
use crate::{Services, Setup};

/// With a similar catalog at hand, the right one is waited for only this long: some apps allow a second in all.
const SIMILAR_AFTER: Duration = Duration::from_millis(700);
/// A stale catalog is refreshed once the app has had time to start.
const REFRESH_DELAY: Duration = Duration::from_secs(3);
const CHECK_INTERVAL: Duration = Duration::from_secs(3600);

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
    failure: Option<Error>,
    is_loading: bool,
    is_known_to_hang: bool,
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

    /// Lists the server now. If a client that can do everything is shown the same as this one, the catalog is kept
    /// for all clients, whose first start then launches nothing.
    pub async fn fill_catalog(self: &Arc<Self>) -> Result<usize, Error> {
        self.start().await?;
        let Some(offer) = self.offer() else { return Ok(0) };
        let other = self.catalog_for(&self.place.context.opposite()).await;
        if other.is_some_and(|other| other.lists_the_same_as(&offer.catalog)) {
            let (place, store) = (self.place.for_any_client(), &self.services.store);
            place.save(store, &offer.catalog).await.map_err(|error| Error::local(ErrorKind::NotSent, error))?;
        }
        Ok(offer.tools.len())
    }

    /// Begins to find the catalog in the background, and to keep it fresh.
    pub fn load(self: &Arc<Self>) {
        if !std::mem::replace(&mut self.state.lock().is_loading, true) {
            tokio::spawn(self.stop.clone().run_until_cancelled_owned(self.clone().keep_catalog()));
        }
    }

    async fn keep_catalog(self: Arc<Self>) {
        let store = &self.services.store;
        let load = async || {
            // The built-in server costs nothing to start, and its folder may have changed.
            let is_kept = matches!(self.upstream.way, Ok(Way::Process(_) | Way::Remote { .. } | Way::OpenApi(_)))
                && self.is_pinned().await;
            self.place
                .load(store)
                .await
                .inspect_err(|error| tracing::warn!("{error}"))
                .ok()
                .flatten()
                .filter(|_| is_kept)
        };
        match load().await {
            Some(stored) => {
                let is_stale = stored.is_stale();
                self.publish_stored(stored.catalog).await;
                sleep(if is_stale { REFRESH_DELAY } else { CHECK_INTERVAL }).await;
            }
            None => {
                if !tokio::time::timeout(SIMILAR_AFTER, self.start()).await.is_ok_and(|started| started.is_ok())
                    && self.is_pinned().await
                    && let Ok(Some(similar)) = self.place.load_similar(store).await
                {
                    self.publish_stored(similar.catalog).await;
                }
                let hanging = store.shelf("hanging", "").lasting(CHECK_INTERVAL);
                if matches!(self.health(), Health::Starting)
                    && let Ok(Some(true)) = hanging.get(&self.upstream.fingerprint).await
                {
                    self.state.lock().is_known_to_hang = true;
                    self.changed.notify_waiters();
                }
                sleep(REFRESH_DELAY).await;
                if self.offer().is_none() && matches!(self.health(), Health::Starting) {
                    let _ = hanging.put(&self.upstream.fingerprint, &true).await;
                }
            }
        }
        let mut pause = Duration::from_secs(2);
        loop {
            let is_due = load().await.is_none_or(|stored| stored.is_stale());
            let has_failed = is_due && self.start().await.is_err();
            if is_due && !has_failed {
                self.refresh(CHECK_INTERVAL).await;
            }
            // An outage ends by itself. A program that cannot start is tried again when it is called.
            let is_outage = has_failed && matches!(self.upstream.way, Ok(Way::Remote { .. } | Way::OpenApi(_)));
            pause = if is_outage { (pause * 2).min(Duration::from_secs(60)) } else { CHECK_INTERVAL };
            sleep(pause).await;
        }
    }

    async fn publish_stored(&self, catalog: Catalog) {
        let _in_order = self.refreshing.lock().await;
        if self.offer().is_none()
            && let Err(error) = self.publish(catalog, false).await
        {
            self.state.lock().failure = Some(Error::local(ErrorKind::NotSent, error));
            self.changed.notify_waiters();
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
            None => Box::pin(self.start()).await,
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
                    .map(|started| started.unwrap_or_else(|_| Err(Error::local(ErrorKind::NotSent, "it was stopped"))))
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

    /// Lists the running server again, unless that was done within `max_age`.
    pub async fn refresh(&self, max_age: Duration) {
        let Some(running) = self.running() else { return };
        if let Err(error) = self.fetch(&running, max_age).await {
            tracing::warn!("the server {} cannot be listed: {}", self.upstream.name, self.masked(error));
        }
    }

    pub(super) async fn fetch(&self, running: &Running, max_age: Duration) -> Result<(), Error> {
        let (wanted, mut last) = (Instant::now(), self.refreshing.lock().await);
        if last.is_some_and(|last| last + max_age > wanted) {
            return Ok(());
        }
        let (began, before, setup) = (Instant::now(), self.offer(), self.setup());
        let settings = &setup.settings;
        let nothing = Catalog::default();
        let known = before.as_ref().map_or(&nothing, |offer| &offer.catalog);
        let fetching = Catalog::fetch(running, &self.caller, settings.max_tools_per_server, known, last.is_none());
        let silent = |_| {
            Error::local(ErrorKind::NotSent, format!("it did not list its tools within {} s", settings.start_seconds))
        };
        let (catalog, is_partial) =
            tokio::time::timeout(Duration::from_secs(settings.start_seconds), fetching).await.map_err(silent)??;
        self.state.lock().is_partial = is_partial;
        let is_new = before.is_none() || catalog != *known;
        // What changes while a server runs may hold for this client alone.
        if last.is_none()
            && let Ok(Some(own)) = self.place.load(&self.services.store).await
            && own.catalog.tools != catalog.tools
        {
            let _ = self.place.outdate_all(&self.services.store).await;
        }
        if (is_new || last.is_none_or(|last| last.elapsed() >= CHECK_INTERVAL))
            && let Err(error) = self.place.save(&self.services.store, &catalog).await
        {
            tracing::warn!("the catalog of {} is not kept: {error}", self.upstream.name);
        }
        // A stored catalog that waits for review may only be meant for this kind of client, which takes a live look.
        if is_new || (last.is_none() && self.awaits_verdict()) {
            self.publish(catalog, true).await.map_err(|error| Error::local(ErrorKind::NotSent, error))?;
        }
        *last = Some(began);
        Ok(())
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
