//! One entry, from any app's spelling into Trunkline's.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value, json};

use super::{Found, Host, launchers};
use crate::config::{ConfigError, Document, Kind, ServerEntry};

/// The keys that make an entry a server.
pub(super) const TARGETS: [&str; 6] = ["command", "baseUrl", "httpUrl", "serverUrl", "url", "transport"];
/// Each of our keys, and what apps call it. The first that is there counts.
const SPELLINGS: [(&str, &[&str]); 11] = [
    ("command", &["command"]),
    ("args", &["args"]),
    ("env", &["env", "environment"]),
    ("cwd", &["cwd"]),
    ("envFile", &["envFile"]),
    ("url", &["baseUrl", "httpUrl", "serverUrl", "url"]),
    ("headers", &["headers", "http_headers"]),
    ("type", &["type", "transportType", "transport"]),
    ("includeTools", &["includeTools", "enabled_tools"]),
    ("excludeTools", &["excludeTools", "disabledTools", "disabled_tools"]),
    ("alwaysLoad", &["alwaysLoad"]),
];
/// In an app's file these mean something else, or would loosen the guard unseen.
const NOT_FROM_APPS: [&str; 7] = ["trust", "oauth", "inheritEnv", "prefix", "apps", "projects", "openapi"];
const SWITCHES: [(&str, bool); 3] = [("disabled", true), ("enabled", false), ("isActive", false)];
const OWN_OAUTH: &str = "the app has OAuth settings for it; move them to the server's `oauth` in Trunkline's \
                         configuration, run `trunkline login` for it, then connect again";

pub(super) fn strings(list: &Value) -> Vec<String> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str).map(str::to_owned).collect()
}

/// `None` for an entry with nothing to start or reach.
pub(super) fn translate(
    document: &Document,
    path: &[String],
    host: Option<Host>,
) -> Result<Option<Found>, ConfigError> {
    let path: Vec<&str> = path.iter().map(String::as_str).collect();
    let Some(raw) = document.at(&path).as_object() else { return Ok(None) };
    let spellings = SPELLINGS.iter().flat_map(|(_, theirs)| theirs.iter().copied());
    let known: Vec<&str> =
        ServerEntry::KEYS.iter().copied().chain(spellings).chain(["auth"]).chain(SWITCHES.map(|it| it.0)).collect();
    document.refuse_near_misses(&path, &known)?;

    let raw = flattened(raw);
    let mut ours = raw.as_object().cloned().unwrap_or_default();
    ours.retain(|key, value| {
        host.is_none() || !NOT_FROM_APPS.contains(&key.as_str()) || (key == "oauth" && *value == false)
    });
    for (key, theirs) in SPELLINGS {
        ours.remove(key);
        let given = theirs.iter().map(|key| &raw[key]).find(|value| !value.is_null() && **value != "");
        ours.extend(given.map(|value| (key.to_owned(), value.clone())));
    }
    if let Some(Value::String(kind)) = ours.get_mut("type") {
        *kind = kind.trim().to_lowercase().replace("local", "stdio").replace("streamablehttp", "http");
    }
    if ours.get("type").is_some_and(|kind| kind == "remote") {
        ours.remove("type");
    }
    let mut entry: ServerEntry = document.convert(&path, &Value::Object(ours))?;
    if entry.command.is_none() && entry.url.is_none() && entry.openapi.is_none() && entry.kind != Some(Kind::Docs) {
        return Ok(None);
    }
    for (key, off) in SWITCHES.into_iter().filter(|(key, _)| !raw[key].is_null()) {
        entry.disabled |= document.convert::<bool>(&[&path[..], &[key]].concat(), &raw[key])? == off;
    }
    if entry.kind.is_none() && raw["httpUrl"].is_string() {
        entry.kind = Some(Kind::Http);
    }
    entry.timeout_seconds = entry.timeout_seconds.or(time_limit(&raw, host));
    let start = raw["startup_timeout_sec"].as_f64().or(raw["startup_timeout_ms"].as_f64().map(|time| time / 1000.0));
    entry.start_seconds = entry.start_seconds.or(start.map(|seconds| seconds.ceil() as u64));
    add_indirect_values(&mut entry, &raw);
    entry.each_text(|_, text| *text = with_our_references(text, host));
    launchers::unwrap(&mut entry);
    let unsupported =
        || document.error(&[&path[..], &["type"]].concat(), "the gateway speaks stdio, http and sse only").0;
    let obstacle = if entry.kind == Some(Kind::Unsupported) { Some(unsupported()) } else { obstacle(&raw, host) };
    Ok(Some(Found { approved: approved(&raw, host), obstacle, entry, ..Found::default() }))
}

