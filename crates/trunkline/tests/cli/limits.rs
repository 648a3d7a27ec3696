//! Each limit is set by its name, and refuses by its name. `.ci/robustness` tries the default sizes.

use serde_json::{Value, json};
use trunkline_mcp::Era;

use crate::support::*;

#[tokio::test]
async fn each_limit_refuses_by_name_and_the_next_call_works() {
    let cases: [(&str, u64, &str, Value); 5] = [
        ("maxMessageBytes", 5000, "mock__look", json!({ "text": "x".repeat(5000) })),
        ("maxMessageBytes", 5000, "mock__look", json!({ "bytes": 5000 })),
        ("maxDepth", 3, "mock__look", json!({ "nested": [[[]]] })),
        ("scriptSeconds", 1, "run_script", json!({ "code": "for (;;) {}" })),
        ("maxScriptBytes", 8 << 20, "run_script", json!({ "code": "return new Uint8Array(9e6).length" })),
    ];
    for (name, limit, tool, arguments) in cases {
        let (workspace, mock) = Workspace::with_mock();
        workspace.configure_with(json!({ "mock": mock.entry() }), json!({ name: limit }));
        let client = workspace.connect(app(Era::Modern)).await;
        let said = client.call(tool, arguments).await.map_or_else(|error| error.to_string(), |result| result.text());
        assert_mentions(&said, &[name]);
        success(&client, "mock__look", json!({ "nested": [[]] })).await;
    }
}

#[tokio::test]
async fn a_call_past_those_in_flight_is_not_run() {
    let (workspace, mock) = Workspace::with_mock();
    workspace.configure_with(json!({ "mock": mock.entry() }), json!({ "maxCallsInFlight": 2 }));
    let client = workspace.connect(app(Era::Legacy)).await;
    let waiting = || success(&client, "mock__write", json!({ "until": workspace.path("go") }));
    let third = async {
        eventually("two calls are running", async || mock.calls().len() == 2).await;
        assert_mentions(&client.call("mock__write", json!({})).await.unwrap_err().to_string(), &["maxCallsInFlight"]);
        workspace.write("go", "");
    };
    tokio::join!(waiting(), waiting(), third);
    assert_eq!(mock.calls().len(), 2);
}

#[test]
fn a_server_with_too_many_tools_is_refused() {
    let (workspace, mock) = Workspace::with_mock();
    workspace.configure_with(json!({ "mock": mock.entry() }), json!({ "maxToolsPerServer": 1 }));
    assert_mentions(&workspace.cli(&["call", "mock__look"]).failure(1), &["maxToolsPerServer"]);
    workspace.configure_with(json!({ "mock": mock.entry() }), json!({ "maxToolsPerServer": 2 }));
    workspace.cli(&["call", "mock__look"]).success();
}
