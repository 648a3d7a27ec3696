use std::fs::{DirBuilder, File, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;

/// Where a person's configuration and state are.
#[derive(Clone, Debug)]
pub struct Home {
    pub config: PathBuf,
    pub state: PathBuf,
}

impl Home {
    /// `TRUNKLINE_HOME`, or else the platform's folders.
    pub fn find() -> io::Result<Home> {
        if let Some(folder) = std::env::var_os("TRUNKLINE_HOME").filter(|folder| !folder.is_empty()) {
            return Ok(Home::at(std::path::absolute(folder)?));
        }
        let platform = etcetera::choose_base_strategy();
        let platform = platform.map_err(|_| io::Error::other("there is no home folder; set TRUNKLINE_HOME"))?;
        let state = platform.state_dir().unwrap_or_else(|| platform.cache_dir());
        Ok(Home { config: platform.config_dir().join("trunkline"), state: state.join("trunkline") })
    }

    /// One folder for everything.
    pub fn at(folder: impl Into<PathBuf>) -> Home {
        let folder = folder.into();
        Home { config: folder.clone(), state: folder }
    }

    pub fn config_file(&self) -> PathBuf {
        self.config.join("config.json")
    }

    pub fn secrets_file(&self) -> PathBuf {
        self.config.join("secrets.json")
    }
}

/// Whether Trunkline itself is to download nothing.
pub fn is_offline() -> bool {
    std::env::var_os("TRUNKLINE_OFFLINE").is_some_and(|value| value != "0" && !value.is_empty())
}

/// Makes a folder that only its owner can enter.
pub fn private_folder(folder: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder).map_err(|error| at(folder, error))
}

/// Opens a file to append to, making it and its folder private if they are new.
pub fn private_file(path: &Path) -> io::Result<File> {
    path.parent().map(private_folder).transpose()?;
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true).append(true).open(path).map_err(|error| at(path, error))
}

/// Makes a private file, whole or not at all, unless it exists. Of several processes, one wins.
pub fn write_new(path: &Path, bytes: &[u8]) -> io::Result<()> {
    if path.exists() {
        return Ok(());
    }
    match draft(path, bytes)?.persist_noclobber(path) {
        Err(lost) if lost.error.kind() != io::ErrorKind::AlreadyExists => Err(at(path, lost.error)),
        _ => Ok(()),
    }
}

/// Replaces a file in one step, through a link if it is one, and with the permissions that it had. A new one is private.
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let draft = draft(&path, bytes)?;
    if let Ok(old) = path.metadata() {
        draft.as_file().set_permissions(old.permissions()).map_err(|error| at(&path, error))?;
    }
    draft.persist(&path).map(drop).map_err(|lost| at(&path, lost.error))
}

/// Takes a file from all but its owner, if it exists.
pub fn make_private(path: &Path) -> io::Result<()> {
    #[cfg(unix)]
    if path.exists() {
        let private = std::os::unix::fs::PermissionsExt::from_mode(0o600);
        std::fs::set_permissions(path, private).map_err(|error| at(path, error))?;
    }
    Ok(())
}

pub fn read_if_there(path: &Path) -> io::Result<Option<Vec<u8>>> {
    match std::fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some).map_err(|error| at(path, error)),
    }
}

/// A private file beside `path`, safely on disk and ready to take its place.
fn draft(path: &Path, bytes: &[u8]) -> io::Result<tempfile::NamedTempFile> {
    let folder = path.parent().unwrap_or(Path::new("."));
    private_folder(folder)?;
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        io::Write::write_all(&mut file, bytes).and_then(|()| file.as_file().sync_all()).map(|()| file)
    };
    write().map_err(|error| at(path, error))
}

/// Reads a file as people save it: UTF-8, or whatever its byte order mark says.
pub fn read_text(path: &Path) -> io::Result<String> {
    decode(path, &std::fs::read(path).map_err(|error| at(path, error))?)
}

/// `path` is only for messages.
pub fn decode(path: &Path, bytes: &[u8]) -> io::Result<String> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text.into_owned()),
        (text, _, true) => {
            let line = text.split('\u{fffd}').next().unwrap_or_default().matches('\n').count() + 1;
            let reason = format!("{}:{line}: this is not UTF-8 text; save the file as UTF-8", path.display());
            Err(io::Error::new(io::ErrorKind::InvalidData, reason))
        }
    }
}

/// Adds the path that the system's error lacks.
pub fn at(path: &Path, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}
