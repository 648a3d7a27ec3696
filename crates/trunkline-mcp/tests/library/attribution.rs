//! A legacy server's question names no call, and must reach the client that caused it or nobody.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use trunkline_mcp::{Client, ConnectOptions, Connection, Era};

use crate::bridging::options;
use crate::support::lines::{Script, served};
use crate::support::*;

async fn connect(options: ConnectOptions) -> (Script, Arc<Connection>) {
    let (mut server, transport) = Script::server();
    let (connection, ()) = tokio::join!(Connection::open(&transport, &options), server.greet("2025-11-25", json!({})));
    (server, Arc::new(connection.unwrap()))
}

fn question() -> Value {
    request(1, "elicitation/create", json!({ "message": "Who?", "requestedSchema": {} }))
}

async fn start_call(client: &Client, server: &mut Script) -> (Value, tokio::task::AbortHandle) {
    let task = tokio::spawn(client.call("t", ()).into_future());
    (server.expect(json!({ "method": "tools/call" })).await, task.abort_handle())
}

#[tokio::test(start_paused = true)]
async fn a_shared_server_is_answered_only_while_one_client_can_be_meant() {
    for era in ERAS {
        let (mut server, shared) = connect(options(Era::Modern)).await;
        let one = person("one", era).connect(served(shared.clone())).await.unwrap();
        let two = person("two", era).connect(served(shared)).await.unwrap();
        let by = |name| json!({ "result": { "content": { "name": name } } });
        let refused = json!({ "error": { "code": -32600 } });

        server.exchange(question(), refused.clone()).await;
        let (_, first) = start_call(&one, &mut server).await;
        server.exchange(question(), by("one")).await;
        start_call(&two, &mut server).await;
        server.exchange(question(), refused.clone()).await;

        // The server may go on with a cancelled call for a while.
        first.abort();
        server.expect(json!({ "method": "notifications/cancelled" })).await;
        server.exchange(question(), refused).await;
        tokio::time::sleep(Duration::from_secs(31)).await;
        server.exchange(question(), by("two")).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_question_before_any_call_rides_on_the_owners_next() {
    let (mut server, owned) = connect(ConnectOptions { owner: Some(Arc::default()), ..options(Era::Modern) }).await;
    let client = person("Ada", Era::Modern).connect(served(owned)).await.unwrap();
    server.send(question()).await;
    assert_eq!(server.line().await, None);
    let (result, _) = tokio::join!(client.call("t", ()), async {
        server.expect(json!({ "id": 1, "result": accepted() })).await;
        server.answer("tools/call", text("fine")).await
    });
    assert_eq!(result.unwrap().text(), "fine");
}
