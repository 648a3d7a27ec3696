//! `connect` and `disconnect`.

mod entry;
mod kept;
mod record;

use std::path::Path;
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context, Result};
use clap::Args;
use indexmap::IndexMap;
use serde_json::{Value, json};
use trunkline_gateway::config::variables::SECRET;
use trunkline_gateway::config::{Action, Document, Editor, ServerEntry};
use trunkline_gateway::hosts::{AppFile, GATEWAY, Host, Listing};
use trunkline_gateway::secrets::MASK;
use trunkline_gateway::{Home, access};
use trunkline_mcp::{Error, ErrorKind, Remote};

use self::entry::Way;
use self::kept::Options;
use self::record::{Change, Record};
use super::import::tell_of_withheld;
use super::own::{Own, differences, is_for, target};
use super::source::{Source, Taken};
use super::{confirm, fill, say};
use crate::session::{self, BareServer, Global};
use crate::{Misuse, terminal};

/// Point an app at the gateway, in place of its own servers, which are imported first
#[derive(Args)]
#[command(
    after_help = "Examples:\n  trunkline connect claude-code\n  trunkline connect cursor --dry-run\n  trunkline connect codex --url"
)]
pub struct Connect {
    #[arg(value_parser = super::app_name())]
    app: Host,
    /// Use a running `serve --http`, with a token for this app
    #[arg(long, num_args = 0..=1, default_missing_value = "http://127.0.0.1:8765/mcp")]
    url: Option<String>,
    /// Give the app the servers and rules of this profile
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
    /// Drop the profile that the app was connected with
    #[arg(long, conflicts_with = "profile")]
    no_profile: bool,
    /// Also rewrite files that are under version control
    #[arg(long)]
    tracked: bool,
    /// Only show what would be done
    #[arg(long)]
    dry_run: bool,
    /// Do not ask, and also take the files of the project in this folder
    #[arg(long, short)]
    yes: bool,
}

/// Give an app its own servers back
#[derive(Args)]
#[command(after_help = "Example:\n  trunkline disconnect claude-code")]
pub struct Disconnect {
    #[arg(value_parser = super::app_name())]
    app: Host,
}

impl Connect {
    pub async fn run(self, global: &Global) -> Result<ExitCode> {
        let (mut own, host) = (Own::open(global)?, self.app);
        let mut record = Record::open(&own.home, host)?;
        let sources = self.sources(global, &own)?;
        record.profile = self.profile_of(&sources, &record)?;
        self.refuse_misuse(&own, record.profile.as_ref())?;
        self.refuse_loss(&own, &sources, &record)?;
        let mut servers: Vec<Taken> = Vec::new();
        for source in &sources {
            servers.extend(source.take(&mut own)?);
        }
        for server in &mut servers {
            server.obstacle = server.obstacle.take().or_else(|| self.obstacle(&server.found.entry));
            let fate = server.obstacle.as_ref().map_or("moves".to_owned(), |why| format!("stays direct: {why}"));
            say(global, format_args!("{} ({}) {fate}", server.name, target(&own.masked(&server.found.entry))))?;
            server.change().iter().try_for_each(|change| say(global, format_args!("  {change}")))?;
        }
        let moving: Vec<String> = servers.iter().filter(|it| it.obstacle.is_none()).map(|it| it.name.clone()).collect();
        tell_of_withheld(global, &own, &moving)?;
        let way = self.way(global, &own)?;
        for source in sources.iter().filter(|source| source.listing.gateway.is_some()) {
            let current = current_entry(source)?;
            let (_, planned) = self.entry(&way, &own, &moving, &record, &current, &source.file.path)?;
            tell_of_changes(global, &own, &source.file.path, &current, &planned)?;
        }
        if !self.dry_run {
            confirm(self.yes)?;
            own.save()?;
            let outcomes = fill::catalogs(global, &moving).await?;
            for server in servers.iter_mut().filter(|server| server.obstacle.is_none()) {
                server.obstacle = self.failure(&own, &server.name, outcomes.get(&server.name));
                server
                    .obstacle
                    .iter()
                    .try_for_each(|why| say(global, format_args!("{} stays direct: {why}.", server.name)))?;
            }
            for server in &servers {
                let stays_direct = server.obstacle.is_some() && !server.found.entry.disabled;
                if stays_direct && own.leave_projects(&server.name, host, &server.found.entry.projects) {
                    continue;
                }
                let is_given = servers.iter().any(|it| it.name == server.name && it.obstacle.is_none());
                own.share(&server.name, host, is_given || server.found.entry.disabled);
            }
            own.withdraw_direct(host, &sources.iter().map(|source| source.file.path.as_path()).collect::<Vec<_>>());
            own.save()?;
            self.rewrite(global, &own, &sources, &servers, record).await?;
        }
        if global.json {
            let fates = servers.iter().map(|it| json!({ "name": it.name, "staysDirect": it.obstacle }));
            terminal::print(json!({ "app": host.name(), "servers": fates.collect::<Vec<_>>() }))?;
        }
        Ok(ExitCode::SUCCESS)
    }

