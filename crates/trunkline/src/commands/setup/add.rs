use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use serde_json::json;
use trunkline_gateway::config::{Sandbox, ServerEntry, Text};
use trunkline_gateway::hosts::Host;
use trunkline_gateway::sandbox;

use super::own::{Own, target};
use super::registry::{Answers, Place, install};
use super::{confirm, fill, say};
use crate::session::Global;
use crate::{Misuse, terminal};

/// Add a server: by command, by URL, or by its name in the MCP Registry
#[derive(Args)]
#[command(
    after_help = "Examples:\n  trunkline add files -- npx -y @modelcontextprotocol/server-filesystem .\n  trunkline add tickets https://tickets.example.com/mcp --header 'Authorization: Bearer ${TICKETS_TOKEN}'\n  trunkline add com.example/weather --set WEATHER_KEY=…"
)]
pub struct Add {
    /// What to call it; or alone, its name in the registry, perhaps with @VERSION
    name: String,
    /// The URL of a remote server
    #[arg(conflicts_with = "command")]
    url: Option<String>,
    /// A variable to set for it
    #[arg(long, short, value_name = "NAME=VALUE", value_parser = pair::<'='>)]
    env: Vec<(String, String)>,
    /// A header to send to it
    #[arg(long, short = 'H', value_name = "NAME: VALUE", value_parser = pair::<':'>)]
    header: Vec<(String, String)>,
    /// Give it to this app only; may be repeated
    #[arg(long, value_name = "APP", value_parser = super::app_name())]
    app: Vec<Host>,
    /// Let one process serve all clients of a gateway
    #[arg(long)]
    shared: bool,
    /// A setting that a server from the registry asks for
    #[arg(long, value_name = "NAME=VALUE", value_parser = pair::<'='>)]
    set: Vec<(String, String)>,
    /// What to call a server from the registry
    #[arg(long = "as", value_name = "NAME")]
    alias: Option<String>,
    /// Do not confine a server from the registry
    #[arg(long)]
    no_sandbox: bool,
    /// Do not start it now
    #[arg(long)]
    no_start: bool,
    /// Run what the registry names without asking
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    registry: Place,
    /// The command that starts it
    #[arg(last = true)]
    command: Vec<String>,
}

fn pair<const JOINT: char>(text: &str) -> Result<(String, String), String> {
    let (name, value) = text.split_once(JOINT).ok_or_else(|| format!("write it as NAME{JOINT}VALUE"))?;
    Ok((name.trim().to_owned(), value.trim_start().to_owned()))
}

impl Add {
    pub async fn run(self, global: &Global) -> Result<ExitCode> {
        let mut own = Own::open(global)?;
        let is_from_registry = self.url.is_none() && self.command.is_empty();
        let (name, mut entry) = if is_from_registry { self.look_up(&mut own)? } else { self.given()? };
        if own.servers.contains_key(&name) {
            return Err(Misuse(format!("there is a server called {name:?}; remove it, or choose another name")).into());
        }
        for (name, value) in &self.env {
            entry.env.get_or_insert_default().insert(name.clone(), Some(Text(value.clone())));
        }
        for (name, value) in &self.header {
            entry.headers.get_or_insert_default().insert(name.clone(), Text(value.clone()));
        }
        entry.apps = (!self.app.is_empty()).then(|| self.app.iter().map(|app| app.name().to_owned()).collect());
        entry.shared = self.shared;
        let shown = own.masked(&entry);
        if is_from_registry {
            show_plan(global, &name, &shown)?;
            if !self.yes && !terminal::is_interactive() {
                return Err(Misuse("nothing was added or run; add --yes to agree to this".to_owned()).into());
            }
            confirm(self.yes)?;
        }
        own.servers.insert(name.clone(), entry);
        own.save()?;
        say(global, format_args!("Added {name} to {}.", own.file.display()))?;
        let outcomes = fill::catalogs(global, if self.no_start { &[] } else { std::slice::from_ref(&name) }).await?;
        if global.json {
            let tools = outcomes.get(&name).and_then(|outcome| outcome.as_ref().ok());
            terminal::print(json!({ "name": name, "entry": shown.written(), "tools": tools }))?;
        }
        Ok(ExitCode::SUCCESS)
    }

    fn given(&self) -> Result<(String, ServerEntry), Misuse> {
        if let Some(word) = self.url.as_ref().filter(|url| !url.contains("://") && !url.starts_with("${")) {
            return Err(Misuse(format!("{word:?} is no URL; put -- in front of a command")));
        }
        let args = Some(self.command.iter().skip(1).cloned().map(Text).collect::<Vec<_>>()).filter(|it| !it.is_empty());
        let (url, command) = (self.url.clone(), self.command.first().cloned());
        Ok((self.name.clone(), ServerEntry { url, command, args, ..ServerEntry::default() }))
    }

    fn look_up(&self, own: &mut Own) -> Result<(String, ServerEntry)> {
        if !self.name.contains('/') || self.name.contains("://") {
            let reason = "give a name and then a URL, a name and then -- COMMAND, or a name from `trunkline registry`";
            return Err(Misuse(reason.to_owned()).into());
        }
        let (name, version) = self.name.rsplit_once('@').unwrap_or((&self.name, "latest"));
        let server = self.registry.open(own)?.server(name, version)?;
        let mut answers = Answers::new([&self.set[..], &self.env, &self.header].concat());
        let mut entry = install(&server, &mut answers)?;
        // A container is confined already, and its runner needs more than a sandbox allows.
        let is_package = entry.command.as_deref().is_some_and(|runner| runner != "docker");
        if is_package && !self.no_sandbox && sandbox::check_support(true).is_ok() {
            entry.sandbox = Some(Sandbox { roots: !self.shared, write: answers.paths, ..Sandbox::default() });
        }
        own.keys = answers.secrets;
        Ok((self.alias.clone().unwrap_or_else(|| server.short_name()), entry))
    }
}

fn show_plan(global: &Global, name: &str, entry: &ServerEntry) -> std::io::Result<()> {
    let how = match (&entry.url, &entry.sandbox) {
        (Some(_), _) => "connect to",
        (None, Some(_)) => "run this in a sandbox",
        (None, None) => "run this, without a sandbox",
    };
    say(global, format_args!("{name} will {how}:\n  {}", target(entry)))?;
    let env = entry.env.iter().flatten().filter_map(|(name, value)| Some((name, value.as_ref()?)));
    env.chain(entry.headers.iter().flatten())
        .try_for_each(|(name, value)| say(global, format_args!("  {name}={}", value.0)))
}
