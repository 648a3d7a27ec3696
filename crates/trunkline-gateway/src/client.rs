//! What the gateway holds for one client.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::future::join_all;
use indexmap::IndexMap;
use parking_lot::Mutex;
use tokio::time::Instant;
use trunkline_mcp::protocol::names::extension;
use trunkline_mcp::{Caller, Events, Identity, Json};

use crate::context::{self, Budget, Context};
use crate::gateway::Entrance;
use crate::guard::flow::Flow;
use crate::guard::policy::Who;
use crate::guard::subject::Subject;
use crate::upstream::{Instance, Watcher};
use crate::view::{Audience, List, View};
use crate::{Gateway, Services, Setup};

/// How long the handshake and the first list together wait for servers whose catalogs are not stored.
const FIRST_WAIT: Duration = Duration::from_millis(4800);
const REVIEW_WAIT: Duration = Duration::from_millis(150);
const MOST_LINKS: usize = 10_000;

pub struct Client {
    pub setup: Arc<Setup>,
    pub services: Arc<Services>,
    /// The app, as `--app` says.
    pub app: Option<String>,
    /// What the client calls itself.
    pub agent: String,
    identity: Option<Identity>,
    /// The person has said yes beforehand, as with `call --yes`.
    pub approves_all: bool,
    pub(crate) flow: Mutex<Flow>,
    pub instances: Vec<Arc<Instance>>,
    pub audience: Audience,
    pub context: Context,
    pub events: Events,
    /// Set until the client has been told that its servers' state was lost.
    pub has_lapsed: AtomicBool,
    /// The servers that results have linked to URIs of, oldest first.
    links: Mutex<IndexMap<String, String>>,
    /// `None` where the client would rather wait than see less.
    patience: Option<Instant>,
    is_settled: AtomicBool,
    views: Mutex<Views>,
    this: Weak<Client>,
}

#[derive(Default)]
struct Views {
    current: Option<Arc<View>>,
    seniors: Vec<String>,
    /// The view that the client knows, while the news of a later one has not gone out.
    outdated: Option<Arc<View>>,
}

impl Client {
    pub fn new(gateway: &Gateway, entrance: &Entrance, caller: &Caller) -> Arc<Client> {
        let setup = gateway.setup();
        let upstreams =
            setup.upstreams.iter().filter(|upstream| entrance.only.as_ref().is_none_or(|only| *only == upstream.name));
        let instances: Vec<_> = upstreams.map(|upstream| gateway.instance(upstream, &setup, caller)).collect();
        let agent: String = caller.client_info().map(|info| info.name.chars().take(100).collect()).unwrap_or_default();
        let context = match entrance.is_chat {
            true => Context::for_chat(&setup.settings),
            false => Context::new(&setup.settings, entrance.app.as_deref(), &agent, entrance.is_person),
        };
        let client = Arc::new_cyclic(|this| Client {
            audience: Audience {
                is_direct: entrance.only.is_some(),
                shows_apps: caller.capabilities().has_extension(extension::APPS),
                gets_handles: context.direct != Budget::default(),
            },
            context,
            services: gateway.services().clone(),
            app: entrance.app.clone(),
            agent,
            identity: caller.identity().cloned(),
            approves_all: entrance.approves_all,
            flow: Mutex::default(),
            events: Events::default(),
            has_lapsed: AtomicBool::new(caller.peer().has_lapsed()),
            links: Mutex::default(),
            patience: (!entrance.is_person).then(|| Instant::now() + FIRST_WAIT),
            is_settled: AtomicBool::new(false),
            views: Mutex::default(),
            this: this.clone(),
            instances,
            setup,
        });
        for instance in &client.instances {
            instance.watch(client.this.clone());
            // A person's command may need just one server.
            if !entrance.is_person {
                instance.load();
            }
        }
        client
    }

    /// The view as it is now.
    pub fn view(&self) -> Arc<View> {
        let who = Who { app: self.app.as_deref(), identity: self.identity.as_ref() };
        let denial = |subject: Subject<'_>| Some(self.setup.policy.denial(subject, who)?.name.clone());
        let Views { current, seniors, .. } = &mut *self.views.lock();
        current.get_or_insert_with(|| Arc::new(View::new(&self.instances, seniors, self.audience, denial))).clone()
    }

