//! A connection served as a provider is a proxy. Each test runs in all four pairs of eras.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::json;
use trunkline_mcp::types::{Event, Filter, Level, Root, Sampled};
use trunkline_mcp::{Capabilities, ConnectOptions, Connection, Era, Server, Transport};

use crate::support::fixture::{server, watched};
use crate::support::lines::{Script, served};
use crate::support::*;

fn pairs() -> impl Iterator<Item = (Era, Era)> {
    ERAS.into_iter().flat_map(|front| ERAS.map(|back| (front, back)))
}

pub fn options(era: Era) -> ConnectOptions {
    let all = json!({ "roots": {}, "sampling": {}, "elicitation": { "form": {}, "url": {} } });
    ConnectOptions { era, capabilities: Capabilities(all.into()), ..ConnectOptions::default() }
}

async fn proxy(server: Server, era: Era) -> Transport {
    let connection = Connection::open(&served(server), &options(era)).await.unwrap();
    assert_eq!(connection.revision().era(), era);
    served(connection)
}

#[tokio::test(start_paused = true)]
async fn every_kind_of_question_crosses() {
    for (front, back) in pairs() {
        let (server, runs) = watched();
        let client = person("Ada", front).roots([Root { uri: "file:///r".into(), name: None }]);
        let client = client.on_sampling(async |_| Ok(Sampled::new("model", "Hello")));
        let client = client.connect(proxy(server, back).await).await.unwrap();
        for (tool, expected) in
            [("greet", "Ada"), ("greet_in_rounds", "Hello Ada"), ("ask_everything", "file:///r Hello true")]
        {
            assert_eq!(client.call(tool, ()).await.unwrap().text(), expected, "{front:?} to {back:?}");
        }
        assert_eq!((client.revision().era(), runs.begun()), (front, 1));
    }
}

#[tokio::test(start_paused = true)]
async fn progress_logs_and_cancellation_cross() {
    for (front, back) in pairs() {
        let ((server, runs), heard) = (watched(), Arc::new(Mutex::new(Vec::new())));
        let (logs, reports) = (heard.clone(), heard.clone());
        let client = person("Ada", front).on_log(Level::Info, move |log| logs.lock().push(log.data));
        let client = client.connect(proxy(server, back).await).await.unwrap();
        let work = client.call("work", json!({ "seconds": 9 }));
        let work = work.on_progress(move |report| reports.lock().push(json!(report.progress)));
        assert!(tokio::time::timeout(Duration::from_millis(1500), work).await.is_err());
        settle().await;
        assert_eq!(json!(*heard.lock()), json!([0.0, "working", 1.0, "working"]), "{front:?} to {back:?}");
        assert_eq!(runs.running(), 0, "{front:?} to {back:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn events_cross() {
    for (front, back) in pairs() {
        let server = server();
        let client = person("Ada", front).connect(proxy(server.clone(), back).await).await.unwrap();
        let filter = Filter { tools_list_changed: true, ..Filter::resource("notes://1") };
        let mut events = client.subscribe(filter).await.unwrap();
        server.resource_updated("notes://10");
        server.resource_updated("notes://1");
        assert_eq!(events.recv().await, Some(Event::ResourceUpdated("notes://1".into())));
        server.remove("add");
        assert_eq!(events.recv().await, Some(Event::ToolsChanged));
    }
}

#[tokio::test(start_paused = true)]
async fn payloads_cross_byte_for_byte() {
    let payload = r#"{"n": 123456789012345678901234567890.10,"s":"\ud800","unknown":[1e999]}"#;
    for (front, back) in pairs() {
        let (mut server, transport) = Script::server();
        let (revision, options) = (trunkline_mcp::Revision::latest(back), options(Era::Modern));
        let (connection, ()) =
            tokio::join!(Connection::open(&transport, &options), server.greet(revision.name(), json!({})));
        let client = person("Ada", front).connect(served(connection.unwrap())).await.unwrap();
        if (front, back) == (Era::Legacy, Era::Modern) {
            server.expect(json!({ "method": "subscriptions/listen" })).await;
        }
        let (result, ()) = tokio::join!(client.call("t", trunkline_mcp::Json::from_text(payload).unwrap()), async {
            let line = server.line().await.unwrap();
            assert_says(&line, payload);
            let id = trunkline_mcp::Json::from_text(line).unwrap().at(&["id"]).unwrap();
            server.send(format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{{"structuredContent":{payload}}}}}"#)).await;
        });
        assert_eq!(result.unwrap().structured_content.unwrap().text(), payload);
    }
}
