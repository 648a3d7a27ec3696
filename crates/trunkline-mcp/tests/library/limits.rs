//! What a peer may make us hold.

use std::sync::Arc;

use serde_json::json;
use trunkline_mcp::{Client, Connection, Era, Identity, Limits};

use crate::bridging::options;
use crate::support::fixture::{server, watched};
use crate::support::lines::{Script, served};
use crate::support::web::{begin_session, post, send};
use crate::support::*;

const SMALL: Limits = Limits { max_message_bytes: 1000, max_calls_in_flight: 2, max_clients: 1 };

#[tokio::test(start_paused = true)]
async fn an_oversized_line_is_refused_and_the_next_one_served() {
    let mut client = Script::limited_client_of(server(), SMALL);
    for size in [1000, 500_000] {
        let large = modern(call(1, "add", json!({ "a": "x".repeat(size) })));
        assert_says(client.exchange(large, json!({ "id": 1, "error": {} })).await, "maxMessageBytes");
        client.exchange(modern(call(2, "fill", json!({ "bytes": 1 }))), json!({ "result": text("x") })).await;
    }
}

#[tokio::test(start_paused = true)]
async fn an_oversized_answer_fails_only_its_call() {
    let client = Client::builder().limits(SMALL).connect(served(server())).await.unwrap();
    let fill = |bytes| client.call("fill", json!({ "bytes": bytes }));
    let (large, small) = tokio::join!(fill(500_000), fill(1));
    assert_says(large.unwrap_err(), "maxMessageBytes");
    assert_eq!(small.unwrap().text(), "x");
}

#[tokio::test(start_paused = true)]
async fn parked_calls_and_tasks_count_as_in_flight() {
    let mut client = Script::limited_client_of(server(), SMALL);
    for tool in ["greet", "hang"] {
        client.exchange(modern(call(1, tool, json!({}))), json!({ "result": {} })).await;
    }
    assert_says(client.exchange(modern(call(2, "visit", json!({}))), json!({ "error": {} })).await, "maxCallsInFlight");
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_call_makes_room_for_the_request_right_after_it() {
    let mut client = Script::limited_client_of(server(), Limits { max_calls_in_flight: 1, ..SMALL });
    client.send(modern(call(1, "work", json!({ "seconds": 60 })))).await;
    settle().await;
    client.send(json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": 1 } })).await;
    client.exchange(modern(call(2, "fill", json!({ "bytes": 1 }))), json!({ "result": text("x") })).await;
}

#[tokio::test(start_paused = true)]
async fn http_limits_are_named() {
    let endpoint = server().limits(SMALL).into_http();
    let large = call(1, "add", json!({ "a": "x".repeat(1000) }));
    assert_says(post(&endpoint, &[], large).await.json(413, json!({ "id": 1 })).await, "maxMessageBytes");
    begin_session(&endpoint, &[], "2025-11-25").await;
    assert_says(post(&endpoint, &[], call(1, "visit", json!({}))).await.json(503, json!({})).await, "maxClients");
}

#[tokio::test(start_paused = true)]
async fn one_person_cannot_keep_others_out() {
    let endpoint = server().limits(Limits { max_clients: 4, ..SMALL }).into_http();
    let endpoint = endpoint.authenticate(|token: &str| Some(Identity::new(token)));
    let mut statuses = Vec::new();
    for person in ["ada", "ada", "ada", "ada", "ada", "bob", "bob", "bob", "ada", "cai"] {
        let token = format!("Bearer {person}");
        statuses.push(send(&endpoint, "POST /", &[("authorization", &token)], &initialize("2025-11-25")).await.status);
    }
    assert_eq!(statuses, [200, 200, 200, 200, 503, 200, 200, 503, 503, 200]);
}

#[tokio::test(start_paused = true)]
async fn a_stalled_reader_holds_up_its_own_calls_and_loses_none() {
    let (server, runs) = watched();
    let mut client = Script::client_of(server);
    for id in 0..24 {
        client.send(modern(call(id, "fill", json!({ "bytes": 1 << 20 })))).await;
    }
    settle().await;
    assert!(runs.begun() < 12, "{} calls ran", runs.begun());
    for id in 0..24 {
        client.expect(json!({ "id": id, "result": {} })).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_stalled_reader_does_not_hold_up_others_on_a_shared_connection() {
    let shared = Arc::new(Connection::open(&served(server()), &options(Era::Modern)).await.unwrap());
    let mut stalled = Script::client_of(shared.clone());
    for id in 0..12 {
        stalled.send(modern(call(id, "fill", json!({ "bytes": 8 << 20 })))).await;
    }
    settle().await;
    let other = Client::connect(served(shared)).await.unwrap();
    assert_eq!(other.call("fill", json!({ "bytes": 5000 })).await.unwrap().text().len(), 5000);
    let mut dropped = 0;
    for _ in 0..12 {
        dropped += usize::from(stalled.line().await.unwrap().contains("its answer was dropped"));
    }
    assert!((1..=8).contains(&dropped), "{dropped} answers were dropped");
}

#[tokio::test(start_paused = true)]
async fn calls_wait_for_a_server_that_is_slow_to_read() {
    let (mut server, client) = Script::server_for(Client::builder(), MODERN, json!({})).await;
    let calls = (0..12).map(|_| client.call("t", json!({ "a": "x".repeat(1 << 20) })).into_future());
    let (results, ()) = tokio::join!(futures_util::future::try_join_all(calls), async {
        settle().await;
        for _ in 0..12 {
            server.answer("tools/call", text("fine")).await;
        }
    });
    assert_eq!(results.unwrap().len(), 12);
}
