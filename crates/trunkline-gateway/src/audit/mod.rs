//! The record of every call: JSON lines, in a hash chain for each process.
//!
//! A chain's files are `audit/CHAIN.SEGMENT.jsonl`. Each begins with a header line, and every line ends with
//! `"hash"`: SHA-256 over the hash before it and its own text up to there, cut to 128 bits.

mod chain;
mod entry;
mod read;
mod record;
mod shared;
mod verify;
mod writer;

pub use self::entry::Entry;
pub use self::read::{Follower, Lines, each_call, last_written, latest, newest_first};
pub use self::record::{DECISIONS, Ending, OUTCOMES, Record};
pub use self::verify::{Verified, verify};
pub use self::writer::Audit;
