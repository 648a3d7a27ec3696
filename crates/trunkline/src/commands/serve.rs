mod http;
mod site;

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use trunkline_gateway::telemetry::Observed;
use trunkline_gateway::upstream::environment::is_own_descendant;

use crate::session::{BareServer, Global, stop_signal};
use crate::{Misuse, terminal};

/// Offer all servers as one, on stdio or HTTP
#[derive(Args)]
#[command(
    after_help = "Examples:\n  trunkline serve\n  trunkline serve --http\n  trunkline serve --http 0.0.0.0:8765 --config team.json"
)]
pub struct Serve {
    /// The app that is served, for its limits and for rules that name it
    #[arg(long, value_name = "NAME")]
    app: Option<String>,
    /// Offer the servers and apply the rules of this profile
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
    /// Serve at http://ADDR/mcp, and each server alone at /servers/NAME/mcp
    #[arg(long, value_name = "ADDR", num_args = 0..=1, default_missing_value = http::USUAL_ADDRESS)]
    http: Option<String>,
    /// Ask for no token; allowed on loopback only
    #[arg(long, requires = "http")]
    no_auth: bool,
    #[command(flatten)]
    bare: BareServer,
}

impl Serve {
    pub async fn run(self, global: &Global) -> Result<ExitCode> {
        let gateway = global.gateway(&self.bare).await?;
        let setup = gateway.setup();
        if is_own_descendant(&setup) {
            return Err(Misuse(format!(
                "{} lists a server that starts this same gateway; remove it",
                setup.file.display()
            ))
            .into());
        }
        if let Some(profile) = self.profile.as_ref().filter(|name| !setup.settings.profiles.contains_key(*name)) {
            return Err(Misuse(
                trunkline_gateway::unknown("profile", profile, setup.settings.profiles.keys()).to_string(),
            )
            .into());
        }
        let entrance = gateway.entrance().for_app(self.app).with_profile(self.profile);
        let served = match &self.http {
            Some(address) => http::serve(&gateway, entrance, address, self.no_auth).await,
            None => {
                if terminal::is_interactive() {
                    terminal::note(
                        "Waiting for an MCP client on stdin. To look around yourself, try `trunkline list`.",
                    );
                }
                tokio::select! {
                    served = trunkline_mcp::serve_stdio(Observed::new(entrance, gateway.services().clone(), false), setup.settings.limits()) => served.map_err(Into::into),
                    () = stop_signal() => Ok(()),
                }
            }
        };
        gateway.close().await;
        served.map(|()| ExitCode::SUCCESS)
    }
}
