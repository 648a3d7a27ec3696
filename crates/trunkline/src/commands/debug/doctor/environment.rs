//! What can be wrong before a server has started.

use trunkline_gateway::Setup;
use trunkline_gateway::hosts::Host;
use trunkline_gateway::upstream::{Process, Upstream, environment, programs};

use crate::commands::debug::finding::{Level, Report};

const CHECK: &str = "environment";
/// What a program gets that was started from a desktop, and not from a shell.
const BARE_PATH: &str = "/usr/bin:/bin:/usr/sbin:/sbin";

pub fn check(upstream: &Upstream, setup: &Setup, app: Option<Host>, report: &mut Report) {
    if let Err(fault) = &upstream.way {
        let own = || format!("change its entry in {}", setup.file.display());
        let (why, fix) = fault.split_once("; ").map_or_else(|| (&**fault, own()), |(why, fix)| (why, fix.to_owned()));
        return report.add(Level::Error, CHECK, why, fix);
    }
    let is_served = |host: &Host| upstream.entry.apps.iter().flatten().any(|name| name == host.name());
    let apps: Vec<Host> = app.into_iter().chain(Host::ALL.into_iter().filter(is_served)).collect();
    let desktop = apps.iter().find(|it| !matches!(it, Host::ClaudeCode | Host::Codex | Host::Gemini | Host::Opencode));
    if apps.contains(&Host::ClaudeDesktop) {
        let is_from_shell = |name: &&String| setup.surroundings.variables.contains_key(*name) && *name != "HOME";
        for name in upstream.entry.references().iter().filter(is_from_shell) {
            let message = format!("it uses {name}, and claude-desktop does not see your shell's variables");
            report.add(Level::Warning, CHECK, message, "put the value in its entry, or in an `envFile`");
        }
    }
    let Some(process @ Process { command, folder, .. }) = upstream.process() else { return };
    if !folder.is_dir() {
        let message = format!("its folder {} does not exist", folder.display());
        return report.add(Level::Error, CHECK, message, "make it, or correct `cwd`");
    }
    for path in process.sandbox.iter().flat_map(|plan| plan.read.iter().chain(&plan.write)).filter(|it| !it.exists()) {
        let beside = path.parent().and_then(|parent| parent.read_dir().ok()).into_iter().flatten().flatten();
        let beside: Vec<_> = beside.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let message = format!("its sandbox cannot allow {}, which does not exist", path.display());
        report.add(
            Level::Warning,
            CHECK,
            message,
            super::names::correction(&name, &beside, "make it, or correct `sandbox`"),
        );
    }
    let mut variables = environment::for_process(upstream, process, setup);
    let Some(found) = programs::find(command, folder, &variables) else {
        let fix = match command.as_str() {
            "npx" | "node" => "install Node.js",
            "uvx" | "uv" => "install uv",
            _ if folder.join(command).is_file() => "make it executable, or give its interpreter as the command",
            _ => "install it, or give its full path as `command`",
        };
        return report.add(Level::Error, CHECK, format!("no program {command:?} that can be run was found"), fix);
    };
    if let Some(app) = desktop.filter(|_| cfg!(unix) && !process.env.contains_key("PATH")) {
        variables.insert("PATH".to_owned(), BARE_PATH.to_owned());
        programs::complete_path(command, folder, &mut variables);
        if programs::find(command, folder, &variables).is_none() {
            let message = format!("{command} is on your shell's PATH, which {} may not have", app.name());
            report.add(Level::Warning, CHECK, message, format!("set `command` to {}", found.display()));
        }
    }
}

/// A variable that a failing server has named, and that the gateway has but keeps from it.
pub fn missed_variable<'a>(upstream: &Upstream, setup: &'a Setup, output: &str) -> Option<&'a String> {
    let given = environment::for_process(upstream, upstream.process()?, setup);
    setup.surroundings.variables.keys().find(|name| !given.contains_key(*name) && output.contains(*name))
}
