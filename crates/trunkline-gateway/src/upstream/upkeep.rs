//! Finding an instance's catalog, and keeping it fresh.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};
use trunkline_mcp::Error;

use super::catalog::Catalog;
use super::{Health, Instance, Running, Way};

/// With a similar catalog at hand, the right one is waited for only this long: some apps allow a second in all.
const SIMILAR_AFTER: Duration = Duration::from_millis(700);
/// A stale catalog is refreshed once the app has had time to start.
const REFRESH_DELAY: Duration = Duration::from_secs(3);
const CHECK_INTERVAL: Duration = Duration::from_secs(3600);

impl Instance {
    /// Lists the server now. If a client that can do everything is shown the same as this one, the catalog is kept
    /// for all clients, whose first start then launches nothing.
    pub async fn fill_catalog(self: &Arc<Self>) -> Result<usize, Error> {
        self.start().await?;
        let Some(offer) = self.offer() else { return Ok(0) };
        let other = self.catalog_for(&self.place.context.opposite()).await;
        if other.is_some_and(|other| other.lists_the_same_as(&offer.catalog)) {
            let (place, store) = (self.place.for_any_client(), &self.services.store);
            place.save(store, &offer.catalog).await.map_err(Error::not_sent)?;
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
            self.state.lock().failure = Some(Error::not_sent(error));
            self.changed.notify_waiters();
        }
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
        let silent = |_| Error::not_sent(format!("it did not list its tools within {} s", settings.start_seconds));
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
            self.publish(catalog, true).await.map_err(Error::not_sent)?;
        }
        *last = Some(began);
        Ok(())
    }
}
