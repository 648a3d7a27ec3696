use std::path::{self, Path};
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use serde_json::json;
use trunkline_gateway::config::{Sandbox, ServerEntry, Text};
use trunkline_gateway::hosts::Host;
use trunkline_gateway::sandbox;
use trunkline_gateway::secrets::is_secret_name;

use super::own::{Own, target};
use super::registry::{Answers, Place, install};
use super::{confirm, fill, say};
use crate::session::Global;
use crate::{Misuse, terminal};

/// Add a server: by command, by URL, by an OpenAPI description, or by its name in the MCP Registry
#[derive(Args)]
#[command(
    after_help = "Examples:\n  trunkline add files -- npx -y @modelcontextprotocol/server-filesystem .\n  trunkline add tickets https://tickets.example.com/mcp --header 'Authorization: Bearer ${TICKETS_TOKEN}'\n  trunkline add shop --openapi shop.yaml\n  trunkline add com.example/weather --set WEATHER_KEY=…"
)]
pub struct Add {
    /// What to call it; or alone, its name in the registry, perhaps with @VERSION
    name: String,
    /// The URL of a remote server, or the base URL of an API
    #[arg(conflicts_with = "command")]
    url: Option<String>,
    /// The rest of a command that lacks its --, taken only to say so
    #[arg(hide = true)]
    stray: Vec<String>,
    /// The OpenAPI description of an HTTP API, whose operations become tools
    #[arg(long, value_name = "FILE_OR_URL", conflicts_with = "command")]
    openapi: Option<String>,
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
        let is_from_registry = self.url.is_none() && self.openapi.is_none() && self.command.is_empty();
        let (name, mut entry) = if is_from_registry { self.look_up(&mut own).await? } else { self.given()? };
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
        self.warn_of_slips();
        own.insert(&name, entry);
        own.save()?;
        say(global, format_args!("Added {name} to {}.", own.file.display()))?;
        let outcomes = fill::catalogs(global, if self.no_start { &[] } else { std::slice::from_ref(&name) }).await?;
        if global.json {
            let tools = outcomes.get(&name).and_then(|outcome| outcome.as_ref().ok());
            terminal::print(json!({ "name": name, "entry": shown.written(), "tools": tools }))?;
        }
        Ok(ExitCode::SUCCESS)
    }

    fn given(&self) -> Result<(String, ServerEntry)> {
        self.refuse_misuse()?;
        let args = Some(self.command.iter().skip(1).cloned().map(Text).collect::<Vec<_>>()).filter(|it| !it.is_empty());
        // A bare name is looked for on the PATH, also where it begins a whole command line.
        let is_path = |word: &str| {
            let program = if Path::new(word).is_file() { word } else { word.split(' ').next().unwrap_or(word) };
            program.contains(path::is_separator)
        };
        let command = self.command.first().map(|it| if is_path(it) { anchored(it) } else { Ok(it.clone()) });
        let (command, openapi) = (command.transpose()?, self.openapi.as_deref().map(anchored).transpose()?);
        Ok((self.name.clone(), ServerEntry { url: self.url.clone(), command, args, openapi, ..ServerEntry::default() }))
    }

    fn refuse_misuse(&self) -> Result<(), Misuse> {
        let reason = if let Some(word) = self.url.as_ref().filter(|url| !url.contains("://") && !url.starts_with("${"))
        {
            format!("{word:?} is no URL; put -- in front of a command, as in `trunkline add {} -- {word} …`", self.name)
        } else if let Some(word) = self.stray.first() {
            format!("{word:?} follows the URL, and belongs to no option; quote a value that has spaces")
        } else if !self.command.is_empty() && !self.header.is_empty() {
            "--header is for a server at a URL; give a command its keys with --env NAME=VALUE".to_owned()
        } else if self.command.is_empty() && !self.env.is_empty() {
            "--env is for a server that a command starts; give one at a URL its keys with --header".to_owned()
        } else if let Some(file) = self.openapi.as_ref().filter(|it| is_plain_path(it) && !Path::new(it).is_file()) {
            format!("there is no file {file:?}; give --openapi a description's file, or its whole URL")
        } else {
            return Ok(());
        };
        Err(Misuse(reason))
    }

    /// What may be meant, but seldom is.
    fn warn_of_slips(&self) {
        for (name, value) in self.header.iter().chain(&self.env).filter(|(name, _)| is_secret_name(name)) {
            if matches!(&*value.trim().to_lowercase(), "" | "bearer" | "basic" | "token") {
                terminal::note(format_args!(
                    "{name} has no key in it. If your shell replaced a variable that is not set, \
                     remove the server and add it again with '${{NAME}}' in single quotes."
                ));
            }
        }
        for word in self.command.iter().skip(1).filter(|it| Path::new(it).is_relative() && Path::new(it).is_file()) {
            terminal::note(format_args!(
                "{word} is a file in this folder, but the server starts in the app's; give its full path, or set `cwd`."
            ));
        }
    }

    async fn look_up(&self, own: &mut Own) -> Result<(String, ServerEntry)> {
        if !self.name.contains('/') || self.name.contains("://") {
            let reason = "give a name and then a URL, a name and then -- COMMAND, or a name from `trunkline registry`";
            return Err(Misuse(reason.to_owned()).into());
        }
        let (name, version) = self.name.rsplit_once('@').unwrap_or((&self.name, "latest"));
        let server = self.registry.open(own)?.server(name, version).await?;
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

/// Whether a text is a path as it stands, and no URL and nothing that the gateway expands.
fn is_plain_path(text: &str) -> bool {
    !text.starts_with(['~', '$']) && !text.contains("://")
}

/// A path that holds in whichever folder an app starts the gateway.
fn anchored(text: &str) -> std::io::Result<String> {
    let is_relative = is_plain_path(text) && Path::new(text).is_relative();
    Ok(if is_relative { path::absolute(text)?.display().to_string() } else { text.to_owned() })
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
