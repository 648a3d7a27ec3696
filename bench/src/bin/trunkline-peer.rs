//! The benchmark's server and client, on the ordinary typed API of `trunkline-mcp`.

use anyhow::{Context, Result, ensure};
use clap::Parser;
use serde::Serialize;
use trunkline_bench::{Listen, Role, Row, Target, filler, run_batches};
use trunkline_mcp::{
    Client, Json, Part, Program, Server,
    schemars::{self, JsonSchema},
    tool,
    types::ToolResult,
};

#[derive(Parser)]
struct Cli {
    #[command(subcommand)]
    role: Role,
}

#[derive(Serialize, JsonSchema)]
struct Table {
    rows: Vec<Row>,
}

#[derive(Serialize)]
struct Message<'a> {
    text: &'a str,
}

/// Adds two integers.
#[tool(read_only)]
async fn add(a: i64, b: i64) -> String {
    (i128::from(a) + i128::from(b)).to_string()
}

/// Returns its argument.
#[tool(read_only)]
async fn echo(text: String) -> String {
    text
}

/// Returns prose of the given length.
#[tool(read_only)]
async fn text(bytes: usize) -> String {
    trunkline_bench::text(bytes)
}

/// Returns records, as structured content and as text.
#[tool(read_only)]
async fn rows(n: usize) -> Table {
    Table { rows: trunkline_bench::rows(n) }
}

/// Returns records as structured content alone.
#[tool(read_only)]
async fn bare_rows(n: usize) -> serde_json::Result<ToolResult> {
    Ok(ToolResult { structured_content: Some(Json::of(&rows(n).await)?), ..ToolResult::default() })
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    match Cli::parse().role {
        Role::Server { tools, listen } => serve(tools, listen).await,
        Role::Client(target) => call(target).await,
    }
}

async fn serve(fillers: usize, listen: Listen) -> Result<()> {
    let server =
        Server::new("bench", "1").with::<add>().with::<echo>().with::<text>().with::<rows>().with::<bare_rows>();
    for index in 0..fillers {
        server.add(Part::tool(serde_json::from_value(filler(index))?, async |_| Ok(String::new())));
    }
    match listen {
        Listen::Stdio => server.serve_stdio().await?,
        Listen::Http { address } => server.serve_http(address).await?,
    }
    Ok(())
}

async fn call(target: Target) -> Result<()> {
    let client = match target.url {
        Some(url) => Client::connect(url).await?,
        None => {
            let (program, arguments) = target.command.split_first().context("no command")?;
            Client::connect(Program::new(program).args(arguments)).await?
        }
    };
    ensure!(client.revision().is_modern(), "negotiated {}", client.revision());
    run_batches(async |text| {
        let result = client.call("echo", Message { text }).await?;
        ensure!(!result.is_error, "echo failed: {}", result.text());
        Ok(result.text())
    })
    .await
}
