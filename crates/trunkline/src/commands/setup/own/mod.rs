//! Trunkline's own configuration, while a command changes it.

mod keys;
mod origins;
mod parts;
mod rules;
mod save;

use std::path::PathBuf;

use anyhow::Result;
use indexmap::IndexMap;
use trunkline_gateway::config::variables::Surroundings;
use trunkline_gateway::config::{Editor, ServerEntry};
use trunkline_gateway::home::Home;
use trunkline_gateway::hosts::Host;

pub use self::origins::Arrival;
use self::origins::Origins;
pub use self::parts::differences;
use crate::Misuse;
use crate::session::Global;

pub struct Own {
    pub home: Home,
    pub around: Surroundings,
    pub file: PathBuf,
    /// As they will be. New ones have their keys inline until they are saved.
    pub servers: IndexMap<String, ServerEntry>,
    /// Values that are known to be keys, whatever they look like.
    pub keys: Vec<String>,
    saved: IndexMap<String, ServerEntry>,
    editor: Editor,
    origins: Origins,
}

impl Own {
    pub fn open(global: &Global) -> Result<Own> {
        let home = Home::find()?;
        let file = std::path::absolute(global.config.clone().unwrap_or_else(|| home.config_file()))?;
        let editor = Editor::open(&file)?;
        if editor.before.is_toml() {
            return Err(Misuse(format!("{} is an app's file; import it, and change it there", file.display())).into());
        }
        let servers = editor.before.servers()?;
        let origins = origins::read(&home, &file)?;
        let around = Surroundings::of_process().with_vault(&home);
        Ok(Own { saved: servers.clone(), keys: Vec::new(), home, around, file, servers, editor, origins })
    }

    /// Adds a server under a free name.
    pub fn insert(&mut self, name: &str, entry: ServerEntry) {
        // An earlier server of this name may have been deleted from the file by hand.
        self.origins.retain(|_, origin| origin.name != name);
        self.servers.insert(name.to_owned(), entry);
    }

    /// Gives a server to an app or takes it away, unless the person has shared it with all.
    pub fn share(&mut self, name: &str, host: Host, is_given: bool) {
        let Some(apps) = &mut self.servers[name].apps else { return };
        if !is_given {
            apps.retain(|app| app != host.name());
        } else if apps.iter().all(|app| app != host.name()) {
            apps.push(host.name().to_owned());
        }
    }

    /// Takes a server of one app out of some projects, and tells whether it did. It does not if no other would be left.
    pub fn leave_projects(&mut self, name: &str, host: Host, folders: &[String]) -> bool {
        let ServerEntry { apps, projects, .. } = &mut self.servers[name];
        let is_possible = apps.as_ref().is_some_and(|apps| *apps == [host.name()])
            && projects.iter().any(|folder| !folders.contains(folder))
            && !folders.is_empty();
        projects.retain(|folder| !is_possible || !folders.contains(folder));
        is_possible
    }
}

pub fn is_for(entry: &ServerEntry, host: Host) -> bool {
    entry.apps.as_ref().is_none_or(|apps| apps.iter().any(|app| app == host.name()))
}

/// The URL or the command line.
pub fn target(entry: &ServerEntry) -> String {
    let words = entry.command.iter().map(String::as_str).chain(entry.args.iter().flatten().map(|word| &**word));
    entry.url.clone().or_else(|| entry.openapi.clone()).unwrap_or_else(|| shell_words::join(words))
}
