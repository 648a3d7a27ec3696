//! Names keep their owners, and one server's trouble stays its own.

use serde_json::{Value, json};
use trunkline_mcp::Era;

use crate::support::{Workspace, app, assert_mentions, success, tool};

#[tokio::test]
async fn an_unprefixed_server_cannot_take_another_servers_prefixed_name() {
    let workspace = Workspace::new();
    let (loose, owner) = (workspace.mock("loose"), workspace.mock("owner"));
    loose.set("tools", json!([tool("owner__write")]));
    workspace.configure(json!({ "loose": loose.entry_with(json!({ "prefix": false })), "owner": owner.entry() }));
    let client = workspace.connect(app(Era::Modern)).await;
    success(&client, "owner__write", json!({})).await;
    assert_eq!((loose.calls().len(), owner.calls().len()), (0, 1));
}

#[tokio::test]
async fn a_link_leads_to_its_server_although_anothers_template_fits() {
    let workspace = Workspace::new();
    let (files, maker) = (workspace.mock("files"), workspace.mock("maker"));
    files.set("resourceTemplates", json!([{ "uriTemplate": "file:///{+path}", "name": "any" }]));
    workspace.configure(json!({ "files": files.entry(), "maker": maker.entry() }));
    let client = workspace.connect(app(Era::Modern)).await;
    let link = json!({ "type": "resource_link", "uri": "file:///out.txt", "name": "out" });
    let result = client.call("maker__look", json!({ "result": { "content": [link] } })).await.unwrap();
    let _ = client.read(json!(result.content)[0]["uri"].as_str().unwrap()).await;
    assert_eq!((files.log("resources/read").len(), maker.log("resources/read").len()), (0, 1));
}

#[tokio::test]
async fn every_listed_tool_has_an_object_schema() {
    let (workspace, mock) = Workspace::with_mock();
    mock.set("tools", json!([{ "name": "bare" }, { "name": "odd", "inputSchema": { "type": "array" } }, tool("fine")]));
    let tools: Vec<Value> = workspace.connect(app(Era::Legacy)).await.list("tools/list", "tools").await.unwrap();
    assert!(!tools.is_empty() && tools.iter().all(|tool| tool["inputSchema"]["type"] == "object"), "{tools:?}");
}

#[test]
fn a_prompt_of_a_server_that_cannot_start_says_why() {
    let (workspace, mock) = Workspace::with_mock();
    mock.set("failure", json!("no database"));
    assert_mentions(&workspace.cli(&["prompt", "mock__greet"]).failure(1), &["no database"]);
}

#[test]
fn a_search_shows_the_part_of_a_long_line_that_matched() {
    let workspace = Workspace::new();
    workspace.write("notes/long.txt", "word ".repeat(2000) + "needle");
    workspace.configure(json!({ "notes": { "type": "docs", "folder": "notes" } }));
    assert_mentions(&workspace.cli(&["call", "notes__search", "query=needle"]).success(), &["needle"]);
}
