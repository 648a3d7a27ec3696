//! Reading all chains as one list of calls.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::Record;
use super::chain::{self, FORMAT, Segment};

type Call = Record<'static>;

/// Where a record is: the index of its segment, and its offset there.
type Place = (usize, u64);

/// The whole lines of one segment. A line without its end is still being written.
pub struct Lines {
    /// `None` if it has no line yet, or another process has just removed it to keep the size cap.
    file: Option<BufReader<File>>,
    offset: u64,
    line: Vec<u8>,
}

/// All that the header of a later format is sure to have.
#[derive(serde::Deserialize)]
struct Version {
    format: u32,
}

impl Lines {
    /// Refuses a file in a later format, whose records may mean something else.
    pub fn open(path: &Path, offset: u64) -> io::Result<Lines> {
        let file = match File::open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            file => Some(BufReader::new(file.map_err(|error| crate::home::at(path, error))?)),
        };
        let mut lines = Lines { file, offset: 0, line: Vec::new() };
        match lines.next_line()?.map(|(header, _)| serde_json::from_slice(header)) {
            Some(Ok(Version { format })) if format > FORMAT => {
                return Err(io::Error::other(format!(
                    "{} is in audit format {format}, and this version reads up to {FORMAT}; upgrade Trunkline",
                    path.display()
                )));
            }
            Some(_) => {}
            None => lines.file = None,
        }
        lines.seek(offset)?;
        Ok(lines)
    }

    /// Where the last whole line ended.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    fn seek(&mut self, offset: u64) -> io::Result<&mut Lines> {
        let distance = offset as i64 - std::mem::replace(&mut self.offset, offset) as i64;
        self.file.iter_mut().try_for_each(|file| file.seek_relative(distance))?;
        Ok(self)
    }

    /// The next line and its offset.
    pub fn next_line(&mut self) -> io::Result<Option<(&[u8], u64)>> {
        let Some(file) = &mut self.file else { return Ok(None) };
        self.line.clear();
        let (start, size) = (self.offset, file.read_until(b'\n', &mut self.line)?);
        if !self.line.ends_with(b"\n") {
            return Ok(None);
        }
        self.offset += size as u64;
        Ok(Some((&self.line, start)))
    }

    fn next_record(&mut self) -> io::Result<Option<(Call, u64)>> {
        while let Some((line, offset)) = self.next_line()? {
            if let Some(record) = serde_json::from_slice::<Call>(line).ok().filter(|it| !it.id.is_empty()) {
                return Ok(Some((record, offset)));
            }
        }
        Ok(None)
    }
}

/// A time that no call in the segment began after. File times are coarser than the clock.
pub fn last_written(segment: &Segment) -> Timestamp {
    let modified = segment.metadata.modified().ok().and_then(|time| Timestamp::try_from(time).ok());
    modified.map_or(Timestamp::MAX, |time| time + std::time::Duration::from_secs(2))
}

pub fn newest_first(folder: &Path) -> io::Result<Vec<Segment>> {
    let mut segments = chain::segments(folder)?;
    segments.sort_by_key(last_written);
    segments.reverse();
    Ok(segments)
}

/// Gives each call once, by its last record. Before each segment, `go_on` is told a time that none of the calls to
/// come is later than.
fn calls<S>(
    segments: &[Segment],
    state: &mut S,
    each: impl Fn(&mut S, Call, Place),
    go_on: impl Fn(&S, Timestamp) -> ControlFlow<()>,
) -> io::Result<()> {
    let (mut open, mut ended) = (HashMap::<String, (Call, Place)>::new(), HashSet::new());
    for (index, segment) in segments.iter().enumerate() {
        if go_on(state, last_written(segment)).is_break() {
            break;
        }
        let (mut reader, unread_until) = (Lines::open(&segment.path, 0)?, segments.get(index + 1).map(last_written));
        while let Some((mut record, offset)) = reader.next_record()? {
            match record.part.take().as_deref() {
                Some("open")
                    if ended.contains(&record.id)
                        || open.get(&record.id).is_some_and(|(known, _)| known.micros > record.micros) => {}
                Some("open") => drop(open.insert(record.id.clone(), (record, (index, offset)))),
                part => {
                    if part.is_some() {
                        open.remove(&record.id);
                        // Only a call that began before an unread segment was closed can have records there.
                        ended.extend((Some(record.time) <= unread_until).then(|| record.id.clone()));
                    }
                    each(state, record, (index, offset));
                }
            }
        }
    }
    open.into_values().for_each(|(record, place)| each(state, record, place));
    Ok(())
}

/// Gives every call that began at `since` or later, in no order.
pub fn each_call(folder: &Path, since: Timestamp, mut each: impl FnMut(Call)) -> io::Result<()> {
    let go_on = |_: &_, latest| if latest < since { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
    calls(
        &newest_first(folder)?,
        &mut each,
        |each, call, _| Some(call).filter(|call| call.time >= since).into_iter().for_each(each),
        go_on,
    )
}

/// The last `limit` calls that are wanted, oldest first. Only their places are sorted, and each is read again when
/// its turn comes.
pub fn latest(
    folder: &Path,
    limit: usize,
    is_wanted: impl Fn(&Call) -> bool,
) -> io::Result<impl Iterator<Item = io::Result<Call>>> {
    type Kept = BTreeSet<(Timestamp, Place)>;
    let keep = |kept: &mut Kept, call: Call, place| {
        if is_wanted(&call) {
            kept.insert((call.time, place));
            (kept.len() > limit).then(|| kept.pop_first());
        }
    };
    let go_on = |kept: &Kept, latest| match kept.first() {
        Some((oldest, _)) if kept.len() == limit && latest < *oldest => ControlFlow::Break(()),
        _ => ControlFlow::Continue(()),
    };
    let (segments, mut kept, mut current) = (newest_first(folder)?, Kept::new(), None);
    calls(&segments, &mut kept, keep, go_on)?;
    let mut read = move |(index, offset): Place| {
        let (_, reader) = match current.take().filter(|(open, _)| *open == index) {
            Some(same) => current.insert(same),
            None => current.insert((index, Lines::open(&segments[index].path, offset)?)),
        };
        Ok(reader.seek(offset)?.next_record()?.map(|(record, _)| Record { part: None, ..record }))
    };
    Ok(kept.into_iter().filter_map(move |(_, place)| read(place).transpose()))
}

/// Gives calls as they end, in any process.
pub struct Follower {
    folder: PathBuf,
    offsets: HashMap<PathBuf, u64>,
}

impl Follower {
    /// Follows from now on.
    pub fn new(folder: &Path) -> io::Result<Follower> {
        let offsets =
            chain::segments(folder)?.into_iter().map(|segment| (segment.path, segment.metadata.len())).collect();
        Ok(Follower { folder: folder.to_owned(), offsets })
    }

    pub fn news(&mut self) -> io::Result<Vec<Call>> {
        let mut news = Vec::new();
        for segment in chain::segments(&self.folder)? {
            let offset = self.offsets.entry(segment.path.clone()).or_default();
            if segment.metadata.len() > *offset {
                let mut reader = Lines::open(&segment.path, *offset)?;
                while let Some((mut record, _)) = reader.next_record()? {
                    news.extend((record.part.take().as_deref() != Some("open")).then_some(record));
                }
                *offset = reader.offset;
            }
        }
        news.sort_by_key(|call| call.time);
        Ok(news)
    }
}
