//! Trunkline's own configuration, while a command changes it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use trunkline_gateway::config::variables::{SECRET, Surroundings};
use trunkline_gateway::config::vault::Secret;
use trunkline_gateway::config::{Action, Document, Editor, Kind, ServerEntry, schema};
use trunkline_gateway::home::{self, Home};
use trunkline_gateway::hosts::{Found, Host};
use trunkline_gateway::secrets::{MASK, secrets_in};

use crate::Misuse;
use crate::session::Global;

const POLICY: [&str; 2] = ["trunkline", "policy"];
const SCHEMA_FILE: &str = "config.schema.json";
/// A shorter value with a secret's name is a switch, such as `AUTH=oauth`.
const SHORTEST_KEY: usize = 6;

pub struct Own {
    pub home: Home,
    pub around: Surroundings,
    pub file: PathBuf,
    /// As they will be. New ones have their keys inline until they are saved.
    pub servers: IndexMap<String, ServerEntry>,
    /// Values that are known to be keys, whatever they look like.
    pub keys: Vec<String>,
    saved: IndexMap<String, ServerEntry>,
    editor: Editor,
    /// What each entry of an app became, so that it is recognised after the person has edited it here.
    origins: BTreeMap<String, Origin>,
}

#[derive(Serialize, Deserialize)]
struct Origin {
    name: String,
    digest: String,
    #[serde(default)]
    approved: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Arrival {
    New,
    /// An identical server is there.
    Merged,
    /// Its name belongs to a different server, so it gets another.
    Conflict,
}

impl Own {
    pub fn open(global: &Global) -> Result<Own> {
        let home = Home::find()?;
        let file = std::path::absolute(global.config.clone().unwrap_or_else(|| home.config_file()))?;
        let editor = Editor::open(&file)?;
        if editor.before.is_toml() {
            return Err(Misuse(format!("{} is an app's file; import it, and change it there", file.display())).into());
        }
        let servers = editor.before.servers()?;
        let origins = home::read_if_there(&origins_file(&home, &file))?;
        let origins = origins.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default();
        let around = Surroundings::of_process().with_vault(&home);
        Ok(Own { saved: servers.clone(), keys: Vec::new(), home, around, file, servers, editor, origins })
    }

    pub fn has_imported_from(&self, file: &Path) -> bool {
        self.origins.keys().any(|origin| origin.starts_with(&format!("{}\n", file.display())))
    }

