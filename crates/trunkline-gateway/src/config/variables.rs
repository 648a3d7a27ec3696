//! `${NAME}` in a server's settings.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// The variables and the folder that a gateway was started with.
#[derive(Clone, Debug, Default)]
pub struct Surroundings {
    pub variables: BTreeMap<String, String>,
    pub folder: PathBuf,
}

impl Surroundings {
    pub fn of_process() -> Surroundings {
        let variables =
            std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        Surroundings { variables: variables.collect(), folder: std::env::current_dir().unwrap_or_else(|_| "/".into()) }
    }

    fn get(&self, name: &str) -> Option<String> {
        match name {
            "workspaceFolder" => Some(self.folder.to_string_lossy().into_owned()),
            "userHome" => self.get("HOME").or_else(|| self.get("USERPROFILE")),
            _ => self.variables.get(name.strip_prefix("env:").unwrap_or(name)).cloned(),
        }
    }

    /// Replaces `${NAME}` and `${NAME:-default}`, and tells `used` each name and value. `$${` is a plain `${`.
    pub fn expand(&self, text: &str, used: &mut impl FnMut(&str, &str)) -> Result<String, String> {
        let (mut expanded, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once("${") {
            expanded += before;
            let Some((reference, after)) = after.split_once('}').filter(|_| !before.ends_with('$')) else {
                expanded += if before.ends_with('$') { "{" } else { "${" };
                rest = after;
                continue;
            };
            let (name, default) =
                reference.split_once(":-").map_or((reference, None), |(name, default)| (name, Some(default)));
            let value =
                self.get(name).filter(|value| !value.is_empty() || default.is_none()).or(default.map(str::to_owned));
            let value = value.ok_or_else(|| {
                format!("the variable {name} is not set; set it where the app starts, or write ${{{name}:-default}}")
            })?;
            used(name, &value);
            expanded += &value;
            rest = after;
        }
        Ok(expanded + rest)
    }

    /// An expanded path as an absolute one, with `~` for the home folder.
    pub fn path(&self, text: &str) -> PathBuf {
        match Path::new(text).strip_prefix("~").ok().zip(self.get("userHome")) {
            Some((rest, home)) => Path::new(&home).join(rest),
            None => self.folder.join(text),
        }
    }
}
