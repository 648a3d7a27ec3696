//! `serve --http`.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use http::StatusCode;
use tokio::net::TcpListener;
use trunkline_gateway::{Entrance, Gateway, access};
use trunkline_mcp::{HttpEndpoint, Refusal, serve_http};

use crate::Misuse;
use crate::session::stop_signal;

pub const USUAL_ADDRESS: &str = "127.0.0.1:8765";
/// How long calls in flight may take to finish after SIGTERM.
const DRAIN_TIME: Duration = Duration::from_secs(2);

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
    let endpoint = |entrance: Entrance| {
        let mut endpoint = HttpEndpoint::with_limits(entrance, setup.settings.limits());
        // Off loopback the token keeps pages out, and the names that lead here cannot be known.
        let any_host = (!address.ip().is_loopback() && setup.settings.allowed_hosts.is_empty()).then_some("*");
        endpoint = setup
            .settings
            .allowed_hosts
            .iter()
            .map(String::as_str)
            .chain(any_host)
            .fold(endpoint, HttpEndpoint::allow_host);
        endpoint = setup.settings.allowed_origins.iter().fold(endpoint, HttpEndpoint::allow_origin);
        token.clone().into_iter().fold(endpoint, HttpEndpoint::authenticate)
    };
    let singles = setup
        .upstreams
        .iter()
        .map(|upstream| (format!("/servers/{}/mcp", upstream.label), endpoint(entrance.clone().only(&upstream.name))));
    let endpoints: Arc<HashMap<_, _>> =
        Arc::new(singles.chain([("/mcp".to_owned(), endpoint(entrance.clone()))]).collect());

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
    let routes = endpoints.clone();
    let route = move |request: http::Request<_>| {
        let endpoint = routes.get(request.uri().path().trim_end_matches('/')).cloned();
        async move {
            match endpoint {
                Some(endpoint) => endpoint.handle(request).await,
                None => {
                    Refusal::new(StatusCode::NOT_FOUND, "nothing is served here; use /mcp, or /servers/NAME/mcp").into()
                }
            }
        }
    };
    tokio::select! {
        () = serve_http(listener, route, stop_signal()) => {}
        () = async { stop_signal().await; tokio::time::sleep(DRAIN_TIME).await } => {}
    }
    endpoints.values().for_each(HttpEndpoint::close);
    Ok(())
}
