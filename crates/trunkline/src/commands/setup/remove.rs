use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::own::Own;
use crate::session::Global;
use crate::{Misuse, terminal};

/// Remove servers, with their stored keys and the rules that allow them
#[derive(Args)]
#[command(after_help = "Example:\n  trunkline remove files")]
pub struct Remove {
    #[arg(required = true, value_name = "SERVER")]
    names: Vec<String>,
}

impl Remove {
    pub fn run(self, global: &Global) -> Result<ExitCode> {
        let mut own = Own::open(global)?;
        if let Some(name) = self.names.iter().find(|name| !own.servers.contains_key(*name)) {
            return Err(Misuse(trunkline_gateway::unknown("server", name, own.servers.keys()).to_string()).into());
        }
        own.servers.retain(|name, _| !self.names.contains(name));
        own.save()?;
        match global.json {
            true => terminal::print(serde_json::json!({ "removed": self.names }))?,
            false => terminal::print(format_args!("Removed {}.", self.names.join(", ")))?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