    /// The profile that is asked for, or else the one that the app has.
    fn profile_of(&self, sources: &[Source], record: &Record) -> Result<Option<String>> {
        if self.profile.is_some() || self.no_profile {
            return Ok(self.profile.clone());
        }
        let current = sources.iter().find(|source| source.listing.gateway.is_some()).map(current_entry).transpose()?;
        Ok(current.as_ref().and_then(Options::of).map_or_else(|| record.profile.clone(), |options| options.profile))
    }

    /// Connecting again would report success for an app whose servers are in neither file.
    fn refuse_loss(&self, own: &Own, sources: &[Source], record: &Record) -> Result<()> {
        let has_none = !own.servers.values().any(|entry| is_for(entry, self.app));
        let is_back = |file: &Path, path: &[String]| Document::read(file).is_ok_and(|it| !it.at(path).is_null());
        let is_lost = |(file, path): &(&Path, &[String])| {
            (!own.file.exists() || own.has_lost(file, path)) && !is_back(file, path)
        };
        let lost: Vec<_> = record.moved().filter(is_lost).filter_map(|(_, path)| path.last().cloned()).collect();
        if has_none && !lost.is_empty() && sources.iter().any(|source| source.listing.gateway.is_some()) {
            let (app, lost, file) = (self.app.name(), lost.join(", "), own.file.display());
            let reason = format!(
                "{app} gave up {lost} when it was connected, but {file} has no server for it; \
                 run `trunkline disconnect {app}` to restore its servers from the backup, then connect again"
            );
            return Err(Misuse(reason).into());
        }
        Ok(())
    }

    fn refuse_misuse(&self, own: &Own, profile: Option<&String>) -> Result<()> {
        if self.url.is_some() && self.app == Host::ClaudeDesktop {
            return Err(Misuse("claude-desktop's file cannot hold a URL; connect it without --url".to_owned()).into());
        }
        let profiles = Editor::open(&own.file)?.before.settings()?.profiles;
        let Some(name) = profile.filter(|name| !profiles.contains_key(*name)) else { return Ok(()) };
        let unknown = trunkline_gateway::unknown("profile", name, profiles.keys());
        let advice = if self.profile.is_none() { " (the app has it now; give --profile or --no-profile)" } else { "" };
        Err(Misuse(format!("{unknown}{advice}")).into())
    }

