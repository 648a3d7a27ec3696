//! `list`, `call`, `read` and `prompt`.

use serde_json::{Value, json};

use crate::support::protected::Protected;
use crate::support::{Workspace, assert_mentions, tool};

#[test]
fn list_shows_the_working_servers_and_why_another_failed() {
    let workspace = Workspace::new();
    let (good, bad) = (workspace.mock("good"), workspace.mock("bad"));
    bad.set("failure", json!("no database"));
    workspace.configure(json!({ "good": good.entry(), "bad": bad.entry() }));
    assert_mentions(&workspace.cli(&["list"]).failure(1), &["good__look", "The tool look.", "no database"]);
    assert_eq!(workspace.cli(&["list", "good", "--json"]).json()["tools"][0]["name"], "good__look");
    assert_mentions(&workspace.cli(&["list", "god"]).failure(2), &["good"]);
}

#[test]
fn pairs_are_typed_by_the_schema() {
    let (workspace, mock) = Workspace::with_mock();
    let properties = json!({
        "count": { "type": "integer" },
        "zip": { "type": "string" },
        "dry": { "type": "boolean" },
        "ids": { "type": "array", "items": { "type": "integer" } },
    });
    mock.set("tools", json!([{ "name": "send", "inputSchema": { "type": "object", "properties": properties } }]));
    let echo = workspace.cli(&["call", "mock__send", "count=3", "zip=10115", "dry=true", "ids=1", "ids=2"]).json();
    assert_eq!(echo, json!({ "count": 3, "zip": "10115", "dry": true, "ids": [1, 2] }));
}

