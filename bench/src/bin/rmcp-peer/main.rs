//! A server, a proxy and a client on rmcp, each in the fastest form that its public API offers.

mod client;
mod proxy;
mod server;

use std::sync::Arc;

use anyhow::Result;
use axum::serve::ListenerExt;
use clap::{Parser, Subcommand};
use rmcp::{
    ServerHandler, ServiceExt,
    transport::{
        StreamableHttpServerConfig, StreamableHttpService, io::stdio_pipes,
        streamable_http_server::session::never::NeverSessionManager,
    },
};
use tokio::net::TcpListener;
use trunkline_bench::{Listen, Role, Target};

use crate::{client::Era, proxy::Proxy, server::Server};

#[derive(Parser)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Role(Role),
    /// Forward tool lists and calls to another server.
    Proxy {
        /// Serve at http://ADDRESS/mcp, not on stdio.
        #[arg(long, value_name = "ADDRESS")]
        http: Option<std::net::SocketAddr>,
        #[command(flatten)]
        target: Target,
    },
    /// List a server's tools, call `add`, and fail on a wrong answer.
    InteropClient {
        #[arg(long, default_value = "modern")]
        era: Era,
        #[command(flatten)]
        target: Target,
    },
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    match Cli::parse().command {
        Command::Role(Role::Server { tools, listen }) => serve(Server::new(tools)?, listen).await,
        Command::Role(Role::Client(target)) => client::benchmark(target).await,
        Command::Proxy { http, target } => {
            let upstream = client::connect(target, Era::Modern).await?;
            let listen = http.map_or(Listen::Stdio, |address| Listen::Http { address });
            serve(Proxy(upstream.peer().clone()), listen).await
        }
        Command::InteropClient { era, target } => client::check_add(target, era).await,
    }
}

async fn serve(handler: impl ServerHandler + Clone, listen: Listen) -> Result<()> {
    let Listen::Http { address } = listen else {
        handler.serve(stdio_pipes()).await?.waiting().await?;
        return Ok(());
    };
    let config = StreamableHttpServerConfig::default().with_legacy_session_mode(false).with_json_response(true);
    let sessions = Arc::new(NeverSessionManager::default());
    let service = StreamableHttpService::new(move || Ok(handler.clone()), sessions, config);
    let listener = TcpListener::bind(address).await?.tap_io(|stream| drop(stream.set_nodelay(true)));
    Ok(axum::serve(listener, axum::Router::new().route_service("/mcp", service)).await?)
}
