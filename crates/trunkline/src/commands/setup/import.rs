use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use serde_json::{Map, Value, json};
use trunkline_gateway::config::{Config, ConfigError, Document, Kind, ServerEntry};
use trunkline_gateway::hosts::{AppFile, Host};
use trunkline_gateway::upstream::environment::is_withheld;
use trunkline_gateway::{Setup, home};

use super::own::{Arrival, Own, target};
use super::source::{Source, Taken};
use super::{confirm, fill, say};
use crate::session::Global;
use crate::terminal;

/// Copy servers from your apps, from a file, or from pasted text. No app's file is changed
#[derive(Args)]
#[command(
    after_help = "Examples:\n  trunkline import\n  trunkline import --app cursor --dry-run\n  trunkline import servers.json\n  pbpaste | trunkline import - --app cherry-studio"
)]
pub struct Import {
    /// Any app's file, or - for text on stdin. Without it, all apps are looked for
    file: Option<PathBuf>,
    /// Look for this app only; or the app that the file is from
    #[arg(long, value_name = "APP", value_parser = super::app_name())]
    app: Option<Host>,
    /// Only show what would be done
    #[arg(long)]
    dry_run: bool,
    /// Show keys as they are
    #[arg(long)]
    show_secrets: bool,
    /// Start no server, and leave the catalogs to be filled on first use
    #[arg(long)]
    no_start: bool,
    /// Do not ask, and also take the files of the project in this folder
    #[arg(long, short)]
    yes: bool,
}

impl Import {
    pub async fn run(self, global: &Global) -> Result<ExitCode> {
        let mut own = Own::open(global)?;
        let (mut described, mut names, mut has_faults) = (Vec::new(), Vec::new(), false);
        for source in self.sources(&own)? {
            let Ok(source) = source.inspect_err(|error| terminal::note(format_args!("Not imported: {error}"))) else {
                has_faults = true;
                continue;
            };
            if source.listing.servers.is_empty() && source.listing.skipped.is_empty() {
                continue;
            }
            say(global, source.file.path.display())?;
            for taken in source.take(&mut own)? {
                let (change, Taken { found, name, arrival, obstacle }) = (taken.change(), taken);
                let shown = if self.show_secrets { found.entry.clone() } else { own.masked(&found.entry) };
                say(global, format_args!("  {}", planned(&found.name, &name, arrival, &shown)))?;
                change.iter().try_for_each(|change| say(global, format_args!("    {change}")))?;
                obstacle
                    .iter()
                    .try_for_each(|why| say(global, format_args!("    `connect` will leave it direct: {why}")))?;
                described.push(describe(&found.name, &shown));
                names.push(name);
            }
            for reason in &source.listing.skipped {
                say(global, format_args!("  skip {reason}"))?;
            }
        }
        tell_of_withheld(global, &own, &names)?;
        if global.json {
            terminal::print(json!(described))?;
        }
        if names.is_empty() {
            say(
                global,
                "No servers were found. Give a file, paste an app's JSON into `trunkline import -`, or use `add`.",
            )?;
        } else if !self.dry_run {
            confirm(self.yes)?;
            own.save()?;
            say(global, format_args!("Saved to {}. Next, `trunkline connect APP`.", own.file.display()))?;
            fill::catalogs(global, if self.no_start { &[] } else { &names }).await?;
        }
        Ok(ExitCode::from(if has_faults { 2 } else { 0 }))
    }

    fn sources(&self, own: &Own) -> Result<Vec<Result<Source, ConfigError>>, ConfigError> {
        let Some(path) = &self.file else {
            let hosts = Host::ALL.into_iter().filter(|host| self.app.is_none_or(|app| app == *host));
            return Ok(hosts.flat_map(|host| Source::all_of(host, own, self.yes || self.dry_run)).collect());
        };
        let (name, text) = match path == "-" {
            true => (Path::new("stdin").to_owned(), pasted()?),
            false => (std::path::absolute(path)?, home::read_text(path)?),
        };
        let document = Document::parse(&name, unwrapped(&text))?;
        let (host, file) = Host::owning(path, &own.around).unzip();
        let file = file.unwrap_or(AppFile { path: document.path().to_owned(), project: None });
        let mut source = Source::of(&document, self.app.or(host), file)?;
        let is_empty = source.listing.servers.is_empty() && source.listing.skipped.is_empty();
        if is_empty {
            return Err(document.no_servers());
        }
        if !document.at(&["trunkline"]).is_null() {
            let own_file = own.file.display();
            source.listing.skipped.push(ConfigError(format!(
                "its `trunkline` settings and rules; copy those that you want into {own_file}"
            )));
        }
        Ok(vec![Ok(source)])
    }
}

