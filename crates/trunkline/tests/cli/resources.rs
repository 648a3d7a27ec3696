//! URIs, subscriptions and Apps.

use serde_json::{Value, json};
use trunkline_mcp::protocol::names::extension;
use trunkline_mcp::types::{Event, Filter};
use trunkline_mcp::{Client, Era};

use crate::support::{ERAS, Workspace, app, failure, next_event, success, tool_names};

fn resource(uri: &str, text: &str) -> Value {
    json!({ "uri": uri, "name": text, "text": text })
}

async fn read(client: &Client, uri: &str) -> String {
    let contents = client.read(uri).await.unwrap().remove(0);
    assert_eq!(contents.uri, uri);
    String::from_utf8(contents.bytes().unwrap()).unwrap()
}

#[tokio::test]
async fn only_a_uri_that_two_servers_claim_is_changed() {
    let workspace = Workspace::new();
    let (first, second) = (workspace.mock("first"), workspace.mock("second"));
    first.set("resources", json!([resource("note://both", "one")]));
    second.set("resources", json!([resource("note://both", "two"), resource("note://own", "three")]));
    workspace.configure(json!({ "first": first.entry(), "second": second.entry() }));
    let client = workspace.connect(app(Era::Modern)).await;
    let uris: Vec<_> = client.resources().await.unwrap().into_iter().map(|resource| resource.uri).collect();
    assert_eq!(uris, ["note://both", "note://second/both", "note://own"]);
    for (uri, text) in uris.iter().zip(["one", "two", "three"]) {
        assert_eq!(read(&client, uri).await, text);
    }

    let link = json!({ "result": { "content": [{ "type": "resource_link", "uri": "note://both", "name": "two" }] } });
    let result = client.call("second__look", link).await.unwrap();
    assert_eq!(json!(result.content)[0]["uri"], "note://second/both");
}

#[tokio::test]
async fn a_subscription_outlasts_a_restart_of_its_server() {
    for era in ERAS {
        let (workspace, mock) = Workspace::with_mock();
        mock.set("resources", json!([resource("note://a", "one")]));
        let client = workspace.connect(app(era)).await;
        let mut updates = client.subscribe(Filter::resource("note://a")).await.unwrap();
        failure(&client, "mock__write", json!({ "crash": true })).await;
        // It may have changed while the server was down.
        assert_eq!(next_event(&mut updates).await, Event::ResourceUpdated("note://a".into()));
        success(&client, "mock__write", json!({ "touch": "note://a" })).await;
        assert_eq!(next_event(&mut updates).await, Event::ResourceUpdated("note://a".into()));
    }
}

#[tokio::test]
async fn an_apps_own_tools_exist_only_for_clients_that_show_apps() {
    let (workspace, mock) = Workspace::with_mock();
    let ui = json!({ "resourceUri": "ui://chart", "visibility": ["app"] });
    mock.set("tools", json!([{ "name": "zoom", "inputSchema": { "type": "object" }, "_meta": { "ui": ui } }]));
    mock.set("resources", json!([resource("ui://chart", "<svg/>")]));

    let plain = workspace.connect(app(Era::Modern)).await;
    assert_eq!(tool_names(&plain).await, [""; 0]);
    assert!(plain.call("mock__zoom", ()).await.is_err());

    let host = workspace.connect(app(Era::Modern).extension(extension::APPS, json!({}))).await;
    assert_eq!(tool_names(&host).await, ["mock__zoom"]);
    assert_eq!(read(&host, "ui://chart").await, "<svg/>");
    success(&host, "zoom", json!({})).await;
}
