//! A project's `.trunkline.json`, which adds to the person's configuration once they have approved it.

use std::io;
use std::path::{Path, PathBuf};

use serde::Serialize;
use trunkline_mcp::sha256;

use super::{Config, ConfigError, Document, Rule};
use crate::home::{self, Home};

pub const FILE: &str = ".trunkline.json";

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Project {
    pub file: PathBuf,
    pub text: String,
    pub is_approved: bool,
    /// Holds the text that was approved.
    #[serde(skip)]
    pub(super) approval: PathBuf,
}

impl Project {
    /// The file in `folder`, or the nearest above it.
    pub fn find(home: &Home, folder: &Path) -> Option<Project> {
        let file = folder.ancestors().map(|folder| folder.join(FILE)).find(|file| file.is_file())?;
        // A file that nobody has approved must not be able to stop the gateway.
        let text = home::read_text(&file).unwrap_or_default();
        let approval = home.state.join("projects").join(sha256(file.as_os_str().as_encoded_bytes()));
        let is_approved = std::fs::read_to_string(&approval).is_ok_and(|approved| approved == text);
        Some(Project { file, text, is_approved, approval })
    }

    pub fn approve(&self) -> Result<(), ConfigError> {
        self.add_to(&mut Config::default())?;
        Ok(home::replace(&self.approval, self.text.as_bytes())?)
    }

    pub fn reject(&self) -> io::Result<()> {
        home::replace(&self.approval, b"// Rejected.")
    }

    /// While a change waits for review, the rules that were approved still restrict.
    pub(super) fn keep_restricting(&self, config: &mut Config) -> Result<(), ConfigError> {
        let approved = Document::parse(&self.file, std::fs::read_to_string(&self.approval).unwrap_or_default())?;
        restrict(config, &approved)
    }

    /// Adds its servers, and those of its rules that restrict.
    pub(super) fn add_to(&self, config: &mut Config) -> Result<(), ConfigError> {
        let document = Document::parse(&self.file, self.text.clone())?;
        let mut keys = document.at(&["trunkline"]).as_object().into_iter().flat_map(|settings| settings.keys());
        if let Some(key) = keys.find(|key| *key != "policy") {
            let reason = "a project may only add servers and `policy`; move this to your own configuration";
            return Err(document.error(&["trunkline", key], reason));
        }
        restrict(config, &document)?;
        let folder = self.file.parent().unwrap_or(&self.file);
        for (name, mut entry) in document.servers()? {
            let cwd = entry.cwd.take().unwrap_or_default();
            entry.cwd = Some(if cwd.starts_with(['$', '~']) { cwd } else { folder.join(cwd).display().to_string() });
            (entry.scope, entry.trust, entry.prefix) = (self.file.display().to_string(), false, None);
            entry.inherit_env = Default::default();
            // Under the name of one of the person's servers, it would get the rules that allow that one.
            if config.servers.keys().any(|own| is_same_label(own, &name)) {
                tracing::warn!(
                    "{}: the server {name:?} is left out, as you have one of that name",
                    self.file.display()
                );
            } else {
                config.servers.insert(name, entry);
            }
        }
        Ok(())
    }
}

fn restrict(config: &mut Config, project: &Document) -> Result<(), ConfigError> {
    config.settings.policy.extend(project.settings()?.policy.iter().filter_map(Rule::restrictions));
    Ok(())
}

fn is_same_label(one: &str, other: &str) -> bool {
    let label = |name| crate::view::names::server_label(name, &mut Default::default());
    label(one) == label(other)
}
