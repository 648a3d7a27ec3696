use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::own::Own;
use crate::session::{BareServer, Global};
use crate::{Misuse, terminal};

/// Remove servers, with their stored keys, logins and grants, and the rules that allow them
#[derive(Args)]
#[command(after_help = "Example:\n  trunkline remove files")]
pub struct Remove {
    #[arg(required = true, value_name = "SERVER")]
    names: Vec<String>,
}

impl Remove {
    pub async fn run(self, global: &Global) -> Result<ExitCode> {
        let mut own = Own::open(global)?;
        if let Some(name) = self.names.iter().find(|name| !own.servers.contains_key(*name)) {
            return Err(Misuse::unknown("server", name, own.servers.keys()).into());
        }
        // First, so that an interruption leaves nothing for a later server of the name to inherit.
        let gateway = global.gateway(&BareServer::default()).await?;
        for name in &self.names {
            let mut entry = own.revealed(&own.servers[name]);
            if let Some(loaded) = gateway.setup().config.servers.get(name).filter(|_| global.config.is_some()) {
                entry.scope.clone_from(&loaded.scope);
            }
            gateway.forget_server(name, entry).await?;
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