#[test]
fn arguments_come_from_stdin_and_pairs_override_them() {
    let (workspace, _) = Workspace::with_mock();
    let run = workspace.cli_with_input(&["call", "mock__look", "b=new", "--args", "-"], r#"{"a": 1, "b": "old"}"#);
    assert_eq!(run.json(), json!({ "a": 1, "b": "new" }));
}

#[test]
fn the_exit_code_tells_a_failed_tool_from_wrong_use() {
    let (workspace, mock) = Workspace::with_mock();
    assert_mentions(&workspace.cli(&["call", "mock__lok"]).failure(2), &["mock__look"]);
    assert_mentions(&workspace.cli(&["call", "mock__look", "stray"]).failure(2), &["KEY=VALUE"]);
    assert_mentions(&workspace.cli(&["call", "mock__look", "--args", "{"]).failure(2), &["--args"]);
    assert_eq!(mock.calls(), [] as [Value; 0]);
    assert_mentions(&workspace.cli(&["call", "mock__look", "fail=sold out"]).failure(1), &["sold out"]);
}

#[test]
fn a_large_result_is_printed_whole() {
    let (workspace, _) = Workspace::with_mock();
    let result = workspace.cli(&["call", "mock__look", "--json", "--args", r#"{"bytes": 500000}"#]).json();
    assert_eq!(result["content"][0]["text"].as_str().unwrap().len(), 500_000);
}

#[test]
fn nothing_prompts_without_a_terminal() {
    let (workspace, _) = Workspace::with_mock();
    assert_mentions(&workspace.cli(&["call", "mock__look", "elicit=Sure?"]).failure(1), &["elicitation"]);
}

#[test]
fn read_gives_exact_bytes_and_prompt_fills_in() {
    let (workspace, mock) = Workspace::with_mock();
    mock.set("resources", json!([{ "uri": "note://a", "name": "a", "blob": "AAEC" }]));
    mock.set("prompts", json!([{ "name": "greet" }]));
    assert_eq!(workspace.cli(&["read", "note://a"]).success(), "\0\u{1}\u{2}");
    assert_mentions(&workspace.cli(&["prompt", "mock__greet", "who=Ada"]).success(), &[r#"greet {"who":"Ada"}"#]);
}

#[test]
fn a_bare_command_or_url_needs_no_configuration() {
    let workspace = Workspace::new();
    let mock = workspace.mock("mock");
    let ([program, catalog], remote) = (mock.command(), mock.serve_http());
    assert_eq!(workspace.cli(&["call", "look", "text=near", "--", &program, &catalog]).success(), "near\n");
    assert_eq!(workspace.cli(&["call", &remote.url("/mcp"), "look", "text=far"]).success(), "far\n");
}

#[test]
fn a_name_that_is_out_of_reach_comes_with_its_reason() {
    let workspace = Workspace::new();
    let mock = workspace.mock("mock");
    workspace.configure(json!({
        "off": mock.entry_with(json!({ "disabled": true })),
        "far": mock.entry_with(json!({ "projects": ["elsewhere"] })),
        "few": mock.entry_with(json!({ "excludeTools": ["look"] })),
    }));
    workspace.write(".trunkline.json", json!({ "mcpServers": { "new": mock.entry() } }).to_string());
    for (server, reason) in [
        ("off", "remove `disabled`"),
        ("far", "offered only in elsewhere"),
        ("new", "trunkline approve .trunkline.json"),
        ("few", "`excludeTools`"),
    ] {
        let tool = format!("{server}__look");
        assert_mentions(&workspace.cli(&["call", &tool]).failure(2), &[reason]);
        assert_mentions(&workspace.cli(&["call", "--dry-run", &tool]).failure(2), &[reason]);
    }
    for command in [["list", "off"], ["login", "off"], ["prompt", "off__greet"]] {
        assert_mentions(&workspace.cli(&command).failure(2), &["the server off is disabled"]);
    }
}

#[test]
fn a_dry_run_as_an_app_has_only_that_apps_servers() {
    let (workspace, mock) = Workspace::with_mock();
    workspace.configure(json!({ "mock": mock.entry_with(json!({ "apps": ["cursor"] })) }));
    let as_app = |app| workspace.cli(&["call", "--dry-run", "--app", app, "mock__look"]);
    assert_mentions(&as_app("claude-code").failure(2), &["not given to claude-code", "`apps`"]);
    assert_mentions(&as_app("cursor").success(), &["would be allowed"]);
    workspace.cli(&["call", "--dry-run", "mock__look"]).success();
}

#[test]
fn a_missing_login_names_commands_that_work() {
    let (workspace, server) = (Workspace::new(), Protected::start());
    workspace.configure(json!({ "work": server.entry() }));
    assert_mentions(&workspace.cli(&["list"]).failure(1), &["`trunkline login work`"]);
    let url = format!("{}/mcp", server.origin);
    for command in [&["call", "whoami"][..], &["list"], &["doctor"]] {
        let output = workspace.cli(&[command, &["--url", &url]].concat()).failure(1);
        assert_mentions(&output, &["`trunkline add NAME URL` and then `trunkline login NAME`"]);
    }
}

#[test]
fn a_slip_is_answered_with_the_right_form() {
    let workspace = Workspace::new();
    for (command, advice) in [
        (&["call", "docs__search", r#"{"query":"a=b"}"#][..], r#"--args '{"query":"a=b"}'"#),
        (&["call", "add", "a=1", "http://127.0.0.1:1/mcp?a=b"], "`http://127.0.0.1:1/mcp?a=b add KEY=VALUE`"),
        (&["call", "docs__search", "--query", "x"], "as in query=x"),
        (&["prompt", "docs__analyse", "--name=x y"], "as in name='x y'"),
        (&["list", "hello"], "`-- hello`"),
        (&["list", "127.0.0.1:1/mcp"], "http://127.0.0.1:1/mcp"),
        (&["read", "docs://gateway.md"], "Did you mean docs://gateway?"),
    ] {
        assert_mentions(&workspace.cli(command).failure(2), &[advice]);
    }
    assert_mentions(&workspace.cli(&["search", "find", "passages", "in", "documents"]).success(), &["docs__search"]);
}

#[test]
fn approve_names_the_rule_that_still_denies() {
    let (workspace, mock) = Workspace::with_mock();
    let policy = json!([
        { "name": "no-writes", "class": "write", "action": "deny" },
        { "name": "blind", "client": "cursor", "tool": "look", "action": "deny" },
    ]);
    workspace.configure_with(json!({ "mock": mock.entry() }), json!({ "policy": policy }));
    workspace.cli(&["list"]).success();
    let said = workspace.cli(&["approve", "mock__write"]).success();
    assert!(said.contains("The rule no-writes still denies mock__write.") && !said.contains("allowed"), "{said}");
    let denials = ["no-writes still denies mock__write.", "blind still denies mock__look to cursor."];
    assert_mentions(&workspace.cli(&["approve", "mock"]).success(), &denials);
}

#[test]
fn review_gives_scripts_the_id_to_approve() {
    let (workspace, mock) = Workspace::with_mock();
    mock.set("tools", json!([tool("delete_all")]));
    workspace.cli(&["call", "mock__delete_all", "a=b"]).failure(1);
    let call = workspace.cli(&["review", "--json"]).json()["calls"][0].take();
    assert_eq!(call["arguments"], json!({ "a": "b" }));
    workspace.cli(&["approve", call["id"].as_str().unwrap()]).success();
    workspace.cli(&["call", "mock__delete_all", "a=b"]).success();
}

/// A workspace with this configuration, in which `${secret:key}` is `value`, from a stand-in for the keychain.
#[cfg(target_os = "linux")]
pub fn with_keychain(config: Value, value: &str) -> Workspace {
    use std::os::unix::fs::PermissionsExt;

    use base64::prelude::{BASE64_STANDARD, Engine};

    // With TRUNKLINE_HOME there is no keychain.
    let workspace = Workspace::new().env("TRUNKLINE_HOME", "");
    workspace.write("home/.config/trunkline/config.json", config.to_string());
    workspace.write("home/.config/trunkline/secrets.json", r#"{"key": null}"#);
    workspace.write("bin/secret-tool", format!("#!/bin/sh\necho {}\n", BASE64_STANDARD.encode(value)));
    std::fs::set_permissions(workspace.path("bin/secret-tool"), std::fs::Permissions::from_mode(0o700)).unwrap();
    let programs = workspace.path("bin");
    workspace.env("PATH", programs)
}

#[cfg(target_os = "linux")]
#[test]
fn login_and_logout_use_keys_from_the_keychain() {
    let server = Protected::start();
    let oauth = json!({ "grant": "client_credentials", "clientId": "machine", "clientSecret": "made-up", "issuer": server.origin, "scopes": ["read"] });
    let entry = json!({ "url": format!("{}/${{secret:key}}", server.origin), "oauth": oauth });
    let workspace = with_keychain(json!({ "mcpServers": { "work": entry } }), "mcp");
    assert_mentions(&workspace.cli(&["login", "work", "--no-browser"]).success(), &["Signed in"]);
    assert_mentions(&workspace.cli(&["logout", "work"]).success(), &["Signed out"]);
}
