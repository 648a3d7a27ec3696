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
