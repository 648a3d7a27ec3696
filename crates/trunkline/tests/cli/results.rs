//! Large results and long calls.

use std::io::Cursor;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use trunkline_mcp::protocol::names::extension;
use trunkline_mcp::types::Content;
use trunkline_mcp::{Client, Era, Json};

use crate::support::*;

fn configured(settings: Value) -> (Workspace, Mock) {
    let (workspace, mock) = Workspace::with_mock();
    workspace.configure_with(json!({ "mock": mock.entry() }), settings);
    (workspace, mock)
}

async fn read(client: &Client, handle: &str, mut how: Value) -> String {
    how["handle"] = json!(handle);
    success(client, "read_result", how).await
}

#[tokio::test]
async fn results_are_shortened_only_where_a_model_is_known_to_read() {
    let (workspace, _) = Workspace::with_mock();
    let large = json!({ "bytes": 200_000 });
    let unknown = workspace.connect(app(Era::Legacy)).await;
    assert_eq!(success(&unknown, "mock__look", large.clone()).await.len(), 200_000);
    let wrapped = success(&unknown, "call_read_tool", json!({ "name": "mock__look", "arguments": large })).await;
    assert_mentions(&wrapped, &["Shortened", "200000 characters", "line 1\n"]);

    let cline = workspace.connect(app(Era::Legacy).name("Cline", "3")).await;
    assert_eq!(success(&cline, "mock__look", json!({ "bytes": 8000 })).await.len(), 8000);
    assert!(success(&cline, "mock__look", json!({ "bytes": 8001 })).await.len() < 3000);

    workspace.configure_with(json!({ "mock": workspace.mock("other").entry() }), json!({ "maxResultChars": 1000 }));
    let printed = workspace.cli(&["call", "mock__look", "--args", "{\"bytes\": 200000}"]).success();
    assert_eq!(printed.len(), 200_000 + "\n".len());
}

#[tokio::test]
async fn json_gets_a_shape_and_answers_to_grep_and_jq() {
    let (workspace, mock) = configured(json!({ "maxResultChars": 3000 }));
    let mut look = read_only_tool("look");
    look["outputSchema"] = json!({ "type": "object", "required": ["rows"] });
    mock.set("tools", json!([look]));
    let client = workspace.connect(app(Era::Legacy)).await;
    assert_eq!(client.tools().await.unwrap()[0].output_schema, None);

    let data =
        json!({ "rows": (0..500).map(|id| json!({ "id": id, "name": format!("row (no. {id})") })).collect::<Value>() });
    let result = json!({ "content": [{ "type": "text", "text": data.to_string() }], "structuredContent": data });
    let shortened = client.call("mock__look", json!({ "result": result })).await.unwrap();
    assert_mentions(&shortened.text(), &["{rows: [500 × {id: number, name: string}]}"]);
    assert_eq!(shortened.parse::<Value>().unwrap()["shortened"], true);

    let handle = handle_in(&shortened.text());
    assert_eq!(read(&client, &handle, json!({ "jq": "[.rows[].id] | add" })).await, "124750");
    let later = read(&client, &handle, json!({ "jq": "range(4)", "grep": "\\d", "offset": 4 })).await;
    assert!(later.starts_with("@4: 2\n"), "{later}");
    let window = read(&client, &handle, json!({ "grep": "ROW (no. 321" })).await;
    assert!(window.contains("\"id\":321") && window.len() < 500, "{window}");
    let row = r#"[1, null, "a\"b\tc"]"#;
    for (format, line) in [("@csv", "1,,\"a\"\"b\tc\""), ("@tsv", "1\t\ta\"b\\tc")] {
        assert_eq!(read(&client, &handle, json!({ "jq": format!("{row} | {format}") })).await, json!(line).to_string());
    }
    let by_uri = read(&client, &format!("trunkline://results/{handle}"), json!({ "offset": "9" })).await;
    assert!(by_uri.starts_with("{\"id\":0,"), "{by_uri}");
    assert_eq!(read(&client, &handle, json!({ "jq": "env | length" })).await, "0");
    for (filter, said) in
        [(".rows[", "not valid jq"), ("nope", "nope"), (".rows.a", "failed"), ("def f: [f]; f", "ran out")]
    {
        assert_mentions(&failure(&client, "read_result", json!({ "handle": handle, "jq": filter })).await, &[said]);
    }
}

