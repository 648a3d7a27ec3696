use serde_json::{Value, json};

use crate::support::{ERAS, Mock, Workspace, app, assert_mentions, failure, success};

fn odd_schema() -> Value {
    json!({ "properties": { "$top": { "type": "integer" }, "tags": { "type": "array" } }, "required": ["$top"] })
}

fn with_odd_tool() -> (Workspace, Mock) {
    let (workspace, mock) = Workspace::with_mock();
    mock.set("tools", json!([{ "name": "find", "description": "Finds.", "inputSchema": odd_schema() }]));
    (workspace, mock)
}

#[test]
fn list_prints_a_providers_declarations() {
    let (workspace, _mock) = with_odd_tool();
    let properties = json!({ "_top": { "type": "integer" }, "tags": { "type": "array" } });
    let schema = json!({ "type": "object", "properties": properties, "required": ["_top"] });
    let expected = json!([{ "name": "mcp__mock__find", "description": "Finds.", "input_schema": schema }]);
    assert_eq!(workspace.cli(&["list", "--format", "anthropic"]).json(), expected);
    assert_mentions(&workspace.cli(&["list", "--format", "other"]).failure(2), &["openai-responses"]);
}

#[tokio::test]
async fn a_known_app_gets_repairs_that_are_undone_before_validation() {
    for era in ERAS {
        let (workspace, mock) = with_odd_tool();
        let client = workspace.connect_with(app(era), &["--app", "vscode"]).await;
        let schema = client.tools().await.unwrap().remove(0).input_schema;
        assert_eq!((&schema["type"], &schema["properties"]["tags"]["items"]), (&json!("object"), &json!({})));
        assert_eq!(success(&client, "mock__find", json!({ "_top": 3 })).await, r#"{"$top":3}"#);
        assert_mentions(&failure(&client, "mock__find", json!({ "_top": "many" })).await, &["integer"]);
        failure(&client, "mock__find", json!({ "_top": 3, "$top": 4 })).await;
        assert_eq!(mock.calls().len(), 1);
    }
}

#[tokio::test]
async fn other_clients_get_the_schema_as_it_is() {
    let (workspace, _mock) = with_odd_tool();
    let client = workspace.connect(app(ERAS[1])).await;
    assert_eq!(client.tools().await.unwrap()[0].input_schema["properties"], odd_schema()["properties"]);
}
