//! A configuration file's text, and errors that point into it.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use jsonc_parser::ast;
use jsonc_parser::common::Ranged;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_path_to_error::Segment;

use super::{ConfigError, ServerEntry, Settings};
use crate::hosts::Host;

const SERVER_LISTS: [&str; 2] = ["mcpServers", "servers"];
const SETTINGS: &str = "trunkline";

pub struct Document {
    path: PathBuf,
    text: String,
    value: Value,
}

impl Document {
    pub fn read(path: &Path) -> Result<Document, ConfigError> {
        Document::parse(path, crate::home::read_text(path)?)
    }

    /// `path` is only for messages.
    pub fn parse(path: &Path, text: String) -> Result<Document, ConfigError> {
        let mut document = Document { path: path.to_owned(), text, value: Value::Null };
        if document.is_toml() {
            document.value = toml_edit::de::from_str(&document.text).map_err(|error| {
                let start = error.span().map_or(0, |span| span.start);
                document.error_at(start, format!("this is not valid TOML: {}", error.message()))
            })?;
            return Ok(document);
        }
        let value = match document.syntax() {
            Ok(None) => Value::Object(Default::default()),
            Ok(Some(root @ ast::Value::Object(_))) => {
                if let Some((key, start)) = repeated_key(&root) {
                    return Err(
                        document.error_at(start, format!("`{key}` appears twice here; merge the two, or rename one"))
                    );
                }
                root.into()
            }
            Ok(Some(other)) => {
                return Err(document.error_at(other.start(), "the file must hold one object, in { and }"));
            }
            Err(error) => {
                return Err(document.error_at(error.range().start, format!("this is not valid JSON: {}", error.kind())));
            }
        };
        document.value = value;
        Ok(document)
    }

    /// By the file's name, or for pasted text by a table's heading.
    pub fn is_toml(&self) -> bool {
        self.path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("toml"))
            || self.text.lines().any(|line| line.trim_start().starts_with("[mcp_servers"))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn value(&self) -> &Value {
        &self.value
    }

    /// `null` where there is nothing.
    pub fn at(&self, path: &[impl AsRef<str>]) -> &Value {
        path.iter().fold(&self.value, |value, key| &value[key.as_ref()])
    }

    /// The servers of a file that may be any app's.
    pub fn any_servers(&self, host: Option<Host>) -> Result<IndexMap<String, ServerEntry>, ConfigError> {
        if self.value.get(SETTINGS).is_some() {
            return self.servers();
        }
        let listing = crate::hosts::read(self, host)?;
        if listing.servers.is_empty() && !self.value[SERVER_LISTS[0]].is_object() {
            return Err(self.no_servers());
        }
        let mut servers = IndexMap::new();
        for found in listing.servers {
            let is_taken = servers.contains_key(&found.name);
            servers
                .insert(if is_taken { format!("{}-{}", found.name, servers.len()) } else { found.name }, found.entry);
        }
        Ok(servers)
    }

    pub fn no_servers(&self) -> ConfigError {
        self.error_at(0, "no servers were found; list them under \"mcpServers\"")
    }

