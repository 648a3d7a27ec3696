//! The `trunkline` command.

mod browser;
mod commands;
mod session;
mod terminal;

use std::process::ExitCode;

use trunkline_gateway::config::ConfigError;

use crate::commands::Cli;

/// A command that was used wrongly. It ends with status 2, as a fault in the configuration does.
#[derive(Debug)]
pub struct Misuse(pub String);

impl Misuse {
    /// A name that nothing has, with the nearest that are known.
    pub fn unknown<'a>(kind: &str, given: &str, known: impl IntoIterator<Item = &'a String>) -> Misuse {
        Misuse(trunkline_gateway::unknown(kind, given, known).to_string())
    }
}

impl std::fmt::Display for Misuse {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Misuse {}

fn main() -> ExitCode {
    let cli = Cli::read();
    // More threads cost more CPU for each call. Work that blocks goes to the blocking pool.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let outcome = runtime.map_err(anyhow::Error::from).and_then(|runtime| {
        let outcome = runtime.block_on(cli.run());
        // A read from the terminal cannot be interrupted, and must not be waited for.
        runtime.shutdown_background();
        outcome
    });
    outcome.unwrap_or_else(|error| {
        if error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        terminal::note(format_args!("trunkline: {error:#}"));
        ExitCode::from(if error.is::<Misuse>() || error.is::<ConfigError>() { 2 } else { 1 })
    })
}
