//! Run JavaScript that calls tools and can reach nothing else, within limits.
//!
//! ```
//! use trunkline_script::{Limits, Reply, run};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), trunkline_script::Failure> {
//! let code = "const reply = await tools.echo({ n: 20 }); return reply.n + 1";
//! let output = run(code, Limits::default(), |_tool, arguments| Box::pin(async { Ok(Reply::Json(arguments)) })).await?;
//! assert_eq!(output.value, "21");
//! # Ok(())
//! # }
//! ```

#![warn(missing_docs)]

mod engine;
mod failure;
mod host;
mod limits;
mod logs;
mod rejections;
mod thrown;
mod watch;

pub use failure::Failure;
pub use futures_util::future::BoxFuture;
pub use host::{Output, Reply, run};
pub use limits::Limits;
