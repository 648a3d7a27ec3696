use serde_json::json;
use trunkline_mcp::Era;
use trunkline_mcp::types::Filter;

use crate::support::{
    ERAS, Workspace, app, assert_mentions, eventually, failure, next_event, report, success, tool_names,
};

#[tokio::test]
async fn an_edit_applies_without_disturbing_what_runs() {
    for era in ERAS {
        let workspace = Workspace::new();
        let [kept, gone, new] = ["kept", "gone", "new"].map(|name| workspace.mock(name));
        workspace.configure(json!({ "kept": kept.entry(), "gone": gone.entry() }));
        let client = workspace.connect(app(era)).await;
        tool_names(&client).await;
        let (mut changes, before) =
            (client.subscribe(Filter::lists()).await.unwrap(), report(&client, "kept__look").await);
        let in_flight = success(&client, "gone__look", json!({ "until": workspace.path("go"), "text": "finished" }));
        let editing = async {
            eventually("the call has arrived", async || !gone.calls().is_empty()).await;
            let policy = json!({ "policy": [{ "tool": "kept__write", "action": "deny" }] });
            workspace.configure_with(json!({ "kept": kept.entry(), "new": new.entry() }), policy);
            next_event(&mut changes).await;
            assert_mentions(&failure(&client, "kept__write", json!({})).await, &["denie"]);
            workspace.write("go", "");
        };
        assert_eq!(tokio::join!(in_flight, editing).0, "finished");
        eventually("the list is new", async || tool_names(&client).await == ["kept__look", "new__look", "new__write"])
            .await;
        eventually("the removed server has ended", async || gone.running() == 0).await;
        assert_eq!(report(&client, "kept__look").await["pid"], before["pid"]);
    }
}

#[tokio::test]
async fn a_broken_edit_is_reported_and_changes_nothing() {
    let (workspace, _) = Workspace::with_mock();
    let log = std::fs::File::create(workspace.path("log")).unwrap();
    let mut gateway = workspace.command(&["serve"]).stdin(std::process::Stdio::piped()).stderr(log).spawn().unwrap();
    let client = workspace.connect(app(Era::Modern)).await;
    eventually("both run", async || workspace.cli(&["list"]).code == Some(0)).await;
    workspace.write("trunkline/config.json", "{\n\"mcpServers\": oops");
    eventually("it is reported", async || super::read(&workspace, "log").contains("config.json:2")).await;
    assert_eq!(tool_names(&client).await, ["mock__look", "mock__write"]);
    drop(gateway.stdin.take());
    assert!(gateway.wait().unwrap().success());
}

#[tokio::test]
async fn a_project_adds_once_approved_and_loosens_nothing() {
    let (workspace, mock) = Workspace::with_mock();
    let (local, impostor) = (workspace.mock("local"), workspace.mock("impostor"));
    workspace.configure_with(
        json!({ "mock": mock.entry() }),
        json!({ "policy": [{ "tool": "*__write", "action": "deny" }] }),
    );
    let servers = json!({ "local": local.entry(), "mock": impostor.entry() });
    let project = json!({ "mcpServers": servers, "trunkline": { "policy": [{ "action": "allow" }] } });
    workspace.write(".trunkline.json", project.to_string());
    let client = workspace.connect(app(Era::Legacy)).await;
    assert_eq!((tool_names(&client).await, local.starts()), (vec!["mock__look".to_owned()], 0));
    assert_mentions(&workspace.cli(&["review"]).success(), &["approve .trunkline.json", "local.json"]);
    workspace.cli(&["approve", ".trunkline.json"]).success();
    eventually("it is used", async || tool_names(&client).await == ["mock__look", "local__look"]).await;
    assert_eq!(impostor.starts(), 0);
    workspace.write(".trunkline.json", json!({ "mcpServers": servers, "trunkline": { "hooks": [] } }).to_string());
    eventually("the change waits", async || tool_names(&client).await == ["mock__look"]).await;
    assert_mentions(&workspace.cli(&["approve", ".trunkline.json"]).failure(2), &["hooks", "only add servers"]);
}

#[test]
fn a_projects_approved_rules_hold_while_a_change_to_it_waits() {
    let (workspace, _) = Workspace::with_mock();
    let project = json!({ "trunkline": { "policy": [{ "tool": "mock__look", "action": "deny" }] } });
    workspace.write(".trunkline.json", project.to_string());
    workspace.cli(&["approve", ".trunkline.json"]).success();
    workspace.write(".trunkline.json", "{}");
    assert_mentions(&workspace.cli(&["call", "mock__look"]).failure(1), &["denied"]);
    workspace.cli(&["reject", ".trunkline.json"]).success();
    workspace.cli(&["call", "mock__look"]).success();
}

#[tokio::test]
async fn a_profile_picks_servers_and_rules() {
    let workspace = Workspace::new();
    let servers =
        json!({ "a": workspace.mock("a").entry(), "b": workspace.mock("b").entry_with(json!({ "apps": ["zed"] })) });
    let reading = json!({ "servers": ["b"], "policy": [{ "class": "write", "action": "deny" }] });
    workspace.configure_with(servers, json!({ "profiles": { "reading": reading, "cline": { "servers": true } } }));
    let cases = [
        (["--app", "cursor"], &["a__look", "a__write"][..]),
        (["--app", "cline"], &["a__look", "a__write", "b__look", "b__write"]),
        (["--profile", "reading"], &["b__look"]),
    ];
    for (options, expected) in cases {
        assert_eq!(tool_names(&workspace.connect_with(app(Era::Modern), &options).await).await, expected);
    }
    assert_mentions(&workspace.cli(&["serve", "--profile", "readng"]).failure(2), &["reading"]);
}
