use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use trunkline_gateway::config::Config;
use trunkline_gateway::upstream::log;
use trunkline_gateway::{Home, Setup};

use crate::session::{BareServer, Global};
use crate::{Misuse, terminal};

const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// Show what a server wrote to stderr, and its traffic if `trace` is set. Secrets are masked
#[derive(Args)]
#[command(after_help = "Examples:\n  trunkline logs github\n  trunkline logs github --follow")]
pub struct Logs {
    server: String,
    /// How many of the last lines to show
    #[arg(long, short = 'n', default_value_t = 100, value_name = "N")]
    limit: usize,
    /// Go on showing lines as they come
    #[arg(long, short)]
    follow: bool,
}

impl Logs {
    pub async fn run(self, global: &Global) -> Result<ExitCode> {
        let home = Home::find()?;
        let servers = Config::load(&home, &global.source(&BareServer::default()))?.servers;
        let mut labels = servers.keys().zip(Setup::labels(servers.keys()));
        let unknown = || Misuse::unknown("server", &self.server, servers.keys());
        let (_, label) =
            labels.find(|(name, label)| **name == self.server || *label == self.server).ok_or_else(unknown)?;
        let mut tail = log::Tail::from_start(&home, &label);
        let lines = tail.new_lines();
        if lines.is_empty() {
            terminal::note(format_args!("{label} has logged nothing. Set `trace` to log its traffic too."));
        }
        let print = |line: &String| match line.split_once(' ').filter(|_| global.json) {
            Some((time, text)) => terminal::print(serde_json::json!({ "time": time, "text": text })),
            None => terminal::print(line),
        };
        lines[lines.len().saturating_sub(self.limit)..].iter().try_for_each(print)?;
        if !self.follow {
            return Ok(ExitCode::SUCCESS);
        }
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            tail.new_lines().iter().try_for_each(print)?;
        }
    }
}
