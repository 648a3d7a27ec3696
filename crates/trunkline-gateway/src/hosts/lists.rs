//! Finding the servers in a file, and what the rest of the file says about them.

use serde_json::Value;

use super::entry::{self, strings};
use super::{Found, Host, Listing};
use crate::config::{ConfigError, Document};

/// Longer paths come first, because `mcp` may itself be a list.
const LISTS: [&[&str]; 6] =
    [&["mcpServers"], &["servers"], &["mcp_servers"], &["context_servers"], &["mcp", "servers"], &["mcp"]];

/// Reads any app's file. Without `host`, the app is told from the contents.
pub fn read(document: &Document, host: Option<Host>) -> Result<Listing, ConfigError> {
    let (root, mut listing) = (document.value(), Listing::default());
    document.refuse_near_misses(&[], &["mcpServers", "mcp_servers", "context_servers", "trunkline"])?;
    // An app's settings may look like a bare map of servers, which only pasted text is.
    let may_be_bare = host.is_none() || document.path().is_relative();
    let host = host.or_else(|| recognise(root));
    for path in lists(root, host, may_be_bare) {
        let keys: Vec<&str> = path.iter().map(String::as_str).collect();
        let list = document.at(&keys);
        let list = list.as_object().ok_or_else(|| document.error(&keys, "expected servers by name, in { and }"))?;
        for (key, raw) in list {
            let path = [&path[..], std::slice::from_ref(key)].concat();
            let name = raw["name"].as_str().filter(|name| host == Some(Host::Cherry) && !name.is_empty());
            let name = name.unwrap_or(key).to_owned();
            let about = |reason| document.error(&[&keys[..], &[key]].concat(), reason);
            match entry::translate(document, &path, host)? {
                None => listing.skipped.push(about("it has neither a command nor a URL")),
                Some(found) if is_gateway(&name, &found) => {
                    listing.skipped.push(about("it is Trunkline itself"));
                    listing.gateway = Some(path);
                }
                Some(found) => {
                    let mut found = Found { name, file: document.path().to_owned(), path, ..found };
                    apply_switches(document, &mut found, host);
                    listing.servers.push(found);
                }
            }
        }
    }
    Ok(listing)
}

fn lists(root: &Value, host: Option<Host>, may_be_bare: bool) -> Vec<Vec<String>> {
    let at = |path: &[&str]| path.iter().fold(root, |value, key| &value[key]);
    // Gemini CLI and VS Code keep settings under `mcp`.
    let fits = |path: &&[&str]| !at(path).is_null() && (*path != ["mcp"] || host == Some(Host::Opencode));
    let main = LISTS.into_iter().find(fits).map(|path| path.iter().map(|key| (*key).to_owned()).collect());
    let projects = root["projects"].as_object().into_iter().flatten().filter(|(_, it)| it["mcpServers"].is_object());
    let projects = projects.map(|(folder, _)| vec!["projects".to_owned(), folder.clone(), "mcpServers".to_owned()]);
    let mut all: Vec<Vec<String>> = main.into_iter().chain(projects).collect();
    let is_bare = root.as_object().is_some_and(|map| map.values().all(Value::is_object) && map.values().any(is_server));
    all.extend((all.is_empty() && may_be_bare && is_bare).then(Vec::new));
    all
}

fn is_server(value: &Value) -> bool {
    entry::TARGETS.iter().any(|key| value.get(key).is_some())
}

fn recognise(root: &Value) -> Option<Host> {
    let entries = || root["mcpServers"].as_object().unwrap_or_else(|| root.as_object().expect("a document")).values();
    let any_has = |keys: &[&str]| entries().any(|entry| keys.iter().any(|key| entry.get(key).is_some()));
    let has = |keys: &[&str]| keys.iter().any(|key| root.get(key).is_some());
    let signs = [
        (Host::Codex, has(&["mcp_servers"])),
        (Host::Zed, has(&["context_servers"])),
        (Host::Cherry, any_has(&["isActive", "baseUrl"])),
        (Host::Cline, any_has(&["autoApprove", "transportType"])),
        (Host::Gemini, has(&["mcpServers"]) && (any_has(&["httpUrl"]) || has(&["mcp", "general", "security", "ui"]))),
        (Host::Opencode, has(&["mcp"])),
        (Host::ClaudeCode, has(&["projects"])),
    ];
    signs.into_iter().find_map(|(host, is_it)| is_it.then_some(host))
}

fn is_gateway(name: &str, found: &Found) -> bool {
    let entry = &found.entry;
    let args = || entry.args.iter().flatten();
    let is_program =
        |word: &str| word.rsplit(['/', '\\']).next().is_some_and(|it| it.trim_end_matches(".exe") == "trunkline");
    // With a file or a server of its own, it is another gateway.
    let is_other = args().any(|word| matches!(word.split('=').next(), Some("--config" | "--url" | "--")));
    let is_named = name == super::GATEWAY || entry.command.as_deref().is_some_and(is_program);
    let has_token = entry.headers.iter().flatten().any(|(_, value)| value.starts_with("Bearer tkl_"));
    is_named && (has_token || ((name == super::GATEWAY || !is_other) && args().any(|word| &**word == "serve")))
}

/// Apps also switch servers and tools off from outside the servers' own entries.
fn apply_switches(document: &Document, found: &mut Found, host: Option<Host>) {
    let (root, name, entry) = (document.value(), &found.name, &mut found.entry);
    let names = |list: &Value| strings(list).contains(name);
    if let [_, folder, _, _] = &found.path[..] {
        entry.projects = vec![folder.clone()];
        entry.disabled |= names(&root["projects"][folder]["disabledMcpServers"]);
    } else if root["projects"].as_object().is_some_and(|all| all.values().any(|it| names(&it["disabledMcpServers"]))) {
        found.obstacle = Some("it is switched off in some projects".to_owned());
    }
    if host == Some(Host::Gemini) {
        let switches = Document::read(&document.path().with_file_name("mcp-server-enablement.json"));
        entry.disabled |= names(&root["mcp"]["excluded"])
            || (root["mcp"]["allowed"].is_array() && !names(&root["mcp"]["allowed"]))
            || switches.is_ok_and(|switches| switches.value()[name.to_lowercase()]["enabled"] == false);
    }
    if host == Some(Host::Opencode) {
        let off = root["tools"].as_object().into_iter().flatten().filter(|(_, is_on)| **is_on == false);
        entry
            .exclude_tools
            .extend(off.filter_map(|(pattern, _)| super::permissions::restricted_tools_of(pattern, name, "_")));
    }
}
