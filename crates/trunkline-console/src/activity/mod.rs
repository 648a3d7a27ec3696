//! The Activity page: charts and lists of the audit, from an index in memory.

mod index;
mod report;

pub use self::index::Index;
