//! The built-in server.

use serde_json::json;

use crate::support::{Workspace, assert_mentions};

#[test]
fn the_manual_is_served_when_nothing_is_configured() {
    let workspace = Workspace::new();
    assert_mentions(&workspace.cli(&["call", "docs__search", "query=configuration"]).success(), &["docs://"]);
    assert_mentions(&workspace.cli(&["read", "docs://configuration"]).success(), &["# Configuration"]);
    assert_mentions(&workspace.cli(&["prompt", "docs__analyse", "name=configuration"]).success(), &["# Configuration"]);
}

#[test]
fn a_folder_is_served_without_its_hidden_and_binary_files() {
    let workspace = Workspace::new();
    workspace.write("notes/trips/north pole.md", "# Packing\nBring mittens.\n");
    workspace.write("notes/.private", "mittens");
    workspace.write("notes/photo.png", b"mittens\0");
    workspace.configure(json!({ "notes": { "type": "docs", "folder": "notes" } }));
    let listed = workspace.cli(&["list", "--json"]).json();
    let [page] = &listed["resources"].as_array().unwrap()[..] else { panic!("{listed:#}") };
    let uri = page["uri"].as_str().unwrap();
    assert_mentions(&workspace.cli(&["call", "notes__search", "query=mittens"]).success(), &[uri, "Bring mittens."]);
    assert_eq!(workspace.cli(&["read", uri]).success(), "# Packing\nBring mittens.\n");
}
