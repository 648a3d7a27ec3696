use std::fmt;
use std::path::Path;

/// The outcome of getting or running a model.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A model could not be downloaded, loaded or run. The message says what happened, why, and what to try.
#[derive(Clone, Debug)]
pub struct Error(String);

impl Error {
    pub(crate) fn new(what: impl fmt::Display, why: impl fmt::Display, remedy: &str) -> Error {
        Error(format!("{what}: {why}; {remedy}"))
    }

    pub(crate) fn unusable(file: &Path, why: impl fmt::Display) -> Error {
        let remedy = "choose a BERT sentence model with config.json, tokenizer.json and model.safetensors, \
                      or if it was downloaded, delete its folder and download it again";
        Error::new(format_args!("cannot use {}", file.display()), why, remedy)
    }

    pub(crate) fn unwritable(path: &Path, why: impl fmt::Display) -> Error {
        Error::new(format_args!("cannot write {}", path.display()), why, "check the permissions and the free space")
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}