    /// The files to rewrite: those with servers or with the gateway, or else the person's own.
    fn sources(&self, global: &Global, own: &Own) -> Result<Vec<Source>> {
        let mut sources = Source::all_of(self.app, own, self.yes).into_iter().collect::<Result<Vec<_>, _>>()?;
        sources.retain(|source| !source.listing.servers.is_empty() || source.listing.gateway.is_some());
        let files = self.app.own_files(&own.around);
        let usual = files.iter().find(|file| file.exists() && self.app != Host::VsCode).or(files.first());
        if let Some(path) = usual.filter(|_| sources.iter().all(|source| source.file.project.is_some())) {
            let file = AppFile { path: path.clone(), project: None };
            sources.push(Source { host: Some(self.app), file, listing: Listing::default() });
        }
        let (free, tracked): (Vec<_>, Vec<_>) = sources.into_iter().partition(|it| self.may_rewrite(&it.file.path));
        for source in tracked {
            let advice =
                format!("{} is under version control; add --tracked to rewrite it", source.file.path.display());
            if source.file.project.is_none() {
                return Err(Misuse(advice).into());
            }
            say(global, format_args!("Its servers stay direct: {advice}."))?;
        }
        Ok(free)
    }

    fn may_rewrite(&self, file: &Path) -> bool {
        self.tracked || !is_tracked(file)
    }

    fn obstacle(&self, entry: &ServerEntry) -> Option<String> {
        let is_apps = |name: &String| name.starts_with("input:") || name.starts_with("workspaceFolder");
        let is_local = !entry.projects.is_empty() || entry.references().iter().any(is_apps);
        let reasons = [
            (entry.disabled, "it is switched off"),
            (self.url.is_some() && is_local, "it needs the app's folder or inputs, which a gateway at a URL lacks"),
        ];
        reasons.into_iter().find_map(|(holds, reason)| holds.then(|| reason.to_owned()))
    }

    /// Why a server that the gateway has tried to start is better left with the app.
    fn failure(&self, own: &Own, name: &str, outcome: Option<&Result<usize, Error>>) -> Option<String> {
        let entry = &own.servers[name];
        let is_unset = |name: &String| own.around.expand(&format!("${{{name}}}")).is_err();
        let is_editor = matches!(self.app, Host::Cursor | Host::VsCode | Host::Windsurf | Host::Cline);
        let waits_for_app = is_editor
            && self.url.is_none()
            && entry.references().iter().any(|it| !it.starts_with(SECRET) && is_unset(it));
        let may_need_login = entry.url.is_some() && entry.headers.as_ref().is_none_or(|headers| headers.is_empty());
        match outcome {
            Some(Ok(_)) => None,
            Some(Err(error)) if error.kind() == ErrorKind::Unauthorized => Some(format!(
                "it needs a login; run `trunkline login {}`, then connect again",
                shell_words::quote(name)
            )),
            // An editor has variables and inputs that this shell lacks, and will hand them over.
            Some(Err(_)) if waits_for_app && !may_need_login => None,
            Some(Err(_)) => Some("the gateway could not start it; connect again once it can".to_owned()),
            None if entry.disabled => Some("it is disabled in the gateway".to_owned()),
            None => may_need_login.then(|| "it may need a login; connect again from its project's folder".to_owned()),
        }
    }

    /// How the app reaches the gateway, so far without a profile or a token.
    fn way(&self, global: &Global, own: &Own) -> Result<Way> {
        let Some(url) = &self.url else {
            let mut args = ["serve", "--app", self.app.name()].map(str::to_owned).to_vec();
            args.extend(global.config.iter().flat_map(|_| ["--config".to_owned(), own.file.display().to_string()]));
            return Ok(Way::Process { program: this_program()?, args });
        };
        Ok(Way::Remote { url: url.clone(), authorization: format!("Bearer {MASK}") })
    }

