//! Find tools and pages by their words and their meaning, and describe tools in few tokens.
//!
//! ```
//! use trunkline_search::{Document, Index};
//!
//! let pages = [Document::text("Install", "Build it with cargo."), Document::text("Audit", "Every call is logged.")];
//! let hits = Index::new(&pages).search("logging calls", None, 5, |_| true);
//! assert_eq!(hits[0].index, 1);
//! ```

#![warn(missing_docs)]

mod bm25;
mod document;
mod index;
mod words;

pub use document::Document;
pub use index::{Hit, Index, Meaning};
