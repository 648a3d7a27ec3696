//! What can be wrong with a server that runs.

use std::time::Duration;

use indexmap::IndexMap;
use serde_json::Value;
use trunkline_gateway::apps::App;
use trunkline_gateway::upstream::{Instance, Running};
use trunkline_mcp::functions::{Format, Rules};
use trunkline_mcp::{Json, Program};

use crate::commands::debug::finding::{Level, Report, some_of};

const CHECK: &str = "protocol";

#[derive(Clone, Copy)]
pub struct Audience {
    pub app: Option<&'static App>,
    pub provider: Option<Format>,
}

pub fn check(instance: &Instance, running: &Running, start: Duration, audience: Audience, report: &mut Report) {
    let Some(offer) = instance.offer() else { return };
    let era = running.connection.as_ref().map_or("built in".to_owned(), |connection| {
        let revision = connection.revision();
        format!("{} protocol {revision}", if revision.is_modern() { "modern" } else { "legacy" })
    });
    report.summary = format!("{} tools, {era}, started in {:.1} s", offer.tools.len(), start.as_secs_f64());
    if offer.tools.is_empty() && offer.prompts.is_empty() && offer.resources.is_empty() && offer.templates.is_empty() {
        let fix = "check its `includeTools` and `excludeTools`, and whether it lacks a setting; see `trunkline logs`";
        report.add(Level::Warning, CHECK, "it offers nothing", fix);
    }
    if offer.is_waiting {
        report.add(Level::Warning, CHECK, "it has changed definitions that wait for you", "run `trunkline review`");
    }
    for (name, tool) in &offer.tools {
        if let Some(fault) = tool.schema.fault() {
            let message = format!("the schema of {name} cannot be compiled, so its calls are not validated: {fault}");
            report.add(Level::Warning, CHECK, message, "tell its author; `trunkline lint` has the details");
        }
    }
    let of_app = audience.app.map(|app| (app.name, app.schema_rules));
    for (who, rules) in of_app.into_iter().chain(audience.provider.map(|format| (format.name(), format.rules()))) {
        for (flaw, tools) in refused(&offer.catalog.tools, rules) {
            let message = format!("{who} refuses the schema of {} as the server gives it: {flaw}", some_of(&tools));
            let fix =
                "use it through the gateway or `chat`, which repair it for that app or provider, and tell its author";
            report.add(Level::Warning, CHECK, message, fix);
        }
    }
}

/// The tools that have each flaw.
fn refused(tools: &[Json], rules: Rules) -> IndexMap<String, Vec<String>> {
    let mut by_flaw = IndexMap::<String, Vec<String>>::new();
    for tool in tools.iter().filter_map(|tool| tool.parse::<Value>().ok()) {
        for problem in rules.problems(&tool["inputSchema"]) {
            let names = by_flaw.entry(problem.flaw.to_string()).or_default();
            names.push(tool["name"].as_str().unwrap_or_default().to_owned());
            names.dedup();
        }
    }
    by_flaw
}

/// `lines` are what the server has logged since it was started.
pub fn check_output(lines: &[String], report: &mut Report) {
    if let Some(junk) = lines.iter().find_map(|line| line.split_once(' ')?.1.strip_prefix(Program::STDOUT_MARK)) {
        let message = format!("it writes text to stdout, which the gateway skips but many apps do not: {junk:?}");
        report.add(Level::Warning, CHECK, message, "make it log to stderr; stdout is for messages only");
    }
}
