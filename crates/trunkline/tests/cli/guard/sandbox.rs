use serde_json::{Value, json};
use trunkline_mcp::types::Root;
use trunkline_mcp::{Client, ClientBuilder, Era};

use crate::support::{ERAS, Workspace, app, assert_mentions, eventually, failure, success};

fn with_folders() -> Workspace {
    let workspace = Workspace::new();
    ["open", "shelf", "closed"].iter().for_each(|folder| workspace.write(&format!("{folder}/a.txt"), folder));
    workspace
}

/// `None` where the system cannot enforce the sandbox, after checking that the server is then refused.
async fn confined(workspace: &Workspace, sandbox: Value, app: ClientBuilder) -> Option<Client> {
    let mock = workspace.mock("mock");
    workspace.configure(json!({ "mock": mock.entry_with(json!({ "sandbox": sandbox })) }));
    let client = workspace.connect(app).await;
    if trunkline_gateway::sandbox::check_support(sandbox["network"] != false).is_ok() {
        return Some(client);
    }
    assert_mentions(&failure(&client, "mock__look", json!({})).await, &["cannot be enforced", "Landlock"]);
    assert_eq!(mock.starts(), 0);
    None
}

async fn can(client: &Client, action: &str, target: &str) -> bool {
    let result = client.call("mock__look", json!({ action: target })).await.unwrap();
    assert!(!result.is_error || result.text().contains("Permission denied"), "{}", result.text());
    !result.is_error
}

#[tokio::test]
async fn reads_and_writes_stay_in_their_folders() {
    let (workspace, sandbox) = (with_folders(), json!({ "read": ["shelf"], "write": ["mocks", "open"] }));
    let Some(client) = confined(&workspace, sandbox, app(Era::Modern)).await else { return };
    #[cfg(unix)]
    std::os::unix::fs::symlink("../closed", workspace.path("open/link")).unwrap();
    for (folder, expected) in
        [("open", (true, true)), ("shelf", (true, false)), ("closed", (false, false)), ("open/link", (false, false))]
    {
        let (old, new) = (format!("{folder}/a.txt"), format!("{folder}/b.txt"));
        assert_eq!((can(&client, "readFile", &old).await, can(&client, "writeFile", &new).await), expected, "{folder}");
    }
}

#[tokio::test]
async fn trunklines_own_state_is_closed_even_inside_an_allowed_folder() {
    let workspace = with_folders();
    let Some(client) = confined(&workspace, json!({ "write": ["."] }), app(Era::Modern)).await else { return };
    assert!(can(&client, "writeFile", "closed/b.txt").await && can(&client, "listFolder", ".").await);
    for action in ["readFile", "writeFile"] {
        assert!(!can(&client, action, "trunkline/config.json").await);
    }
    assert!(!can(&client, "writeFile", "trunkline/audit/forged.jsonl").await);
}

#[tokio::test]
async fn the_network_can_be_taken_away() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    for network in [true, false] {
        let (workspace, sandbox) = (Workspace::new(), json!({ "write": ["mocks"], "network": network }));
        let Some(client) = confined(&workspace, sandbox, app(Era::Modern)).await else { continue };
        assert_eq!(can(&client, "connect", &listener.local_addr().unwrap().to_string()).await, network);
    }
}

#[tokio::test]
async fn the_clients_roots_are_a_boundary_that_moves_with_them() {
    for era in ERAS {
        let (workspace, sandbox) = (with_folders(), json!({ "write": ["mocks"], "roots": true }));
        let root = |folder| Root { uri: url::Url::from_file_path(workspace.path(folder)).unwrap().into(), name: None };
        let Some(client) = confined(&workspace, sandbox, app(era).roots([root("open")])).await else { continue };
        assert_eq!(success(&client, "mock__look", json!({ "readFile": "open/a.txt" })).await, "open");
        assert!(!can(&client, "readFile", "shelf/a.txt").await);
        client.set_roots(vec![root("shelf")]).await;
        eventually("the new root is open", async || can(&client, "readFile", "shelf/a.txt").await).await;
        assert!(!can(&client, "readFile", "open/a.txt").await);
    }
}
