//! Reading all chains as one list of calls.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::Record;
use super::chain::{self, Segment};

type Call = Record<'static>;

/// Where a record is: the index of its segment, and its offset there.
type Place = (usize, u64);

/// The records of one segment.
struct Reader {
    /// `None` if another process has just removed it to keep the size cap.
    file: Option<BufReader<File>>,
    /// Where the last whole line ended.
    offset: u64,
    line: Vec<u8>,
}

impl Reader {
    fn open(path: &Path) -> io::Result<Reader> {
        let file = match File::open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            file => Some(BufReader::new(file.map_err(|error| crate::home::at(path, error))?)),
        };
        Ok(Reader { file, offset: 0, line: Vec::new() })
    }

    fn seek(&mut self, offset: u64) -> io::Result<&mut Reader> {
        let distance = offset as i64 - std::mem::replace(&mut self.offset, offset) as i64;
        self.file.iter_mut().try_for_each(|file| file.seek_relative(distance))?;
        Ok(self)
    }

    /// The next record and its offset.
    fn next(&mut self) -> io::Result<Option<(Call, u64)>> {
        let Some(file) = &mut self.file else { return Ok(None) };
        loop {
            self.line.clear();
            let (start, size) = (self.offset, file.read_until(b'\n', &mut self.line)?);
            if !self.line.ends_with(b"\n") {
                return Ok(None);
            }
            self.offset += size as u64;
            if let Some(record) = serde_json::from_slice::<Call>(&self.line).ok().filter(|it| !it.id.is_empty()) {
                return Ok(Some((record, start)));
            }
        }
    }
}

/// A time that no call in the segment began after. File times are coarser than the clock.
fn last_written(segment: &Segment) -> Timestamp {
    let modified = segment.metadata.modified().ok().and_then(|time| Timestamp::try_from(time).ok());
    modified.map_or(Timestamp::MAX, |time| time + std::time::Duration::from_secs(2))
}

fn newest_first(folder: &Path) -> io::Result<Vec<Segment>> {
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
        let (mut reader, unread_until) = (Reader::open(&segment.path)?, segments.get(index + 1).map(last_written));
        while let Some((mut record, offset)) = reader.next()? {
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
            None => current.insert((index, Reader::open(&segments[index].path)?)),
        };
        Ok(reader.seek(offset)?.next()?.map(|(record, _)| Record { part: None, ..record }))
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
                let mut reader = Reader::open(&segment.path)?;
                reader.seek(*offset)?;
                while let Some((mut record, _)) = reader.next()? {
                    news.extend((record.part.take().as_deref() != Some("open")).then_some(record));
                }
                *offset = reader.offset;
            }
        }
        news.sort_by_key(|call| call.time);
        Ok(news)
    }
}
