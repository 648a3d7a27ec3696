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
mod model;
mod notation;
mod signature;
mod tokens;
mod words;

pub use document::Document;
pub use index::{Hit, Index, Meaning};
pub use model::{Error, Model, ModelSource, Result};
pub use signature::signature;
pub use tokens::{count_tokens, estimate_tokens};
