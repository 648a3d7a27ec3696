//! A few numbers for each call in the audit, so that no filter has to read the files again.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde::Deserialize;
use trunkline_gateway::audit::{self, Lines};

/// A long audit is read in turns of this length, newest files first, and the page shows what is known so far.
const TURN: Duration = Duration::from_millis(250);

/// What many calls have in common. Filters look at each of these once.
pub struct Kind {
    pub client: String,
    pub server: String,
    pub name: String,
    pub outcome: String,
}

#[derive(Clone, Copy)]
pub struct Row {
    pub millisecond: i64,
    pub micros: u64,
    pub kind: u32,
    file: u32,
    offset: u64,
}

/// The part of an [`audit::Record`] that is indexed, read without copying.
#[derive(Deserialize)]
struct Brief<'a> {
    time: Timestamp,
    id: &'a str,
    #[serde(borrow)]
    client: Cow<'a, str>,
    #[serde(borrow, default)]
    server: Cow<'a, str>,
    #[serde(borrow, default, alias = "prompt", alias = "resource")]
    tool: Cow<'a, str>,
    outcome: &'a str,
    micros: u64,
    part: Option<&'a str>,
}

#[derive(Default)]
pub struct Index {
    /// Each file's number, and how far it has been read.
    files: HashMap<PathBuf, (u32, u64)>,
    next_file: u32,
    pub(super) kinds: Vec<Kind>,
    /// Kinds and calls go by hashes, which spares an allocation for each record.
    hasher: RandomState,
    kind_numbers: HashMap<u64, u32>,
    finished: Vec<Row>,
    /// Calls whose last record has not been seen, and those of several records whose last has.
    open: HashMap<u64, Row>,
    ended: HashSet<u64>,
}

impl Index {
    pub(super) fn rows(&self) -> impl Iterator<Item = &Row> {
        self.finished.iter().chain(self.open.values())
    }

    /// Reads on for one turn in the files that can hold calls from `since` on, and gives the share that is read.
    pub(super) fn catch_up(&mut self, folder: &Path, since: i64) -> io::Result<f64> {
        let (segments, deadline) = (audit::newest_first(folder)?, Instant::now() + TURN);
        self.keep_only(&segments.iter().map(|segment| segment.path.as_path()).collect());
        let (mut unread, mut total) = (0, 1);
        for segment in segments {
            if audit::last_written(&segment).as_millisecond() < since {
                break;
            }
            let (file, mut offset) = self.files.get(&segment.path).copied().unwrap_or_else(|| {
                self.next_file += 1;
                (self.next_file, 0)
            });
            let size = segment.metadata.len();
            if offset < size {
                offset = self.read(&segment.path, file, offset, deadline)?;
            }
            // With time left, what remains is half a line.
            unread += if Instant::now() < deadline { 0 } else { size.saturating_sub(offset) };
            total += size;
            self.files.insert(segment.path, (file, offset));
        }
        Ok(1.0 - unread as f64 / total as f64)
    }

    /// Forgets the files that were removed to keep the audit's size cap.
    fn keep_only(&mut self, present: &HashSet<&Path>) {
        let gone = self.files.extract_if(|path, _| !present.contains(path.as_path()));
        let gone: HashSet<u32> = gone.map(|(_, (file, _))| file).collect();
        if !gone.is_empty() {
            self.finished.retain(|row| !gone.contains(&row.file));
            self.open.retain(|_, row| !gone.contains(&row.file));
        }
    }

    fn read(&mut self, path: &Path, file: u32, offset: u64, deadline: Instant) -> io::Result<u64> {
        let mut lines = Lines::open(path, offset)?;
        while Instant::now() < deadline
            && let Some((line, offset)) = lines.next_line()?
        {
            if let Ok(brief) = serde_json::from_slice(line) {
                self.add(brief, file, offset);
            }
        }
        Ok(lines.offset())
    }

    fn add(&mut self, Brief { time, id, client, server, tool, outcome, micros, part }: Brief, file: u32, offset: u64) {
        let key = self.hasher.hash_one((&client, &server, &tool, outcome));
        let kind = *self.kind_numbers.entry(key).or_insert_with(|| {
            let (client, server, name) = (client.into_owned(), server.into_owned(), tool.into_owned());
            self.kinds.push(Kind { client, server, name, outcome: outcome.to_owned() });
            self.kinds.len() as u32 - 1
        });
        let row = Row { millisecond: time.as_millisecond(), micros, kind, file, offset };
        match part.map(|part| (part, self.hasher.hash_one(id))) {
            None => self.finished.push(row),
            Some(("open", call)) => {
                if !self.ended.contains(&call) && self.open.get(&call).is_none_or(|known| known.micros <= micros) {
                    self.open.insert(call, row);
                }
            }
            Some((_, call)) => {
                self.open.remove(&call);
                self.ended.insert(call);
                self.finished.push(row);
            }
        }
    }

    /// A row's whole record, as its line has it.
    pub(super) fn record(&self, row: &Row) -> Option<serde_json::Value> {
        let (path, _) = self.files.iter().find(|(_, (file, _))| *file == row.file)?;
        serde_json::from_slice(Lines::open(path, row.offset).ok()?.next_line().ok()??.0).ok()
    }
}
