//! The servers behind the gateway.

pub mod catalog;
pub mod environment;
mod instance;
mod launch;
pub mod log;
mod openapi;
mod oversight;
mod pinning;
pub mod programs;
mod resolve;
mod roots;
mod supervisor;
mod upkeep;
pub mod watchdog;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::json;

pub use self::instance::{Health, Instance, Lease, Watcher};
pub use self::launch::Running;
use self::resolve::Resolver;
use crate::config::ServerEntry;
use crate::config::variables::Surroundings;

/// One configured server, with its variables expanded.
#[derive(Clone)]
pub struct Upstream {
    pub name: String,
    /// The name as it stands in front of the server's tools.
    pub label: String,
    pub entry: ServerEntry,
    /// Where its pins and grants hold.
    pub scope: String,
    /// The words of its name and of its package or host, by which well-known servers are known.
    pub words: Vec<String>,
    /// How to reach it, or what is wrong with its entry.
    pub way: Result<Way, String>,
    pub secrets: Vec<String>,
    /// Tells these launch settings, credentials included, from all others.
    pub fingerprint: String,
    /// Whether names stand in [`Upstream::way`] for keys that are still in the keychain.
    pub is_locked: bool,
}

#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub enum Way {
    Process(Process),
    Remote {
        url: String,
        headers: Vec<(String, String)>,
        prefers_sse: bool,
    },
    /// The built-in server, over a folder or else the manual.
    Docs(Option<PathBuf>),
    OpenApi(openapi::OpenApi),
}

#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct Process {
    pub command: String,
    pub args: Vec<String>,
    /// `None` unsets a variable.
    pub env: BTreeMap<String, Option<String>>,
    #[serde(skip)]
    pub folder: PathBuf,
    pub sandbox: Option<crate::sandbox::Plan>,
}

impl Upstream {
    /// By its name in the configuration, or by its prefix.
    pub fn is_called(&self, name: &str) -> bool {
        self.name == name || self.label == name
    }

    pub fn new(name: String, label: String, entry: ServerEntry, surroundings: &Surroundings) -> Upstream {
        let mut resolver = Resolver::new(surroundings);
        let way = resolver.way(&entry);
        resolver.secrets.retain(|secret| !secret.is_empty());
        // The fingerprint must be the same before and after the keychain has been asked.
        let hidden = resolver.uses_keychain.then(|| Surroundings { hides_keychain: true, ..surroundings.clone() });
        let hidden = hidden.map(|hidden| Resolver::new(&hidden).way(&entry));
        let fingerprint = trunkline_mcp::sha256(
            json!([name, hidden.as_ref().unwrap_or(&way), entry.inherit_env, entry.oauth]).to_string(),
        );
        let words = crate::text::words(&format!("{name} {}", maker(&way)));
        Upstream {
            name,
            label,
            scope: entry.scope.clone(),
            words,
            entry,
            way,
            secrets: resolver.secrets,
            is_locked: resolver.is_locked,
            fingerprint,
        }
    }

    /// Whether a server that runs as one can go on as the other.
    pub(crate) fn is_same_as(&self, other: &Upstream) -> bool {
        let unshared = |it: &Upstream| ServerEntry { apps: None, projects: Vec::new(), ..it.entry.clone() };
        self.fingerprint == other.fingerprint && self.label == other.label && unshared(self) == unshared(other)
    }

    pub fn start_seconds(&self, settings: &crate::config::Settings) -> u64 {
        self.entry.start_seconds.unwrap_or_default().max(settings.start_seconds)
    }

    pub fn process(&self) -> Option<&Process> {
        if let Ok(Way::Process(process)) = &self.way { Some(process) } else { None }
    }

    /// Whether this is `trunkline serve` on `config`, or on no file of its own.
    pub(crate) fn launches_gateway_on(&self, config: &Path, surroundings: &Surroundings) -> bool {
        let Some(Process { command, args, folder, .. }) = self.process() else { return false };
        let is_this_program = || std::env::current_exe().ok() == surroundings.path(command).canonicalize().ok();
        let mut words = args.iter().flat_map(|word| word.splitn(2, '='));
        let given = words.by_ref().find(|word| *word == "--config").and(words.next());
        args.iter().any(|word| word == "serve")
            && (Path::new(command).file_stem().is_some_and(|stem| stem == "trunkline") || is_this_program())
            && given.is_none_or(|given| folder.join(given).canonicalize().is_ok_and(|given| given == config))
    }
}

/// A server's host, or the names among its command and arguments that look like an MCP package's.
fn maker(way: &Result<Way, String>) -> String {
    match way {
        Ok(Way::Remote { url, .. } | Way::OpenApi(openapi::OpenApi { url: Some(url), .. })) => {
            url::Url::parse(url).ok().and_then(|url| Some(url.host_str()?.replace("copilot", ""))).unwrap_or_default()
        }
        Ok(Way::Process(Process { command, args, .. })) => {
            let words = [command]
                .into_iter()
                .chain(args)
                .map(|word| word.rsplit_once("node_modules/").map_or(&**word, |(_, package)| package));
            let names = words
                .map(|word| if word.starts_with('@') { word } else { word.rsplit(['/', '\\']).next().unwrap_or(word) });
            names.filter(|name| name.contains("mcp") || name.contains("server-")).collect::<Vec<_>>().join(" ")
        }
        _ => String::new(),
    }
}
