//! `serve --http`.

use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::FutureExt;
use tokio::net::TcpListener;
use tokio::time::{sleep, timeout};
use trunkline_gateway::{Entrance, Gateway, access};
use trunkline_mcp::serve_http;

use super::site::Site;
use crate::Misuse;
use crate::session::stop_signal;

pub const USUAL_ADDRESS: &str = "127.0.0.1:8765";
/// How long calls in flight may take to finish after SIGTERM.
const DRAIN_SECONDS: u64 = 2;
/// Within the 30 seconds that Kubernetes waits.
const TEAM_DRAIN_SECONDS: u64 = 25;
const FLUSH_TIME: Duration = Duration::from_millis(250);

/// An address may be just a port.
pub async fn listen(address: &str) -> Result<TcpListener> {
    let address =
        address.trim_start_matches(':').parse::<u16>().map_or(address.to_owned(), |port| format!("127.0.0.1:{port}"));
    TcpListener::bind(&address).await.map_err(|error| {
        Misuse(format!("cannot listen on {address}: {error}; give another, such as {USUAL_ADDRESS}")).into()
    })
}

pub async fn serve(gateway: &Gateway, entrance: Entrance, address: &str, is_open: bool) -> Result<()> {
    let (listener, setup) = (listen(address).await?, gateway.setup());
    let address = listener.local_addr()?;
    if is_open && !address.ip().is_loopback() {
        let reason = format!(
            "--no-auth on {address} would let anyone on the network call your tools; use 127.0.0.1, or a token"
        );
        return Err(Misuse(reason).into());
    }
    let token = (!is_open)
        .then(|| access::OwnToken::find(&gateway.services().home))
        .transpose()
        .context("there is no token")?;
    let site = Site::new(gateway, entrance, token.clone(), address.ip().is_loopback())?;

    gateway.services().warn_of_missing_keys();
    if crate::terminal::is_interactive() {
        let _ = gateway.services().terminal.set(Box::new(|question| {
            Box::pin(async move {
                trunkline_mcp::Object::of(&crate::terminal::form::ask(question.params.parse().ok()?).await).ok()
            })
        }));
    }
    tracing::info!("serving at http://{address}/mcp");
    token.inspect(|token| {
        tracing::info!("clients send Authorization: Bearer TOKEN, with the token from {}", token.origin)
    });
    let (routes, stop) = (site.clone(), stop_signal().shared());
    let serving = serve_http(listener, move |request| routes.clone().answer(request), stop.clone());
    let (in_flight, usual) = (
        &gateway.services().in_flight,
        if setup.settings.store.is_some() { TEAM_DRAIN_SECONDS } else { DRAIN_SECONDS },
    );
    let draining = async {
        stop.await;
        tracing::info!("stopping, with {} requests to finish", in_flight.len());
        in_flight.close();
        let _ = timeout(Duration::from_secs(setup.settings.drain_seconds.unwrap_or(usual)), in_flight.wait()).await;
        // The last answers are on their way out, and streams that would never end are ended after them.
        sleep(FLUSH_TIME).await;
    };
    tokio::select! {
        // A legacy session's call may outlive its connection.
        _ = async { serving.await; in_flight.close(); in_flight.wait().await } => {}
        () = draining => {}
    }
    site.close();
    Ok(())
}
