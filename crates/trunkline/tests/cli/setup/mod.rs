//! Setting up, changing and diagnosing a configuration.

mod add;
mod connect;
mod diagnosis;
mod import;
mod live;

use serde_json::Value;

use crate::support::Workspace;

fn read(workspace: &Workspace, file: &str) -> String {
    std::fs::read_to_string(workspace.path(file)).unwrap()
}

fn json_in(workspace: &Workspace, file: &str) -> Value {
    serde_json::from_str(&read(workspace, file)).unwrap()
}

fn own(workspace: &Workspace) -> Value {
    json_in(workspace, "trunkline/config.json")
}

#[test]
fn the_schema_for_editors_is_current() {
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/../../config.schema.json");
    let schema = trunkline_gateway::config::schema();
    if std::env::var_os("UPDATE_SCHEMA").is_some() {
        std::fs::write(file, &schema).unwrap();
    }
    let kept = std::fs::read_to_string(file).unwrap().replace("\r\n", "\n");
    assert!(kept == schema, "config.schema.json is out of date; run this test with UPDATE_SCHEMA=1");
}
