//! Servers that die or go away, and clients that send nonsense.

use serde_json::{Value, json};
use trunkline_mcp::Era;

use crate::support::{ERAS, Workspace, app, assert_mentions, failure, success};

#[tokio::test]
async fn a_call_that_may_have_run_is_not_sent_again() {
    for era in ERAS {
        let (workspace, mock) = Workspace::with_mock();
        let client = workspace.connect(app(era)).await;
        assert_mentions(&failure(&client, "mock__write", json!({ "crash": true })).await, &["outcome is unknown"]);
        assert_eq!(mock.calls().len(), 1);
        assert_eq!(success(&client, "mock__write", json!({ "text": "back" })).await, "back");
    }
}

#[tokio::test]
async fn a_read_only_call_is_sent_once_more() {
    let (workspace, mock) = Workspace::with_mock();
    let client = workspace.connect(app(Era::Modern)).await;
    assert_eq!(success(&client, "mock__look", json!({ "crashOnce": "crashed", "text": "seen" })).await, "seen");
    assert_eq!(mock.calls().len(), 2);
    assert_mentions(&failure(&client, "mock__look", json!({ "crash": true })).await, &["safe to try again"]);
    assert_eq!(mock.calls().len(), 4);
}

#[tokio::test]
async fn a_failed_start_reports_the_command_the_status_and_stderr() {
    let (workspace, mock) = Workspace::with_mock();
    mock.set("failure", json!("the licence has expired"));
    let client = workspace.connect(app(Era::Legacy)).await;
    let text = failure(&client, "mock__look", json!({})).await;
    assert_mentions(&text, &["Not run", &mock.command()[0], "status", "3", "the licence has expired"]);
    mock.set("failure", Value::Null);
    assert_eq!(success(&client, "mock__look", json!({ "text": "renewed" })).await, "renewed");
}

#[tokio::test]
async fn a_remote_server_is_reached_again_after_an_outage() {
    for era in ERAS {
        let (workspace, mock) = Workspace::with_mock();
        let remote = mock.serve_http();
        let address = remote.address.clone();
        workspace.configure(json!({ "far": { "url": remote.url("/mcp") } }));
        let client = workspace.connect(app(era)).await;
        success(&client, "far__write", json!({})).await;
        drop(remote);
        assert_mentions(&failure(&client, "far__look", json!({})).await, &["far"]);
        let _remote = mock.serve_http_at(&address);
        success(&client, "far__write", json!({})).await;
        assert_eq!(mock.calls().len(), 2);
    }
}

#[test]
fn bad_lines_get_errors_and_the_connection_lives_on() {
    let (workspace, mock) = Workspace::with_mock();
    workspace.configure_with(json!({ "mock": mock.entry() }), json!({ "maxMessageBytes": 4096 }));
    let long =
        json!({ "jsonrpc": "2.0", "id": 1, "method": "ping", "params": { "pad": "x".repeat(5000) } }).to_string();
    let lines: [&[u8]; 5] =
        [b"{broken", b"\"\xff\"", long.as_bytes(), br#"{"jsonrpc":"2.0","id":2,"method":"ping"}"#, b""];
    let output = workspace.cli_with_input(&["serve"], lines.join(&b'\n')).success();
    let answers: Vec<Value> = output.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let [broken, not_text, too_long, pong] = &answers[..] else { panic!("{output}") };
    assert_eq!(broken["error"]["code"], -32700);
    assert_mentions(&not_text["error"].to_string(), &["UTF-8"]);
    assert_mentions(&too_long["error"].to_string(), &["maxMessageBytes"]);
    assert_eq!((&pong["id"], &pong["result"]), (&json!(2), &json!({})));
}
