//! What each entry of an app became, so that it is recognised after the person has edited it here or there.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use trunkline_gateway::config::{Document, Kind, ServerEntry};
use trunkline_gateway::home::{self, Home};
use trunkline_gateway::hosts::{Found, Host};
use trunkline_mcp::sha256;

use super::parts::{parts, put};
use super::{Own, is_for};

/// By the app's file and the keys that lead to the entry.
pub(super) type Origins = BTreeMap<String, Origin>;
/// The hash of each part of an entry, since the parts may hold keys.
type Digests = Vec<(Vec<String>, String)>;

#[derive(Serialize, Deserialize)]
pub(super) struct Origin {
    pub name: String,
    digests: Digests,
    approved: Vec<String>,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Arrival {
    New,
    /// An identical server is there.
    Merged,
    /// Its name belongs to a different server, so it gets another.
    Conflict,
    /// It has changed in the app, and so here.
    Updated,
    /// It has changed in the app, but others use the server that it was, whose restrictions it takes along.
    Parted {
        from: String,
    },
}

pub(super) fn read(home: &Home, config: &Path) -> io::Result<Origins> {
    let stored = home::read_if_there(&origins_file(home, config))?;
    Ok(stored.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default())
}

pub(super) fn write(home: &Home, config: &Path, origins: &Origins) -> io::Result<()> {
    home::replace(&origins_file(home, config), &serde_json::to_vec(origins)?)
}

impl Own {
    pub fn has_imported_from(&self, file: &Path) -> bool {
        self.origins.keys().any(|origin| origin.starts_with(&format!("{}\n", file.display())))
    }

    /// Whether an app's entry has been taken in just as it is now.
    pub fn has_imported(&self, found: &Found, host: Host) -> bool {
        let digests = digests_of(&as_ours(found, Some(host)));
        self.origins.get(&origin_of(&found.file, &found.path)).is_some_and(|earlier| {
            earlier.digests == digests && earlier.approved == found.approved && self.servers.contains_key(&earlier.name)
        })
    }

    /// Whether what an app's entry became has gone from the file, other than by `remove`.
    pub fn has_lost(&self, file: &Path, path: &[String]) -> bool {
        self.origins.get(&origin_of(file, path)).is_some_and(|origin| !self.servers.contains_key(&origin.name))
    }

    /// Takes from an app the servers that it still starts itself, from files other than `rewritten`. Through the
    /// gateway it would get them a second time, past its own rules and hooks.
    pub fn withdraw_direct(&mut self, host: Host, rewritten: &[&Path]) {
        let mut is_direct = BTreeMap::<String, bool>::new();
        for (origin, Origin { name, .. }) in &self.origins {
            let Some((file, keys)) = origin.split_once('\n') else { continue };
            let (file, keys) = (Path::new(file), keys.split('\n').collect::<Vec<_>>());
            let owner = Host::owning(file, &self.around).map(|(owner, _)| owner);
            if owner.is_none_or(|owner| owner == host) && self.servers.contains_key(name) {
                *is_direct.entry(name.clone()).or_insert(true) &= owner.is_some()
                    && !rewritten.contains(&file)
                    && Document::read(file).is_ok_and(|document| !document.at(&keys).is_null());
            }
        }
        is_direct.iter().filter(|(_, is_direct)| **is_direct).for_each(|(name, _)| self.share(name, host, false));
    }

    /// Takes in an app's server, and gives the name that it has here. A new one is for no app yet.
    pub fn adopt(&mut self, found: &Found, host: Option<Host>) -> Result<(String, Arrival)> {
        let entry = as_ours(found, host);
        let (origin, digests) = (origin_of(&found.file, &found.path), digests_of(&entry));
        let earlier = self.origins.remove(&origin).filter(|earlier| self.servers.contains_key(&earlier.name));
        let (name, arrival) = match &earlier {
            Some(earlier) if earlier.digests == digests => (earlier.name.clone(), Arrival::Merged),
            Some(earlier) => self.follow_change(found, &entry, earlier, host)?,
            None => self.admit(&found.name, entry.clone(), host),
        };
        let approved = earlier.iter().filter(|earlier| earlier.name == name).flat_map(|earlier| &earlier.approved);
        approved.filter(|tools| !found.approved.contains(tools)).for_each(|it| self.remove_approval(host, &name, it));
        let projects = &mut self.servers[&name].projects;
        for folder in entry.projects {
            if !projects.is_empty() && !projects.contains(&folder) {
                projects.push(folder);
            }
        }
        self.origins.insert(origin, Origin { name: name.clone(), digests, approved: found.approved.clone() });
        Ok((name, arrival))
    }

    /// Finds an entry's twin, or else adds it under the first name that is free.
    fn admit(&mut self, given: &str, entry: ServerEntry, host: Option<Host>) -> (String, Arrival) {
        if let Some(name) = self.twin(given, &entry, host) {
            return (name, Arrival::Merged);
        }
        let names = [given.to_owned()].into_iter().chain(host.map(|host| format!("{given}-{}", host.name())));
        let mut names = names.chain((2..).map(|number| format!("{given}-{number}")));
        let name = names.find(|name| !self.servers.contains_key(name)).expect("they are endless");
        self.insert(&name, ServerEntry { apps: host.map(|_| Vec::new()).or(entry.apps), ..entry });
        let arrival = if name == given { Arrival::New } else { Arrival::Conflict };
        (name, arrival)
    }

