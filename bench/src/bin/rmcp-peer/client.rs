//! rmcp's client: the subject of the client benchmark, the proxy's upstream side, and an interoperability check.

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use rmcp::{
    RoleClient,
    model::{CallToolRequestParams, JsonObject, ProtocolVersion},
    object,
    service::{ClientLifecycleMode, ClientServiceExt, RunningService},
    transport::{
        StreamableHttpClientTransport, TokioChildProcess, streamable_http_client::StreamableHttpClientTransportConfig,
    },
};
use tokio::process::Command;
use trunkline_bench::{Target, run_batches};

type Client = RunningService<RoleClient, ()>;

#[derive(Clone, Copy, ValueEnum)]
pub enum Era {
    Legacy,
    Modern,
}

pub async fn connect(target: Target, era: Era) -> Result<Client> {
    let (version, lifecycle) = match era {
        Era::Legacy => (ProtocolVersion::V_2025_11_25, ClientLifecycleMode::Initialize),
        Era::Modern => {
            let version = ProtocolVersion::V_2026_07_28;
            (version.clone(), ClientLifecycleMode::Discover { preferred_versions: vec![version] })
        }
    };
    let client = if let Some(url) = target.url {
        // By default rmcp opens a connection for each request and sends 16 at a time, which would handicap it.
        let http = reqwest::Client::builder().no_proxy().build()?;
        let mut config = StreamableHttpClientTransportConfig::with_uri(url);
        config.max_concurrent_requests = 64;
        ().serve_with_lifecycle(StreamableHttpClientTransport::with_client(http, config), lifecycle).await?
    } else {
        let (program, arguments) = target.command.split_first().context("no command")?;
        let mut command = Command::new(program);
        command.args(arguments);
        ().serve_with_lifecycle(TokioChildProcess::new(command)?, lifecycle).await?
    };
    let negotiated = &client.peer_info().context("no handshake")?.protocol_version;
    ensure!(*negotiated == version, "negotiated {negotiated}, not {version}");
    Ok(client)
}

pub async fn benchmark(target: Target) -> Result<()> {
    let client = connect(target, Era::Modern).await?;
    run_batches(async |text| call(&client, "echo", object!({ "text": text })).await).await
}

pub async fn check_add(target: Target, era: Era) -> Result<()> {
    let client = connect(target, era).await?;
    ensure!(client.list_all_tools().await?.iter().any(|tool| tool.name == "add"), "add is not listed");
    let sum = call(&client, "add", object!({ "a": 19, "b": 23 })).await?;
    ensure!(sum == "42", "19 + 23 gave {sum:?}");
    client.cancel().await?;
    Ok(())
}

async fn call(client: &Client, tool: &'static str, arguments: JsonObject) -> Result<String> {
    let result = client.call_tool(CallToolRequestParams::new(tool).with_arguments(arguments)).await?;
    ensure!(result.is_error != Some(true), "{tool} failed: {:?}", result.content);
    Ok(result.content.first().and_then(|block| block.as_text()).context("no text in the result")?.text.clone())
}
