//! Scripted clients against our HTTP endpoint.

use std::time::Duration;

use axum::{Extension, Router};
use serde_json::{Value, json};
use tokio::time::sleep;
use trunkline_mcp::{HttpEndpoint, Identity};

use crate::support::fixture::{server, watched};
use crate::support::web::{begin_session, listen, post, send};
use crate::support::*;

const ONE: [(&str, &str); 1] = [("authorization", "Bearer one")];
const TWO: [(&str, &str); 1] = [("authorization", "Bearer two")];

fn with_tokens(endpoint: HttpEndpoint) -> HttpEndpoint {
    endpoint.authenticate(|token: &str| ["one", "two"].contains(&token).then(|| Identity::new(token)))
}

fn visit() -> Value {
    call(1, "visit", json!({}))
}

#[tokio::test(start_paused = true)]
async fn faults_have_their_statuses() {
    let endpoint = server().into_http();
    for (header, status, code) in [
        (("mcp-name", "add"), 400, -32020),
        (("mcp-method", "tools/list"), 400, -32020),
        (("mcp-protocol-version", "2025-11-25"), 400, -32020),
        (("origin", "https://example.com"), 403, -32600),
        (("host", "example.com"), 403, -32600),
        (("content-type", "text/plain"), 415, -32600),
    ] {
        post(&endpoint, &[header], visit()).await.json(status, json!({ "error": { "code": code } })).await;
    }
    post(&endpoint, &[], request(1, "no/such", json!({}))).await.json(404, json!({ "id": 1 })).await;
    let needs_roots = call(1, "ask_everything", json!({}));
    post(&endpoint, &[], needs_roots).await.json(400, json!({ "error": { "code": -32021 } })).await;
    assert_eq!(post(&with_tokens(endpoint), &[], visit()).await.headers["www-authenticate"], "Bearer");
}

#[tokio::test(start_paused = true)]
async fn a_session_belongs_to_its_owner_until_deleted() {
    for revision in ["2025-03-26", "2025-06-18", "2025-11-25"] {
        let endpoint = with_tokens(server().into_http());
        let id = begin_session(&endpoint, &ONE, revision).await;
        let (owner, other) = ([("mcp-session-id", &*id), ONE[0]], [("mcp-session-id", &*id), TWO[0]]);
        send(&endpoint, "POST /", &owner, &visit()).await.json(200, json!({ "result": text("one:0:false") })).await;
        assert_eq!(send(&endpoint, "POST /", &other, &visit()).await.status, 404);
        assert_eq!(send(&endpoint, "POST /", &ONE, &visit()).await.status, 400);
        assert_eq!(send(&endpoint, "DELETE /", &owner, &json!(null)).await.status, 200);
        assert_eq!(send(&endpoint, "POST /", &owner, &visit()).await.status, 404);
    }
}

#[tokio::test(start_paused = true)]
async fn a_broken_legacy_stream_resumes_where_it_was() {
    let (server, runs) = watched();
    let endpoint = server.into_http();
    let id = begin_session(&endpoint, &[], "2025-11-25").await;
    let (session, log) = (("mcp-session-id", &*id), json!({ "method": "notifications/message" }));
    let mut first = send(&endpoint, "POST /", &[session], &call(1, "work", json!({ "seconds": 3 }))).await;
    first.expect(json!("")).await;
    let last = first.expect(log.clone()).await;
    // This one stands for an event that was sent and never arrived.
    first.expect(log.clone()).await;
    drop(first);
    sleep(Duration::from_secs(10)).await;

    let resumption = [session, ("last-event-id", last["id"].as_str().unwrap())];
    let mut second = send(&endpoint, "GET /", &resumption, &json!(null)).await;
    for message in [log.clone(), log, json!({ "id": 1, "result": text("done") }), json!(null)] {
        second.expect(message).await;
    }
    assert_eq!(runs.begun(), 1);
}

