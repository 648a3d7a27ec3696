use serde_json::{Value, json};
use trunkline_mcp::Era;

use super::{guarded, pending_id};
use crate::support::{Workspace, app, assert_mentions, eventually, failure, success, tool_names};

fn decision(workspace: &Workspace, tool: &str, arguments: &Value) -> Value {
    let run = workspace.cli(&["call", "--dry-run", "--json", tool, "--args", &arguments.to_string()]);
    serde_json::from_str::<Value>(&run.stdout).unwrap_or_else(|_| panic!("{run:?}"))["decision"].take()
}

#[cfg(unix)]
#[test]
fn a_folder_holds_against_links_and_dots() {
    let outside = json!({ "path": { "not": { "under": "~/project" } } });
    let (workspace, _) = guarded(json!({ "policy": [{ "arguments": outside, "action": "deny" }] }));
    workspace.write("home/project/src/a.txt", "");
    workspace.write("home/private/deep/b.txt", "");
    for (link, target) in [("out", "../private/deep"), ("dangling", "../private/new"), ("in", "src"), ("loop", "loop")]
    {
        std::os::unix::fs::symlink(target, workspace.path("home/project").join(link)).unwrap();
    }
    let path = |relative: &str| json!(workspace.path("home").join(relative));
    for inside in ["project/src/a.txt", "project/new/file", "project/src/../b", "project/in/a.txt"] {
        assert_eq!(decision(&workspace, "mock__write", &json!({ "path": path(inside) })), "allowed", "{inside}");
    }
    let escapes = [
        "project/../private",
        "project-2/a",
        "project/out/b.txt",
        "project/out/../c",
        "project/dangling",
        "project/loop",
    ];
    let unclear = [json!("src/a.txt"), json!(7), json!([path("project/a"), path("private/a")])];
    for path in escapes.map(path).into_iter().chain(unclear) {
        assert_eq!(decision(&workspace, "mock__write", &json!({ "path": path })), "denied", "{path}");
    }
}

#[test]
fn rules_fit_by_class_pattern_and_range_and_the_strictest_counts() {
    let (workspace, _) = guarded(json!({ "policy": [
        { "server": "mock", "action": { "read": "allow", "write": "ask" } },
        { "tool": "look", "arguments": { "query.sql": { "matches": "(?i)\\bdrop\\b" } }, "action": "deny" },
        { "tool": "mock__*", "arguments": { "amount": { "min": 100 } }, "action": "deny" },
    ] }));
    for (tool, arguments, expected) in [
        ("mock__look", json!({ "amount": 99, "query": { "sql": "select dropped" } }), "allowed"),
        ("mock__look", json!({ "query": [{ "sql": "select 1" }, { "sql": "DROP t" }] }), "denied"),
        ("mock__write", json!({}), "asks"),
        ("mock__write", json!({ "amount": "100" }), "denied"),
        ("mock__write", json!({ "amount": "plenty" }), "denied"),
    ] {
        assert_eq!(decision(&workspace, tool, &arguments), expected, "{tool} {arguments}");
    }
}

#[tokio::test]
async fn what_is_denied_to_an_app_is_absent_and_unreachable() {
    let (workspace, mock) = guarded(json!({ "policy": [
        { "name": "no-writes", "client": "cursor", "class": "write", "action": "deny" },
        { "prompt": "mock__plan", "action": "deny" },
        { "resource": "note://private/*", "action": "deny" },
    ] }));
    mock.set("prompts", json!([{ "name": "plan" }]));
    mock.set("resources", json!([{ "uri": "note://private/a", "name": "a", "text": "a" }]));
    let client = workspace.connect_with(app(Era::Modern), &["--app", "cursor"]).await;
    assert_eq!(tool_names(&client).await, ["mock__look"]);
    assert_mentions(&failure(&client, "mock__write", json!({})).await, &["no-writes"]);
    assert!(client.prompts().await.unwrap().is_empty() && client.resources().await.unwrap().is_empty());
    assert_mentions(&client.prompt("mock__plan", json!({})).await.unwrap_err().to_string(), &["denied"]);
    for uri in ["note://private/a", "note://private/%61"] {
        assert_mentions(&client.read(uri).await.unwrap_err().to_string(), &["denied"]);
    }
    // A name that a client gives itself decides nothing.
    success(&workspace.connect(app(Era::Modern).name("cursor", "1")).await, "mock__write", json!({})).await;
}

#[tokio::test]
async fn a_rate_is_shared_by_gateways_and_its_window_reopens() {
    let (workspace, mock) = guarded(json!({ "policy": [
        { "name": "slowly", "tool": "write", "rate": { "calls": 2, "seconds": 3600 } },
        { "tool": "look", "rate": { "calls": 1, "seconds": 1 } },
    ] }));
    let client = workspace.connect(app(Era::Modern)).await;
    success(&client, "mock__write", json!({})).await;
    workspace.cli(&["call", "mock__write"]).success();
    assert_mentions(
        &failure(&client, "mock__write", json!({})).await,
        &["slowly", "2 calls in 3600 s", "Try again in"],
    );
    assert_eq!(mock.calls().len(), 2);
    success(&client, "mock__look", json!({})).await;
    eventually("the window reopens", async || !client.call("mock__look", json!({})).await.unwrap().is_error).await;
}

#[test]
fn a_call_that_is_over_its_rate_keeps_its_permit() {
    let policy = |rate| json!({ "policy": [{ "tool": "write", "action": "ask" }, { "rate": { "calls": rate, "seconds": 3600 } }] });
    let (workspace, mock) = guarded(policy(1));
    workspace.cli(&["approve", &pending_id(&workspace.cli(&["call", "mock__write"]).failure(1))]).success();
    workspace.cli(&["call", "mock__look"]).success();
    assert_mentions(&workspace.cli(&["call", "mock__write"]).failure(1), &["Try again in"]);
    workspace.configure_with(json!({ "mock": mock.entry() }), policy(2));
    workspace.cli(&["call", "mock__write"]).success();
}

#[test]
fn a_rule_without_an_effect_is_an_error() {
    let (workspace, _) = guarded(json!({ "policy": [{ "tool": "write" }] }));
    assert_mentions(&workspace.cli(&["list"]).failure(2), &["config.json", "does nothing", "`action`"]);
}

#[tokio::test]
async fn configured_arguments_are_hidden_and_cannot_be_overridden() {
    let (workspace, mock) = guarded(json!({ "arguments": [
        { "tool": "mock__*", "set": { "project": "${PROJECT}" } },
        { "tool": "mock__broken", "set": { "region": "${UNSET}" } },
    ] }));
    let properties = json!({ "project": { "type": "string" }, "count": { "type": "integer" } });
    let schema = json!({ "type": "object", "properties": properties, "required": ["project"] });
    mock.set(
        "tools",
        json!([{ "name": "deploy", "inputSchema": schema }, { "name": "broken", "inputSchema": schema }]),
    );
    let workspace = workspace.env("PROJECT", "blue");
    let client = workspace.connect(app(Era::Modern)).await;
    let listed = json!(client.tools().await.unwrap()[0]).to_string();
    assert!(listed.contains("count") && !listed.contains("project"), "{listed}");
    assert_mentions(&failure(&client, "mock__deploy", json!({ "count": "many" })).await, &["count", "integer"]);
    assert_mentions(&failure(&client, "mock__broken", json!({})).await, &["UNSET is not set"]);
    success(&client, "mock__deploy", json!({ "project": "red" })).await;
    assert_eq!(mock.calls().iter().map(|call| &call["arguments"]).collect::<Vec<_>>(), [&json!({ "project": "blue" })]);
}
