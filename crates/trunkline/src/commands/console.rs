use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use crate::session::{BareServer, Global, stop_signal};
use crate::{Misuse, terminal};

const USUAL_PORT: u16 = 8766;

/// Open a web page for your servers, their tools and Apps, approvals and the audit
#[derive(Args)]
pub struct Console {
    /// The port on 127.0.0.1 [default: 8766, or any free one if that is taken]
    #[arg(long)]
    port: Option<u16>,
    #[command(flatten)]
    bare: BareServer,
}

impl Console {
    pub async fn run(self, global: &Global) -> Result<ExitCode> {
        let gateway = global.gateway(&self.bare).await?;
        let console = match (trunkline_console::Console::bind(self.port.unwrap_or(USUAL_PORT)).await, self.port) {
            (Ok(console), _) => console,
            (Err(_), None) => trunkline_console::Console::bind(0).await?,
            (Err(error), Some(port)) => {
                return Err(Misuse(format!("cannot listen on port {port}: {error}; give another, or none")).into());
            }
        };
        let link = console.link();
        terminal::print(if global.json { serde_json::json!({ "url": link }).to_string() } else { link })?;
        terminal::note("The console is at this link until Ctrl-C. Whoever has the link can act as you.");
        tokio::select! {
            () = console.serve(&gateway) => {}
            () = stop_signal() => {}
        }
        gateway.close().await;
        Ok(ExitCode::SUCCESS)
    }
}
