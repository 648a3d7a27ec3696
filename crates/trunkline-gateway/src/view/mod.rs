//! All of a client's servers as one: every name and URI, and whose it is.

mod lists;
pub mod names;
mod offer;
mod tool;
mod uris;

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};

use indexmap::IndexMap;
use trunkline_mcp::{Json, Object};

pub use self::lists::List;
pub use self::offer::Offer;
pub use self::tool::Tool;
pub use self::uris::Located;
use crate::guard::Refusal;
use crate::guard::subject::{Kind, Subject};
use crate::upstream::Instance;

pub struct View {
    /// The servers whose catalogs are known, in the configuration's order.
    pub servers: Vec<Served>,
    pub tools: IndexMap<String, Route<Arc<Tool>>>,
    pub prompts: IndexMap<String, Route<(String, Object)>>,
    /// Tools and prompts that are denied or withheld. They are listed nowhere, and a call to one is told why.
    pub barred: HashMap<(Kind, String), Refusal>,
    /// The servers and URIs of listed resources that are denied.
    denied_uris: HashSet<(usize, String)>,
    /// The first server that mentions each URI.
    owners: HashMap<String, usize>,
    /// The servers in the order in which they choose names and URIs.
    seniority: Vec<usize>,
    lists: [OnceLock<Json>; List::ALL.len()],
    /// The tools as this view's client is given them, and their index.
    pub(crate) listed_tools: OnceLock<Json>,
    pub(crate) searchable: tokio::sync::OnceCell<Arc<crate::context::search::Searchable>>,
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
    /// Its results may be shortened, so it needs `read_result` even at a server's own endpoint.
    pub gets_handles: bool,
}

impl Audience {
    /// Whether a name is a meta-tool's here.
    pub fn reserves(self, name: &str) -> bool {
        if self.is_direct {
            self.gets_handles && name == "read_result"
        } else {
            crate::context::META_TOOLS.contains(&name)
        }
    }
}

impl View {
    /// `seniors` are the servers that the client has seen already. They keep their names when a slower one arrives.
    pub fn new(
        instances: &[Arc<Instance>],
        seniors: &[String],
        audience: Audience,
        denial: impl Fn(Subject<'_>) -> Option<String>,
    ) -> View {
        let servers = instances
            .iter()
            .filter_map(|instance| Some(Served { offer: instance.offer()?, instance: instance.clone() }));
        let mut view = View {
            servers: servers.collect(),
            tools: IndexMap::new(),
            prompts: IndexMap::new(),
            barred: HashMap::new(),
            denied_uris: HashSet::new(),
            owners: HashMap::new(),
            seniority: Vec::new(),
            lists: Default::default(),
            listed_tools: OnceLock::new(),
            searchable: Default::default(),
        };
        view.seniority = (0..view.servers.len()).collect();
        view.seniority.sort_by_cached_key(|server| {
            seniors.iter().position(|name| *name == view.servers[*server].instance.upstream.name).unwrap_or(usize::MAX)
        });
        let labels: HashSet<&str> = instances.iter().map(|instance| instance.upstream.label.as_str()).collect();
        for &server in &view.seniority {
            let Served { instance, offer } = &view.servers[server];
            let upstream = &instance.upstream;
            // `label__` is that server's alone, whether or not it has listed anything yet.
            let is_anothers = |name: &str| {
                let prefixes = (0..name.len())
                    .rev()
                    .filter(|end| name.as_bytes()[*end..].starts_with(b"__"))
                    .map(|end| &name[..end]);
                prefixes.into_iter().find(|prefix| labels.contains(prefix)).is_some_and(|label| label != upstream.label)
            };
            let names = |name| {
                let candidates =
                    names::candidates(&upstream.label, name, upstream.entry.is_prefixed() && !audience.is_direct);
                candidates.filter(move |it: &String| !(audience.reserves(it) || it.ends_with(name) && is_anothers(it)))
            };
            let bar = |kind, name: &str, shown: &str, class| {
                Some(Refusal::denied(shown, &denial(Subject { kind, upstream, name, shown, class })?))
            };
            for tool in offer.tools.values().filter(|tool| audience.shows_apps || !tool.is_app_only) {
                let is_free = |name: &String| {
                    !view.tools.contains_key(name) && !view.barred.contains_key(&(Kind::Tool, name.clone()))
                };
                let Some(name) = names(&tool.name).find(is_free) else { continue };
                match bar(Kind::Tool, &tool.name, &name, tool.class) {
                    Some(refusal) => drop(view.barred.insert((Kind::Tool, name), refusal)),
                    None => drop(view.tools.insert(name, Route { server, to: tool.clone() })),
                }
            }
            for name in offer.withheld.iter().filter_map(|name| names(name).next()) {
                let text = format!(
                    "{name} is withheld until the user has approved its definition. Ask them to run `trunkline review`."
                );
                view.barred.insert((Kind::Tool, name), Refusal::new("held", text));
            }
            for prompt in &offer.prompts {
                let Some(name) = names(&prompt.0).find(|name| !view.prompts.contains_key(name)) else { continue };
                match bar(Kind::Prompt, &prompt.0, &name, crate::config::Class::Read) {
                    Some(refusal) => drop(view.barred.insert((Kind::Prompt, name), refusal)),
                    None => drop(view.prompts.insert(name, Route { server, to: prompt.clone() })),
                }
            }
            let listed = offer.resources.iter().chain(&offer.templates).chain(&offer.skills).map(|(uri, _)| uri);
            let denied = listed.filter(|uri| denial(Subject::reading(Kind::Resource, upstream, uri, uri)).is_some());
            view.denied_uris.extend(denied.map(|uri| (server, uri.clone())));
            for uri in &offer.uris {
                view.owners.entry(uri.clone()).or_insert(server);
            }
        }
        view.tools.sort_by(|_, a, _, b| a.server.cmp(&b.server));
        view.prompts.sort_by(|_, a, _, b| a.server.cmp(&b.server));
        view
    }

    /// The servers' names, in the order for the next view's `seniors`.
    pub fn seniors(&self) -> Vec<String> {
        self.seniority.iter().map(|server| self.servers[*server].instance.upstream.name.clone()).collect()
    }

    /// A server's resources, templates or skills, less those that are denied.
    pub fn permitted(
        &self,
        server: usize,
        entries: fn(&Offer) -> &Vec<(String, Object)>,
    ) -> impl Iterator<Item = &(String, Object)> {
        let is_denied =
            move |uri: &String| !self.denied_uris.is_empty() && self.denied_uris.contains(&(server, uri.clone()));
        entries(&self.servers[server].offer).iter().filter(move |(uri, _)| !is_denied(uri))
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
