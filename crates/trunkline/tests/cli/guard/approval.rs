use serde_json::json;
use trunkline_mcp::Era;

use super::{audited, guarded, pending_id};
use crate::support::{ERAS, Mock, Person, Workspace, app, assert_mentions, failure, success, tool};

fn destructive() -> (Workspace, Mock) {
    let (workspace, mock) = Workspace::with_mock();
    mock.set("tools", json!([tool("delete"), tool("wipe")]));
    (workspace, mock)
}

#[tokio::test]
async fn an_answer_holds_once_or_always_for_the_tool_or_its_server() {
    let answers = [
        (json!({}), 3),
        (json!({ "allow": "always for this tool" }), 2),
        (json!({ "allow": "always for this server" }), 1),
    ];
    for era in ERAS {
        for (answer, questions) in answers.clone() {
            let ((workspace, mock), person) = (destructive(), Person::accepting(answer));
            let client = workspace.connect(person.app(era)).await;
            for name in ["mock__delete", "mock__delete", "mock__wipe"] {
                success(&client, name, json!({ "path": "a.txt" })).await;
            }
            assert_mentions(&person.asked()[0], &["delete", "server mock", "path: \"a.txt\""]);
            assert_eq!((person.asked().len(), mock.calls().len()), (questions, 3));
            assert_eq!(audited(&workspace, &[]).len(), 3);
            assert_eq!(audited(&workspace, &["--status", "approved"]).len(), questions);
        }
    }
}

#[tokio::test]
async fn an_approved_call_can_go_on_to_ask_its_own_question() {
    for (era, server_era) in ERAS.into_iter().flat_map(|era| ERAS.map(|other| (era, other))) {
        let ((workspace, mock), person) = (destructive(), Person::accepting(json!({})));
        mock.speak_only(server_era);
        let client = workspace.connect(person.app(era)).await;
        assert_mentions(&success(&client, "mock__delete", json!({ "elicit": "Which?" })).await, &["accept"]);
        assert_eq!((person.asked().len(), mock.calls().len(), audited(&workspace, &[]).len()), (2, 1, 1));
    }
}

#[tokio::test]
async fn approving_a_pending_call_permits_one_identical_retry() {
    for era in ERAS {
        let (workspace, mock) = destructive();
        let (client, arguments) = (workspace.connect(app(era)).await, json!({ "path": "a.txt" }));
        let id = pending_id(&failure(&client, "mock__delete", arguments.clone()).await);
        assert_mentions(&workspace.cli(&["review"]).success(), &[&id, "mock__delete", "a.txt"]);
        workspace.cli(&["approve", &id]).success();
        failure(&client, "mock__delete", json!({ "path": "b.txt" })).await;
        failure(&client, "mock__wipe", arguments.clone()).await;
        assert!(mock.calls().is_empty());
        success(&client, "mock__delete", arguments.clone()).await;
        failure(&client, "mock__delete", arguments).await;
        workspace.cli(&["reject", &id]).success();
        workspace.cli(&["approve", &id]).failure(2);
        assert_eq!(mock.calls().len(), 1);
    }
}

#[test]
fn a_permit_does_not_hold_in_another_folder() {
    let ((workspace, mock), call) = (destructive(), ["call", "mock__delete", "path=a.txt"]);
    workspace.cli(&["approve", &pending_id(&workspace.cli(&call).failure(1))]).success();
    let elsewhere = workspace.command(&call).current_dir(workspace.path("home")).output().unwrap();
    assert_eq!((elsewhere.status.code(), mock.calls().len()), (Some(1), 0));
    workspace.cli(&call).success();
}

#[tokio::test]
async fn a_grant_and_its_withdrawal_reach_a_running_gateway() {
    let (workspace, _) = destructive();
    let client = workspace.connect(app(Era::Legacy)).await;
    failure(&client, "mock__delete", json!({})).await;
    workspace.cli(&["approve", "mock__delete"]).success();
    success(&client, "mock__delete", json!({})).await;
    failure(&client, "mock__wipe", json!({})).await;
    assert_eq!(workspace.cli(&["review", "--json"]).json()["grants"], json!(["mock__delete"]));
    workspace.cli(&["reject", "mock"]).success();
    failure(&client, "mock__delete", json!({})).await;
}

#[test]
fn always_settles_a_rule_from_another_configuration() {
    let (workspace, mock) = Workspace::with_mock();
    let other = json!({ "mcpServers": { "mock": mock.entry() }, "trunkline": { "policy": [{ "action": "ask" }] } });
    workspace.write("other.json", other.to_string());
    let call = |argument| workspace.cli(&["call", "--config", "other.json", "mock__look", argument]);
    workspace.cli(&["approve", "--always", &pending_id(&call("n=1").failure(1))]).success();
    call("n=2").success();
}

#[test]
fn yes_approves_what_asks_and_not_what_is_denied() {
    let policy = json!([{ "tool": "look", "action": "ask" }, { "tool": "write", "action": "deny" }]);
    let (workspace, mock) = guarded(json!({ "policy": policy }));
    assert_mentions(&workspace.cli(&["call", "--dry-run", "mock__look"]).success(), &["would ask", "\"look\""]);
    workspace.cli(&["call", "--yes", "mock__write"]).failure(1);
    assert!(mock.calls().is_empty());
    workspace.cli(&["call", "--yes", "mock__look"]).success();
}
