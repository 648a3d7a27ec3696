//! `doctor`, which checks each server in the order in which faults occur, and stops at the stage that fails.

mod environment;
mod files;
mod names;
mod protocol;

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use clap::Args;
use futures_util::StreamExt;
use trunkline_gateway::apps::App;
use trunkline_gateway::hosts::Host;
use trunkline_gateway::upstream::{Instance, Upstream, Way, log};
use trunkline_gateway::{Local, Setup};
use trunkline_mcp::functions::Format;
use trunkline_mcp::{Error, ErrorKind};

use self::protocol::Audience;
use super::finding::{Level, Report, conclude};
use crate::commands::remedy;
use crate::commands::setup::{AT_ONCE, app_name};
use crate::session::{self, BareServer, Global};
use crate::terminal::progress::Bar;

/// Start each server, and say what is wrong and how to fix it
#[derive(Args)]
#[command(
    after_help = "Examples:\n  trunkline doctor\n  trunkline doctor github --app claude-desktop\n  trunkline doctor --provider openai -- node server.js"
)]
pub struct Doctor {
    /// The servers to check; all by default
    servers: Vec<String>,
    /// Also check for what this app refuses or lacks
    #[arg(long, value_name = "APP", value_parser = app_name())]
    app: Option<Host>,
    /// Also check for schemas that this provider refuses
    #[arg(long, value_name = "NAME", value_parser = Format::ALL.map(Format::name))]
    provider: Option<String>,
    #[command(flatten)]
    bare: BareServer,
}

impl Doctor {
    pub async fn run(mut self, global: &Global) -> Result<ExitCode> {
        self.bare.take_url(&mut self.servers);
        global.as_client(&self.bare, async |local| self.examine_all(global, local).await).await
    }

    async fn examine_all(&self, global: &Global, local: &Local) -> Result<ExitCode> {
        let state = local.state();
        let (instances, setup) = (session::chosen(&state, &self.servers)?, state.setup.unlocked().await);
        let bar = Bar::start("Starting servers");
        let examinations = instances.iter().map(|instance| self.examine(instance, &setup));
        let mut reports: Vec<Report> = futures_util::stream::iter(examinations).buffered(AT_ONCE).collect().await;
        drop(bar);
        if self.servers.is_empty() && self.bare.url.is_none() && self.bare.command.is_empty() {
            let (mut own, mut of_apps) = (Report::on(setup.file.display().to_string()), Vec::new());
            if global.config.is_none() {
                files::check_own(&setup, self.app, &mut own);
                of_apps = files::of_apps(&setup, self.app);
            }
            names::check(&setup, &instances, &state.services.home, &mut own);
            reports.extend([own].into_iter().chain(of_apps).filter(|report| !report.findings.is_empty()));
        }
        for finding in reports.iter_mut().flat_map(|report| &mut report.findings) {
            finding.message = setup.secrets.mask(&finding.message).into_owned();
        }
        Ok(conclude(&reports, global.json, Level::Error)?)
    }

    async fn examine(&self, instance: &Arc<Instance>, setup: &Setup) -> Report {
        let upstream = setup.upstream(&instance.upstream.name).unwrap_or(&instance.upstream);
        let mut report = Report::on(&upstream.name);
        environment::check(upstream, setup, self.app, &mut report);
        if report.reaches(Level::Error) {
            return report;
        }
        let mut log = log::Tail::from_now(&instance.services().home, &upstream.label);
        let began = std::time::Instant::now();
        match instance.start().await {
            Err(error) => explain(upstream, setup, &error, &mut report),
            Ok(running) => {
                let app = self.app.and_then(|host| App::named(host.name()));
                let audience = Audience { app, provider: self.provider.as_deref().and_then(Format::named) };
                protocol::check(instance, &running, began.elapsed(), audience, &mut report);
                names::check_entry(instance, &mut report);
            }
        }
        protocol::check_output(&log.new_lines(), &mut report);
        instance.stop();
        report
    }
}

/// Says why a server that looked fine did not start.
fn explain(upstream: &Upstream, setup: &Setup, error: &Error, report: &mut Report) {
    let (name, why) = (shell_words::quote(&upstream.name), error.message());
    let (check, fix) = match (error.kind(), upstream.process()) {
        (ErrorKind::Unauthorized, _) => ("authorisation", remedy::for_credentials(upstream)),
        _ if matches!(upstream.way, Ok(Way::Docs(_))) => ("environment", "correct its `folder`".to_owned()),
        _ if matches!(upstream.way, Ok(Way::OpenApi(_))) => {
            ("connection", "check that `openapi` is the file or URL of an OpenAPI description".to_owned())
        }
        (_, None) => {
            let fix =
                "check its `url`, which usually ends in /mcp, and that it can be reached; a proxy goes in HTTPS_PROXY";
            ("connection", fix.to_owned())
        }
        (_, Some(_)) => match environment::missed_variable(upstream, setup, &why) {
            Some(variable) => {
                ("environment", format!("it is not given {variable}; add \"inheritEnv\": [\"{variable}\"]"))
            }
            None if upstream.entry.sandbox.is_some() => (
                "environment",
                "its sandbox may be too narrow; list the folders that it needs under `sandbox`".to_owned(),
            ),
            None => {
                let fix = "see that it speaks MCP on stdio, which may take an option; if it is only slow, raise `startSeconds`";
                ("protocol", format!("read its output above, or all of it with `trunkline logs {name}`; {fix}"))
            }
        },
    };
    report.add(Level::Error, check, why, fix);
}
