use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use trunkline_mcp::{BoxFuture, Caller, Outcome, Provider, Request};

use crate::client::Client;
use crate::upstream::{Instance, Upstream};
use crate::{Home, Services, Setup, routes};

/// Many servers as one provider. Clones are handles to the same gateway.
#[derive(Clone)]
pub struct Gateway(Arc<Inner>);

struct Inner {
    setup: Arc<Setup>,
    services: Arc<Services>,
    /// The instances of `shared` servers, by fingerprint.
    shared: Mutex<HashMap<String, Arc<Instance>>>,
}

/// A way into the gateway, for one kind of client.
#[derive(Clone)]
pub struct Entrance {
    gateway: Gateway,
    pub(crate) only: Option<String>,
    /// For the person themselves, who would rather wait for a server than not see it.
    pub(crate) is_person: bool,
    pub(crate) is_chat: bool,
    pub(crate) app: Option<String>,
    pub(crate) approves_all: bool,
}

impl Gateway {
    /// `program` is the `trunkline` binary, which the gateway runs for its watchdog and its sandboxes.
    pub async fn open(home: Home, setup: Setup, program: Option<PathBuf>) -> io::Result<Gateway> {
        let services = Services::open(home, &setup.settings, program).await?;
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
        Entrance { gateway: self.clone(), only: None, is_person: false, is_chat: false, app: None, approves_all: false }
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
        self.0.services.close().await;
    }
}

impl Entrance {
    /// Says which app comes in here.
    pub fn for_app(self, app: Option<String>) -> Entrance {
        Entrance { app, ..self }
    }

    /// Says that a model calls and reads on the person's behalf, with no app between.
    pub fn for_chat(self) -> Entrance {
        Entrance { is_chat: true, app: Some("chat".to_owned()), ..self }
    }

    /// Says that the person themselves comes in here.
    pub fn for_person(self) -> Entrance {
        Entrance { is_person: true, ..self }
    }

    /// Lets every call through that would have asked: the person has said yes beforehand.
    pub fn approving(self, approves_all: bool) -> Entrance {
        Entrance { approves_all, ..self }
    }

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
