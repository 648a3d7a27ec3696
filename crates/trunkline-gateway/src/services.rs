use std::io;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::future::OptionFuture;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use trunkline_mcp::{BoxFuture, Object, Request, Seal, random_hex, unguessable};

use crate::audit::Audit;
use crate::config::names_in;
use crate::config::variables::SECRET;
use crate::context::Meanings;
use crate::login::Vault;
use crate::pins::Neighbours;
use crate::telemetry::{Metrics, Traces};
use crate::upstream::watchdog::Watchdog;
use crate::{Home, Setup, Store};

const TIDY_INTERVAL: Duration = Duration::from_secs(600);

/// Puts an elicitation to the person at the gateway's own terminal.
pub type Terminal = Box<dyn Fn(Request) -> BoxFuture<'static, Option<Object>> + Send + Sync>;

/// What lasts as long as the gateway, whatever its configuration.
pub struct Services {
    pub home: Home,
    pub store: Store,
    pub audit: Audit,
    pub meanings: Meanings,
    /// Set where a person is watching, for approvals that a client cannot ask for.
    pub terminal: OnceLock<Terminal>,
    /// The requests over HTTP that are being answered.
    pub in_flight: TaskTracker,
    pub(crate) vault: Arc<Vault>,
    pub(crate) neighbours: Neighbours,
    pub(crate) traces: Option<Traces>,
    pub(crate) program: Option<PathBuf>,
    pub(crate) watchdog: Watchdog,
    pub(crate) stopping: CancellationToken,
    /// What must end before the process does.
    pub(crate) tasks: TaskTracker,
    secret: OnceCell<(String, Seal)>,
}

impl Services {
    pub(crate) async fn open(home: Home, setup: &Setup, program: Option<PathBuf>) -> io::Result<Arc<Services>> {
        let Setup { settings, surroundings, .. } = setup;
        let expand = |text: &String| {
            if names_in(text).iter().any(|name| name.starts_with(SECRET)) {
                surroundings.vault.unlock();
            }
            surroundings.expand(text).map_err(io::Error::other)
        };
        let (store, audit_folder) = match settings.store.as_ref().map(expand).transpose()? {
            None => (Store::open(&home).await?, "audit".to_owned()),
            Some(url) => {
                let store = Store::connect(&url).await?;
                // Whatever is in this folder is shipped, so it holds neither the person's own audit nor another team's.
                let id = store.shelf("store", "").get_or_put("id", || random_hex(8)).await?;
                (store, format!("audit-{id}"))
            }
        };
        let collector = settings.otlp_endpoint.as_ref().map(expand).transpose()?;
        let traces = collector.map(|url| Traces::new(&url)).transpose();
        let tasks = TaskTracker::new();
        let services = Arc::new(Services {
            audit: Audit::new(
                home.state.join(audit_folder),
                store.clone(),
                settings.max_audit_bytes,
                settings.metrics.then(Metrics::default),
            ),
            in_flight: TaskTracker::new(),
            vault: Vault::new(store.clone(), &home, tasks.clone()),
            traces: traces.map_err(|error| io::Error::other(format!("otlpEndpoint: {error}")))?,
            meanings: Meanings::new(&settings.search, &home, store.clone()),
            neighbours: Neighbours::default(),
            terminal: OnceLock::new(),
            watchdog: Watchdog::new(program.clone()),
            stopping: CancellationToken::new(),
            tasks,
            secret: OnceCell::new(),
            program,
            store,
            home,
        });
        let background = services.clone();
        let chores = async move {
            let (audit, exporting) = (&background.audit, background.traces.as_ref().map(Traces::keep_exporting));
            tokio::join!(audit.keep_synced(), audit.ship_leftovers(), background.tidy(), OptionFuture::from(exporting))
        };
        tokio::spawn(services.stopping.clone().run_until_cancelled_owned(chores));
        Ok(services)
    }

    async fn tidy(&self) {
        let mut pause = Duration::from_secs(20);
        loop {
            tokio::time::sleep(std::mem::replace(&mut pause, TIDY_INTERVAL)).await;
            let _ = self.store.sweep().await.inspect_err(|error| tracing::warn!("{error}"));
        }
    }

    /// A secret that all gateways on this store share.
    pub(crate) async fn secret(&self) -> io::Result<&str> {
        Ok(&self.secret_and_seal().await?.0)
    }

    pub(crate) async fn seal(&self) -> io::Result<&Seal> {
        Ok(&self.secret_and_seal().await?.1)
    }

    async fn secret_and_seal(&self) -> io::Result<&(String, Seal)> {
        let load = async || {
            let secret = self.store.shelf("store", "").get_or_put("secret", || unguessable() + &unguessable()).await?;
            Ok((secret.clone(), Seal::new(secret)))
        };
        self.secret.get_or_try_init(load).await
    }

    /// Replicas must share their keys, and it is the operator who should hear of it first.
    pub fn warn_of_missing_keys(&self) {
        if self.store.is_shared()
            && let Err(error) = self.vault.seal()
        {
            tracing::warn!("nobody can sign in to a server: {error}");
        }
        if self.store.is_shared() && std::env::var_os("TRUNKLINE_TOKEN").is_none() {
            tracing::warn!("TRUNKLINE_TOKEN is not set, so the owner's token works on this replica only");
        }
    }

    pub(crate) async fn close(&self) {
        self.stopping.cancel();
        self.tasks.close();
        self.tasks.wait().await;
        self.audit.sync().await;
        OptionFuture::from(self.traces.as_ref().map(Traces::export)).await;
    }
}
