//! The commands that change Trunkline's configuration, or an app's.

mod add;
mod connect;
mod fill;
mod import;
mod own;
pub mod project;
mod registry;
mod remove;
mod source;

use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use trunkline_gateway::hosts::Host;

pub use self::fill::AT_ONCE;
use crate::session::Global;
use crate::terminal;

#[derive(Subcommand)]
pub enum Command {
    Import(import::Import),
    Connect(connect::Connect),
    Disconnect(connect::Disconnect),
    Add(Box<add::Add>),
    Remove(remove::Remove),
    Registry(registry::Search),
}

impl Command {
    pub async fn run(self, global: &Global) -> Result<ExitCode> {
        match self {
            Command::Import(command) => command.run(global).await,
            Command::Connect(command) => command.run(global).await,
            Command::Disconnect(command) => command.run(global).await,
            Command::Add(command) => command.run(global).await,
            Command::Remove(command) => command.run(global).await,
            Command::Registry(command) => command.run(global).await,
        }
    }
}

/// Takes an app's name, and lists them all in the help and in completions.
pub fn app_name() -> impl TypedValueParser<Value = Host> {
    PossibleValuesParser::new(Host::ALL.map(Host::name)).map(|name| Host::named(&name).expect("it is one of these"))
}

/// Asks before a plan is carried out. Without a terminal, having run the command is the answer.
fn confirm(is_given: bool) -> Result<()> {
    if !is_given && terminal::is_interactive() {
        let is_wanted = dialoguer::Confirm::new().with_prompt("Go ahead?").default(true).interact()?;
        anyhow::ensure!(is_wanted, "nothing was changed");
    }
    Ok(())
}

/// Prints a line for the person, which must not mix with JSON on stdout.
fn say(global: &Global, text: impl std::fmt::Display) -> std::io::Result<()> {
    if global.json {
        terminal::note(text);
        return Ok(());
    }
    terminal::print_styled(trunkline_gateway::text::harmless(&text.to_string()))
}
