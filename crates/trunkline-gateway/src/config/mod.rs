//! What the person has asked for, as they wrote it. [`crate::Setup`] is what it comes to.

mod document;
mod rules;
mod server;
mod settings;
mod team;
pub mod variables;

use std::fmt;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;

pub use self::document::Document;
pub use self::rules::{
    Action, Actions, Class, Condition, FixedArguments, Hook, Label, Labelling, Moment, Rate, Rule, Sandbox,
};
pub use self::server::{Kind, Selection, ServerEntry, Text};
pub use self::settings::{Discovery, SearchSettings, Settings};
pub use self::team::{Grant, IdentityProvider, OAuthChoice, OAuthSettings};
use crate::Home;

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
        let own = home.config_file();
        let own = if own.exists() { Config::read(&own)? } else { Config { file: own, ..Config::default() } };
        let mut config = match source {
            Source::Usual => Config::default(),
            Source::File(path) => Config::read(path)?,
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
        if config.servers.is_empty() {
            config.servers.insert("docs".to_owned(), ServerEntry::manual());
        }
        Ok(config)
    }

    fn read(path: &Path) -> Result<Config, ConfigError> {
        let document = Document::read(path)?;
        Ok(Config { servers: document.servers()?, settings: document.settings()?, file: path.canonicalize()? })
    }
}
