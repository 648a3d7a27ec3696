//! Reading all chains as one list of calls.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::Record;
use super::chain::{self, Segment};

type Call = Record<'static>;

/// Gives the records from `offset` on, and where the last whole line ended.
fn read_segment(path: &Path, offset: u64, mut each: impl FnMut(Call)) -> io::Result<u64> {
    let mut file = match File::open(path) {
        // Another process has just removed it to keep the size cap.
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(offset),
        file => BufReader::new(file.map_err(|error| crate::home::at(path, error))?),
    };
    let (mut end, mut line) = (file.seek(SeekFrom::Start(offset))?, Vec::new());
    while file.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
        end += line.len() as u64;
        serde_json::from_slice::<Call>(&line)
            .ok()
            .filter(|record| !record.id.is_empty())
            .into_iter()
            .for_each(&mut each);
        line.clear();
    }
    Ok(end)
}

/// Gives each call once, by its last record, newest files first. Before each file, `go_on` is told a time that none
/// of the calls to come is later than.
fn calls<S>(
    folder: &Path,
    state: &mut S,
    each: impl Fn(&mut S, Call),
    go_on: impl Fn(&S, Timestamp) -> ControlFlow<()>,
) -> io::Result<()> {
    let written = |segment: &Segment| segment.metadata.modified().ok().and_then(|time| Timestamp::try_from(time).ok());
    let mut segments = chain::segments(folder)?;
    segments.reverse();
    segments.sort_by_key(|segment| std::cmp::Reverse(written(segment)));
    let (mut open, mut ended) = (HashMap::<String, Call>::new(), HashSet::new());
    for segment in &segments {
        // File times are coarser than the clock.
        if written(segment).is_some_and(|time| go_on(state, time + std::time::Duration::from_secs(2)).is_break()) {
            break;
        }
        read_segment(&segment.path, 0, |mut record| match record.part.take().as_deref() {
            Some("open")
                if ended.contains(&record.id)
                    || open.get(&record.id).is_some_and(|known| known.micros > record.micros) => {}
            Some("open") => drop(open.insert(record.id.clone(), record)),
            part => {
                if part.is_some() {
                    open.remove(&record.id);
                    ended.insert(record.id.clone());
                }
                each(state, record);
            }
        })?;
    }
    open.into_values().for_each(|record| each(state, record));
    Ok(())
}

/// Gives every call that began at `since` or later, in no order.
pub fn each_call(folder: &Path, since: Timestamp, mut each: impl FnMut(Call)) -> io::Result<()> {
    let go_on = |_: &_, latest| if latest < since { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
    calls(
        folder,
        &mut each,
        |each, call| Some(call).filter(|call| call.time >= since).into_iter().for_each(each),
        go_on,
    )
}

/// The last `limit` calls that are wanted, oldest first.
pub fn latest(folder: &Path, limit: usize, is_wanted: impl Fn(&Call) -> bool) -> io::Result<Vec<Call>> {
    type Kept = BTreeMap<(Timestamp, String), Call>;
    let keep = |kept: &mut Kept, call: Call| {
        if is_wanted(&call) {
            kept.insert((call.time, call.id.clone()), call);
            (kept.len() > limit).then(|| kept.pop_first());
        }
    };
    let go_on = |kept: &Kept, latest| match kept.first_key_value() {
        Some(((oldest, _), _)) if kept.len() == limit && latest < *oldest => ControlFlow::Break(()),
        _ => ControlFlow::Continue(()),
    };
    let mut kept = Kept::new();
    calls(folder, &mut kept, keep, go_on)?;
    Ok(kept.into_values().collect())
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
                let keep =
                    |mut record: Call| news.extend((record.part.take().as_deref() != Some("open")).then_some(record));
                *offset = read_segment(&segment.path, *offset, keep)?;
            }
        }
        news.sort_by_key(|call| call.time);
        Ok(news)
    }
}
