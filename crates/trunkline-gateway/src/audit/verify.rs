//! Finding records that were edited, removed or reordered.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use super::chain::{self, Checkpoint, FORMAT, Header, Segment};
use crate::Store;

#[derive(Default, serde::Serialize)]
pub struct Verified {
    pub chains: usize,
    pub records: usize,
    pub faults: Vec<String>,
}

pub async fn verify(folder: &Path, store: &Store) -> io::Result<Verified> {
    // Checkpoints are read first: a running gateway's files are then at least as far on as they say.
    let checkpoints = store.shelf("audit", "").all::<Checkpoint>().await?;
    // A copy that was gathered earlier would not show what has been done to the store since.
    let copy = store.is_shared().then(tempfile::tempdir).transpose()?;
    let folder = copy.as_ref().map_or(folder, |copy| copy.path());
    if store.is_shared() {
        super::shared::gather(store, folder).await?;
    }
    let mut chains: BTreeMap<String, (Checkpoint, Vec<Segment>)> =
        checkpoints.into_iter().map(|(name, it)| (name, (it, Vec::new()))).collect();
    for segment in chain::segments(folder)? {
        chains.entry(segment.chain.clone()).or_default().1.push(segment);
    }
    let mut verified = Verified::default();
    for (name, (checkpoint, segments)) in &chains {
        verified.chains += usize::from(!segments.is_empty());
        if let Err(fault) = verify_chain(folder, name, checkpoint, segments, &mut verified.records) {
            verified.faults.push(fault);
        }
    }
    Ok(verified)
}

fn verify_chain(
    folder: &Path,
    name: &str,
    checkpoint: &Checkpoint,
    segments: &[Segment],
    records: &mut usize,
) -> Result<(), String> {
    let missing = |number| format!("{} is missing", chain::segment_path(folder, name, number).display());
    let (mut expected, mut hash) = (checkpoint.first_segment, (checkpoint.first_segment == 0).then(String::new));
    let mut awaited = checkpoint.last.as_ref().filter(|(segment, _)| *segment >= expected);
    for segment in segments.iter().filter(|segment| segment.number >= checkpoint.first_segment) {
        if segment.number != expected {
            return Err(missing(expected));
        }
        let unreadable = |error| crate::home::at(&segment.path, error).to_string();
        let (mut file, mut line) =
            (BufReader::new(std::fs::File::open(&segment.path).map_err(unreadable)?), Vec::new());
        for number in 1.. {
            line.clear();
            file.read_until(b'\n', &mut line).map_err(unreadable)?;
            // A line without its end is being written, or was when the power failed. The checkpoint tells if it matters.
            let Some(text) = line.strip_suffix(b"\n") else { break };
            let at = |what: &str| format!("{}:{number}: {what}", segment.path.display());
            if number == 1 {
                let header = serde_json::from_slice::<Header>(text)
                    .ok()
                    .filter(|it| (&*it.chain, it.segment) == (name, expected));
                match header.ok_or_else(|| at("this is not the header that the file began with"))? {
                    Header { format: FORMAT, previous, .. } => hash.get_or_insert(previous),
                    _ => return Err(at("this file is in a later format; upgrade Trunkline")),
                };
            }
            hash = chain::check(text, hash.as_deref().unwrap_or_default());
            let checked =
                hash.as_ref().ok_or_else(|| at("this record was edited, or one before it was removed or moved"))?;
            awaited.take_if(|(_, last)| last == checked);
            *records += usize::from(number > 1);
        }
        expected += 1;
    }
    match awaited {
        Some((segment, _)) if *segment >= expected => Err(missing(expected)),
        Some((segment, _)) => {
            Err(format!("{}: records were removed from its end", chain::segment_path(folder, name, *segment).display()))
        }
        None if expected == 0 => Err(missing(0)),
        None => Ok(()),
    }
}