    /// Whether an app's entry has been taken in just as it is now.
    pub fn has_imported(&self, found: &Found, host: Host) -> bool {
        let digest = digest_of(&as_ours(found, Some(host)));
        self.origins.get(&origin_of(found)).is_some_and(|earlier| {
            earlier.digest == digest && earlier.approved == found.approved && self.servers.contains_key(&earlier.name)
        })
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
    pub fn adopt(&mut self, found: &Found, host: Option<Host>) -> (String, Arrival) {
        let mut entry = as_ours(found, host);
        let (origin, digest) = (origin_of(found), digest_of(&entry));
        let earlier = self.origins.remove(&origin).filter(|earlier| self.servers.contains_key(&earlier.name));
        let known = match earlier {
            Some(earlier) if earlier.digest == digest => Some(earlier.name),
            _ => {
                // The app's entry has changed since, and the app is to get it as it is now.
                earlier.zip(host).inspect(|(earlier, host)| self.share(&earlier.name, *host, false));
                self.twin(&found.name, &entry, host)
            }
        };
        let (name, arrival) = match known {
            Some(name) => {
                let projects = &mut self.servers[&name].projects;
                entry.projects.retain(|folder| !projects.is_empty() && !projects.contains(folder));
                projects.extend(entry.projects);
                (name, Arrival::Merged)
            }
            None => {
                let numbered = (2..).map(|number| format!("{}-{number}", found.name));
                let names =
                    [found.name.clone()].into_iter().chain(host.map(|it| format!("{}-{}", found.name, it.name())));
                let name =
                    names.chain(numbered).find(|name| !self.servers.contains_key(name)).expect("they are endless");
                self.servers
                    .insert(name.clone(), ServerEntry { apps: host.map(|_| Vec::new()).or(entry.apps), ..entry });
                let arrival = if name == found.name { Arrival::New } else { Arrival::Conflict };
                (name, arrival)
            }
        };
        self.origins.insert(origin, Origin { name: name.clone(), digest, approved: found.approved.clone() });
        (name, arrival)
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
        let mut plain = ServerEntry { apps: None, projects: Vec::new(), kind, ..entry.clone() };
        for key in stored_keys(entry) {
            self.around.vault.unlock();
            if let Secret::Plain(value) | Secret::Fetched(value) = self.around.vault.get(&key) {
                plain.each_text(|_, text| *text = text.replace(&format!("${{{SECRET}{key}}}"), &value));
            }
        }
        plain.written()
    }

    /// Gives a server to an app or takes it away, unless the person has shared it with all.
    pub fn share(&mut self, name: &str, host: Host, is_given: bool) {
        let Some(apps) = &mut self.servers[name].apps else { return };
        if !is_given {
            apps.retain(|app| app != host.name());
        } else if apps.iter().all(|app| app != host.name()) {
            apps.push(host.name().to_owned());
        }
    }

    /// Takes a server of one app out of some projects, and tells whether it did. It does not if no other would be left.
    pub fn leave_projects(&mut self, name: &str, host: Host, folders: &[String]) -> bool {
        let ServerEntry { apps, projects, .. } = &mut self.servers[name];
        let is_possible = apps.as_ref().is_some_and(|apps| *apps == [host.name()])
            && projects.iter().any(|folder| !folders.contains(folder))
            && !folders.is_empty();
        projects.retain(|folder| !is_possible || !folders.contains(folder));
        is_possible
    }

    pub fn add_rule(&mut self, host: Option<Host>, server: &str, tools: &str, action: Action) {
        let mut rule = json!({ "server": server, "tool": format!("{server}__{tools}"), "action": action });
        host.inspect(|host| rule["client"] = host.name().into());
        self.editor.include(&POLICY, &rule);
    }

    /// Each server and pattern of tools that the app may run without asking.
    pub fn approvals(&self, host: Host) -> Result<Vec<(String, String)>> {
        let rules = self.editor.document()?.settings()?.policy.into_iter().filter(|rule| {
            let is_plain = rule.arguments.is_empty() && rule.class.is_none();
            is_plain && rule.client.as_deref() == Some(host.name()) && json!(rule.action) == "allow"
        });
        let split = |rule: trunkline_gateway::config::Rule| {
            let server = rule.server?;
            let tools = rule.tool?.strip_prefix(&format!("{server}__"))?.to_owned();
            Some((server, tools))
        };
        Ok(rules.filter_map(split).collect())
    }

    /// An entry as it may be shown.
    pub fn masked(&self, entry: &ServerEntry) -> ServerEntry {
        let mut masked = entry.clone();
        masked.each_text(|name, text| *text = replaced(text, &self.keys_in(name, text), &mut |_| MASK.to_owned()));
        masked
    }

    /// The keys that stand in a text as they are.
    fn keys_in(&self, name: &str, text: &str) -> Vec<String> {
        let settings = text.split(['?', '&']).chain(text.split(';')).filter_map(|part| part.split_once(['=', ':']));
        let quoted: Vec<&str> = text.split('"').collect();
        let members = quoted.windows(3).filter(|parts| parts[1].trim() == ":").map(|parts| (parts[0], parts[2]));
        let found =
            settings.chain(members).chain([(name, text)]).flat_map(|(name, value)| secrets_in(name, value.trim()));
        let found = found.filter(|key| key.len() >= SHORTEST_KEY && !key.starts_with("//"));
        let declared = self.keys.iter().map(String::as_str).filter(|key| !key.is_empty() && text.ends_with(key));
        let mut keys: Vec<_> = found.chain(declared).filter(|key| !key.contains("${") && !key.ends_with('}')).collect();
        keys.sort_by_key(|key| std::cmp::Reverse(key.len()));
        keys.into_iter().map(str::to_owned).collect()
    }

    /// Keys are stored before the file names them, and removed after it has ceased to.
    pub fn save(&mut self) -> Result<()> {
        let list = self.editor.before.server_list();
        if self.editor.original.is_none() && self.file == self.home.config_file() {
            self.editor.set(&["$schema"], &format!("./{SCHEMA_FILE}").into());
        }
        for (name, mut entry) in self.servers.clone() {
            let Some(saved) = self.saved.get(&name) else {
                self.store_keys(&name, &mut entry)?;
                self.editor.set(&[list, &name], &entry.written());
                self.servers.insert(name, entry);
                continue;
            };
            let (before, after) = (saved.written(), entry.written());
            for key in ["apps", "projects"].into_iter().filter(|key| before[key] != after[key]) {
                self.editor.set(&[list, &name, key], &after[key]);
            }
        }
        let gone: Vec<_> = self.saved.iter().filter(|(name, _)| !self.servers.contains_key(*name)).collect();
        for (name, _) in &gone {
            self.editor.remove(&[list, name]);
            // A later server of this name must not inherit what this one was allowed.
            self.editor.exclude(&POLICY, |rule| rule["server"] == **name && rule["action"] == "allow");
        }
        self.editor.save()?;
        home::replace(&origins_file(&self.home, &self.file), &serde_json::to_vec(&self.origins)?)?;
        home::replace(&self.home.config.join(SCHEMA_FILE), schema().as_bytes())?;
        let used: Vec<String> = self.servers.values().flat_map(stored_keys).collect();
        let mut unused = gone.iter().flat_map(|(_, entry)| stored_keys(entry)).filter(|key| !used.contains(key));
        unused.try_for_each(|key| self.around.vault.remove(&key))?;
        (self.editor, self.saved) = (Editor::open(&self.file)?, self.servers.clone());
        Ok(())
    }

    fn store_keys(&self, server: &str, entry: &mut ServerEntry) -> std::io::Result<()> {
        let mut outcome = Ok(());
        entry.each_text(|name, text| {
            let wish = format!("{server}/{}", if name.is_empty() { "key" } else { name.trim_start_matches('-') });
            *text = replaced(text, &self.keys_in(name, text), &mut |key| match self.around.vault.put(&wish, key) {
                Ok(stored) => format!("${{{SECRET}{stored}}}"),
                Err(error) => {
                    outcome = Err(error);
                    key.to_owned()
                }
            });
        });
        outcome
    }
}

/// Replaces each key in turn, but never within a replacement, where a password such as `postgres` may turn up again.
fn replaced(text: &str, keys: &[String], stand_in: &mut impl FnMut(&str) -> String) -> String {
    let Some((key, others)) = keys.split_first() else { return text.to_owned() };
    let parts: Vec<String> = text.split(key.as_str()).map(|part| replaced(part, others, stand_in)).collect();
    if parts.len() > 1 { parts.join(&stand_in(key)) } else { parts.concat() }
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

fn origin_of(found: &Found) -> String {
    format!("{}\n{}", found.file.display(), found.path.join("\n"))
}

fn digest_of(entry: &ServerEntry) -> String {
    trunkline_mcp::sha256(entry.written().to_string())
}

fn origins_file(home: &Home, file: &Path) -> PathBuf {
    home.state.join("imports").join(&trunkline_mcp::sha256(file.as_os_str().as_encoded_bytes())[..16])
}

fn stored_keys(entry: &ServerEntry) -> Vec<String> {
    entry.references().iter().filter_map(|name| name.strip_prefix(SECRET)).map(str::to_owned).collect()
}

pub fn is_for(entry: &ServerEntry, host: Host) -> bool {
    entry.apps.as_ref().is_none_or(|apps| apps.iter().any(|app| app == host.name()))
}

/// The URL or the command line.
pub fn target(entry: &ServerEntry) -> String {
    let words = entry.command.iter().map(String::as_str).chain(entry.args.iter().flatten().map(|word| &**word));
    entry.url.clone().unwrap_or_else(|| shell_words::join(words))
}
