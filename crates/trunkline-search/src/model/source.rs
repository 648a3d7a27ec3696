use std::path::{Path, PathBuf};

use super::{Error, FILES, Result, download};

const ENGLISH: &str = "sentence-transformers/all-MiniLM-L6-v2";
const MULTILINGUAL: &str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2";
const HUB: &str = "https://huggingface.co";

/// Where a model comes from. The default is a small English model on the hub.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ModelSource {
    id: String,
    is_on_hub: bool,
}

impl Default for ModelSource {
    fn default() -> ModelSource {
        ModelSource::parse(ENGLISH)
    }
}

impl ModelSource {
    /// Reads a setting: `english`, `multilingual`, a hub name such as `owner/model`, or else a folder.
    ///
    /// The spelling alone decides, so a relative folder that looks like a hub name needs `./` before it.
    pub fn parse(setting: &str) -> ModelSource {
        let id = match setting {
            "english" => ENGLISH,
            "multilingual" => MULTILINGUAL,
            other => other,
        };
        let is_name = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        let is_on_hub = id.split_once('/').is_some_and(|(owner, name)| is_name(owner) && is_name(name));
        ModelSource { id: id.to_owned(), is_on_hub }
    }

    /// The hub name, or the folder as it was given.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The model's folder, if the whole model is on this machine. Uses no network.
    pub fn find(&self, cache: &Path) -> Option<PathBuf> {
        Some(self.folder(cache)).filter(|folder| FILES.iter().all(|file| folder.join(file).is_file()))
    }

    /// The model's folder, after fetching whatever it lacks. Blocks.
    ///
    /// The hub is `mirror`, else `HF_ENDPOINT`, else Hugging Face. `progress` gets the bytes done and their total.
    /// However a download ends, [`find`](Self::find) accepts only a whole model.
    pub fn download(&self, cache: &Path, mirror: Option<&str>, progress: impl FnMut(u64, u64)) -> Result<PathBuf> {
        if let Some(folder) = self.find(cache) {
            return Ok(folder);
        }
        if !self.is_on_hub {
            return Err(Error::new(
                format_args!("no model in the folder {}", self.id),
                format_args!("it needs all of {}", FILES.join(", ")),
                "check the path, or give a hub name such as owner/model",
            ));
        }
        let endpoint = std::env::var("HF_ENDPOINT").ok().filter(|endpoint| !endpoint.is_empty());
        let hub = mirror.or(endpoint.as_deref()).unwrap_or(HUB).trim_end_matches('/');
        let folder = self.folder(cache);
        download::missing_files(&format!("{hub}/{}/resolve/main", self.id), &folder, progress)?;
        Ok(folder)
    }

    fn folder(&self, cache: &Path) -> PathBuf {
        if self.is_on_hub { cache.join(&self.id) } else { PathBuf::from(&self.id) }
    }
}
