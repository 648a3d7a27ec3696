//! `review`, `approve` and `reject`.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use console::style;
use trunkline_gateway::guard::approval::summary;
use trunkline_gateway::review::{ChangedDefinition, Verdict};
use trunkline_gateway::text::harmless;
use trunkline_mcp::Json;

use crate::Misuse;
use crate::session::{BareServer, Global};
use crate::terminal::{self, one_line};

/// Show the calls and changed definitions that wait for you
#[derive(Args)]
pub struct Review {}

/// Approve a pending call once, or the changed definitions of a tool or server. With none changed, always allow it
#[derive(Args)]
#[command(
    after_help = "Examples:\n  trunkline approve 3fa1c2d9\n  trunkline approve github__delete_file\n  trunkline approve github --always"
)]
pub struct Approve {
    /// A pending call's id, a tool or a server
    name: String,
    /// Also allow the tool or server from now on
    #[arg(long)]
    always: bool,
}

/// Refuse a pending call or a changed definition, and take back an "always"
#[derive(Args)]
pub struct Reject {
    /// A pending call's id, a tool or a server
    name: String,
}

impl Review {
    pub async fn run(self, global: &Global) -> Result<ExitCode> {
        let gateway = global.gateway(&BareServer::default()).await?;
        let (review, project) = (gateway.review().await?, super::setup::project::waiting(&gateway));
        if global.json {
            terminal::print(Json::from(trunkline_mcp::Object::of(&review)?.with("project", Json::of(&project)?)))?;
            return Ok(ExitCode::SUCCESS);
        }
        for call in &review.calls {
            let heading = format!("{} wants to call {}", call.asker(), call.tool);
            let age = jiff::Timestamp::now().duration_since(call.time).as_mins();
            terminal::print_styled(format_args!(
                "{} ({age} min ago){}",
                style(one_line(&heading, 300)).bold(),
                call.shown_arguments(usize::MAX)
            ))?;
            terminal::print_styled(format_args!("It asks because {}.", harmless(&summary(&call.reasons))))?;
            for reason in &call.reasons {
                if let trunkline_gateway::guard::approval::Reason::Changed(change) = reason {
                    print_difference(&change.difference)?;
                }
            }
            print_choices(call.id())?;
        }
        review.changes.iter().try_for_each(print_change)?;
        project.iter().try_for_each(super::setup::project::show)?;
        if project.is_none() && review.calls.is_empty() && review.changes.iter().all(|changed| changed.is_rejected) {
            terminal::print("Nothing waits for you.")?;
        }
        if !review.grants.is_empty() {
            terminal::print(format_args!("Always allowed: {}", review.grants.join(", ")))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn print_change(changed: &ChangedDefinition) -> std::io::Result<()> {
    let state = match (&changed.held, changed.is_rejected, changed.is_new) {
        (_, true, _) => "was rejected".to_owned(),
        (Some(why), ..) => format!("is held: {why}"),
        (.., true) => "is new".to_owned(),
        _ => "has changed".to_owned(),
    };
    terminal::print_styled(
        style(one_line(&format!("{}: the {} {state}", changed.server, changed.change.item), 400)).bold(),
    )?;
    print_difference(&changed.change.difference)?;
    print_choices(&changed.name)
}

fn print_difference(difference: &str) -> std::io::Result<()> {
    let coloured =
        difference.lines().map(|line| if line.starts_with('-') { style(line).red() } else { style(line).green() });
    coloured.into_iter().try_for_each(|line| terminal::print_styled(format_args!("  {line}")))
}

fn print_choices(name: &str) -> std::io::Result<()> {
    let name = one_line(&shell_words::quote(name), 200);
    terminal::print_styled(style(format!("trunkline approve {name}   or   trunkline reject {name}\n")).dim())
}

impl Approve {
    pub async fn run(self, global: &Global) -> Result<ExitCode> {
        judge(global, &self.name, if self.always { Verdict::Always } else { Verdict::Approve }).await
    }
}

impl Reject {
    pub async fn run(self, global: &Global) -> Result<ExitCode> {
        judge(global, &self.name, Verdict::Reject).await
    }
}

async fn judge(global: &Global, name: &str, verdict: Verdict) -> Result<ExitCode> {
    let unknown = || {
        Misuse(format!(
            "{name:?} is no pending call, known tool or server; see `trunkline review`. A pending call lasts an hour"
        ))
    };
    let said = match super::setup::project::judge(name, verdict)? {
        Some(said) => vec![said],
        None => global.gateway(&BareServer::default()).await?.judge(name, verdict).await?.ok_or_else(unknown)?,
    };
    match said.is_empty() {
        _ if global.json => terminal::print(serde_json::json!({ "done": said }))?,
        true => terminal::print(format_args!("Nothing of {name} waits or is granted. To block it, add a deny rule."))?,
        false => terminal::print(said.join("\n"))?,
    }
    Ok(ExitCode::SUCCESS)
}
