//! Configurations as people write them, faults included.

use serde_json::json;

use crate::support::{Workspace, assert_mentions};

#[test]
fn comments_trailing_commas_and_a_byte_order_mark_are_read() {
    let workspace = Workspace::new();
    let entry = workspace.mock("mock").entry();
    workspace.write("app.json", format!("\u{feff}{{ // mine\r\n \"mcpServers\": {{ \"mock\": {entry}, }},\r\n}}"));
    assert_mentions(&workspace.cli(&["list", "--config", "app.json"]).success(), &["mock__look"]);
}

#[test]
fn a_fault_names_its_file_and_line() {
    let workspace = Workspace::new();
    workspace.write("app.json", "{\n\"trunkline\": {\n\"discovry\": \"full\" } }");
    assert_mentions(&workspace.cli(&["list", "--config", "app.json"]).failure(2), &["app.json", "3", "discovery"]);
    workspace.write("app.json", "{\n\"mcpServers\": }");
    assert_mentions(&workspace.cli(&["list", "--config", "app.json"]).failure(2), &["app.json", "2"]);
    assert_mentions(&workspace.cli(&["list", "--config", "absent.json"]).failure(2), &["absent.json"]);
}

#[test]
fn a_given_file_replaces_the_server_list() {
    let (workspace, _) = Workspace::with_mock();
    workspace.write("app.json", json!({ "mcpServers": { "other": workspace.mock("other").entry() } }).to_string());
    assert_eq!(
        workspace.cli(&["list", "--json", "--config", "app.json"]).json()["servers"],
        json!([{ "name": "other" }])
    );
}

#[test]
fn an_unset_variable_fails_only_its_own_server() {
    let (workspace, mock) = Workspace::with_mock();
    let needy = mock.entry_with(json!({ "env": { "REGION": "${NOT_SET}" } }));
    workspace.configure(json!({ "mock": mock.entry(), "needy": needy }));
    assert_mentions(&workspace.cli(&["call", "needy__look"]).failure(1), &["NOT_SET"]);
    assert_eq!(workspace.cli(&["call", "mock__look", "text=fine"]).success(), "fine\n");
}

#[test]
fn disabled_servers_and_the_gateway_itself_are_skipped() {
    let (workspace, mock) = Workspace::with_mock();
    workspace.configure(json!({
        "mock": mock.entry(),
        "off": mock.entry_with(json!({ "disabled": true })),
        "again": { "command": env!("CARGO_BIN_EXE_trunkline"), "args": ["serve"] },
    }));
    assert_eq!(workspace.cli(&["list", "--json"]).json()["servers"], json!([{ "name": "mock" }]));
}

#[test]
fn a_rule_that_would_do_nothing_is_refused() {
    let workspace = Workspace::new();
    for (file, why) in [
        (json!({ "mcpServers": {}, "policy": [{ "action": "deny" }] }), "move it under"),
        (json!({ "mcpServers": {}, "discovery": "full" }), "move it under"),
        (json!({ "trunkline": { "profiles": { "p": { "policy": [{ "tool": "a" }] } } } }), "does nothing"),
    ] {
        workspace.write("trunkline/config.json", file.to_string());
        assert_mentions(&workspace.cli(&["list"]).failure(2), &[why]);
    }
}

#[tokio::test]
async fn names_work_as_people_write_them() {
    use crate::support::{ERAS, app, tool_names};
    let (workspace, mock) = Workspace::with_mock();
    let servers = json!({
        "a": mock.entry_with(json!({ "excludeTools": ["a__write"] })),
        "b": mock.entry_with(json!({ "includeTools": ["b__w*"] })),
        "c": mock.entry(),
    });
    workspace.configure_with(servers, json!({ "policy": [{ "client": "cursor", "server": "c", "action": "deny" }] }));
    let client = workspace.connect_with(app(ERAS[0]), &["--app", "Cursor"]).await;
    assert_eq!(tool_names(&client).await, ["a__look", "b__write"]);
}
