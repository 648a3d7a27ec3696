//! Trunkline's console: a web page on loopback, embedded in the binary.
//!
//! The page is an MCP client. It speaks the stateless revision to `/mcp`, so its calls, questions and cancellations
//! take the same way as any app's, and it gets all else from `console/…` methods there. Apps run on a second origin.

mod activity;
mod api;
mod catalog;
mod files;
mod review;
mod sandbox;
mod servers;

use std::io;
use std::net::{Ipv4Addr, SocketAddr};

use tokio::net::TcpListener;
use trunkline_gateway::Gateway;
use trunkline_mcp::{HttpEndpoint, Identity, serve_http, sha256, unguessable};

use crate::api::Api;

/// A console that listens, and does not answer yet.
pub struct Console {
    page: (TcpListener, SocketAddr),
    sandbox: (TcpListener, SocketAddr),
    /// Made anew for each run. The token that apps have must not approve their own calls.
    token: String,
}

async fn listen(port: u16) -> io::Result<(TcpListener, SocketAddr)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
    listener.local_addr().map(|address| (listener, address))
}

impl Console {
    /// Listens on loopback. Port 0 is any that is free.
    pub async fn bind(port: u16) -> io::Result<Console> {
        Ok(Console { page: listen(port).await?, sandbox: listen(0).await?, token: unguessable() })
    }

    /// The address to open. The token is in its fragment, which browsers put in no request and no referrer.
    pub fn link(&self) -> String {
        format!("http://{}/#token={}", self.page.1, self.token)
    }

    /// Answers until it is dropped.
    pub async fn serve(self, gateway: &Gateway) {
        let Console { page: (page, page_address), sandbox: (sandbox, sandbox_address), token } = self;
        // Comparing digests tells nothing of the token by the time that it takes.
        let digest = sha256(token);
        let endpoint = HttpEndpoint::with_limits(Api::new(gateway, sandbox_address), gateway.setup().settings.limits())
            .authenticate(move |given: &str| (sha256(given) == digest).then(Identity::default));
        let page_route = move |request: http::Request<_>| {
            let endpoint = endpoint.clone();
            async move {
                match request.uri().path() {
                    "/mcp" => endpoint.handle(request).await,
                    _ => files::page(&request, page_address, sandbox_address),
                }
            }
        };
        let sandbox_route = move |request: http::Request<_>| {
            std::future::ready(sandbox::respond(&request, sandbox_address, page_address))
        };
        tokio::join!(
            serve_http(page, page_route, std::future::pending()),
            serve_http(sandbox, sandbox_route, std::future::pending())
        );
    }
}
