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
mod roots;
mod supervisor;
pub mod watchdog;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::json;

pub use self::instance::{Health, Instance, Lease, Watcher};
pub use self::launch::Running;
use crate::config::variables::{SECRET, Surroundings};
use crate::config::vault::Secret;
use crate::config::{Kind, ServerEntry};
use crate::secrets::secrets_in;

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

/// Expands an entry's texts, and notes the secrets among them.
struct Resolver<'a> {
    surroundings: &'a Surroundings,
    secrets: Vec<String>,
    uses_keychain: bool,
    is_locked: bool,
}

impl<'a> Resolver<'a> {
    fn new(surroundings: &'a Surroundings) -> Resolver<'a> {
        Resolver { surroundings, secrets: Vec::new(), uses_keychain: false, is_locked: false }
    }

    /// `name` is what the text is given for: a variable, a header or a flag.
    fn text(&mut self, name: &str, text: &str) -> Result<String, String> {
        let mut note = |name: &str, value: &str| match name.strip_prefix(SECRET) {
            Some(key) => {
                let secret = self.surroundings.vault.get(key);
                self.uses_keychain |= !matches!(secret, Secret::Plain(_));
                self.is_locked |= matches!(secret, Secret::Locked);
                self.secrets.push(value.to_owned());
            }
            None => self.secrets.extend(secrets_in(name, value).into_iter().map(str::to_owned)),
        };
        let expanded = self.surroundings.expand(text, &mut note)?;
        note(name, &expanded);
        Ok(expanded)
    }

    fn path(&mut self, text: &str) -> Result<PathBuf, String> {
        Ok(self.surroundings.path(&self.text("", text)?))
    }

    fn way(&mut self, entry: &ServerEntry) -> Result<Way, String> {
        let (command, url) =
            [&entry.command, &entry.url].map(|text| text.as_deref().filter(|text| !text.trim().is_empty())).into();
        match (entry.kind, command, url) {
            (_, None, _) if entry.sandbox.is_some() => {
                Err("only a server with a `command` can have a `sandbox`".to_owned())
            }
            _ if entry.shared && entry.sandbox.as_ref().is_some_and(|sandbox| sandbox.roots) => {
                Err("a shared server cannot take its sandbox from one client's roots; list its folders".to_owned())
            }
            _ if let Some(description) = &entry.openapi => self.openapi(description, entry),
            (Some(Kind::Unsupported), ..) => {
                Err("its `type` is one that Trunkline does not speak; use stdio, http or sse".to_owned())
            }
            (Some(Kind::Docs), ..) => {
                Ok(Way::Docs(entry.folder.as_deref().map(|folder| self.path(folder)).transpose()?))
            }
            (None, Some(_), Some(_)) => Err("it has both `command` and `url`; remove one".to_owned()),
            (None | Some(Kind::Stdio), Some(command), _) => self.process(command, entry).map(Way::Process),
            (None | Some(Kind::Http | Kind::Sse), _, Some(url)) => self.remote(url.trim(), entry),
            _ => Err("it needs a `command` to run, or a `url` for type http or sse".to_owned()),
        }
    }

    fn process(&mut self, command: &str, entry: &ServerEntry) -> Result<Process, String> {
        let folder = self.path(entry.cwd.as_deref().unwrap_or(""))?;
        let mut env = BTreeMap::new();
        if let Some(file) = &entry.env_file {
            let file = self.path(file)?;
            let text = crate::home::read_text(&file).map_err(|error| format!("its envFile cannot be read: {error}"))?;
            for pair in dotenvy::from_read_iter(text.as_bytes()) {
                // The library's message would quote the line, which may hold a secret.
                let (name, value) = pair.map_err(|_| {
                    format!("{} has a line that is not NAME=value; quote values with spaces", file.display())
                })?;
                self.secrets.extend(secrets_in(&name, &value).into_iter().map(str::to_owned));
                env.insert(name, Some(value));
            }
        }
        for (name, value) in entry.env.iter().flatten() {
            env.insert(name.clone(), value.as_ref().map(|value| self.text(name, value)).transpose()?);
        }
        let mut args: Vec<String> = Vec::new();
        for argument in entry.args.iter().flatten() {
            let flag =
                args.last().filter(|last| last.starts_with('-') && !last.contains('=') && !argument.starts_with('-'));
            let expanded = self.text(flag.map_or("", String::as_str), argument)?;
            if let Some((name, value)) = expanded.split_once(['=', ':']) {
                self.secrets.extend(secrets_in(name, value.trim()).into_iter().map(str::to_owned));
            }
            args.push(expanded);
        }
        let mut command = self.text("", command.trim())?;
        if command.starts_with('~') {
            command = self.surroundings.path(&command).to_string_lossy().into_owned();
        }
        if args.is_empty() && command.contains(' ') && !folder.join(&command).exists() {
            let mut words = shell_words::split(&command)
                .map_err(|error| format!("its command cannot be read: {error}"))?
                .into_iter();
            (command, args) = (words.next().unwrap_or_default(), words.collect());
        }
        let sandbox = entry.sandbox.as_ref().map(|allowed| {
            let mut paths = |texts: &[String]| texts.iter().map(|text| self.path(text)).collect::<Result<_, _>>();
            Ok::<_, String>(crate::sandbox::Plan {
                read: paths(&allowed.read)?,
                write: paths(&allowed.write)?,
                list: Vec::new(),
                network: allowed.network,
            })
        });
        Ok(Process { command, args, env, folder, sandbox: sandbox.transpose()? })
    }

    fn note_query(&mut self, url: &str) -> Result<url::Url, String> {
        let parsed = url::Url::parse(url).map_err(|error| format!("its url is not valid: {error}"))?;
        for (name, value) in parsed.query_pairs() {
            self.secrets.extend(secrets_in(&name, &value).into_iter().map(str::to_owned));
        }
        Ok(parsed)
    }

    fn headers(&mut self, entry: &ServerEntry) -> Result<Vec<(String, String)>, String> {
        entry.headers.iter().flatten().map(|(name, value)| Ok((name.clone(), self.text(name, value)?))).collect()
    }

    fn remote(&mut self, url: &str, entry: &ServerEntry) -> Result<Way, String> {
        let url = self.text("", url)?;
        let parsed = self.note_query(&url)?;
        if let Some(secret) = entry.oauth.as_ref().and_then(|oauth| oauth.settings()?.client_secret) {
            self.text("client_secret", &secret)?;
        }
        let prefers_sse = entry.kind.map_or_else(|| parsed.path().ends_with("/sse"), |kind| kind == Kind::Sse);
        Ok(Way::Remote { headers: self.headers(entry)?, url, prefers_sse })
    }
}

impl Upstream {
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
