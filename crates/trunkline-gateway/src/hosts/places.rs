//! Where each app keeps its files.

use std::path::{Path, PathBuf};

use super::Host;
use crate::config::variables::Surroundings;

#[derive(Clone, Debug)]
pub struct AppFile {
    pub path: PathBuf,
    /// The folder that the file applies to, unless it applies everywhere.
    pub project: Option<PathBuf>,
}

impl Surroundings {
    fn folder_in(&self, variable: &str, usual: &str) -> PathBuf {
        self.path(self.variables.get(variable).filter(|value| !value.is_empty()).map_or(usual, String::as_str))
    }

    fn app_data(&self) -> PathBuf {
        match std::env::consts::OS {
            "macos" => self.path("~/Library/Application Support"),
            "windows" => self.folder_in("APPDATA", "~/AppData/Roaming"),
            _ => self.folder_in("XDG_CONFIG_HOME", "~/.config"),
        }
    }
}

impl Host {
    /// The folder of the person's settings.
    pub(super) fn folder(self, around: &Surroundings) -> PathBuf {
        match self {
            Host::ClaudeDesktop => around.app_data().join("Claude"),
            Host::ClaudeCode => around.folder_in("CLAUDE_CONFIG_DIR", "~/.claude"),
            Host::Cursor => around.path("~/.cursor"),
            Host::VsCode => around.app_data().join("Code/User"),
            Host::Windsurf => around.path("~/.codeium/windsurf"),
            Host::Codex => around.folder_in("CODEX_HOME", "~/.codex"),
            Host::Cline => around.folder_in("CLINE_DIR", "~/.cline").join("data/settings"),
            Host::Gemini => around.path("~/.gemini"),
            Host::Zed if cfg!(windows) => around.app_data().join("Zed"),
            Host::Zed => around.folder_in("XDG_CONFIG_HOME", "~/.config").join("zed"),
            Host::Cherry => around.app_data().join("CherryStudio"),
            Host::Opencode => around.folder_in("XDG_CONFIG_HOME", "~/.config").join("opencode"),
        }
    }

    /// The person's files, whether or not they exist. The first is the one to make when none does.
    pub fn own_files(self, around: &Surroundings) -> Vec<PathBuf> {
        let (folder, data) = (self.folder(around), around.app_data());
        match self {
            Host::ClaudeDesktop => {
                let packaged = "Packages/Claude_pzs8sxrjxfjjc/LocalCache/Roaming/Claude";
                let packaged = around.folder_in("LOCALAPPDATA", "~/AppData/Local").join(packaged);
                [folder, packaged].map(|folder| folder.join("claude_desktop_config.json")).into()
            }
            Host::ClaudeCode => vec![around.folder_in("CLAUDE_CONFIG_DIR", "~").join(".claude.json")],
            Host::Cursor => vec![folder.join("mcp.json")],
            Host::VsCode => vec![folder.join("mcp.json"), folder.join("settings.json")],
            Host::Windsurf => {
                let devin = if cfg!(windows) { data.join("devin") } else { around.path("~/.config/devin") };
                [folder, around.path("~/.codeium"), devin].map(|folder| folder.join("mcp_config.json")).into()
            }
            Host::Codex => vec![folder.join("config.toml")],
            Host::Cline => {
                let former = data.join("Code/User/globalStorage/saoudrizwan.claude-dev/settings");
                [folder, former].map(|folder| folder.join("cline_mcp_settings.json")).into()
            }
            Host::Gemini | Host::Zed => vec![folder.join("settings.json")],
            Host::Cherry => Vec::new(),
            Host::Opencode => vec![folder.join("opencode.json"), folder.join("opencode.jsonc")],
        }
    }

    fn project_files(self) -> &'static [&'static str] {
        match self {
            Host::ClaudeCode => &[".mcp.json"],
            Host::Cursor => &[".cursor/mcp.json"],
            Host::VsCode => &[".vscode/mcp.json"],
            Host::Windsurf => &[".devin/mcp_config.json"],
            Host::Codex => &[".codex/config.toml"],
            Host::Gemini => &[".gemini/settings.json"],
            Host::Zed => &[".zed/settings.json"],
            Host::Opencode => &["opencode.json", "opencode.jsonc"],
            Host::ClaudeDesktop | Host::Cline | Host::Cherry => &[],
        }
    }

    /// The files that exist: the person's, then those of the project in the working folder.
    pub fn files(self, around: &Surroundings) -> Vec<AppFile> {
        let own = self.own_files(around);
        let in_project = self.project_files().iter().map(|file| around.folder.join(file));
        let in_project = in_project.filter(|path| !own.contains(path));
        let all = own.iter().map(|path| AppFile { path: path.clone(), project: None });
        all.chain(in_project.map(|path| AppFile { path, project: Some(around.folder.clone()) }))
            .filter(|file| file.path.is_file())
            .collect()
    }

    /// The app that a file belongs to by its place, wherever that is.
    pub fn owning(path: &Path, around: &Surroundings) -> Option<(Host, AppFile)> {
        let path = around.folder.join(path);
        Host::ALL.into_iter().find_map(|host| {
            if host.own_files(around).contains(&path) {
                return Some((host, AppFile { path: path.clone(), project: None }));
            }
            let depth = Path::new(host.project_files().iter().find(|file| path.ends_with(file))?).components().count();
            Some((host, AppFile { project: path.ancestors().nth(depth).map(Path::to_owned), path: path.clone() }))
        })
    }
}
