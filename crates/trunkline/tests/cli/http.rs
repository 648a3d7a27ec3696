//! `serve --http`.

use serde_json::json;

use crate::support::{ERAS, TOKEN, Workspace, app, success, tool_names};

const INITIALIZE: &str = r#"{"jsonrpc":"2.0","id":1,"method":"initialize","params":
    {"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}"#;

#[test]
fn the_token_the_origin_and_the_host_are_checked_at_every_endpoint() {
    let (workspace, _) = Workspace::with_mock();
    let (gateway, bearer) = (workspace.serve_http(&[]), format!("Bearer {TOKEN}"));
    let token = ("Authorization", bearer.as_str());
    for path in ["/mcp", "/servers/mock/mcp"] {
        let status = |headers: &[_]| gateway.post(path, headers, INITIALIZE).0;
        assert_eq!(status(&[]), 401);
        assert_eq!(status(&[("Authorization", "Bearer wrong")]), 401);
        assert_eq!(status(&[token, ("Origin", "https://elsewhere.example")]), 403);
        assert_eq!(status(&[token, ("Host", "elsewhere.example")]), 403);
        assert_eq!(status(&[token]), 200);
    }
    assert_eq!(gateway.post("/servers/absent/mcp", &[token], INITIALIZE).0, 404);
}

#[test]
fn a_generated_token_is_kept_for_the_next_run() {
    let workspace = Workspace::new().env("TRUNKLINE_TOKEN", "");
    drop(workspace.serve_http(&[]));
    let bearer = format!("Bearer {}", std::fs::read_to_string(workspace.path("trunkline/token")).unwrap().trim());
    assert_eq!(workspace.serve_http(&[]).post("/mcp", &[("Authorization", &bearer)], INITIALIZE).0, 200);
}

#[test]
fn no_auth_still_keeps_web_pages_out() {
    let workspace = Workspace::new();
    let gateway = workspace.serve_http(&["--no-auth"]);
    assert_eq!(gateway.post("/mcp", &[], INITIALIZE).0, 200);
    assert_eq!(gateway.post("/mcp", &[("Origin", "https://elsewhere.example")], INITIALIZE).0, 403);
}

#[tokio::test]
async fn a_servers_own_endpoint_has_only_its_tools_under_their_own_names() {
    let (workspace, mock) = Workspace::with_mock();
    workspace.configure(json!({ "other": workspace.mock("other").entry(), "mock": mock.entry() }));
    let gateway = workspace.serve_http(&[]);
    for era in ERAS {
        let client = app(era).connect(gateway.remote("/servers/mock/mcp")).await.unwrap();
        assert_eq!(tool_names(&client).await, ["look", "write"]);
        success(&client, "look", json!({})).await;
        assert!(client.call("other__look", ()).await.is_err());
    }
    assert_eq!(mock.calls().len(), 2);
}
