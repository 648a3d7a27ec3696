use std::io::BufRead;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use trunkline_gateway::login::{self, Invitation};
use trunkline_gateway::upstream::Upstream;
use trunkline_gateway::{Gateway, Setup};
use trunkline_mcp::oauth::OAuth;

use crate::commands::remedy;
use crate::session::{BareServer, Global, chosen};
use crate::{Misuse, browser, terminal};

/// Sign in to a remote server, once for all your apps
#[derive(Args)]
#[command(after_help = "Examples:\n  trunkline login linear\n  trunkline login linear --no-browser")]
pub struct Login {
    #[command(flatten)]
    whose: Whose,
    /// Only print the page's address, as on a machine without a browser
    #[arg(long)]
    no_browser: bool,
}

/// Remove a server's login, and have it revoked
#[derive(Args)]
pub struct Logout {
    #[command(flatten)]
    whose: Whose,
}

#[derive(Args)]
struct Whose {
    server: String,
    /// In a team: whose login it is, if not the gateway's own
    #[arg(long, value_name = "NAME", default_value = "", hide_default_value = true)]
    person: String,
}

impl Whose {
    fn upstream<'a>(&self, setup: &'a Setup) -> Result<&'a Upstream, Misuse> {
        let unknown = || Misuse(remedy::unknown_server(setup, &self.server, None));
        setup.upstream(&self.server).map(|upstream| &**upstream).ok_or_else(unknown)
    }

    async fn account(&self, gateway: &Gateway) -> Result<OAuth, Misuse> {
        let setup = gateway.unlock().await;
        let account = login::required_account(self.upstream(&setup)?, &setup, gateway.services(), &self.person);
        account.map_err(|error| Misuse(error.to_string()))
    }
}

impl Login {
    pub async fn run(self, global: &Global) -> Result<ExitCode> {
        let gateway = global.gateway(&BareServer::default()).await?;
        let signed_in = self.sign_in(&gateway).await;
        gateway.close().await;
        signed_in?;
        terminal::print(format_args!("Signed in to {}.", self.whose.server))?;
        if !self.whose.person.is_empty() {
            return Ok(ExitCode::SUCCESS);
        }
        // This stores the catalog, so that apps see the server's tools at once.
        let list = async |local: &trunkline_gateway::Local| {
            for instance in chosen(&local.state(), std::slice::from_ref(&self.whose.server))? {
                if let Err(error) = instance.start().await {
                    terminal::note(format_args!("The server cannot be listed yet: {error}"));
                }
            }
            Ok(ExitCode::SUCCESS)
        };
        global.as_client(&BareServer::default(), list).await
    }

    async fn sign_in(&self, gateway: &Gateway) -> Result<()> {
        let (setup, services, account) =
            (gateway.unlock().await, gateway.services(), self.whose.account(gateway).await?);
        let upstream = self.whose.upstream(&setup)?;
        if login::is_unattended(upstream) {
            return Ok(account.sign_in_alone().await.map(drop)?);
        }
        let Invitation { id, url } = Invitation::local(upstream, &setup, services, &self.whose.person).await?;
        terminal::note(format_args!(
            "Sign in at this address:\n\n  {url}\n\n\
             If the browser is on another machine, its last page will not load: paste that page's address here."
        ));
        if !self.no_browser {
            browser::open(&url);
        }
        let mut lines = typed_lines();
        let pasting = async {
            while let Some(line) = lines.recv().await {
                let Some((_, query)) = line.trim().split_once('?') else {
                    terminal::note("That is not it. The address begins with http://127.0.0.1 and holds `code=`.");
                    continue;
                };
                return login::complete(&setup, services, query).await.map(drop);
            }
            std::future::pending().await
        };
        tokio::select! {
            outcome = Invitation::outcome(services, &id, Duration::MAX) => Ok(outcome?),
            outcome = pasting => Ok(outcome?),
        }
    }
}

fn typed_lines() -> tokio::sync::mpsc::Receiver<String> {
    let (typed, lines) = tokio::sync::mpsc::channel(1);
    std::thread::spawn(move || {
        std::io::stdin().lock().lines().map_while(Result::ok).try_for_each(|line| typed.blocking_send(line))
    });
    lines
}

impl Logout {
    pub async fn run(self, global: &Global) -> Result<ExitCode> {
        let gateway = global.gateway(&BareServer::default()).await?;
        match self.whose.account(&gateway).await?.sign_out().await? {
            true => terminal::print(format_args!("Signed out of {}.", self.whose.server))?,
            false => terminal::print(format_args!("There was no login at {}.", self.whose.server))?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
