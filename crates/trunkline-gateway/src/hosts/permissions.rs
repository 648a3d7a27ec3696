//! An app's rules and hooks that name a server. Behind the gateway its tools have other names, and these would miss.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::entry::strings;
use super::{Found, Host};
use crate::config::variables::Surroundings;
use crate::config::{Action, Document};

const ACTIONS: [(&str, Action); 3] = [("deny", Action::Deny), ("ask", Action::Ask), ("allow", Action::Allow)];

pub struct Permission {
    /// A pattern of the server's own names.
    pub tools: String,
    pub action: Action,
    pub file: PathBuf,
    /// Whether it holds in all projects.
    pub is_everywhere: bool,
}

#[derive(Default)]
pub struct Permissions {
    /// What can be said as the gateway's rules.
    pub rules: Vec<Permission>,
    /// What cannot.
    pub obstacle: Option<String>,
    /// The person has told the app not to run this server of a project's.
    pub is_declined: bool,
}

/// What a pattern of `{server}{joint}{tool}` means within one server, if it names that server.
fn tools_of(pattern: &str, server: &str, joint: &str) -> Option<String> {
    let spelt = server.replace(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-', "_");
    match pattern.strip_prefix(server).or_else(|| pattern.strip_prefix(&spelt))? {
        "" | "*" => Some("*".to_owned()),
        rest => rest.strip_prefix(joint).map(str::to_owned),
    }
}

/// The same for a pattern that restricts, which also holds if it names only the start of the server, as `git*` does.
pub(super) fn restricted_tools_of(pattern: &str, server: &str, joint: &str) -> Option<String> {
    let start = pattern.strip_suffix('*').filter(|start| !start.is_empty());
    let is_whole = start.is_some_and(|start| format!("{server}{joint}").starts_with(start));
    if is_whole { Some("*".to_owned()) } else { tools_of(pattern, server, joint) }
}

fn mentions(text: &str, server: &str) -> bool {
    let words = |text: &str| {
        let words = text.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty());
        format!(" {} ", words.collect::<Vec<_>>().join(" ").to_lowercase())
    };
    words(text).contains(&words(server))
}

impl Host {
    /// The files that may hold rules, within the person's folder and within a project, and the keys in them that
    /// cannot be translated. No keys stands for the whole file.
    fn rule_files(self) -> (&'static [&'static str], &'static [&'static str], &'static [&'static str]) {
        match self {
            Host::ClaudeCode => (
                &["settings.json"],
                &[".claude/settings.json", ".claude/settings.local.json"],
                &["hooks", "allowedMcpServers", "deniedMcpServers", "disabledMcpjsonServers"],
            ),
            Host::Cursor => (
                &["hooks.json", "cli-config.json", "permissions.json"],
                &[".cursor/hooks.json", ".cursor/cli.json"],
                &[],
            ),
            Host::VsCode => (&["settings.json"], &[".vscode/settings.json"], &["chat.tools.eligibleForAutoApproval"]),
            Host::Windsurf => (&["hooks.json"], &[".windsurf/hooks.json"], &[]),
            Host::Codex => (&["config.toml", "hooks.json"], &[".codex/config.toml", ".codex/hooks.json"], &["hooks"]),
            Host::Gemini => (&["settings.json", "policies"], &[".gemini/settings.json"], &["hooks", "tools", "rule"]),
            Host::Zed => (&["settings.json"], &[".zed/settings.json"], &["agent"]),
            Host::Opencode => (&["opencode.json", "opencode.jsonc"], &["opencode.json", "opencode.jsonc"], &["agent"]),
            Host::ClaudeDesktop | Host::Cline | Host::Cherry => (&[], &[], &[]),
        }
    }

    pub fn permissions(self, server: &Found, around: &Surroundings) -> Permissions {
        let (own, in_project, opaque) = self.rule_files();
        let mut found = Permissions::default();
        let mut projects: Vec<PathBuf> = server.entry.projects.iter().map(PathBuf::from).collect();
        let state = self.own_files(around).first().and_then(|file| Document::read(file).ok());
        let known = state.as_ref().and_then(|state| state.value()["projects"].as_object());
        if projects.is_empty() {
            projects
                .extend(known.into_iter().flatten().map(|(folder, _)| folder.into()).chain([around.folder.clone()]));
        }
        let switches = projects.iter().filter_map(|folder| known?.get(folder.to_str()?));
        if switches.into_iter().any(|it| strings(&it["disabledMcpjsonServers"]).contains(&server.name)) {
            found.obstacle = Some("it was declined for this project".to_owned());
            found.is_declined = !server.entry.projects.is_empty();
        }
        let own = own.iter().flat_map(|file| files_at(&self.folder(around).join(file))).map(|file| (file, true));
        let local = projects.iter().flat_map(|folder| in_project.iter().flat_map(|file| files_at(&folder.join(file))));
        for (file, is_everywhere) in own.chain(local.map(|file| (file, false))) {
            let document = match Document::read(&file) {
                Ok(document) => document,
                Err(error) => {
                    found.obstacle = Some(format!("the app's rules cannot be read: {error}"));
                    continue;
                }
            };
            let root = document.value();
            let mut parts = opaque.iter().filter_map(|key| root.get(key)).chain(opaque.is_empty().then_some(root));
            if parts.any(|part| mentions(&part.to_string(), &server.name)) {
                found.obstacle = Some(format!("a hook or rule in {} names it", file.display()));
            }
            let rules = self.rules(root, &server.name).into_iter();
            found.rules.extend(rules.map(|(tools, action)| Permission {
                tools,
                action,
                file: file.clone(),
                is_everywhere,
            }));
        }
        found
    }

    fn rules(self, root: &Value, server: &str) -> Vec<(String, Action)> {
        let with_action = |(word, action): (&str, Action)| {
            let tools_of = if action == Action::Allow { tools_of } else { restricted_tools_of };
            let tools: Vec<String> = match self {
                Host::ClaudeCode => strings(&root["permissions"][word])
                    .iter()
                    .filter_map(|rule| tools_of(rule.strip_prefix("mcp__")?, server, "__"))
                    .collect(),
                Host::Opencode => (root["permission"].as_object().into_iter().flatten())
                    .filter(|(_, given)| **given == word || given["*"] == word)
                    .filter_map(|(pattern, _)| tools_of(pattern, server, "_"))
                    .collect(),
                _ => Vec::new(),
            };
            tools.into_iter().map(move |tools| (tools, action))
        };
        ACTIONS.into_iter().flat_map(with_action).collect()
    }
}

/// A file, or the files in a folder.
fn files_at(path: &Path) -> Vec<PathBuf> {
    let inside = std::fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path());
    inside.chain([path.to_owned()]).filter(|path| path.is_file()).collect()
}