#[tokio::test]
async fn a_handle_is_its_apps_and_the_oldest_gives_way() {
    let (workspace, _) = configured(json!({ "maxResultChars": 1000, "maxStoredBytes": 15_000 }));
    let (owner, other) =
        (workspace.connect_with(app(Era::Modern), &["--app", "zed"]).await, workspace.connect(app(Era::Modern)).await);
    let store = async |bytes| success(&owner, "mock__look", json!({ "bytes": bytes })).await;
    let first = handle_in(&store(8000).await);
    assert_mentions(&failure(&other, "read_result", json!({ "handle": first })).await, &["no result with that handle"]);
    assert_eq!(workspace.cli(&["read", &format!("trunkline://results/{first}")]).success().len(), 8000);
    let second = handle_in(&store(8000).await);
    assert_mentions(&read(&owner, &second, json!({})).await, &["line 1\n"]);
    assert_mentions(&failure(&owner, "read_result", json!({ "handle": first })).await, &["expire"]);
    assert_eq!(store(20_000).await.len(), 20_000, "what cannot be stored is given whole");
}

#[tokio::test]
async fn a_large_resource_is_shortened_too() {
    let workspace = Workspace::new();
    workspace.write("pages/long.md", "word ".repeat(5000) + "last");
    workspace
        .configure_with(json!({ "notes": { "type": "docs", "folder": "pages" } }), json!({ "maxResultChars": 2000 }));
    let client = workspace.connect(app(Era::Modern)).await;
    let preview = client.read("docs://long").await.unwrap()[0].as_text().unwrap().to_owned();
    assert!(preview.len() <= 2000);
    assert_mentions(&read(&client, &handle_in(&preview), json!({ "offset": 24_995 })).await, &["word last"]);
}

#[tokio::test]
async fn a_large_image_is_scaled_down_and_its_original_kept() {
    let (workspace, _) = Workspace::with_mock();
    let client = workspace.connect_with(app(Era::Modern), &["--app", "claude-code"]).await;
    let mut png = Cursor::new(Vec::new());
    image::GrayImage::new(4000, 40).write_to(&mut png, image::ImageFormat::Png).unwrap();
    let result = json!({ "content": [Content::image(png.get_ref(), "image/png")] });
    let scaled = client.call("mock__look", json!({ "result": result })).await.unwrap();
    let Content::Image { data, .. } = &scaled.content[0] else { panic!("{scaled:?}") };
    let picture = image::load_from_memory(&BASE64_STANDARD.decode(data).unwrap()).unwrap();
    assert_eq!((picture.width(), picture.height()), (2000, 20));
    let original = client.read(&format!("trunkline://results/{}", handle_in(&scaled.text()))).await.unwrap();
    assert_eq!(original[0].bytes(), Some(png.into_inner()));
}

#[tokio::test]
async fn a_long_call_goes_on_behind_a_handle_and_runs_once() {
    let (workspace, mock) = configured(json!({ "longCallSeconds": 0.3 }));
    let client = workspace.connect(app(Era::Legacy)).await;
    let answer = success(&client, "mock__write", json!({ "until": workspace.path("go"), "text": "written" })).await;
    assert_mentions(&answer, &["not finished", "Do not repeat"]);
    assert_mentions(&read(&client, &handle_in(&answer), json!({})).await, &["still running"]);
    workspace.write("go", "");
    eventually("the result is there", async || read(&client, &handle_in(&answer), json!({})).await == "written").await;
    assert_eq!(mock.calls().len(), 1);
}

#[tokio::test]
async fn a_client_that_has_tasks_gets_a_task_in_place_of_a_handle() {
    let (workspace, _) = configured(json!({ "longCallSeconds": 0.1 }));
    let client = workspace.connect(app(Era::Modern).extension(extension::TASKS, Json::EMPTY_OBJECT)).await;
    assert_eq!(success(&client, "mock__write", json!({ "sleep": 600, "text": "written" })).await, "written");
}

#[tokio::test]
async fn a_handle_whose_gateway_has_died_says_that_the_outcome_is_unknown() {
    let (workspace, _) = configured(json!({ "longCallSeconds": 0.2 }));
    let gateway = workspace.serve_http(&[]);
    let first = gateway.connect(app(Era::Modern)).await;
    let handle = handle_in(&success(&first, "mock__write", json!({ "until": workspace.path("never") })).await);
    drop(gateway);
    let second = workspace.connect(app(Era::Modern)).await;
    let says = async || second.call("read_result", json!({ "handle": handle })).await.unwrap().text();
    eventually("the call is given up", async || says().await.contains("outcome is unknown")).await;
}
