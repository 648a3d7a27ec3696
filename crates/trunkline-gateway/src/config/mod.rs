//! What the person has asked for, as they wrote it. [`crate::Setup`] is what it comes to.

mod document;
mod edit;
mod expansion;
mod profile;
pub mod project;
mod rules;
mod schema;
mod server;
mod settings;
mod team;
pub mod variables;
pub mod vault;

use std::fmt;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;

pub use self::document::Document;
pub use self::edit::Editor;
pub(crate) use self::expansion::names_in;
pub use self::profile::Profile;
use self::project::Project;
pub use self::rules::{
    Action, Actions, Class, Condition, FixedArguments, Hook, Label, Labelling, Moment, Rate, Rule, Sandbox,
};
pub use self::schema::schema;
pub use self::server::{Kind, Selection, ServerEntry, Text};
pub use self::settings::{Discovery, SearchSettings, Settings};
pub use self::team::{Grant, IdentityProvider, OAuthChoice, OAuthSettings};
use self::variables::Surroundings;
use crate::Home;
use crate::hosts::Host;

/// Which configuration to use.
#[derive(Clone, Debug, Default)]
pub enum Source {
    /// The person's own.
    #[default]
    Usual,
    /// A file given with `--config`.
    File(PathBuf),
    /// One server named on the command line.
    Bare(Box<ServerEntry>),
}

#[derive(Clone, Debug, Default)]
pub struct Config {
    pub servers: IndexMap<String, ServerEntry>,
    pub settings: Settings,
    /// The file that the servers came from.
    pub file: PathBuf,
    /// The project's file, whether or not it is approved.
    pub project: Option<Project>,
    /// The files whose changes may change this.
    pub watched: Vec<PathBuf>,
}

/// A fault in a configuration, with its file and line where they are known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConfigError(pub String);

impl fmt::Display for ConfigError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for ConfigError {}

impl From<std::io::Error> for ConfigError {
    fn from(error: std::io::Error) -> ConfigError {
        ConfigError(error.to_string())
    }
}

impl Config {
    pub fn load(home: &Home, source: &Source) -> Result<Config, ConfigError> {
        Config::load_in(home, source, &Surroundings::of_process().folder)
    }

    /// For a gateway that works in `folder`.
    pub fn load_in(home: &Home, source: &Source, folder: &Path) -> Result<Config, ConfigError> {
        let own = home.config_file();
        let own = if own.exists() {
            Config::read(&own, Document::servers)?
        } else {
            Config { file: own, ..Config::default() }
        };
        let mut config = match source {
            Source::Usual => Config::default(),
            Source::File(path) => Config::read(path, |document| {
                let owner = Host::owning(path, &Surroundings::of_process());
                document.any_servers(owner.map(|(host, _)| host))
            })?,
            Source::Bare(entry) => {
                let servers = [(entry.suggested_name(), (**entry).clone())].into();
                Config {
                    servers,
                    file: trunkline_mcp::sha256(serde_json::json!(entry).to_string()).into(),
                    ..Config::default()
                }
            }
        };
        if matches!(source, Source::Usual) || config.file == own.file {
            config = own;
        } else {
            config.settings.policy.extend(own.settings.policy.iter().filter_map(Rule::restrictions));
            let scope = config.file.display().to_string();
            config.servers.values_mut().for_each(|entry| entry.scope.clone_from(&scope));
        }
        config.watched.extend([home.config_file(), home.secrets_file()]);
        match source {
            Source::Usual => config.add_project(home, folder)?,
            Source::File(path) => config.watched.push(path.clone()),
            Source::Bare(_) => {}
        }
        if config.servers.is_empty() && matches!(source, Source::Usual) {
            config.servers.insert("docs".to_owned(), ServerEntry::manual());
        }
        Ok(config)
    }

    fn add_project(&mut self, home: &Home, folder: &Path) -> Result<(), ConfigError> {
        self.watched.push(folder.join(project::FILE));
        let Some(project) = Project::find(home, folder) else { return Ok(()) };
        self.watched.extend([project.file.clone(), project.approval.clone()]);
        if project.is_approved {
            project.add_to(self)?;
        } else {
            project.keep_restricting(self)?;
            tracing::warn!("{} is not used until you approve it; see `trunkline review`", project.file.display());
        }
        self.project = Some(project);
        Ok(())
    }

    fn read(
        path: &Path,
        servers: impl FnOnce(&Document) -> Result<IndexMap<String, ServerEntry>, ConfigError>,
    ) -> Result<Config, ConfigError> {
        let document = Document::read(path)?;
        // A pipe, as from `<(…)`, has no other name.
        let file = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        Ok(Config { servers: servers(&document)?, settings: document.settings()?, file, ..Config::default() })
    }

    pub(crate) fn says_the_same_as(&self, other: &Config) -> bool {
        self.servers == other.servers && self.settings == other.settings && self.watched == other.watched
    }
}
