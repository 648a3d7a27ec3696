//! `list`, `call`, `read` and `prompt`.

use serde_json::{Value, json};

use crate::support::{Workspace, assert_mentions};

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
