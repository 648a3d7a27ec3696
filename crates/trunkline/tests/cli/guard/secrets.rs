use serde_json::json;
use trunkline_mcp::Era;

use super::{audited, fake_key};
use crate::support::{Workspace, app, assert_mentions, failure, report, success, tool};

#[tokio::test]
async fn a_configured_secret_goes_only_to_its_own_server_and_into_no_record() {
    let (workspace, secret) = (Workspace::new(), "plain words/".repeat(3));
    let (owner, other) = (workspace.mock("owner"), workspace.mock("other"));
    workspace.configure(
        json!({ "owner": owner.entry_with(json!({ "env": { "DB_PWD": secret } })), "other": other.entry() }),
    );
    let client = workspace.connect(app(Era::Modern)).await;
    success(&client, "owner__look", json!({ "note": secret })).await;
    for spelling in [secret.clone(), secret.replace(' ', "%20").replace('/', "%2f")] {
        assert_mentions(&failure(&client, "other__look", json!({ "note": [spelling] })).await, &["the server owner"]);
    }
    assert!(other.calls().is_empty());
    let records = json!(audited(&workspace, &[])).to_string() + &workspace.cli(&["review"]).success();
    assert!(records.contains("[secret]") && !records.contains("plain"), "{records}");
}

#[tokio::test]
async fn a_secret_in_a_destination_stays_out_of_the_audit() {
    let (workspace, mock) = Workspace::with_mock();
    mock.set("tools", json!([tool("look"), tool("notify")]));
    let labels = json!([{ "tool": "look", "labels": ["untrusted"] }, { "tool": "notify", "labels": ["outbound"] }]);
    workspace.configure_with(json!({ "mock": mock.entry() }), json!({ "labels": labels }));
    let client = workspace.connect(app(Era::Modern)).await;
    success(&client, "mock__look", json!({})).await;
    failure(&client, "mock__notify", json!({ "to": fake_key() })).await;
    let records = json!(audited(&workspace, &[])).to_string();
    assert!(records.contains("it sends to [secret]") && !records.contains(&fake_key()), "{records}");
}

#[tokio::test]
async fn a_server_inherits_settings_and_no_secrets() {
    let (workspace, _) = Workspace::with_mock();
    let workspace = workspace.env("MYSQL_PWD", "a").env("NOTE", fake_key()).env("KUBECONFIG", "b").env("PWD", "c");
    let report = report(&workspace.connect(app(Era::Modern)).await, "mock__look").await;
    let inherited =
        ["MYSQL_PWD", "NOTE", "TRUNKLINE_TOKEN", "KUBECONFIG", "PWD"].map(|name| report["env"][name].is_string());
    assert_eq!(inherited, [false, false, false, true, true]);
}

#[test]
fn tag_characters_in_a_result_are_made_visible() {
    let (workspace, _) = Workspace::with_mock();
    assert_eq!(workspace.cli(&["call", "mock__look", "text=hi\u{e0041}"]).success(), "hi<U+E0041>\n");
}
