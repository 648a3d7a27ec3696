//! The other end of a byte stream, played message by message.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream, duplex, split};
use tokio::time::timeout;
use trunkline_mcp::{Client, ClientBuilder, Limits, Provider, Transport, serve_streams};

use super::{MODERN, answer, assert_fits, initialize, initialized, notification, refusal};

pub struct Script(BufReader<DuplexStream>);

fn serve(provider: impl Provider, limits: Limits) -> DuplexStream {
    let (near, far) = duplex(1 << 16);
    let (reader, writer) = split(far);
    tokio::spawn(serve_streams(provider, reader, writer, limits));
    near
}

fn transport(stream: DuplexStream) -> Transport {
    let (reader, writer) = split(stream);
    Transport::streams(reader, writer)
}

/// The way to `provider` through both edges.
pub fn served(provider: impl Provider) -> Transport {
    transport(serve(provider, Limits::default()))
}

impl Script {
    pub fn client_of(provider: impl Provider) -> Script {
        Script::limited_client_of(provider, Limits::default())
    }

    pub fn limited_client_of(provider: impl Provider, limits: Limits) -> Script {
        Script(BufReader::new(serve(provider, limits)))
    }

    pub async fn legacy_client_of(provider: impl Provider, revision: &str) -> Script {
        let mut script = Script::client_of(provider);
        script.exchange(initialize(revision), json!({ "result": { "protocolVersion": revision } })).await;
        script.send(notification("initialized", json!({}))).await;
        script
    }

    pub fn server() -> (Script, Transport) {
        let (near, far) = duplex(1 << 16);
        (Script(BufReader::new(near)), transport(far))
    }

    /// A server of `revision`, and a client that has connected to it.
    pub async fn server_for(client: ClientBuilder, revision: &str, capabilities: Value) -> (Script, Client) {
        let (mut script, transport) = Script::server();
        let (client, ()) = tokio::join!(client.connect(transport), script.greet(revision, capabilities));
        (script, client.unwrap())
    }

    pub async fn greet(&mut self, revision: &str, capabilities: Value) {
        let probe = self.expect(json!({ "method": "server/discover" })).await;
        if revision == MODERN {
            let discovery = json!({ "supportedVersions": [MODERN], "capabilities": capabilities });
            return self.send(answer(&probe, discovery)).await;
        }
        self.send(refusal(&probe, -32601, json!(null))).await;
        self.answer("initialize", initialized(revision, capabilities)).await;
        self.expect(json!({ "method": "notifications/initialized" })).await;
    }

    pub async fn send(&mut self, line: impl ToString) {
        self.send_bytes((line.to_string() + "\n").as_bytes()).await;
    }

    pub async fn send_bytes(&mut self, bytes: &[u8]) {
        self.0.write_all(bytes).await.unwrap();
    }

    pub async fn end_input(&mut self) {
        self.0.shutdown().await.unwrap();
    }

    /// The next line, unless two minutes pass without one.
    pub async fn line(&mut self) -> Option<String> {
        let mut line = String::new();
        timeout(Duration::from_secs(120), self.0.read_line(&mut line)).await.ok()?.unwrap();
        Some(line).filter(|line| !line.is_empty())
    }

    pub async fn expect(&mut self, expected: Value) -> Value {
        let line = self.line().await.unwrap_or_else(|| panic!("expected {expected}, but nothing came"));
        let message = serde_json::from_str(&line).unwrap();
        assert_fits(&message, expected);
        message
    }

    pub async fn exchange(&mut self, line: impl ToString, expected: Value) -> Value {
        self.send(line).await;
        self.expect(expected).await
    }

    /// Answers the next request, which must be for `method`, and gives its parameters.
    pub async fn answer(&mut self, method: &str, result: Value) -> Value {
        let request = self.expect(json!({ "method": method })).await;
        self.send(answer(&request, result)).await;
        request["params"].clone()
    }
}
