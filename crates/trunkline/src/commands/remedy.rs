//! Why a server or a tool is out of reach, and what the person can do about it. Apps are told less.

use std::fmt;

use trunkline_gateway::client::Client;
use trunkline_gateway::config::{Document, project};
use trunkline_gateway::upstream::Upstream;
use trunkline_gateway::{Setup, login};

pub struct Absence {
    pub why: String,
    pub fix: String,
}

impl fmt::Display for Absence {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}; {}", self.why, self.fix)
    }
}

/// What to do when a server refuses the credentials.
pub fn for_credentials(upstream: &Upstream) -> String {
    let commands = login::commands(upstream);
    match upstream.entry.headers.as_ref().is_some_and(|headers| !headers.is_empty()) {
        true => format!("renew the key in its `headers`, or remove it and run {commands}"),
        false if login::is_unattended(upstream) => "check its `oauth` settings".to_owned(),
        false => format!("run {commands}"),
    }
}

pub fn for_project() -> String {
    format!("read it with `trunkline review`, then run `trunkline approve {}`", project::FILE)
}

/// The name and label of every server that is written down: the configured ones, then an unapproved project's.
pub fn written_servers(setup: &Setup) -> Vec<(String, String)> {
    let waiting = setup.config.project.as_ref().filter(|project| !project.is_approved);
    let waiting = waiting.and_then(|project| Document::parse(&project.file, project.text.clone()).ok()?.servers().ok());
    let names = setup.config.servers.keys().chain(waiting.iter().flat_map(|servers| servers.keys()));
    names.clone().cloned().zip(Setup::labels(names)).collect()
}

/// Why `setup`, which is that of `app`, lacks a server that is written down.
pub fn absent_server(setup: &Setup, name: &str, app: Option<&str>) -> Option<Absence> {
    let (name, _) = written_servers(setup).into_iter().find(|(own, label)| own == name || label == name)?;
    let profile = app.filter(|app| setup.settings.profiles.get(*app).is_some_and(|it| it.servers.is_some()));
    let (state, fix) = match setup.config.servers.get(&name) {
        _ if setup.upstream(&name).is_some() => return None,
        None => {
            (format!("is in {}, which is not approved", setup.config.project.as_ref()?.file.display()), for_project())
        }
        Some(entry) if entry.disabled => ("is disabled".to_owned(), "to use it, remove `disabled`".to_owned()),
        Some(entry) if !setup.surroundings.is_within(&entry.projects) => (
            format!("is offered only in {}", entry.projects.join(", ")),
            "run this there, or remove `projects`".to_owned(),
        ),
        Some(_) if let Some(profile) = profile => {
            (format!("is not in the profile {profile}"), "add it to that profile's `servers`".to_owned())
        }
        Some(entry) => {
            (format!("is not given to {}", entry.apps.as_ref().and(app)?), "add the app to its `apps`".to_owned())
        }
    };
    Some(Absence { why: format!("the server {name} {state}"), fix })
}

/// The error for a server that `setup` lacks.
pub fn unknown_server(setup: &Setup, name: &str, app: Option<&str>) -> String {
    let known = setup.upstreams.iter().map(|upstream| &upstream.name);
    let unknown = || trunkline_gateway::unknown("server", name, known).to_string();
    absent_server(setup, name, app).map_or_else(unknown, |absence| absence.to_string())
}

/// The error for a tool or prompt that the client lacks, if the configuration says why.
pub fn absent_name(state: &Client, kind: &str, name: &str) -> Option<String> {
    let (view, servers) = (state.view(), written_servers(&state.setup));
    if view.tools.contains_key(name) || view.prompts.contains_key(name) {
        return None;
    }
    let own_name = |label: &str| name.strip_prefix(label)?.strip_prefix("__");
    let owner = servers.iter().filter(|(_, label)| own_name(label).is_some()).max_by_key(|(_, label)| label.len());
    let excluded = || {
        view.servers.iter().find_map(|served| {
            let Upstream { name: server, label, entry, .. } = &*served.instance.upstream;
            let own = if entry.is_prefixed() { own_name(label)? } else { name };
            let is_listed = || served.offer.catalog.tools.iter().any(|tool| tool.at(&["name"]) == Some(own.into()));
            (!entry.offers(own, label) && is_listed()).then(|| Absence {
                why: format!("the entry of the server {server} leaves {own} out"),
                fix: "change its `excludeTools` or `includeTools`".to_owned(),
            })
        })
    };
    let absence = owner.and_then(|(server, _)| absent_server(&state.setup, server, state.app.as_deref()));
    absence.or_else(excluded).map(|absence| no_such(kind, name, &absence))
}

pub fn no_such(kind: &str, name: &str, absence: &Absence) -> String {
    format!("{}: {absence}", trunkline_gateway::unknown(kind, name, []))
}
