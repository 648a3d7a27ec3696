//! Signing in to servers, and letting others in.

mod login;
mod token;

use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;

use crate::session::Global;

#[derive(Subcommand)]
pub enum Command {
    Login(login::Login),
    Logout(login::Logout),
    Token(token::Token),
}

impl Command {
    pub async fn run(self, global: &Global) -> Result<ExitCode> {
        match self {
            Command::Login(command) => command.run(global).await,
            Command::Logout(command) => command.run(global).await,
            Command::Token(command) => command.run(global).await,
        }
    }
}
