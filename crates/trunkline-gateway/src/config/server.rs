use std::ops::Deref;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use wildmatch::WildMatch;

/// One server.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ServerEntry {
    /// The program to run.
    pub command: Option<String>,
    /// Its arguments.
    pub args: Option<Vec<Text>>,
    /// Variables to set for it. `null` unsets one.
    pub env: Option<IndexMap<String, Option<Text>>>,
    /// The folder to run it in.
    pub cwd: Option<String>,
    /// A file of `NAME=value` lines to add to its variables.
    pub env_file: Option<String>,
    /// Variables that it inherits although they look like secrets: a list of patterns, or `true` for all.
    pub inherit_env: Selection,
    /// The URL of a remote server.
    pub url: Option<String>,
    /// The file or URL of an OpenAPI description, whose operations become tools. `url` is then the API's base URL.
    pub openapi: Option<String>,
    /// Headers to send to it.
    pub headers: Option<IndexMap<String, Text>>,
    /// How to sign in to it, or `false` for never.
    pub oauth: Option<super::OAuthChoice>,
    /// The transport. It is found out when not given.
    #[serde(rename = "type")]
    pub kind: Option<Kind>,
    /// For `"type": "docs"`: the folder of text files to serve.
    pub folder: Option<String>,
    /// Leaves the server out.
    pub disabled: bool,
    /// Patterns of the only tools to offer.
    pub include_tools: Option<Vec<String>>,
    /// Patterns of tools to leave out.
    pub exclude_tools: Vec<String>,
    /// Tools that are listed even when discovery is deferred: a list of patterns, or `true` for all.
    pub always_load: Selection,
    /// `false` keeps the server's names as they are, without `server__`.
    pub prefix: Option<bool>,
    /// One process serves all clients of a gateway.
    pub shared: bool,
    /// Turns pinning off, for a server under development.
    pub trust: bool,
    /// Confines the server's files and network. `true` allows the client's roots and the network.
    #[serde(deserialize_with = "super::Sandbox::or_switch")]
    #[schemars(with = "Option<SandboxOrSwitch>")]
    pub sandbox: Option<super::Sandbox>,
    /// How long a call may take, in seconds. By default there is no limit.
    pub timeout_seconds: Option<f64>,
    /// How long it may take to start, where that is longer than the general `startSeconds`.
    pub start_seconds: Option<u64>,
    /// The only apps that get it. By default all do.
    pub apps: Option<Vec<String>>,
    /// The only folders in which, or below which, it is offered. By default it is everywhere.
    pub projects: Vec<String>,
    /// Pins and grants hold within a scope: empty for the person's own configuration, else the file's path.
    #[serde(skip)]
    pub scope: String,
    /// Whether it was given on the command line, so that no other command knows its name.
    #[serde(skip)]
    pub is_bare: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Stdio,
    #[serde(alias = "streamable-http", alias = "streamableHttp", alias = "streamable_http")]
    Http,
    Sse,
    /// The built-in server over a folder of text files.
    Docs,
    /// Any other, such as `ws`. It fails that one server.
    #[serde(other)]
    #[schemars(skip)]
    Unsupported,
}

#[derive(JsonSchema)]
#[schemars(untagged)]
#[expect(dead_code, reason = "it only describes what `Sandbox::or_switch` reads")]
enum SandboxOrSwitch {
    Switch(bool),
    Settings(super::Sandbox),
}

/// A string, for which people also write numbers and booleans.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Text(pub String);

/// All, none, or those that match a pattern.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected true, false or a list of names")]
pub enum Selection {
    All(bool),
    Matching(Vec<String>),
}

impl ServerEntry {
    pub(crate) const KEYS: &[&str] = &[
        "timeoutSeconds",
        "startSeconds",
        "apps",
        "projects",
        "command",
        "args",
        "env",
        "cwd",
        "envFile",
        "inheritEnv",
        "url",
        "openapi",
        "headers",
        "oauth",
        "type",
        "folder",
        "disabled",
        "includeTools",
        "excludeTools",
        "alwaysLoad",
        "prefix",
        "shared",
        "trust",
        "sandbox",
    ];

    /// The built-in server over Trunkline's own manual, whose definitions change with Trunkline itself.
    pub(super) fn manual() -> ServerEntry {
        ServerEntry { kind: Some(Kind::Docs), trust: true, ..ServerEntry::default() }
    }

