//! What every peer binary shares, so that two libraries are measured on the same command line and the same work.
//!
//! A peer's server offers these tools, all annotated read-only, and [`filler`] tools on request:
//!
//! | Tool | Result |
//! |---|---|
//! | `add(a, b)` | The sum of two integers, as text |
//! | `echo(text)` | The same text |
//! | `text(bytes)` | [`text`], as text |
//! | `rows(n)` | `{"rows": …}` with [`rows`], as structured content and again as JSON text |

pub mod catalogs;

use std::{net::SocketAddr, time::Instant};

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};
use rmcp::schemars::{self, JsonSchema};
use serde::Serialize;
use serde_json::{Value, json};

/// The commands that the benchmark runs on a peer.
#[derive(Subcommand)]
pub enum Role {
    /// Serve the benchmark's tools.
    Server {
        /// How many filler tools to list as well.
        #[arg(long, global = true, default_value_t = 0)]
        tools: usize,
        #[command(subcommand)]
        listen: Listen,
    },
    /// Call `echo` in batches, whose sizes arrive as lines on standard input.
    Client(Target),
}

/// Where a peer serves.
#[derive(Subcommand)]
pub enum Listen {
    /// On standard input and output.
    Stdio,
    /// At http://ADDRESS/mcp.
    Http { address: SocketAddr },
}

/// The server that a peer connects to.
#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct Target {
    /// A Streamable HTTP endpoint.
    pub url: Option<String>,
    /// A stdio server and its arguments.
    #[arg(last = true)]
    pub command: Vec<String>,
}

/// Runs the `client` role, given a function that calls `echo` and returns the text of its result.
///
/// Each batch is answered by one line that holds every call's latency in nanoseconds.
pub async fn run_batches(echo: impl AsyncFn(&str) -> Result<String>) -> Result<()> {
    // Blocking the runtime is harmless here: nothing is in flight between batches.
    for line in std::io::stdin().lines() {
        let mut latencies = Vec::new();
        for serial in 0..line?.parse()? {
            let (sent, start) = (small_text(serial), Instant::now());
            let received = echo(&sent).await?;
            latencies.push(start.elapsed().as_nanos());
            ensure!(received == sent, "echo of {sent:?} gave {received:?}");
        }
        println!("{}", serde_json::to_string(&latencies)?);
    }
    Ok(())
}

/// The 100 bytes of a small call. They differ by call, so an answer given to the wrong caller is caught.
pub fn small_text(serial: usize) -> String {
    // A client's own process runs this, and padding with `format!` would be a sixth of what is measured.
    let digits = serial.to_string();
    "x".repeat(100 - digits.len()) + &digits
}

/// Lines of prose, `bytes` long in all.
pub fn text(bytes: usize) -> String {
    const LINE: &str = "The night train crossed the estuary an hour late, and nobody aboard minded it.\n";
    let mut text = LINE.repeat(bytes.div_ceil(LINE.len()));
    text.truncate(bytes);
    text
}

/// A record of about 100 bytes of JSON.
#[derive(Serialize, JsonSchema)]
pub struct Row {
    id: usize,
    name: String,
    email: String,
    score: f64,
    active: bool,
    tags: [&'static str; 2],
}

/// The first `n` records.
pub fn rows(n: usize) -> Vec<Row> {
    let row = |id| Row {
        id,
        name: format!("user {id}"),
        email: format!("u{id}@example.com"),
        score: (id % 100) as f64 + 0.5,
        active: id % 3 == 0,
        tags: ["a", "b"],
    };
    (0..n).map(row).collect()
}

/// The definition of a tool that is listed and never called, about 500 bytes of JSON.
pub fn filler(index: usize) -> Value {
    json!({
        "name": format!("find_{index:04}"),
        "description": format!("Finds the records of collection {index} that match a query, newest first. \
            Give the cursor of an earlier answer to read the page that follows it."),
        "inputSchema": {
            "type": "object",
            "properties": {
                "query": { "type": "string", "description": "Words that a record must hold" },
                "limit": { "type": "integer", "description": "The most records to return" },
                "cursor": { "type": "string", "description": "Where to go on from" },
            },
            "required": ["query"],
        },
        "annotations": { "readOnlyHint": true },
    })
}
