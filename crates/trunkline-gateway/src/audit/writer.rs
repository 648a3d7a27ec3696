//! Appending to this process's chain.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;
use trunkline_mcp::rarely;

use parking_lot::Mutex;
use tokio::sync::{Notify, OnceCell};

use super::chain::{self, Checkpoint, FORMAT, Header};
use super::{Record, shared};
use crate::Store;
use crate::home::private_file;
use crate::telemetry::Metrics;

/// With the time that syncing takes, a record is on disk within a second.
const SYNC_DELAY: Duration = Duration::from_millis(700);
const LARGEST_SEGMENT: u64 = 16 << 20;
/// How long an answer waits for its record to reach a team's store.
const SHIP_TIME: Duration = Duration::from_secs(2);

pub struct Audit {
    pub metrics: Option<Metrics>,
    folder: PathBuf,
    store: Store,
    max_bytes: u64,
    chain: OnceCell<String>,
    calls: AtomicU64,
    tail: Mutex<Tail>,
    unsynced: Notify,
    /// The segment and offset up to which a team's store has this chain.
    shipped: tokio::sync::Mutex<(u32, u64)>,
}

#[derive(Default)]
struct Tail {
    /// Locked while it is written to, which keeps other processes from removing it.
    file: Option<Arc<File>>,
    next_segment: u32,
    size: u64,
    hash: String,
    line: String,
    /// Files with records that may not be on disk yet, oldest first.
    dirty: Vec<Arc<File>>,
    has_grown: bool,
}

impl Audit {
    pub fn new(folder: PathBuf, store: Store, max_bytes: u64, metrics: Option<Metrics>) -> Audit {
        Audit {
            metrics,
            shipped: Default::default(),
            folder,
            store,
            max_bytes,
            chain: OnceCell::new(),
            calls: AtomicU64::new(0),
            tail: Mutex::default(),
            unsynced: Notify::new(),
        }
    }

    pub fn folder(&self) -> &std::path::Path {
        &self.folder
    }

    /// The folder to read calls from. For a team it is a copy of all replicas' files, which this brings up to date.
    pub async fn gather(&self) -> io::Result<PathBuf> {
        if !self.store.is_shared() {
            return Ok(self.folder.clone());
        }
        let folder = self.folder.join("gathered");
        shared::gather(&self.store, &folder).await.map(|()| folder)
    }

    /// Puts all records so far into a team's store, where they outlast this machine. Calls that end together share
    /// one write.
    pub async fn ship(&self) -> io::Result<()> {
        let Some(chain) = self.chain.get().filter(|_| self.store.is_shared()) else { return Ok(()) };
        let wanted = {
            let tail = self.tail.lock();
            (tail.next_segment.saturating_sub(1), tail.size)
        };
        let shipping = async {
            let mut shipped = self.shipped.lock().await;
            while *shipped < wanted {
                shared::ship(&self.store, &chain::segment_path(&self.folder, chain, shipped.0), &mut shipped.1).await?;
                if shipped.0 == wanted.0 {
                    break;
                }
                *shipped = (shipped.0 + 1, 0);
            }
            Ok(())
        };
        tokio::time::timeout(SHIP_TIME, shipping).await.map_err(|_| io::Error::other("the store cannot be reached"))?
    }

    /// Ships what gateways in this home wrote and could not ship before they ended.
    pub async fn ship_leftovers(&self) {
        while self.store.is_shared()
            && let Err(error) = shared::ship_leftovers(&self.store, &self.folder).await
        {
            tracing::warn!("earlier audit records cannot be shipped yet: {error}");
            tokio::time::sleep(10 * SHIP_TIME).await;
        }
    }