    /// The key that the servers stand under.
    pub fn server_list(&self) -> &'static str {
        SERVER_LISTS.into_iter().find(|list| self.value.get(list).is_some()).unwrap_or(SERVER_LISTS[0])
    }

    fn syntax(&self) -> Result<Option<ast::Value<'_>>, jsonc_parser::errors::ParseError> {
        // Loose escapes would read the Windows path "C:\Users" as "C:Users" without a word.
        let options = jsonc_parser::ParseOptions { allow_extended_string_escapes: false, ..Default::default() };
        Ok(jsonc_parser::parse_to_ast(&self.text, &Default::default(), &options)?.value)
    }

    pub fn servers(&self) -> Result<IndexMap<String, ServerEntry>, ConfigError> {
        self.refuse_near_misses(&[], &[SERVER_LISTS[0], SETTINGS])?;
        let list = self.server_list();
        let is_ours = |key: &String| [SETTINGS, "$schema"].contains(&key.as_str());
        if self.value.get(list).is_none() && self.value.as_object().is_some_and(|all| !all.keys().all(is_ours)) {
            return Err(self.no_servers());
        }
        let servers: IndexMap<String, ServerEntry> = self.typed(list)?;
        let oauth = super::OAuthSettings::defaults();
        let oauth_keys: Vec<&str> = oauth.keys().map(String::as_str).collect();
        for name in servers.keys() {
            self.refuse_near_misses(&[list, name], ServerEntry::KEYS)?;
            self.refuse_near_misses(&[list, name, "oauth"], &oauth_keys)?;
        }
        Ok(servers)
    }

    pub fn settings(&self) -> Result<Settings, ConfigError> {
        let settings: Settings = self.typed(SETTINGS)?;
        self.refuse_stray_settings()?;
        let sizes = [
            ("maxMessageBytes", settings.max_message_bytes),
            ("maxCallsInFlight", settings.max_calls_in_flight),
            ("maxClients", settings.max_clients),
            ("maxToolsPerServer", settings.max_tools_per_server),
            ("startSeconds", settings.start_seconds as usize),
        ];
        if let Some((key, _)) = sizes.iter().find(|(_, limit)| *limit == 0) {
            return Err(self.error(&[SETTINGS, key], "with 0 nothing could work; raise it, or remove it"));
        }
        if !(1..=1000).contains(&settings.max_depth) {
            return Err(self.error(&[SETTINGS, "maxDepth"], "it must be from 1 to 1000"));
        }
        Ok(settings)
    }

    /// A rule that stands beside `trunkline` would look like protection, and give none. Apps have a `model` there.
    fn refuse_stray_settings(&self) -> Result<(), ConfigError> {
        let is_setting = |key: &str, value: &Value| {
            let alone = Settings::deserialize(serde_json::json!({ key: value }));
            key == "policy" || (key != "model" && alone.is_ok_and(|alone| alone != Settings::default()))
        };
        let mut keys = self.value.as_object().into_iter().flatten().filter(|(key, _)| *key != self.server_list());
        match keys.find(|(key, value)| is_setting(key, value)) {
            Some((key, _)) => {
                Err(self.error(&[key], format!("here it would do nothing; move it under \"{SETTINGS}\"")))
            }
            None => Ok(()),
        }
    }

    fn typed<T: DeserializeOwned + Default>(&self, key: &str) -> Result<T, ConfigError> {
        let Some(value) = self.value.get(key).filter(|value| !value.is_null()) else { return Ok(T::default()) };
        self.convert(&[key], value)
    }

    /// Reads a value that stands for the one at `path`.
    pub(crate) fn convert<T: DeserializeOwned>(&self, path: &[&str], value: &Value) -> Result<T, ConfigError> {
        serde_path_to_error::deserialize(value).map_err(|error| {
            let steps = error.path().iter().filter_map(|segment| match segment {
                Segment::Map { key } => Some(key.clone()),
                Segment::Seq { index } => Some(index.to_string()),
                _ => None,
            });
            let path: Vec<String> = path.iter().map(|key| (*key).to_owned()).chain(steps).collect();
            self.error(&path.iter().map(String::as_str).collect::<Vec<_>>(), with_suggestion(error.inner().to_string()))
        })
    }

    /// Other apps' keys are allowed beside ours, so only one that is nearly ours is known to be a slip.
    pub(crate) fn refuse_near_misses(&self, path: &[&str], known: &[&str]) -> Result<(), ConfigError> {
        let object = self.at(path).as_object();
        for key in object.into_iter().flat_map(|object| object.keys()).filter(|key| !known.contains(&key.as_str())) {
            let plain = |key: &str| key.to_lowercase().replace(['_', '-'], "");
            let is_near =
                |known: &&&str| strsim::osa_distance(&plain(key), &plain(known)) <= usize::from(known.len() > 3);
            if let Some(meant) = known.iter().find(is_near) {
                return Err(
                    self.error(&[path, &[key]].concat(), format!("unknown key `{key}`; did you mean `{meant}`?"))
                );
            }
        }
        Ok(())
    }

    /// An error about the value at `path`.
    pub fn error(&self, path: &[&str], reason: impl std::fmt::Display) -> ConfigError {
        let start = if self.is_toml() { self.toml_offset(path) } else { self.json_offset(path) };
        self.error_at(start, format!("{}: {reason}", path.join(".")))
    }

    fn toml_offset(&self, path: &[&str]) -> usize {
        let Ok(root) = toml_edit::Document::parse(&self.text) else { return 0 };
        let steps = path.iter().scan(root.as_item(), |item, key| {
            *item = item.get(key)?;
            Some(item.span())
        });
        steps.flatten().last().map_or(0, |span| span.start)
    }

    fn json_offset(&self, path: &[&str]) -> usize {
        let root = self.syntax().ok().flatten();
        let (mut node, mut start) = (root.as_ref(), 0);
        for step in path {
            let next = match node {
                Some(ast::Value::Object(object)) => object.get(step).map(|member| (&member.value, member.start())),
                Some(ast::Value::Array(array)) => {
                    step.parse().ok().and_then(|index: usize| array.elements.get(index)).map(|it| (it, it.start()))
                }
                _ => None,
            };
            (node, start) = next.map_or((None, start), |(next, start)| (Some(next), start));
        }
        start
    }

    fn error_at(&self, offset: usize, reason: impl std::fmt::Display) -> ConfigError {
        let line = self.text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1;
        ConfigError(format!("{}:{line}: {reason}", self.path.display()))
    }
}

/// A second `policy` would silently replace the first.
fn repeated_key<'a>(value: &'a ast::Value<'_>) -> Option<(&'a str, usize)> {
    match value {
        ast::Value::Array(array) => array.elements.iter().find_map(repeated_key),
        ast::Value::Object(object) => {
            let mut seen = std::collections::HashSet::new();
            object.properties.iter().find_map(|member| match seen.insert(member.name.as_str()) {
                true => repeated_key(&member.value),
                false => Some((member.name.as_str(), member.start())),
            })
        }
        _ => None,
    }
}

/// Turns serde's "unknown field `a`, expected one of `b`, `c`" into a suggestion.
fn with_suggestion(message: String) -> String {
    let mut quoted = message.split('`').skip(1).step_by(2);
    let Some(given) = quoted.next().filter(|_| message.starts_with("unknown ")) else { return message };
    let kind = if message.starts_with("unknown field") { "key" } else { "value" };
    let known: Vec<&str> = quoted.collect();
    match crate::nearest(given, known.iter().copied(), 1).first() {
        Some(meant) => format!("unknown {kind} `{given}`; did you mean `{meant}`?"),
        None => format!("unknown {kind} `{given}`; use one of {}", known.join(", ")),
    }
}