#[tokio::test(start_paused = true)]
async fn in_the_oldest_transport_the_stream_is_the_session() {
    let endpoint = server().into_http();
    let mut stream = send(&endpoint, "GET /", &[], &json!(null)).await;
    let line = format!("POST /{}", stream.event().await["data"].as_str().unwrap());
    assert_eq!(send(&endpoint, &line, &[], &initialize("2024-11-05")).await.status, 202);
    stream.expect(json!({ "result": { "protocolVersion": "2024-11-05" } })).await;
    send(&endpoint, &line, &[], &call(1, "greet", json!({}))).await;
    let question = stream.expect(json!({ "method": "elicitation/create" })).await;
    send(&endpoint, &line, &[], &answer(&question["data"], accepted())).await;
    stream.expect(json!({ "id": 1, "result": text("Ada") })).await;
    drop(stream);
    assert_eq!(send(&endpoint, &line, &[], &visit()).await.status, 404);
}

#[tokio::test(start_paused = true)]
async fn a_modern_call_ends_with_its_stream() {
    let (server, runs) = watched();
    let endpoint = server.into_http();
    let stream = post(&endpoint, &[], call(1, "work", json!({ "seconds": 99 }))).await;
    assert_eq!(runs.running(), 1);
    drop(stream);
    assert_eq!(runs.running(), 0);
}

#[tokio::test(start_paused = true)]
async fn closing_the_endpoint_ends_calls_that_have_said_nothing() {
    let (server, runs) = watched();
    let endpoint = server.into_http();
    let waiting = post(&endpoint, &[("accept", "application/json")], call(1, "work", json!({ "seconds": 99 })));
    let (reply, ()) = tokio::join!(waiting, async { endpoint.close() });
    assert_eq!((reply.status, runs.running()), (503, 0));
}

#[tokio::test(start_paused = true)]
async fn state_lapses_after_thirty_idle_minutes() {
    let endpoint = server().into_http();
    let id = begin_session(&endpoint, &[], "2025-11-25").await;
    for (minutes, expected, status) in [(0, ":0:false", 200), (29, ":1:false", 200), (31, ":0:true", 404)] {
        sleep(Duration::from_secs(60 * minutes)).await;
        post(&endpoint, &[], visit()).await.json(200, json!({ "result": text(expected) })).await;
        assert_eq!(send(&endpoint, "POST /", &[("mcp-session-id", &id)], &visit()).await.status, status);
    }
}

#[tokio::test(start_paused = true)]
async fn sealed_state_opens_on_a_replica_for_the_same_person_only() {
    let replica = |secret| with_tokens(server().secret([secret; 32]).into_http());
    let greet = call(1, "greet_in_rounds", json!({}));
    let asked = post(&replica(1), &ONE, greet.clone()).await.json(200, json!({ "result": {} })).await;
    let (greeting, stale) = (json!({ "result": text("Hello Ada") }), json!({ "error": { "code": -32602 } }));
    for (secret, token, expected) in [(1, ONE, greeting), (1, TWO, stale.clone()), (2, ONE, stale)] {
        post(&replica(secret), &token, retry(greet.clone(), &asked)).await.json(200, expected).await;
    }
}

#[tokio::test(start_paused = true)]
async fn parked_calls_and_tasks_are_kept_from_other_people() {
    let (endpoint, refused) = (with_tokens(server().into_http()), json!({ "error": { "code": -32602 } }));
    let greet = call(1, "greet", json!({}));
    let asked = post(&endpoint, &ONE, greet.clone()).await.json(200, json!({})).await;
    let task = post(&endpoint, &ONE, call(2, "hang", json!({}))).await.json(200, json!({})).await;
    for request in [retry(greet, &asked), request(3, "tasks/get", json!({ "taskId": task["result"]["taskId"] }))] {
        post(&endpoint, &TWO, request.clone()).await.json(200, refused.clone()).await;
        post(&endpoint, &ONE, request).await.json(200, json!({ "result": {} })).await;
    }
}

#[tokio::test]
async fn it_mounts_in_axum_and_takes_the_identity_from_middleware() {
    let router = Router::new().route_service("/mcp", server().into_http()).layer(Extension(Identity::new("one")));
    let url = listen(router).await;
    for era in ERAS {
        let client = person("Ada", era).connect(&url).await.unwrap();
        assert_eq!(client.revision().era(), era);
        assert_eq!(client.call("visit", ()).await.unwrap().text(), "one:0:false");
        assert_eq!(client.call("greet", ()).await.unwrap().text(), "Ada");
        assert_eq!(client.call("fill", json!({ "bytes": 3 << 20 })).await.unwrap().text().len(), 3 << 20);
    }
}
