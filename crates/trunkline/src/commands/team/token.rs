use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, Subcommand};
use jiff::{SignedDuration, Timestamp};
use trunkline_gateway::config::Settings;
use trunkline_gateway::hosts::Host;
use trunkline_gateway::{Store, access};
use trunkline_mcp::Json;

use crate::session::{BareServer, Global};
use crate::{Misuse, terminal};

/// Create, list and revoke tokens for `serve --http`
#[derive(Args)]
#[command(
    after_help = "Examples:\n  trunkline token create ada --profile support\n  trunkline token create laptop --mine --app cursor\n  trunkline token list\n  trunkline token revoke ada"
)]
pub struct Token {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// Print a new token. It is shown only this once.
    Create(Create),
    /// Show each token's name, person, app and profile
    List,
    /// End a token, on all running gateways within a second
    Revoke { name: String },
}

#[derive(Args)]
struct Create {
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    name: String,
    /// Whose it is. Tokens of one person share logins and grants [default: its name]
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    person: Option<String>,
    /// Make it your own, with your logins and grants
    #[arg(long, conflicts_with = "person")]
    mine: bool,
    /// The app that will use it
    #[arg(long, value_name = "NAME")]
    app: Option<String>,
    /// The profile that it is tied to
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
    /// Let it expire after this many days
    #[arg(long, value_name = "N")]
    days: Option<u16>,
}

impl Token {
    pub async fn run(self, global: &Global) -> Result<ExitCode> {
        let gateway = global.gateway(&BareServer::default()).await?;
        let store = &gateway.services().store;
        match self.action.unwrap_or(Action::List) {
            Action::Create(create) => {
                create.check_names(&gateway.setup().settings)?;
                create.run(store, global.json).await?
            }
            Action::List => list(store, global.json).await?,
            Action::Revoke { name } if access::revoke_token(store, &name).await? => {
                terminal::print(format_args!("Revoked {name}."))?
            }
            Action::Revoke { name } => {
                let tokens = access::list_tokens(store).await?;
                let unknown = trunkline_gateway::unknown("token", &name, tokens.iter().map(|token| &token.name));
                return Err(Misuse(unknown.to_string()).into());
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl Create {
    /// A profile must exist. An app may have any name, so one that is nearly a known app's is only warned of.
    fn check_names(&self, Settings { profiles, .. }: &Settings) -> Result<(), Misuse> {
        if let Some(name) = self.profile.as_ref().filter(|name| !profiles.contains_key(*name)) {
            return Err(Misuse::unknown("profile", name, profiles.keys()));
        }
        if let Some(app) = self.app.as_ref().filter(|app| Host::named(app).is_none() && !profiles.contains_key(*app))
            && let Some(meant) = trunkline_gateway::nearest(app, Host::ALL.map(Host::name), 1).first()
        {
            terminal::note(format_args!(
                "{app:?} is no known app, so the token gets none of the servers and rules of {meant}. \
                 If you meant {meant}, revoke the token and create it again."
            ));
        }
        Ok(())
    }

    async fn run(self, store: &Store, as_json: bool) -> Result<()> {
        let Create { name, person, mine, app, profile, days } = self;
        if access::list_tokens(store).await?.iter().any(|token| token.name == name) {
            return Err(
                Misuse(format!("there is a token named {name} already; revoke it, or choose another name")).into()
            );
        }
        let person = if mine { String::new() } else { person.unwrap_or_else(|| name.clone()) };
        let expires = days.map(|days| Timestamp::now() + SignedDuration::from_hours(24 * i64::from(days)));
        let token = access::Token { name: name.clone(), person, app, profile, expires, ..Default::default() };
        let secret = token.issue(store).await?;
        Ok(terminal::print(if as_json {
            serde_json::json!({ "name": name, "token": secret }).to_string()
        } else {
            secret
        })?)
    }
}

async fn list(store: &Store, as_json: bool) -> Result<()> {
    let tokens = access::list_tokens(store).await?;
    if as_json {
        return Ok(terminal::print(Json::of(&tokens)?)?);
    } else if tokens.is_empty() {
        terminal::note("There are no named tokens. Make one with `trunkline token create NAME`.");
        return Ok(());
    }
    let rows = tokens.into_iter().map(|token| {
        let person = if token.person.is_empty() { "(you)".to_owned() } else { token.person };
        let expires = token.expires.map_or("never".to_owned(), |time| time.strftime("%F").to_string());
        vec![token.name, person, token.app.unwrap_or_default(), token.profile.unwrap_or_default(), expires]
    });
    let heading = ["name", "person", "app", "profile", "expires"].map(str::to_owned).to_vec();
    Ok(terminal::print_table(0, &[heading].into_iter().chain(rows).collect::<Vec<_>>())?)
}
