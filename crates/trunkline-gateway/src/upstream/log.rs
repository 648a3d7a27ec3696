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

/// Reads a log as it grows, across its rotations.
pub struct Tail {
    files: [PathBuf; 2],
    /// How much of the newer file has been read, or `None` before even the older has.
    position: Option<usize>,
}

impl Tail {
    pub fn from_start(home: &Home, label: &str) -> Tail {
        Tail { files: files(home, label), position: None }
    }

    pub fn from_now(home: &Home, label: &str) -> Tail {
        let files = files(home, label);
        Tail { position: Some(files[1].metadata().map_or(0, |about| about.len() as usize)), files }
    }

    pub fn new_lines(&mut self) -> Vec<String> {
        let read = |file: &PathBuf| std::fs::read(file).unwrap_or_default();
        let (newer, start) = (read(&self.files[1]), self.position.unwrap_or(0));
        let is_rotated = self.position.is_none() || newer.len() < start;
        let unread = match is_rotated {
            true => [read(&self.files[0]).get(start..).unwrap_or_default(), &newer].concat(),
            false => newer[start..].to_vec(),
        };
        self.position = Some(newer.len());
        String::from_utf8_lossy(&unread).lines().map(str::to_owned).collect()
    }
}
