//! Names in the settings that match nothing. A misspelt rule looks like protection, and gives none.

use std::sync::Arc;

use trunkline_gateway::apps::APPS;
use trunkline_gateway::config::{Config, Hook, Rule, Selection, ServerEntry, Source};
use trunkline_gateway::guard::subject::{Kind, Subject};
use trunkline_gateway::upstream::{Instance, programs};
use trunkline_gateway::{Home, Setup, nearest};
use trunkline_mcp::Json;
use wildmatch::WildMatch;

use super::files::CHECK;
use crate::commands::debug::finding::{Level, Report};
use crate::commands::remedy;

/// The names by which Trunkline's own commands are clients.
const OWN_CLIENTS: [&str; 3] = ["cli", "chat", "console"];
const USUAL_FIX: &str = "correct it, or remove it; `trunkline list` shows the names";

/// The nearest of the known names, or else the usual advice.
pub fn correction(given: &str, known: &[String], usual: &str) -> String {
    let near = nearest(given, known.iter().map(String::as_str), 1);
    near.first().map_or_else(|| usual.to_owned(), |near| format!("did you mean {near}?"))
}

fn fits(pattern: &str, name: &str) -> bool {
    WildMatch::new(pattern).matches(name)
}

fn patterns(selection: &Selection) -> &[String] {
    if let Selection::Matching(patterns) = selection { patterns } else { &[] }
}

fn names_in(definitions: &[Json]) -> Vec<String> {
    definitions.iter().filter_map(|definition| definition.at(&["name"])?.parse().ok()).collect()
}

/// Checks the tools that the entry of a server names, once that has been listed.
pub fn check_entry(instance: &Instance, report: &mut Report) {
    let Some(offer) = instance.offer() else { return };
    let (entry, tools) = (&instance.upstream.entry, names_in(&offer.catalog.tools));
    let as_filter = |pattern: &str, tool: &str| {
        let only = ServerEntry { include_tools: Some(vec![pattern.to_owned()]), ..ServerEntry::default() };
        only.offers(tool, &instance.upstream.label)
    };
    let lists = [
        ("includeTools", entry.include_tools.as_deref().unwrap_or_default(), &as_filter as &dyn Fn(&str, &str) -> bool),
        ("excludeTools", &entry.exclude_tools, &as_filter),
        ("alwaysLoad", patterns(&entry.always_load), &fits),
    ];
    for (key, patterns, fits) in lists {
        for pattern in patterns.iter().filter(|pattern| !tools.iter().any(|tool| fits(pattern, tool))) {
            let fix = correction(pattern, &tools, "give the server's own name for the tool, without a prefix");
            report.add(Level::Warning, CHECK, format!("`{key}` has {pattern:?}, which matches no tool"), fix);
        }
    }
}

/// Checks the settings against servers that have been started.
pub fn check(setup: &Setup, instances: &[Arc<Instance>], home: &Home, report: &mut Report) {
    let mut names = Names { setup, instances, servers: remedy::written_servers(setup), report };
    let settings = &setup.config.settings;
    // The person's restrictions hold under `--config` too, but were written for other servers.
    let own = Config::load(home, &Source::Usual).ok().filter(|own| own.file != setup.file);
    let inherited: Vec<_> = own.iter().flat_map(|own| &own.settings.policy).filter_map(Rule::restrictions).collect();
    settings.policy.iter().filter(|rule| !inherited.contains(rule)).for_each(|rule| names.rule(rule));
    for (name, profile) in &settings.profiles {
        for server in profile.servers.iter().flat_map(patterns) {
            names.server(&format!("the profile {name}"), server);
        }
        profile.policy.iter().for_each(|rule| names.rule(rule));
    }
    for (name, entry) in &setup.config.servers {
        entry.apps.iter().flatten().for_each(|app| names.app(&format!("the server {name}"), app, |known| known == app));
    }
    settings.hooks.iter().for_each(|hook| names.hook(hook));
    settings.arguments.iter().for_each(|fixed| names.item("`arguments`", Kind::Tool, &fixed.tool, None));
    for labelling in &settings.labels {
        names.target("`labels`", labelling.server.as_deref(), [(Kind::Tool, &labelling.tool)]);
    }
    for server in patterns(&settings.model.sampling) {
        names.server("`model.sampling`", server);
    }
}

