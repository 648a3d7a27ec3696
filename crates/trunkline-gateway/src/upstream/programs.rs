//! Finding programs that a desktop app's bare `PATH` lacks.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

const IN_HOME: [&str; 10] = [
    ".local/bin",
    ".cargo/bin",
    ".volta/bin",
    ".bun/bin",
    ".deno/bin",
    ".asdf/shims",
    ".local/share/mise/shims",
    ".local/share/fnm/aliases/default/bin",
    ".nix-profile/bin",
    "AppData/Roaming/npm",
];
const IN_SYSTEM: [&str; 5] =
    ["/opt/homebrew/bin", "/usr/local/bin", "/home/linuxbrew/.linuxbrew/bin", "/snap/bin", r"C:\Program Files\nodejs"];

/// Where installers put `npx`, `uvx` and their like.
fn usual_folders(home: Option<&Path>) -> Vec<PathBuf> {
    let nodes = home.and_then(|home| home.join(".nvm/versions/node").read_dir().ok());
    let version = |folder: &PathBuf| -> Vec<u32> {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        name.trim_start_matches('v').split('.').filter_map(|part| part.parse().ok()).collect()
    };
    let newest_node = nodes.into_iter().flatten().flatten().map(|entry| entry.path()).max_by_key(version);
    let own = home.into_iter().flat_map(|home| IN_HOME.map(|folder| home.join(folder)));
    own.chain(newest_node.map(|node| node.join("bin"))).chain(IN_SYSTEM.map(PathBuf::from)).collect()
}

/// Where `command` is by the `PATH` among `variables`.
pub fn find(command: &str, folder: &Path, variables: &BTreeMap<String, String>) -> Option<PathBuf> {
    let path = variables.iter().find(|(name, _)| name.eq_ignore_ascii_case("PATH")).map(|(_, path)| path);
    which::which_in(command, path, folder).ok()
}

/// Adds the folder that has `command` to a `PATH` that lacks it. `npx` needs the `node` beside it, so knowing the
/// command's own path would not do.
pub fn complete_path(command: &str, folder: &Path, variables: &mut BTreeMap<String, String>) {
    if find(command, folder, variables).is_some() {
        return;
    }
    let home = variables.get("HOME").or(variables.get("USERPROFILE")).map(Path::new);
    let has_it = |usual: &PathBuf| which::which_in(command, Some(usual), folder).is_ok();
    let Some(found) = usual_folders(home).into_iter().find(has_it) else { return };
    let name = variables.keys().find(|name| name.eq_ignore_ascii_case("PATH")).cloned().unwrap_or("PATH".to_owned());
    let rest = variables.get(&name).into_iter().flat_map(std::env::split_paths);
    if let Ok(path) = std::env::join_paths([found].into_iter().chain(rest)) {
        variables.insert(name, path.to_string_lossy().into_owned());
    }
}
