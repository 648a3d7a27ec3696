//! The audit's format on disk.

use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub const FORMAT: u32 = 1;
const HASH_CHARS: usize = 32;
/// `,"hash":"…"}`
const SEAL_CHARS: usize = HASH_CHARS + 11;

/// The first line of a segment.
#[derive(Serialize, Deserialize)]
pub struct Header {
    pub format: u32,
    pub chain: String,
    pub segment: u32,
    /// The hash that the segment before ended with.
    pub previous: String,
}

/// What the store knows of a chain, so that a missing end or a missing file is noticed.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Checkpoint {
    /// Segments before this one were removed to keep the size cap.
    pub first_segment: u32,
    /// The last line that is known to be on disk, and its segment.
    pub last: Option<(u32, String)>,
}

pub struct Segment {
    pub path: PathBuf,
    pub chain: String,
    pub number: u32,
    pub metadata: std::fs::Metadata,
}

pub fn segment_path(folder: &Path, chain: &str, number: u32) -> PathBuf {
    folder.join(format!("{chain}.{number:06}.jsonl"))
}

/// All segments, by chain and in order.
pub fn segments(folder: &Path) -> io::Result<Vec<Segment>> {
    let entries = match std::fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.map_err(|error| crate::home::at(folder, error))?,
    };
    let segment = |entry: std::fs::DirEntry| {
        let name = entry.file_name().into_string().ok()?;
        let (chain, number) = name.strip_suffix(".jsonl")?.rsplit_once('.')?;
        Some(Segment {
            path: entry.path(),
            chain: chain.to_owned(),
            number: number.parse().ok()?,
            metadata: entry.metadata().ok()?,
        })
    };
    let mut all: Vec<Segment> = entries.flatten().filter_map(segment).collect();
    all.sort_by(|a, b| (&a.chain, a.number).cmp(&(&b.chain, b.number)));
    Ok(all)
}

fn hash(previous: &str, body: &[u8]) -> String {
    let (digest, mut text) = (Sha256::new().chain_update(previous).chain_update(body).finalize(), vec![0; HASH_CHARS]);
    hex::encode_to_slice(&digest[..HASH_CHARS / 2], &mut text).expect("each byte takes two digits");
    String::from_utf8(text).expect("digits are ASCII")
}

/// Closes the JSON object in `line` with its hash and a line end, and gives that hash.
pub fn seal(line: &mut String, previous: &str) -> String {
    line.pop();
    let hash = hash(previous, line.as_bytes());
    line.extend([",\"hash\":\"", &hash, "\"}\n"]);
    hash
}

/// A line's hash, if that follows from `previous`.
pub fn check(line: &[u8], previous: &str) -> Option<String> {
    let (body, seal) = line.split_at_checked(line.len().checked_sub(SEAL_CHARS)?)?;
    Some(hash(previous, body)).filter(|hash| seal == format!(",\"hash\":\"{hash}\"}}").as_bytes())
}