    /// Gives the app its entry as it is now. Rules go by a server's name, so that is kept if it can be.
    fn follow_change(
        &mut self,
        found: &Found,
        entry: &ServerEntry,
        earlier: &Origin,
        host: Option<Host>,
    ) -> Result<(String, Arrival)> {
        let (name, current) = (earlier.name.clone(), &self.servers[&earlier.name]);
        let updated = updated(current, &earlier.digests, entry)?;
        if self.comparable(&updated) == self.comparable(current) {
            return Ok((name, Arrival::Merged));
        }
        let is_only_user = match host {
            Some(host) => current.apps.as_ref().is_some_and(|apps| apps.iter().all(|app| app == host.name())),
            // Two pasted texts may be two servers that happen to have one name.
            None => found.file.is_absolute(),
        };
        if is_only_user && self.origins.values().all(|other| other.name != name) {
            self.servers[&name] = updated;
            return Ok((name, Arrival::Updated));
        }
        let ServerEntry { include_tools, exclude_tools, disabled, sandbox, .. } = updated;
        let sandbox = sandbox.filter(|_| entry.command.is_some());
        let entry = ServerEntry { include_tools, exclude_tools, disabled, sandbox, ..entry.clone() };
        if let Some(host) = host.filter(|host| !self.leave_projects(&name, *host, &entry.projects)) {
            self.share(&name, host, false);
        }
        let (new_name, _) = self.admit(&found.name, entry, host);
        if new_name == name {
            return Ok((name, Arrival::Merged));
        }
        self.copy_restrictions(&name, &new_name, host)?;
        Ok((new_name, Arrival::Parted { from: name }))
    }

    /// A server with the same settings and keys. Two names at one URL may be two logins, and two in one app are two
    /// processes on purpose, so those stay apart.
    fn twin(&self, name: &str, entry: &ServerEntry, host: Option<Host>) -> Option<String> {
        let wanted = self.comparable(entry);
        let is_twin = |(other_name, other): &(&String, &ServerEntry)| {
            let in_same_app = host.is_none_or(|host| is_for(other, host));
            // One list of projects holds for all of an entry's apps, so only an app's own entry can gain another.
            let is_only_app = in_same_app && other.apps.as_ref().is_none_or(|apps| apps.len() <= 1);
            let is_same_place = entry.projects == other.projects
                || (is_only_app && !entry.projects.is_empty() && !other.projects.is_empty());
            (*other_name == name || (entry.url.is_none() && !in_same_app))
                && is_same_place
                && self.comparable(other) == wanted
        };
        self.servers.iter().find(is_twin).map(|(name, _)| name.clone())
    }

    fn comparable(&self, entry: &ServerEntry) -> Value {
        let kind = entry.kind.filter(|kind| !matches!(kind, Kind::Stdio | Kind::Http));
        self.revealed(&ServerEntry { apps: None, projects: Vec::new(), kind, ..entry.clone() }).written()
    }
}

/// `ours`, with the parts that have changed in the app since it had those of `before`.
fn updated(ours: &ServerEntry, before: &Digests, theirs: &ServerEntry) -> Result<ServerEntry> {
    let (mut merged, written) = (ours.written(), theirs.written());
    let now = parts(&written);
    for (path, _) in before.iter().filter(|(path, _)| now.iter().all(|(other, _)| other != path)) {
        put(&mut merged, path, None);
    }
    for (path, value) in now.iter().filter(|part| !before.contains(&digest_of(part))) {
        put(&mut merged, path, Some(value));
    }
    let mut merged: ServerEntry = serde_json::from_value(merged)?;
    // A filter that the person has written here must not be loosened from the app.
    let digests = digests_of(ours);
    let is_edited = |key: &str| digests.iter().any(|part| part.0 == [key] && !before.contains(part));
    if is_edited("includeTools") {
        merged.include_tools.clone_from(&ours.include_tools);
    }
    if is_edited("excludeTools") {
        let added = theirs.exclude_tools.iter().filter(|pattern| !ours.exclude_tools.contains(pattern));
        merged.exclude_tools = ours.exclude_tools.iter().chain(added).cloned().collect();
    }
    Ok(ServerEntry { apps: ours.apps.clone(), projects: ours.projects.clone(), ..merged })
}

fn as_ours(found: &Found, host: Option<Host>) -> ServerEntry {
    let mut entry = found.entry.clone();
    entry.kind.take_if(|kind| *kind == Kind::Stdio);
    // Codex forwards a variable only if it is set, and starts the server either way.
    for (name, value) in entry.env.iter_mut().flatten().filter(|_| host == Some(Host::Codex)) {
        value.iter_mut().filter(|it| it.0 == format!("${{{name}}}")).for_each(|it| it.0 = format!("${{{name}:-}}"));
    }
    entry
}

fn origin_of(file: &Path, path: &[String]) -> String {
    format!("{}\n{}", file.display(), path.join("\n"))
}

fn digest_of((path, value): &(Vec<String>, &Value)) -> (Vec<String>, String) {
    (path.clone(), sha256(value.to_string()))
}

fn digests_of(entry: &ServerEntry) -> Digests {
    parts(&entry.written()).iter().map(digest_of).collect()
}

fn origins_file(home: &Home, file: &Path) -> PathBuf {
    home.state.join("imports").join(&sha256(file.as_os_str().as_encoded_bytes())[..16])
}