    /// The gateway's entry for one file: as it is made, and with what the person has put into the `current` one.
    fn entry(
        &self,
        way: &Way,
        own: &Own,
        moving: &[String],
        record: &Record,
        current: &Value,
        file: &Path,
    ) -> Result<(Value, Value)> {
        let mut way = way.clone();
        if let Way::Process { args, .. } = &mut way {
            // Each of an app's files may name a profile of its own.
            let is_asked = self.profile.is_some() || self.no_profile;
            let profile = Options::of(current).filter(|_| !is_asked).map_or(record.profile.clone(), |it| it.profile);
            args.extend(profile.into_iter().flat_map(|name| ["--profile".to_owned(), name]));
            args.extend(Options::of(current).unwrap_or_default().others);
        }
        let served =
            own.servers.iter().filter(|(name, it)| !it.disabled && (is_for(it, self.app) || moving.contains(name)));
        let made = entry::for_gateway(self.app, &way, own, &served.map(|(name, _)| name).collect::<Vec<_>>())?;
        let renewed = kept::renewed(&made, current, record.made.get(file).unwrap_or(&Value::Null));
        Ok((made, renewed))
    }

    /// A way with a new token, which the gateway at `url` is seen to take.
    async fn way_with_token(&self, global: &Global, url: &str, record: &mut Record) -> Result<Way> {
        let (app, profile) = (self.app.name(), record.profile.as_deref());
        let (gateway, remote) = (global.gateway(&BareServer::default()).await?, Remote::new(url)?);
        let name = format!("{app}-{}", trunkline_mcp::random_hex(6));
        let store = &gateway.services().store;
        let authorization = format!("Bearer {}", access::create_token(store, &name, Some(app), profile).await?);
        if let Err(error) = session::person().connect(remote.header("Authorization", &authorization)?).await {
            access::revoke_token(store, &name).await?;
            anyhow::bail!("no gateway of yours answers at {url}: {error}; start `trunkline serve --http` first");
        }
        record.add_token(name)?;
        Ok(Way::Remote { url: url.to_owned(), authorization })
    }

