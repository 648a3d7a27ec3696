//! The apps' own configuration files: where they are, and what they say.

mod entry;
mod launchers;
mod lists;
mod permissions;
mod places;

use std::path::PathBuf;

pub use self::lists::read;
pub use self::permissions::{Permission, Permissions};
pub use self::places::AppFile;
use crate::config::{ConfigError, ServerEntry};

/// What the gateway is called in an app's file. Short, because apps put it in front of every tool's name.
pub const GATEWAY: &str = "trunkline";

/// An app, as far as its files go. [`crate::apps::App`] has its limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Host {
    ClaudeDesktop,
    ClaudeCode,
    Cursor,
    VsCode,
    Windsurf,
    Codex,
    Cline,
    Gemini,
    Zed,
    Cherry,
    Opencode,
}

/// One server in an app's file, in Trunkline's terms.
#[derive(Clone, Debug, Default)]
pub struct Found {
    pub name: String,
    pub file: PathBuf,
    /// The keys that lead to it.
    pub path: Vec<String>,
    pub entry: ServerEntry,
    /// Patterns of the tools that the app runs without asking.
    pub approved: Vec<String>,
    /// What the app does for it that the gateway cannot.
    pub obstacle: Option<String>,
}

/// All that one file lists.
#[derive(Debug, Default)]
pub struct Listing {
    pub servers: Vec<Found>,
    /// The entries that are no servers of their own, each with its line and the reason.
    pub skipped: Vec<ConfigError>,
    /// The keys that lead to Trunkline's own entry, if there is one.
    pub gateway: Option<Vec<String>>,
}

impl Host {
    /// In the order of [`crate::apps::APPS`].
    pub const ALL: [Host; 11] = {
        use Host::*;
        [ClaudeDesktop, ClaudeCode, Cursor, VsCode, Windsurf, Codex, Cline, Gemini, Zed, Cherry, Opencode]
    };

    pub fn name(self) -> &'static str {
        crate::apps::APPS[self as usize].name
    }

    pub fn named(name: &str) -> Option<Host> {
        Host::ALL.into_iter().find(|host| host.name() == name)
    }

    /// The key that its servers stand under.
    pub fn list(self) -> &'static str {
        match self {
            Host::VsCode => "servers",
            Host::Codex => "mcp_servers",
            Host::Zed => "context_servers",
            Host::Opencode => "mcp",
            _ => "mcpServers",
        }
    }
}
