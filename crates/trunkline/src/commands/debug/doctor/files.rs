//! Why a server that is in a file may still not appear.

use trunkline_gateway::Setup;
use trunkline_gateway::config::{Document, project};
use trunkline_gateway::hosts::{self, Host};
use trunkline_gateway::upstream::programs;

use crate::commands::debug::finding::{Level, Report};

const CHECK: &str = "configuration";

/// Reports on the files that have something to report.
pub fn check(setup: &Setup, only: Option<Host>) -> Vec<Report> {
    let mut reports = vec![own(setup, only)];
    for host in Host::ALL.into_iter().filter(|host| only.is_none_or(|only| only == *host)) {
        reports.extend(host.files(&setup.surroundings).iter().map(|file| of_app(host, &file.path, setup)));
    }
    reports.retain(|report| !report.findings.is_empty());
    reports
}

fn own(setup: &Setup, app: Option<Host>) -> Report {
    let mut report = Report::on(setup.file.display().to_string());
    if let Some(project) = setup.config.project.as_ref().filter(|project| !project.is_approved) {
        let fix = format!("read it with `trunkline review`, then run `trunkline approve {}`", project::FILE);
        report.add(Level::Warning, CHECK, format!("{} is not approved as it is now", project.file.display()), fix);
    }
    for (name, entry) in &setup.config.servers {
        let lacking = app.filter(|app| entry.apps.as_ref().is_some_and(|apps| apps.iter().all(|it| it != app.name())));
        if entry.disabled {
            report.add(Level::Note, CHECK, format!("{name} is disabled"), "to use it, remove `disabled`");
        } else if setup.upstream(name).is_none() && !entry.projects.is_empty() {
            let message = format!("{name} is offered only in {}", entry.projects.join(", "));
            report.add(Level::Note, CHECK, message, "run this there, or remove `projects`");
        } else if let Some(app) = lacking {
            report.add(
                Level::Note,
                CHECK,
                format!("{name} is not given to {}", app.name()),
                "add the app to its `apps`",
            );
        }
    }
    report
}

fn of_app(host: Host, file: &std::path::Path, setup: &Setup) -> Report {
    let (mut report, app) = (Report::on(file.display().to_string()), host.name());
    let read = Document::read(file).and_then(|document| Ok((hosts::read(&document, Some(host))?, document)));
    match read {
        Err(error) => {
            report.add(Level::Warning, CHECK, error.0, format!("correct that line, or {app} may ignore the file"))
        }
        Ok((listing, document)) => {
            let command = listing.gateway.map(|path| &document.at(&path)["command"]);
            let program = command.and_then(|command| command.as_str().or(command[0].as_str()));
            let around = &setup.surroundings;
            if let Some(program) = program.filter(|it| programs::find(it, &around.folder, &around.variables).is_none())
            {
                let message = format!("{app} starts the gateway as {program}, which is not there");
                report.add(Level::Error, CHECK, message, format!("run `trunkline connect {app}` again"));
            }
        }
    }
    report
}