    async fn rewrite(
        &self,
        global: &Global,
        own: &Own,
        sources: &[Source],
        servers: &[Taken<'_>],
        mut record: Record,
    ) -> Result<()> {
        let (host, labels, plain_way) = (self.app, entry::labels(own), self.way(global, own)?);
        let way = match &self.url {
            Some(url) => self.way_with_token(global, url, &mut record).await?,
            None => plain_way.clone(),
        };
        if host == Host::Cherry {
            let (gateway, _) = self.entry(&way, own, &[], &record, &Value::Null, Path::new(""))?;
            let pasted = json!({ "mcpServers": { GATEWAY: gateway } });
            return Ok(say(
                global,
                format_args!("Paste this into Cherry Studio, and switch its own servers off:\n{pasted:#}"),
            )?);
        }
        let moved: Vec<_> = servers.iter().filter(|server| server.obstacle.is_none()).collect();
        for Source { file, listing, .. } in sources {
            let removed: Vec<_> =
                moved.iter().filter(|it| it.found.file == file.path).map(|it| &it.found.path).collect();
            if removed.is_empty() && listing.gateway.is_none() && file.project.is_some() {
                continue;
            }
            // A gateway among one project's servers would serve that project only.
            let mut lists =
                listing.servers.iter().map(|it| &it.path[..it.path.len() - 1]).filter(|list| list.len() < 3);
            let list = lists.next().map_or(vec![host.list().to_owned()], <[String]>::to_vec);
            let place = listing.gateway.clone().unwrap_or([list, vec![GATEWAY.to_owned()]].concat());
            let mut change = Change::to(&file.path)?;
            let current = listing.gateway.as_ref().map_or(&Value::Null, |path| change.editor.before.at(path));
            let (_, gateway) = self.entry(&way, own, &[], &record, current, &file.path)?;
            let (made, _) = self.entry(&plain_way, own, &[], &record, current, &file.path)?;
            record.made.insert(file.path.clone(), made);
            change.set(place, &gateway);
            removed.into_iter().for_each(|path| change.remove(path.clone()));
            if host == Host::Gemini && change.editor.before.at(&["mcp", "allowed"]).is_array() {
                change.include(&["mcp", "allowed"], GATEWAY);
            }
            change.is_private = self.url.is_some();
            record.apply(change)?;
            say(global, format_args!("{} now has the gateway.", file.path.display()))?;
        }
        // Claude Code keeps its approvals apart from its servers, under names that have just changed.
        for server in moved.iter().filter(|_| host == Host::ClaudeCode) {
            let rules = host.permissions(server.found, &own.around).rules;
            for rule in rules.iter().filter(|rule| rule.action == Action::Allow && self.may_rewrite(&rule.file)) {
                let mut change = Change::to(&rule.file)?;
                let tools = entry::shown_name(&labels[&server.name], &rule.tools);
                change.include(&["permissions", "allow"], &format!("mcp__{GATEWAY}__{tools}"));
                record.apply(change)?;
            }
        }
        Ok(say(global, format_args!("Restart {0} to use it. `trunkline disconnect {0}` undoes this.", host.name()))?)
    }
}

impl Disconnect {
    pub async fn run(self, global: &Global) -> Result<ExitCode> {
        let mut record = Record::open(&Home::find()?, self.app)?;
        // A file's first step is undone last, and tells how the file ends up.
        let mut files = IndexMap::new();
        while let Some((file, is_exact)) = record.undo_last()? {
            files.insert(file, is_exact);
        }
        for (file, is_exact) in &files {
            let how = if *is_exact { "is as it was" } else { "has its servers back, and keeps its later edits" };
            say(global, format_args!("{} {how}.", file.display()))?;
        }
        if !record.tokens().is_empty() {
            let gateway = global.gateway(&BareServer::default()).await?;
            for name in record.tokens() {
                access::revoke_token(&gateway.services().store, name).await?;
            }
        }
        record.forget()?;
        if global.json {
            terminal::print(json!({ "app": self.app.name(), "files": files.keys().collect::<Vec<_>>() }))?;
        } else if files.is_empty() {
            say(global, format_args!("`trunkline connect` has changed no file of {}.", self.app.name()))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// The gateway's entry in a file, or `null`.
fn current_entry(source: &Source) -> Result<Value> {
    let Some(path) = &source.listing.gateway else { return Ok(Value::Null) };
    Ok(Document::read(&source.file.path)?.at(path).clone())
}

fn tell_of_changes(global: &Global, own: &Own, file: &Path, current: &Value, planned: &Value) -> std::io::Result<()> {
    let changes = differences(current, planned);
    if !changes.is_empty() {
        say(global, format_args!("The gateway's entry in {} changes:", file.display()))?;
    }
    changes.into_iter().try_for_each(|(path, value)| {
        let Some(value) = value else { return say(global, format_args!("  remove {}", path.join("."))) };
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        say(global, format_args!("  set {} to {}", path.join("."), own.masked_text(&path[path.len() - 1], &text)))
    })
}

/// Desktop apps have a bare `PATH`, so they get the full path: by way of a link on the `PATH` if there is one, since
/// that outlasts upgrades.
fn this_program() -> Result<String> {
    let real = std::env::current_exe().and_then(|program| program.canonicalize()).context("where this program is")?;
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut links = std::env::split_paths(&path).map(|folder| folder.join(real.file_name().unwrap_or_default()));
    let link = links.find(|link| link.is_absolute() && link.canonicalize().is_ok_and(|target| target == real));
    Ok(link.map_or_else(std::env::current_exe, Ok)?.display().to_string())
}

fn is_tracked(file: &Path) -> bool {
    let Ok(file) = file.canonicalize() else { return false };
    let is_under = |marker: &str| file.ancestors().any(|folder| folder.join(marker).exists());
    let by_git = || {
        let mut git = Command::new("git");
        // A repository's own settings could otherwise name a program to run.
        git.args(["-c", "core.fsmonitor=false", "ls-files", "--error-unmatch", "--"]).arg(&file);
        let status = git.current_dir(file.with_file_name("")).stdout(Stdio::null()).stderr(Stdio::null()).status();
        !status.is_ok_and(|status| status.code() == Some(1))
    };
    if is_under(".git") { by_git() } else { [".hg", ".jj", ".svn"].into_iter().any(is_under) }
}
