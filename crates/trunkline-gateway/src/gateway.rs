use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use trunkline_mcp::protocol::names::method;
use trunkline_mcp::{BoxFuture, Caller, Identity, Outcome, Provider, Request};

use crate::access::{APP_CLAIM, PROFILE_CLAIM};
use crate::client::{Client, Seat};
use crate::hosts::Host;
use crate::upstream::{Instance, Lease, Upstream};
use crate::{Home, Services, Setup, routes};

/// Many servers as one provider. Clones are handles to the same gateway.
#[derive(Clone)]
pub struct Gateway(Arc<Inner>);

struct Inner {
    setup: Mutex<Arc<Setup>>,
    /// The clients to tell of a new configuration.
    seats: Mutex<Vec<Weak<Seat>>>,
    services: Arc<Services>,
    /// The instances of `shared` servers, by fingerprint.
    shared: Mutex<HashMap<String, Arc<Lease>>>,
}

/// A way into the gateway, for one kind of client.
#[derive(Clone)]
pub struct Entrance {
    pub(crate) gateway: Gateway,
    profile: Option<String>,
    pub(crate) only: Option<String>,
    /// For the person themselves, who would rather wait for a server than not see it.
    pub(crate) is_person: bool,
    pub(crate) is_chat: bool,
    app: Option<String>,
    pub(crate) approves_all: bool,
}

impl Gateway {
    /// `program` is the `trunkline` binary, which the gateway runs for its watchdog and its sandboxes.
    pub async fn open(home: Home, setup: Setup, program: Option<PathBuf>) -> io::Result<Gateway> {
        let services = Services::open(home, &setup, program).await?;
        Ok(Gateway(Arc::new(Inner {
            setup: Mutex::new(Arc::new(setup)),
            seats: Mutex::default(),
            services,
            shared: Mutex::default(),
        })))
    }

    pub fn setup(&self) -> Arc<Setup> {
        self.0.setup.lock().clone()
    }

    pub fn services(&self) -> &Arc<Services> {
        &self.0.services
    }

    /// The entrance for apps.
    pub fn entrance(&self) -> Entrance {
        Entrance {
            gateway: self.clone(),
            profile: None,
            only: None,
            is_person: false,
            is_chat: false,
            app: None,
            approves_all: false,
        }
    }

    pub(crate) fn instance(&self, upstream: &Arc<Upstream>, setup: &Arc<Setup>, caller: &Caller) -> Arc<Lease> {
        let make = || Arc::new(Lease(Instance::new(upstream.clone(), setup.clone(), self.0.services.clone(), caller)));
        match upstream.entry.shared {
            true => self.0.shared.lock().entry(upstream.fingerprint.clone()).or_insert_with(make).clone(),
            false => make(),
        }
    }

    /// Puts another configuration in force. Calls in flight end under the one that they began with.
    pub fn apply(&self, setup: Arc<Setup>) {
        *self.0.setup.lock() = setup.clone();
        let is_kept = |lease: &Lease| setup.upstreams.iter().any(|upstream| upstream.is_same_as(&lease.0.upstream));
        self.0.shared.lock().retain(|_, lease| is_kept(lease));
        self.0.shared.lock().values().for_each(|lease| lease.0.reconfigure(&setup));
        let seats: Vec<_> = self.0.seats.lock().iter().filter_map(Weak::upgrade).collect();
        seats.iter().for_each(|seat| seat.renew());
    }

    /// Puts the configuration in force with its keys from the keychain, and gives it. Until then their names stand in.
    pub async fn unlock(&self) -> Arc<Setup> {
        while let locked = self.setup()
            && locked.is_locked
        {
            let unlocked = locked.unlocked().await;
            if Arc::ptr_eq(&locked, &self.setup()) {
                self.apply(unlocked);
            }
        }
        self.setup()
    }

    /// Ends every server's process or session, and waits until they have ended.
    pub async fn close(&self) {
        self.0.services.close().await;
    }
}

impl Entrance {
    /// Says which app comes in here.
    pub fn for_app(self, app: Option<String>) -> Entrance {
        // `Cursor` must not escape the rules for `cursor`.
        let known = |app: &str| Host::ALL.into_iter().find(|host| host.name().eq_ignore_ascii_case(app));
        Entrance { app: app.map(|app| known(&app).map_or(app, |host| host.name().to_owned())), ..self }
    }

    /// Says that a model calls and reads on the person's behalf, with no app between.
    pub fn for_chat(self) -> Entrance {
        Entrance { is_chat: true, app: Some("chat".to_owned()), ..self }
    }

    /// Says that the person themselves comes in here.
    pub fn for_person(self) -> Entrance {
        Entrance { is_person: true, ..self }
    }

    /// Says which profile applies here.
    pub fn with_profile(self, profile: Option<String>) -> Entrance {
        Entrance { profile, ..self }
    }

    /// Lets every call through that would have asked: the person has said yes beforehand.
    pub fn approving(self, approves_all: bool) -> Entrance {
        Entrance { approves_all, ..self }
    }

    /// Offers just this server, with its names unchanged.
    pub fn only(self, server: &str) -> Entrance {
        Entrance { only: Some(server.to_owned()), ..self }
    }

    pub(crate) fn app_of(&self, identity: Option<&Identity>) -> Option<String> {
        claim(identity, APP_CLAIM).or(self.app.as_deref()).map(str::to_owned)
    }

    /// The servers and rules of someone who comes in here. Their token's app and profile come before the entrance's.
    pub fn setup_for(&self, identity: Option<&Identity>) -> Arc<Setup> {
        let profile = claim(identity, PROFILE_CLAIM).or(self.profile.as_deref());
        self.gateway.setup().for_app(self.app_of(identity).as_deref(), profile, self.is_person)
    }

    /// What the gateway holds for the client behind `caller`.
    pub fn client(&self, caller: &Caller) -> Arc<Client> {
        let take_seat = || {
            let (seat, mut seats) = (Seat::new(self, caller), self.gateway.0.seats.lock());
            seats.retain(|other| other.strong_count() > 0);
            seats.push(Arc::downgrade(&seat));
            seat
        };
        caller.peer().state(take_seat).client()
    }
}

fn claim<'a>(identity: Option<&'a Identity>, name: &str) -> Option<&'a str> {
    identity?.claims.get(name)?.as_str()
}

impl Provider for Entrance {
    fn call<'a>(&'a self, request: Request, caller: &'a Caller) -> BoxFuture<'a, Outcome> {
        let client = self.client(caller);
        let is_listing =
            || request.method().ends_with("/list") || matches!(request.method(), method::DISCOVER | method::LISTEN);
        if !client.setup.is_locked || is_listing() {
            return routes::answer(client, request, caller);
        }
        // The guard must know every server's secrets before anything is sent to one.
        Box::pin(async move {
            self.gateway.unlock().await;
            routes::answer(self.client(caller), request, caller).await
        })
    }
}
