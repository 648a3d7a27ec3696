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

pub use self::chain::segments;
pub use self::entry::Entry;
pub use self::read::{Follower, each_call, latest};
pub use self::record::Record;
pub use self::verify::{Verified, verify};
pub use self::writer::Audit;