    /// One of a view's lists, as this client gets it.
    pub fn list<'v>(&self, view: &'v View, list: List) -> &'v Json {
        if list == List::Tools { context::tool_list(self, view) } else { view.list(list) }
    }

    /// The server whose prefix a name has.
    pub fn server_prefixing(&self, name: &str) -> Option<&Arc<Instance>> {
        let has = |instance: &&Arc<Instance>| {
            name.strip_prefix(&instance.upstream.label).is_some_and(|rest| rest.starts_with("__"))
        };
        self.instances.iter().filter(has).max_by_key(|instance| instance.upstream.label.len())
    }

    /// The view as soon as it has what is wanted, and else once it has settled.
    pub async fn view_with(&self, has_it: impl Fn(&View) -> bool) -> Arc<View> {
        loop {
            match tokio::time::timeout(Duration::from_millis(250), self.settled_view()).await {
                Ok(view) => return view,
                Err(_) if has_it(&self.view()) => return self.view(),
                Err(_) => {}
            }
        }
    }

    /// A token's claims may change while its client lasts, so a call is judged by its own.
    pub fn who<'a>(&'a self, caller: &'a Caller) -> Who<'a> {
        Who { app: self.app.as_deref(), identity: caller.identity() }
    }

    /// What the audit and hooks call the client.
    pub fn name<'a>(&'a self, caller: &'a Caller) -> &'a str {
        self.app.as_deref().or(Some(caller.subject()).filter(|subject| !subject.is_empty())).unwrap_or("unknown")
    }

    /// The view once every catalog is known, or the client has waited long enough.
    pub async fn settled_view(&self) -> Arc<View> {
        if !self.is_settled.load(Ordering::Relaxed) {
            match self.patience {
                Some(deadline) => drop(
                    tokio::time::timeout_at(deadline, join_all(self.instances.iter().map(|it| it.worth_the_wait())))
                        .await,
                ),
                None => drop(join_all(self.instances.iter().map(|instance| instance.settled())).await),
            }
            // One that answered early may since have been held for what it says about a later one.
            let reviews = self.instances.iter().filter(|it| it.awaits_verdict()).map(|it| it.review_again());
            let _ = tokio::time::timeout(REVIEW_WAIT, join_all(reviews)).await;
            self.is_settled.store(true, Ordering::Relaxed);
        }
        self.view()
    }

    /// The one server that is sent names and methods that it has not listed.
    pub fn transparent_server(&self) -> Option<&Arc<Instance>> {
        let [only] = &self.instances[..] else { return None };
        (only.upstream.entry.trust && (self.audience.is_direct || !only.upstream.entry.is_prefixed())).then_some(only)
    }

    pub fn note_link(&self, uri: String, server: &str) {
        let mut links = self.links.lock();
        links.insert(uri, server.to_owned());
        if links.len() > MOST_LINKS {
            links.drain(..MOST_LINKS / 2);
        }
    }

    pub fn linker_of(&self, uri: &str) -> Option<String> {
        self.links.lock().get(uri).cloned()
    }

    /// Tells the client of each list that is different now.
    fn announce_changes(&self) {
        let Some(outdated) = self.views.lock().outdated.take() else { return };
        let view = self.view();
        for list in List::ALL {
            if self.list(&outdated, list) != self.list(&view, list) {
                self.events.emit(&list.terms().3);
            }
        }
    }
}

impl Watcher for Client {
    fn offer_changed(&self) {
        let mut views = self.views.lock();
        // Until the client has been given a list, it knows no names and needs no news.
        let Some(replaced) = views.current.take().filter(|_| self.is_settled.load(Ordering::Relaxed)) else { return };
        views.seniors = replaced.seniors();
        if views.outdated.is_some() {
            return;
        }
        views.outdated = Some(replaced);
        // Servers that start together are announced together.
        let client = self.this.clone();
        tokio::spawn(async move {
            tokio::time::sleep(Duration::from_millis(20)).await;
            client.upgrade().inspect(|client| client.announce_changes());
        });
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.instances.iter().filter(|instance| !instance.upstream.entry.shared).for_each(|instance| instance.stop());
    }
}