fn pasted() -> std::io::Result<String> {
    if terminal::is_interactive() {
        terminal::note("Paste the configuration, then press Ctrl-D.");
    }
    let mut bytes = Vec::new();
    std::io::Read::read_to_end(&mut std::io::stdin(), &mut bytes)?;
    home::decode(Path::new("stdin"), &bytes)
}

/// Text that is copied from a README may be in a code fence, or lack its outer braces.
fn unwrapped(text: &str) -> String {
    let lines = text.lines().map(|line| if line.trim_start().starts_with("```") { "" } else { line });
    let text = lines.collect::<Vec<_>>().join("\n");
    if text.trim_start().starts_with('"') { format!("{{{text}\n}}") } else { text }
}

fn planned(given: &str, name: &str, arrival: Arrival, entry: &ServerEntry) -> String {
    let start = match arrival {
        Arrival::New | Arrival::Parted { .. } => format!("add {name}"),
        Arrival::Updated => format!("update {name}"),
        Arrival::Merged if given == name => format!("keep {name}, which is here already"),
        Arrival::Merged => format!("keep {name}, which is the same as {given}"),
        Arrival::Conflict => format!("add {name}, as a different server is called {given}"),
    };
    let off = if entry.disabled { " (disabled)" } else { "" };
    let place: String = entry.projects.iter().flat_map(|folder| [" (in ", folder, ")"]).collect();
    format!("{start}: {}{off}{place}", target(entry))
}

/// The form that all apps' entries have in common.
fn describe(name: &str, entry: &ServerEntry) -> Value {
    let is_sse =
        || entry.url.as_deref().and_then(|url| url.split(['?', '#']).next()).is_some_and(|it| it.ends_with("/sse"));
    let guess = || match entry.command {
        Some(_) => Kind::Stdio,
        None if is_sse() => Kind::Sse,
        None => Kind::Http,
    };
    let env = entry.env.iter().flatten().filter_map(|(name, value)| Some((name.clone(), json!(value.as_ref()?))));
    json!({
        "name": name,
        "transport": entry.kind.unwrap_or_else(guess),
        "command": entry.command,
        "args": entry.args.clone().unwrap_or_default(),
        "env": env.collect::<Map<_, _>>(),
        "url": entry.url,
        "headers": entry.headers.clone().unwrap_or_default(),
        "disabled": entry.disabled,
    })
}

/// Says which of this shell's variables the servers would have inherited from an app, and will not from the gateway.
pub fn tell_of_withheld(global: &Global, own: &Own, names: &[String]) -> std::io::Result<()> {
    let setup = Setup::new(Config { servers: own.servers.clone(), ..Config::default() }, own.around.clone());
    let withheld = own.around.variables.iter().filter(|(name, value)| is_withheld(name, value, &setup));
    let withheld: Vec<&String> =
        withheld.map(|(name, _)| name).filter(|name| !name.starts_with("TRUNKLINE_")).collect();
    let mut losers = indexmap::IndexMap::<String, Vec<&str>>::new();
    for (name, entry) in own.servers.iter().filter(|(name, entry)| names.contains(name) && entry.command.is_some()) {
        let is_kept =
            |it: &str| entry.inherit_env.has(it) || entry.env.as_ref().is_some_and(|env| env.contains_key(it));
        let lost: Vec<&str> = withheld.iter().map(|it| it.as_str()).filter(|it| !is_kept(it)).collect();
        losers.entry(lost.join(", ")).or_default().push(name);
    }
    losers.iter().filter(|(lost, _)| !lost.is_empty()).try_for_each(|(lost, servers)| {
        let servers = servers.join(", ");
        say(
            global,
            format_args!("{servers} will no longer inherit {lost}. List any that is needed under `inheritEnv`."),
        )
    })
}
