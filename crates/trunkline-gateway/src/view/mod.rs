//! All of a client's servers as one: every name and URI, and whose it is.

mod lists;
pub mod names;
mod offer;
mod uris;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use indexmap::IndexMap;
use trunkline_mcp::{Json, Object};

pub use self::lists::List;
pub use self::offer::{Offer, Tool};
pub use self::uris::Located;
use crate::upstream::Instance;

pub struct View {
    /// The servers whose catalogs are known, in the configuration's order.
    pub servers: Vec<Served>,
    pub tools: IndexMap<String, Route<Arc<Tool>>>,
    pub prompts: IndexMap<String, Route<(String, Object)>>,
    /// The first server that mentions each URI.
    owners: HashMap<String, usize>,
    lists: [OnceLock<Json>; List::ALL.len()],
}

pub struct Served {
    pub instance: Arc<Instance>,
    pub offer: Arc<Offer>,
}

/// Something of the server at an index of [`View::servers`].
pub struct Route<T> {
    pub server: usize,
    pub to: T,
}

/// Whom a view is for.
#[derive(Clone, Copy)]
pub struct Audience {
    /// The client has one server, at that server's own endpoint.
    pub is_direct: bool,
    pub shows_apps: bool,
}

impl View {
    pub fn new(instances: &[Arc<Instance>], audience: Audience) -> View {
        let servers = instances
            .iter()
            .filter_map(|instance| Some(Served { offer: instance.offer()?, instance: instance.clone() }));
        let mut view = View {
            servers: servers.collect(),
            tools: IndexMap::new(),
            prompts: IndexMap::new(),
            owners: HashMap::new(),
            lists: Default::default(),
        };
        for (server, Served { instance, offer }) in view.servers.iter().enumerate() {
            let upstream = &instance.upstream;
            let names =
                |name| names::candidates(&upstream.label, name, upstream.entry.is_prefixed() && !audience.is_direct);
            for tool in offer.tools.iter().filter(|tool| audience.shows_apps || !tool.is_app_only) {
                let name = names(&tool.name).find(|name| !view.tools.contains_key(name));
                view.tools.extend(name.map(|name| (name, Route { server, to: tool.clone() })));
            }
            for prompt in &offer.prompts {
                let name = names(&prompt.0).find(|name| !view.prompts.contains_key(name));
                view.prompts.extend(name.map(|name| (name, Route { server, to: prompt.clone() })));
            }
            for uri in &offer.uris {
                view.owners.entry(uri.clone()).or_insert(server);
            }
        }
        view
    }

    pub fn index_of(&self, server: &str) -> Option<usize> {
        self.servers.iter().position(|served| served.instance.upstream.name == server)
    }

    /// The tool that goes by `name`. An App knows only its own server's names, so those count where just one server
    /// with Apps has them.
    pub fn tool(&self, name: &str, audience: Audience) -> Option<&Route<Arc<Tool>>> {
        self.tools.get(name).or_else(|| {
            let has_apps = |server: usize| self.servers[server].offer.uris.iter().any(|uri| uri.starts_with("ui://"));
            let mut bare = self
                .tools
                .values()
                .filter(|route| audience.shows_apps && route.to.name == name && has_apps(route.server));
            bare.next().filter(|_| bare.next().is_none())
        })
    }
}
