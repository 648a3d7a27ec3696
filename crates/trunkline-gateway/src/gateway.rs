use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use trunkline_mcp::{BoxFuture, Caller, Outcome, Provider, Request};

use crate::client::Client;
use crate::upstream::watchdog::Watchdog;
use crate::upstream::{Instance, Upstream};
use crate::{Home, Setup, Store, routes};

/// Many servers as one provider. Clones are handles to the same gateway.
#[derive(Clone)]
pub struct Gateway(Arc<Inner>);

struct Inner {
    setup: Arc<Setup>,
    services: Arc<Services>,
    /// The instances of `shared` servers, by fingerprint.
    shared: Mutex<HashMap<String, Arc<Instance>>>,
}

/// What lasts as long as the gateway, whatever its configuration.
pub struct Services {
    pub home: Home,
    pub store: Store,
    pub(crate) watchdog: Watchdog,
    pub(crate) stopping: CancellationToken,
    /// What must end before the process does.
    pub(crate) tasks: TaskTracker,
}

/// A way into the gateway, for one kind of client.
#[derive(Clone)]
pub struct Entrance {
    gateway: Gateway,
    pub(crate) only: Option<String>,
    /// For the person themselves, who would rather wait for a server than not see it.
    pub(crate) is_person: bool,
}

impl Gateway {
    /// `program` is the `trunkline` binary, which the gateway runs for its watchdog.
    pub async fn open(home: Home, setup: Setup, program: Option<PathBuf>) -> io::Result<Gateway> {
        let services = Arc::new(Services {
            store: Store::open(&home).await?,
            watchdog: Watchdog::new(program),
            stopping: CancellationToken::new(),
            tasks: TaskTracker::new(),
            home,
        });
        tokio::spawn(services.stopping.clone().run_until_cancelled_owned(tidy(services.clone())));
        Ok(Gateway(Arc::new(Inner { setup: Arc::new(setup), services, shared: Mutex::default() })))
    }

    pub fn setup(&self) -> Arc<Setup> {
        self.0.setup.clone()
    }

    pub fn services(&self) -> &Arc<Services> {
        &self.0.services
    }

    /// The entrance for apps.
    pub fn entrance(&self) -> Entrance {
        Entrance { gateway: self.clone(), only: None, is_person: false }
    }

    pub(crate) fn instance(&self, upstream: &Arc<Upstream>, setup: &Arc<Setup>, caller: &Caller) -> Arc<Instance> {
        let make = || Instance::new(upstream.clone(), setup.clone(), self.0.services.clone(), caller);
        match upstream.entry.shared {
            true => self.0.shared.lock().entry(upstream.fingerprint.clone()).or_insert_with(make).clone(),
            false => make(),
        }
    }

    /// Ends every server's process or session, and waits until they have ended.
    pub async fn close(&self) {
        self.0.services.stopping.cancel();
        self.0.services.tasks.close();
        self.0.services.tasks.wait().await;
    }
}

async fn tidy(services: Arc<Services>) {
    loop {
        tokio::time::sleep(Duration::from_secs(600)).await;
        let _ = services.store.sweep().await.inspect_err(|error| tracing::warn!("{error}"));
    }
}

impl Entrance {
    /// Offers just this server, with its names unchanged.
    pub fn only(self, server: &str) -> Entrance {
        Entrance { only: Some(server.to_owned()), ..self }
    }

    /// What the gateway holds for the client behind `caller`.
    pub fn client(&self, caller: &Caller) -> Arc<Client> {
        caller.peer().state(|| Client::new(&self.gateway, self, caller))
    }
}

impl Provider for Entrance {
    fn call<'a>(&'a self, request: Request, caller: &'a Caller) -> BoxFuture<'a, Outcome> {
        routes::answer(self.client(caller), request, caller)
    }
}
