//! What `connect` has done to an app's files, so that it can be undone.
//!
//! A step is recorded before it is taken and forgotten after it is undone, and undoing one that was never taken
//! changes nothing. So a command may be interrupted anywhere.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use trunkline_gateway::config::Editor;
use trunkline_gateway::home::{self, Home};
use trunkline_gateway::hosts::Host;
use trunkline_mcp::sha256;

const VERSION: u32 = 1;

type Keys = Vec<String>;

#[derive(Default, Serialize, Deserialize)]
pub struct Record {
    version: u32,
    steps: Vec<Step>,
    /// The names of the tokens that the app was given.
    tokens: Vec<String>,
    /// The profile of the last connect, which a token does not show.
    #[serde(default)]
    pub profile: Option<String>,
    /// The gateway's entry for each file as `connect` made it, less any token. What else it has is the person's.
    #[serde(default)]
    pub made: BTreeMap<PathBuf, Value>,
    #[serde(skip)]
    file: PathBuf,
}

/// One rewriting of one file.
#[derive(Default, Serialize, Deserialize)]
struct Step {
    file: PathBuf,
    /// The file as it was, if there was one.
    backup: Option<PathBuf>,
    /// The hash of what was written.
    written: String,
    /// The permissions that it had, if it was made private.
    mode: Option<u32>,
    set: Vec<Keys>,
    removed: Vec<Keys>,
    included: Vec<(Keys, Value)>,
}

/// A step that is being made.
pub struct Change {
    pub editor: Editor,
    /// Whether only the owner is to read the file from now on.
    pub is_private: bool,
    step: Step,
}

impl Change {
    pub fn to(file: &Path) -> Result<Change> {
        Ok(Change {
            editor: Editor::open(file)?,
            is_private: false,
            step: Step { file: file.to_owned(), ..Step::default() },
        })
    }

    pub fn set(&mut self, path: Keys, value: &Value) {
        if self.editor.before.at(&path) != value {
            self.editor.set(&path, value);
            self.step.set.push(path);
        }
    }

    pub fn remove(&mut self, path: Keys) {
        // A server that had the gateway's name has been replaced already.
        if !self.step.set.contains(&path) {
            self.editor.remove(&path);
            self.step.removed.push(path);
        }
    }

    pub fn include(&mut self, list: &[&str], element: &str) {
        if self.editor.include(list, &element.into()) {
            self.step.included.push((list.iter().map(|key| (*key).to_owned()).collect(), element.into()));
        }
    }
}

impl Record {
    pub fn open(home: &Home, host: Host) -> Result<Record> {
        let file = home.config.join("backups").join(host.name()).join("record.json");
        let stored = home::read_if_there(&file)?.map(|bytes| serde_json::from_slice::<Record>(&bytes)).transpose();
        let stored = stored.with_context(|| format!("{} is damaged; the backups are beside it", file.display()))?;
        let record = stored.unwrap_or_default();
        anyhow::ensure!(record.version <= VERSION, "{} is from a newer Trunkline; use that one", file.display());
        Ok(Record { file, version: VERSION, ..record })
    }

    fn save(&self) -> Result<()> {
        Ok(home::replace(&self.file, &serde_json::to_vec_pretty(self)?)?)
    }

    pub fn tokens(&self) -> &[String] {
        &self.tokens
    }

    /// The file and the keys of each server that was taken from the app.
    pub fn moved(&self) -> impl Iterator<Item = (&Path, &[String])> {
        self.steps.iter().flat_map(|step| step.removed.iter().map(|path| (step.file.as_path(), path.as_slice())))
    }

    pub fn add_token(&mut self, name: String) -> Result<()> {
        self.tokens.push(name);
        self.save()
    }

    pub fn apply(&mut self, Change { editor, is_private, mut step }: Change) -> Result<()> {
        if step.set.is_empty() && step.removed.is_empty() && step.included.is_empty() {
            return Ok(());
        }
        if let Some(original) = &editor.original {
            let name = step.file.file_name().unwrap_or_default().to_string_lossy();
            let backup = self.file.with_file_name(format!("{}-{name}", &sha256(original)[..12]));
            home::replace(&backup, original)?;
            step.backup = Some(backup);
        }
        step.written = sha256(editor.bytes());
        step.mode = mode_of(&step.file).filter(|_| is_private);
        let file = step.file.clone();
        self.steps.push(step);
        self.save()?;
        if is_private {
            home::make_private(&file)?;
        }
        Ok(editor.save()?)
    }

    /// Gives the file, and whether it has its very bytes back.
    pub fn undo_last(&mut self) -> Result<Option<(PathBuf, bool)>> {
        let Some(step) = self.steps.pop() else { return Ok(None) };
        let is_exact = step.undo()?;
        // Permissions that the person has set since are theirs.
        #[cfg(unix)]
        if let Some(mode) = step.mode.filter(|_| mode_of(&step.file) == Some(0o600)) {
            let permissions = std::os::unix::fs::PermissionsExt::from_mode(mode);
            std::fs::set_permissions(&step.file, permissions).map_err(|error| home::at(&step.file, error))?;
        }
        self.save()?;
        Ok(Some((step.file, is_exact)))
    }

    /// The backups stay.
    pub fn forget(mut self) -> Result<()> {
        self.tokens.clear();
        self.made.clear();
        self.profile = None;
        if self.file.exists() { self.save() } else { Ok(()) }
    }
}

#[cfg(unix)]
fn mode_of(file: &Path) -> Option<u32> {
    Some(std::os::unix::fs::MetadataExt::mode(&file.metadata().ok()?) & 0o7777)
}

#[cfg(not(unix))]
fn mode_of(_: &Path) -> Option<u32> {
    None
}

impl Step {
    fn undo(&self) -> Result<bool> {
        let original =
            self.backup.as_ref().map(|file| std::fs::read(file).map_err(|it| home::at(file, it))).transpose()?;
        let current = home::read_if_there(&self.file)?;
        // A file that has gone with its project is not brought back.
        if current == original || (current.is_none() && !self.file.with_file_name("").exists()) {
            return Ok(true);
        }
        if current.as_ref().is_none_or(|current| sha256(current) == self.written) {
            match &original {
                Some(original) => home::replace(&self.file, original)?,
                None => std::fs::remove_file(&self.file).map_err(|error| home::at(&self.file, error))?,
            }
            return Ok(true);
        }
        let (before, mut editor) = (Editor::of(&self.file, original)?.before, Editor::of(&self.file, current)?);
        // An entry that the person has made again meanwhile is the newer one.
        let missing: Vec<_> = self.removed.iter().filter(|path| editor.before.at(path).is_null()).collect();
        for path in missing.into_iter().chain(&self.set) {
            match before.at(path) {
                Value::Null => editor.remove(path),
                value => editor.set(path, value),
            }
        }
        self.included.iter().for_each(|(list, element)| editor.exclude(list, |other| other == element));
        editor.save()?;
        Ok(false)
    }
}