    /// Starts the chain on first use, so that a process which makes no calls leaves no file. Gives a call's id.
    pub(super) async fn next_call(&self) -> (&str, u64) {
        let start = async || {
            let name = format!("{}-{}", jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S"), trunkline_mcp::random_hex(8));
            // A team's store is told of a chain once it has its first lines.
            if self.tail.lock().rotate(self, &name).is_ok() && !self.store.is_shared() {
                self.checkpoint(&name, None).await;
            }
            name
        };
        let chain = match self.chain.get() {
            Some(chain) => chain,
            None => rarely(self.chain.get_or_init(start)).await,
        };
        (chain, self.calls.fetch_add(1, Ordering::Relaxed))
    }

    /// Hands a record to the operating system.
    pub(super) fn append(&self, record: &Record<'_>) -> io::Result<()> {
        let (chain, mut tail) =
            (self.chain.get().ok_or_else(|| io::Error::other("the chain has not begun"))?, self.tail.lock());
        if tail.file.is_none() || tail.size >= (self.max_bytes / 8).min(LARGEST_SEGMENT) {
            tail.rotate(self, chain)?;
        }
        tail.write(|line| record.write(line), &self.unsynced).map_err(|error| crate::home::at(&self.folder, error))
    }

    /// Syncs and checkpoints soon after each write, for as long as it is polled.
    pub async fn keep_synced(&self) {
        loop {
            self.unsynced.notified().await;
            tokio::time::sleep(SYNC_DELAY).await;
            self.sync().await;
        }
    }

    pub async fn sync(&self) {
        let Some(chain) = self.chain.get() else { return };
        let (dirty, last, has_grown) = {
            let mut tail = self.tail.lock();
            (
                std::mem::take(&mut tail.dirty),
                (tail.next_segment.saturating_sub(1), tail.hash.clone()),
                std::mem::take(&mut tail.has_grown),
            )
        };
        let Some(newest) = dirty.last().cloned() else { return };
        match tokio::task::spawn_blocking(move || dirty.iter().try_for_each(|file| file.sync_data()))
            .await
            .map_err(io::Error::other)
            .flatten()
        {
            Ok(()) => match self.ship().await {
                Ok(()) => self.checkpoint(chain, Some(last)).await,
                Err(error) => {
                    tracing::warn!("the audit is kept on this machine for now: {error}");
                    let mut tail = self.tail.lock();
                    if tail.dirty.is_empty() {
                        tail.dirty.push(newest);
                    }
                    tail.has_grown |= has_grown;
                    return self.unsynced.notify_one();
                }
            },
            Err(error) => tracing::warn!("the audit cannot be synced: {error}"),
        }
        // Records in a file that someone has deleted would be lost without a word.
        #[cfg(unix)]
        if newest.metadata().is_ok_and(|metadata| std::os::unix::fs::MetadataExt::nlink(&metadata) == 0) {
            self.tail.lock().file.take_if(|file| Arc::ptr_eq(file, &newest));
        }
        drop(newest);
        if has_grown && let Err(error) = self.prune().await {
            tracing::warn!("old audit files cannot be removed: {error}");
        }
    }

    async fn checkpoint(&self, chain: &str, last: Option<(u32, String)>) {
        let noted = self
            .store
            .shelf("audit", "")
            .update(chain, |checkpoint: &mut Checkpoint| checkpoint.last.clone_from(&last))
            .await;
        let _ = noted.inspect_err(|error| tracing::warn!("the audit cannot be checkpointed: {error}"));
    }

    /// Removes the oldest segments of all chains, down to the cap.
    async fn prune(&self) -> io::Result<()> {
        let folder = self.folder.clone();
        let mut segments = tokio::task::spawn_blocking(move || chain::segments(&folder)).await??;
        let mut total: u64 = segments.iter().map(|segment| segment.metadata.len()).sum();
        segments.sort_by_key(|segment| segment.metadata.modified().ok());
        for segment in segments {
            if total > self.max_bytes && File::open(&segment.path).is_ok_and(|file| file.try_lock().is_ok()) {
                let advance = |checkpoint: &mut Checkpoint| {
                    checkpoint.first_segment = checkpoint.first_segment.max(segment.number + 1)
                };
                self.store.shelf("audit", "").update(&segment.chain, advance).await?;
                if self.store.is_shared() {
                    shared::remove(&self.store, &segment.path).await?;
                }
                total -= segment.metadata.len();
                std::fs::remove_file(&segment.path)?;
            }
        }
        Ok(())
    }
}

impl Tail {
    fn rotate(&mut self, audit: &Audit, chain: &str) -> io::Result<()> {
        let path = chain::segment_path(&audit.folder, chain, self.next_segment);
        let file = private_file(&path)?;
        let _ = file.try_lock();
        let header =
            Header { format: FORMAT, chain: chain.to_owned(), segment: self.next_segment, previous: self.hash.clone() };
        let header = serde_json::to_string(&header)?;
        (self.file, self.size, self.has_grown) = (Some(Arc::new(file)), 0, true);
        self.write(|line| line.push_str(&header), &audit.unsynced).map_err(|error| {
            self.file = None;
            crate::home::at(&path, error)
        })?;
        self.next_segment += 1;
        Ok(())
    }

    fn write(&mut self, write_object: impl FnOnce(&mut String), unsynced: &Notify) -> io::Result<()> {
        let Some(file) = &self.file else { return Err(io::ErrorKind::NotFound.into()) };
        self.line.clear();
        write_object(&mut self.line);
        let hash = chain::seal(&mut self.line, &self.hash);
        // On a full disk, half a line would break the chain for all that follows.
        (&**file).write_all(self.line.as_bytes()).inspect_err(|_| drop(file.set_len(self.size)))?;
        (self.size, self.hash) = (self.size + self.line.len() as u64, hash);
        if self.dirty.last().is_none_or(|last| !Arc::ptr_eq(last, file)) {
            self.dirty.push(file.clone());
            unsynced.notify_one();
        }
        Ok(())
    }
}