/// Lifts the fields that Cline and Zed nest, and splits a command that is a list.
fn flattened(raw: &Map<String, Value>) -> Value {
    let mut flat = raw.clone();
    for key in ["transport", "command"] {
        if let Some(Value::Object(inner)) = raw.get(key) {
            flat.remove(key);
            flat.extend(
                inner.iter().map(|(key, it)| (if key == "path" { "command" } else { key }.to_owned(), it.clone())),
            );
        }
    }
    if let Some((command, args)) = raw.get("command").and_then(Value::as_array).and_then(|words| words.split_first()) {
        flat.extend([("command".to_owned(), command.clone()), ("args".to_owned(), json!(args))]);
    }
    Value::Object(flat)
}

fn time_limit(raw: &Value, host: Option<Host>) -> Option<f64> {
    let seconds = raw["timeout"].as_f64().map(|time| match host {
        Some(Host::Cline | Host::Zed | Host::Cherry) => time,
        Some(Host::ClaudeCode | Host::Gemini | Host::Opencode) => time / 1000.0,
        // Nobody means less than a second, and few mean more than a quarter of an hour.
        _ if time >= 1000.0 => time / 1000.0,
        _ => time,
    });
    raw["tool_timeout_sec"].as_f64().or(seconds).filter(|seconds| *seconds > 0.0)
}

/// Codex names variables where other apps write references to them.
fn add_indirect_values(entry: &mut ServerEntry, raw: &Value) {
    let reference = |start: &str, variable: &str| crate::config::Text(format!("{start}${{{variable}}}"));
    let forwarded = raw["env_vars"].as_array().into_iter().flatten();
    for name in forwarded.filter_map(|it| it.as_str().or(it["name"].as_str())) {
        entry.env.get_or_insert_default().entry(name.to_owned()).or_insert(Some(reference("", name)));
    }
    if let Some(variable) = raw["bearer_token_env_var"].as_str() {
        entry.headers.get_or_insert_default().insert("Authorization".to_owned(), reference("Bearer ", variable));
    }
    for (header, variable) in raw["env_http_headers"].as_object().into_iter().flatten() {
        entry.headers.get_or_insert_default().extend(variable.as_str().map(|it| (header.clone(), reference("", it))));
    }
}

fn with_our_references(text: &str, host: Option<Host>) -> String {
    static BRACED: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$?\{(env|file):([^}]+)\}").expect("it is valid"));
    static BARE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$([A-Z_][A-Z0-9_]*)").expect("it is valid"));
    match host {
        Some(Host::Gemini) if text.contains('$') => BARE.replace_all(text, "$${$1}").into_owned(),
        _ if text.contains("{env:") || text.contains("{file:") => {
            BRACED.replace_all(text, "$${$1:$2}").replace("${env:", "${")
        }
        _ => text.to_owned(),
    }
}

fn approved(raw: &Value, host: Option<Host>) -> Vec<String> {
    let by_mode = raw["tools"].as_object().into_iter().flatten().filter(|(_, it)| it["approval_mode"] == "approve");
    let is_all =
        (host == Some(Host::Gemini) && raw["trust"] == true) || raw["default_tools_approval_mode"] == "approve";
    let listed = [strings(&raw["autoApprove"]), strings(&raw["alwaysAllow"])].concat();
    listed.into_iter().chain(by_mode.map(|(tool, _)| tool.clone())).chain(is_all.then(|| "*".to_owned())).collect()
}

fn obstacle(raw: &Value, host: Option<Host>) -> Option<String> {
    let asks = raw["tools"].as_object().is_some_and(|all| all.values().any(|it| it["approval_mode"] == "prompt"));
    let reasons = [
        (!raw["headersHelper"].is_null(), "the app runs a command to get its headers"),
        (raw["auth"].is_object() || (host.is_some() && raw["oauth"].is_object()), OWN_OAUTH),
        (!raw["authProviderType"].is_null(), "the app signs in for it"),
        (asks || raw["default_tools_approval_mode"] == "prompt", "the app is set to ask before its tools run"),
    ];
    reasons.into_iter().find_map(|(holds, reason)| holds.then(|| reason.to_owned()))
}
