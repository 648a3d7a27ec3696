//! What servers write to stderr, kept on disk with secrets masked.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::home::{Home, private_file};
use crate::secrets::Secrets;

/// Past this size a log replaces the one before it, so a server takes twice this at most.
const ROTATE_BYTES: u64 = 1 << 20;

pub struct ServerLog {
    path: PathBuf,
    secrets: Arc<Secrets>,
    /// The file, once a line has come, and its size.
    file: Mutex<Option<(File, u64)>>,
}

/// A server's older and newer log.
pub fn files(home: &Home, label: &str) -> [PathBuf; 2] {
    ["old", "log"].map(|ending| home.state.join("logs").join(format!("{label}.{ending}")))
}

impl ServerLog {
    pub fn open(home: &Home, label: &str, secrets: Arc<Secrets>) -> ServerLog {
        let [_, path] = files(home, label);
        ServerLog { path, secrets, file: Mutex::default() }
    }

    /// A log that cannot be written is no reason to stop a server.
    pub fn write(&self, line: &str) {
        let mut slot = self.file.lock();
        if slot.take_if(|(_, size)| *size > ROTATE_BYTES).is_some() {
            let _ = std::fs::rename(&self.path, self.path.with_extension("old"));
        }
        if slot.is_none() {
            *slot = private_file(&self.path)
                .and_then(|file| Ok((file.metadata()?.len(), file)))
                .ok()
                .map(|(size, file)| (file, size));
        }
        if let Some((file, size)) = &mut *slot {
            let line = format!("{:.3} {}\n", jiff::Timestamp::now(), self.secrets.mask(line));
            *size += line.len() as u64;
            let _ = file.write_all(line.as_bytes());
        }
    }
}
