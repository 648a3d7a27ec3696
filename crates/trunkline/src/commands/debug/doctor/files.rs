//! Why a server that is in a file may still not appear.

use std::sync::Arc;

use trunkline_gateway::Setup;
use trunkline_gateway::config::Document;
use trunkline_gateway::hosts::{self, Host};
use trunkline_gateway::upstream::programs;

use crate::commands::debug::finding::{Level, Report};
use crate::commands::remedy;

pub const CHECK: &str = "configuration";

/// Reports on the apps' files.
pub fn of_apps(setup: &Setup, only: Option<Host>) -> Vec<Report> {
    let mut reports = Vec::new();
    for host in Host::ALL.into_iter().filter(|host| only.is_none_or(|only| only == *host)) {
        reports.extend(host.files(&setup.surroundings).iter().map(|file| of_app(host, &file.path, setup)));
    }
    reports
}

/// Notes the servers that are left out here.
pub fn check_own(setup: &Arc<Setup>, app: Option<Host>, report: &mut Report) {
    if let Some(project) = setup.config.project.as_ref().filter(|project| !project.is_approved) {
        let message = format!("{} is not approved as it is now", project.file.display());
        report.add(Level::Warning, CHECK, message, remedy::for_project());
    }
    let app = app.map(Host::name);
    let offered = setup.for_app(app, None, false);
    for absence in setup.config.servers.keys().filter_map(|name| remedy::absent_server(&offered, name, app)) {
        report.add(Level::Note, CHECK, absence.why, absence.fix);
    }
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
