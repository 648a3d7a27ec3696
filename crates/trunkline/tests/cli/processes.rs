//! Whose a server's process is, what it inherits, and when it ends.

use serde_json::json;
use trunkline_mcp::Era;

use crate::support::{ERAS, Workspace, app, eventually, report, success};

#[tokio::test]
async fn a_server_keeps_its_state_and_ends_with_its_client() {
    for era in ERAS {
        let (workspace, mock) = Workspace::with_mock();
        let client = workspace.connect(app(era)).await;
        success(&client, "mock__write", json!({})).await;
        assert_eq!(report(&client, "mock__look").await["calls"], 2);
        assert_eq!(mock.running(), 1);
        client.close().await;
        eventually("the server has ended", async || mock.running() == 0).await;
    }
}

#[tokio::test]
async fn each_session_has_its_own_process_unless_the_server_is_shared() {
    let workspace = Workspace::new();
    let (own, common) = (workspace.mock("own"), workspace.mock("common"));
    workspace.configure(json!({ "own": own.entry(), "common": common.entry_with(json!({ "shared": true })) }));
    let gateway = workspace.serve_http(&[]);
    let (first, second) = (gateway.connect(app(Era::Legacy)).await, gateway.connect(app(Era::Legacy)).await);
    assert_ne!(report(&first, "own__look").await["pid"], report(&second, "own__look").await["pid"]);
    success(&first, "common__write", json!({})).await;
    first.close().await;
    eventually("the first client's process has ended", async || own.running() == 1).await;
    assert_eq!(report(&second, "common__look").await["calls"], 2);
}

#[tokio::test]
async fn a_modern_http_client_is_its_credential_and_capabilities() {
    let (workspace, _) = Workspace::with_mock();
    let gateway = workspace.serve_http(&[]);
    let pid = async |app| report(&gateway.connect(app).await, "mock__look").await["pid"].take();
    let first = pid(app(Era::Modern)).await;
    assert_eq!(pid(app(Era::Modern)).await, first);
    assert_ne!(pid(app(Era::Modern).roots([])).await, first);
}

#[cfg(unix)]
#[tokio::test]
async fn a_server_that_ignores_stdin_ends_when_the_gateway_is_killed() {
    let (workspace, mock) = Workspace::with_mock();
    let gateway = workspace.serve_http(&[]);
    let client = gateway.connect(app(Era::Modern)).await;
    success(&client, "mock__write", json!({ "linger": true })).await;
    assert_eq!(mock.running(), 1);
    drop(gateway);
    eventually("the server has ended", async || mock.running() == 0).await;
}

#[tokio::test]
async fn a_server_inherits_the_environment_less_its_secrets() {
    const SECRET: &str = "correct-horse-battery-staple";
    let workspace = Workspace::new()
        .env("KUBECONFIG", "staging")
        .env("CLOUD_API_KEY", "not-for-any-server")
        .env("WANTED_TOKEN", "asked-for-by-name")
        .env("PLAINLY_NAMED", SECRET);
    let mock = workspace.mock("mock");
    workspace.configure(json!({
        "mock": mock.entry_with(json!({ "inheritEnv": ["WANTED_*"], "env": { "TIER": "${ABSENT:-free}" } })),
        "other": mock.entry_with(json!({ "env": { "OTHER_TOKEN": "${PLAINLY_NAMED}" } })),
    }));
    let client = workspace.connect(app(Era::Modern)).await;
    let env = &report(&client, "mock__look").await["env"];
    assert_eq!([&env["KUBECONFIG"], &env["WANTED_TOKEN"], &env["TIER"]], ["staging", "asked-for-by-name", "free"]);
    for withheld in ["CLOUD_API_KEY", "PLAINLY_NAMED", "OTHER_TOKEN", "TRUNKLINE_TOKEN", "TRUNKLINE_HOME"] {
        assert_eq!(env.get(withheld), None, "{withheld}");
    }
    assert_eq!(report(&client, "other__look").await["env"]["OTHER_TOKEN"], SECRET);
}