    /// A server given as one URL, or as a command and its arguments, with its names unchanged.
    pub fn bare(words: &[String]) -> ServerEntry {
        let entry =
            ServerEntry { prefix: Some(false), trust: true, inherit_env: Selection::All(true), ..Default::default() };
        match words {
            [url] if url.starts_with("http://") || url.starts_with("https://") => {
                ServerEntry { url: Some(url.clone()), ..entry }
            }
            _ => {
                let args = Some(words.iter().skip(1).cloned().map(Text).collect());
                ServerEntry { command: words.first().cloned(), args, ..entry }
            }
        }
    }

    /// The host or the program.
    pub fn suggested_name(&self) -> String {
        let host = self.url.as_deref().and_then(|url| Some(url::Url::parse(url).ok()?.host_str()?.to_owned()));
        let program = || Some(std::path::Path::new(self.command.as_ref()?).file_stem()?.to_string_lossy().into_owned());
        host.or_else(program).unwrap_or_else(|| "server".to_owned())
    }

    /// Visits each text in which `${NAME}` is expanded, with the variable, header or flag that it is given for.
    pub fn each_text(&mut self, mut visit: impl FnMut(&str, &mut String)) {
        let plain = [&mut self.command, &mut self.cwd, &mut self.env_file, &mut self.url, &mut self.openapi];
        plain.into_iter().flatten().for_each(|text| visit("", text));
        let mut flag = String::new();
        for Text(word) in self.args.iter_mut().flatten() {
            visit(if word.starts_with('-') { "" } else { &flag }, word);
            flag = if word.starts_with('-') && !word.contains('=') { word.clone() } else { String::new() };
        }
        let env = self.env.iter_mut().flatten().filter_map(|(name, value)| Some((name, value.as_mut()?)));
        env.chain(self.headers.iter_mut().flatten()).for_each(|(name, value)| visit(name, &mut value.0));
        if let Some(super::OAuthChoice::Settings(oauth)) = &mut self.oauth {
            oauth.client_secret.iter_mut().for_each(|text| visit("clientSecret", text));
            let plain =
                [&mut oauth.client_id, &mut oauth.private_key_file, &mut oauth.client_metadata_url, &mut oauth.issuer];
            plain.into_iter().flatten().for_each(|text| visit("", text));
        }
    }

    /// What its `${NAME}`s name, without defaults.
    pub fn references(&self) -> Vec<String> {
        let mut names = Vec::new();
        self.clone().each_text(|_, text| names.extend(super::expansion::names_in(text)));
        names
    }

    /// As a person would write it: without the keys that are at their defaults.
    pub fn written(&self) -> Value {
        let (mut all, usual) = (serde_json::json!(self), serde_json::json!(ServerEntry::default()));
        if let Value::Object(members) = &mut all {
            members.retain(|key, value| *value != usual[key] && (key == "sandbox" || *value != serde_json::json!({})));
        }
        if let Some(Value::Object(oauth)) = all.get_mut("oauth") {
            let usual = super::OAuthSettings::defaults();
            oauth.retain(|key, value| usual.get(key) != Some(value));
        }
        all
    }

    pub fn is_prefixed(&self) -> bool {
        self.prefix != Some(false)
    }

    /// Whether the filters let a tool through. A pattern may also have the prefix that lists show.
    pub fn offers(&self, tool: &str, label: &str) -> bool {
        let fits = |pattern: &String| {
            let bare = pattern.strip_prefix(label).and_then(|rest| rest.strip_prefix("__"));
            bare.into_iter().chain([&**pattern]).any(|pattern| WildMatch::new(pattern).matches(tool))
        };
        self.include_tools.as_ref().is_none_or(|patterns| patterns.iter().any(fits))
            && !self.exclude_tools.iter().any(fits)
    }
}

impl Selection {
    pub fn has(&self, name: &str) -> bool {
        match self {
            Selection::All(all) => *all,
            Selection::Matching(patterns) => patterns.iter().any(|pattern| WildMatch::new(pattern).matches(name)),
        }
    }
}

impl Default for Selection {
    fn default() -> Selection {
        Selection::All(false)
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Text, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::String(text) => Ok(Text(text)),
            plain @ (Value::Number(_) | Value::Bool(_)) => Ok(Text(plain.to_string())),
            _ => Err(serde::de::Error::custom("expected a string")),
        }
    }
}