struct Names<'a> {
    setup: &'a Setup,
    instances: &'a [Arc<Instance>],
    /// With their labels. Those that are left out here count too.
    servers: Vec<(String, String)>,
    report: &'a mut Report,
}

impl Names<'_> {
    fn warn(&mut self, place: &str, kind: &str, given: &str, known: &[String]) {
        let message = format!("{place} names the {kind} {given:?}, which matches nothing");
        self.report.add(Level::Warning, CHECK, message, correction(given, known, USUAL_FIX));
    }

    fn rule(&mut self, rule: &Rule) {
        let place = format!("the rule {}", rule.name.clone().unwrap_or_else(|| serde_json::json!(rule).to_string()));
        self.target(&place, rule.server.as_deref(), [(Kind::Tool, &rule.tool), (Kind::Prompt, &rule.prompt)]);
        rule.client.iter().for_each(|client| self.app(&place, client, |known| fits(client, known)));
    }

    fn target<const N: usize>(&mut self, place: &str, server: Option<&str>, items: [(Kind, &Option<String>); N]) {
        if server.is_none_or(|server| self.server(place, server)) {
            for (kind, pattern) in items {
                pattern.iter().for_each(|pattern| self.item(place, kind, pattern, server));
            }
        }
    }

    /// Tells whether it matches any.
    fn server(&mut self, place: &str, pattern: &str) -> bool {
        let is_known = self.servers.iter().any(|(name, label)| fits(pattern, name) || fits(pattern, label));
        if !is_known {
            self.warn(place, "server", pattern, &self.servers.iter().map(|(name, _)| name.clone()).collect::<Vec<_>>());
        }
        is_known
    }

    fn item(&mut self, place: &str, kind: Kind, pattern: &str, server: Option<&str>) {
        let (mut known, prefix) = (Vec::new(), pattern.split_once("__").map(|(prefix, _)| prefix));
        for (name, label) in &self.servers {
            let is_meant = |pattern: Option<&str>| pattern.is_none_or(|it| fits(it, name) || fits(it, label));
            let instance = self.instances.iter().find(|instance| instance.upstream.name == *name);
            match instance.and_then(|instance| Some((&instance.upstream, instance.offer()?))) {
                _ if !is_meant(server) => {}
                // A server that was not listed may well have it.
                None if is_meant(prefix) => return,
                None => {}
                Some((upstream, offer)) => {
                    let catalog = &offer.catalog;
                    for own in names_in(if kind == Kind::Tool { &catalog.tools } else { &catalog.prompts }) {
                        let shown = if upstream.entry.is_prefixed() { format!("{label}__{own}") } else { own.clone() };
                        if Subject::reading(kind, upstream, &own, &shown).is_named(pattern) {
                            return;
                        }
                        known.push(shown);
                    }
                }
            }
        }
        self.warn(place, if kind == Kind::Tool { "tool" } else { "prompt" }, pattern, &known);
    }

    /// `--app` and tokens take any name, so only one that is near a known app's is suspect.
    fn app(&mut self, place: &str, given: &str, matches: impl Fn(&str) -> bool) {
        let known: Vec<&str> = APPS.iter().map(|app| app.name).chain(OWN_CLIENTS).collect();
        if !known.iter().any(|app| matches(app))
            && let Some(near) = nearest(given, known, 1).first()
        {
            let message = format!("{place} names the app {given:?}, which is none that Trunkline knows");
            let fix = format!("did you mean {near}? It is right only if `--app` or a token gives that very name");
            self.report.add(Level::Warning, CHECK, message, fix);
        }
    }

    fn hook(&mut self, hook: &Hook) {
        let (place, around) = (format!("the hook `{}`", hook.command), &self.setup.surroundings);
        let fault = around.expand(&hook.command).and_then(|command| {
            let command = if command.starts_with('~') { around.path(&command).display().to_string() } else { command };
            programs::find(&command, &around.folder, &around.variables).ok_or("no such program can be run".to_owned())
        });
        if let Err(why) = fault {
            let message = format!("{place} cannot start, so the calls that it applies to fail: {why}");
            self.report.add(
                Level::Warning,
                CHECK,
                message,
                "install it, or give its full path, with arguments in `args`",
            );
        }
        self.target(&place, None, [(Kind::Tool, &hook.tool)]);
    }
}
