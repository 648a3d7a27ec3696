//! The commands, one to a file.

mod audit;
mod call;
mod chat;
mod console;
mod content;
mod debug;
mod dry_run;
mod list;
mod prompt;
mod read;
pub mod remedy;
mod review;
mod search;
mod serve;
mod setup;
mod team;
mod tokens;

use std::process::ExitCode;

use anyhow::Result;
use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{CommandFactory, Parser, Subcommand};
use trunkline_gateway::context::jq;
use trunkline_gateway::sandbox;
use trunkline_gateway::upstream::watchdog;

use crate::session::Global;
use crate::terminal;

/// One gateway between your AI apps and all your MCP servers
#[derive(Parser)]
#[command(version, after_help = "Exit codes: 0 success, 1 the tool or check failed, 2 wrong use or configuration.")]
pub struct Cli {
    #[command(flatten)]
    global: Global,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Serve(serve::Serve),
    Console(console::Console),
    List(list::List),
    Search(search::Search),
    Call(call::Call),
    Read(read::Read),
    Prompt(prompt::Prompt),
    Chat(chat::Chat),
    #[command(flatten)]
    Setup(setup::Command),
    Review(review::Review),
    Approve(review::Approve),
    Reject(review::Reject),
    Audit(audit::Audit),
    #[command(flatten)]
    Team(team::Command),
    #[command(flatten)]
    Debug(debug::Command),
    #[command(name = sandbox::COMMAND, hide = true)]
    Confine {
        plan: String,
        command: String,
        args: Vec<String>,
    },
    #[command(name = jq::COMMAND, hide = true)]
    Jq {
        filter: String,
    },
    #[command(name = watchdog::COMMAND, hide = true)]
    Watchdog,
}

/// The `KEY=VALUE` that an unknown option of `call` or `prompt` may have been meant for.
fn meant_pair(error: &clap::Error) -> Option<String> {
    let option = error.get(ContextKind::InvalidArg).filter(|_| error.kind() == ErrorKind::UnknownArgument)?.to_string();
    let matches = Cli::command().ignore_errors(true).try_get_matches().ok()?;
    let key = option.strip_prefix("--").filter(|_| matches!(matches.subcommand_name(), Some("call" | "prompt")))?;
    let words: Vec<_> = std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
    let mut parts = words.iter().flat_map(|word| word.splitn(if word.starts_with("--") { 2 } else { 1 }, '='));
    let value = parts.find(|part| *part == option).and(parts.next()).filter(|value| !value.starts_with("--"));
    Some(format!("{key}={}", shell_words::quote(value.unwrap_or("true"))))
}

impl Cli {
    /// Reads the process's arguments, and ends it if they are wrong.
    pub fn read() -> Cli {
        Cli::try_parse().unwrap_or_else(|mut error| {
            // The usual tip is to put the option after `--`, where it would be run as a server.
            if let Some(pair) = meant_pair(&error) {
                let tip = format!("a tool's or prompt's arguments are KEY=VALUE, as in {pair}");
                error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
            }
            error.exit()
        })
    }

    pub async fn run(self) -> Result<ExitCode> {
        // Other commands report what matters to them in their own words.
        terminal::start_log(if matches!(self.command, Command::Serve(_)) {
            tracing::Level::INFO
        } else {
            tracing::Level::ERROR
        });
        let global = &self.global;
        match self.command {
            Command::Serve(command) => command.run(global).await,
            Command::Console(command) => command.run(global).await,
            Command::List(command) => command.run(global).await,
            Command::Search(command) => command.run(global).await,
            Command::Call(command) => command.run(global).await,
            Command::Read(command) => command.run(global).await,
            Command::Prompt(command) => command.run(global).await,
            Command::Chat(command) => Box::pin(command.run(global)).await,
            Command::Setup(command) => Box::pin(command.run(global)).await,
            Command::Debug(command) => Box::pin(command.run(global)).await,
            Command::Review(command) => command.run(global).await,
            Command::Approve(command) => command.run(global).await,
            Command::Reject(command) => command.run(global).await,
            Command::Audit(command) => command.run(global).await,
            Command::Team(command) => command.run(global).await,
            Command::Confine { plan, command, args } => {
                anyhow::bail!(sandbox::become_server(&serde_json::from_str(&plan)?, &command, &args))
            }
            Command::Jq { filter } => Ok(jq::run_here(&filter)
                .inspect_err(|why| terminal::note(why))
                .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)),
            Command::Watchdog => {
                watchdog::run();
                Ok(ExitCode::SUCCESS)
            }
        }
    }
}
