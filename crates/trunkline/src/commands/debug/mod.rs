//! The commands that find out what is wrong.

mod doctor;
mod finding;
mod lint;
mod logs;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Subcommand};

use crate::session::Global;
use crate::terminal;

#[derive(Subcommand)]
pub enum Command {
    Doctor(doctor::Doctor),
    Lint(lint::Lint),
    Logs(logs::Logs),
    /// Print a script that completes these commands in a shell
    #[command(
        after_help = "Examples:\n  source <(trunkline completions bash)\n  trunkline completions fish > ~/.config/fish/completions/trunkline.fish"
    )]
    Completions {
        shell: clap_complete::Shell,
    },
}

impl Command {
    pub async fn run(self, global: &Global) -> Result<ExitCode> {
        match self {
            Command::Doctor(command) => command.run(global).await,
            Command::Lint(command) => command.run(global).await,
            Command::Logs(command) => command.run(global).await,
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut super::Cli::command(), "trunkline", &mut script);
                terminal::print(String::from_utf8_lossy(&script))?;
                Ok(ExitCode::SUCCESS)
            }
        }
    }
}
