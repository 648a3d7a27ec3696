use serde_json::{Value, json};

use crate::support::protected::Protected;
use crate::support::{Run, Workspace, assert_mentions};

/// Each finding as a line, with its server, level and check in front.
fn findings(run: Run, code: i32) -> String {
    assert_eq!(run.code, Some(code), "{run:#?}");
    let reports: Vec<Value> = serde_json::from_str(&run.stdout).unwrap();
    let lines = reports.iter().flat_map(|report| {
        let line = |it: &Value| {
            format!("{} {} {} {} {}\n", report["name"], it["level"], it["check"], it["message"], it["fix"])
        };
        report["findings"].as_array().unwrap().iter().map(line)
    });
    lines.collect::<String>().replace('"', "")
}

#[test]
fn doctor_names_each_fault_with_its_fix() {
    let (workspace, login) = (Workspace::new().env("CLOUD_TOKEN", "withheld"), Protected::start());
    let [fine, dying, odd] = ["fine", "dying", "odd"].map(|name| workspace.mock(name));
    dying.set("failure", json!("CLOUD_TOKEN is not set"));
    let schema = json!({ "type": "object", "properties": { "a": { "type": "strng" }, "$top": { "type": "integer" } } });
    odd.set("tools", json!([{ "name": "bad", "inputSchema": schema }]));
    workspace.configure(json!({
        "fine": fine.entry(), "dying": dying.entry(), "odd": odd.entry(), "login": login.entry(),
        "absent": { "command": "not-there" },
        "lost": fine.entry_with(json!({ "cwd": "nowhere" })),
        "unset": fine.entry_with(json!({ "args": ["${NOT_SET}"] })),
    }));
    let found = findings(workspace.cli(&["doctor", "--json", "--app", "claude-code"]), 1);
    let expected = [
        "absent error environment no program",
        "lost error environment its folder",
        "unset error environment the variable NOT_SET",
        "it is not given CLOUD_TOKEN",
        "login error authorisation",
        "odd warning protocol the schema of bad cannot be compiled",
        "claude-code refuses the schema of bad",
    ];
    assert_mentions(&found, &expected);
    assert_mentions(&workspace.cli(&["doctor", "fine"]).success(), &["fine: ok, 2 tools, modern protocol"]);
    assert_eq!(fine.starts(), 2);
}

#[test]
fn doctor_warns_of_names_that_match_nothing() {
    let workspace = Workspace::new();
    let mock = workspace.mock("mock");
    let deny = |key: &str, value: &str| json!({ key: value, "action": "deny" });
    let sound =
        [("tool", "mock__l*"), ("tool", "write"), ("tool", "off__any"), ("server", "off"), ("client", "my-bot")];
    workspace.configure_with(
        json!({ "mock": mock.entry(), "off": { "command": "off", "disabled": true } }),
        json!({ "policy": sound.map(|(key, value)| deny(key, value)) }),
    );
    let found = findings(workspace.cli(&["doctor", "--json"]), 0);
    assert!(!found.contains("warning"), "{found}");

    workspace.write("notes/a.md", "");
    workspace.configure_with(
        json!({
            "mock": mock.entry_with(json!({ "apps": ["Cursor"], "excludeTools": ["writ"] })),
            "boxed": { "command": "not-there", "sandbox": { "read": ["note"] } },
            "pages": { "type": "docs", "folder": "nowhere" },
        }),
        json!({
            "policy": [deny("tool", "mock__lok"), deny("server", "mokc"), deny("client", "claude")],
            "profiles": { "work": { "servers": ["page"] } },
            "hooks": [{ "when": "before", "command": "no-such-hook" }],
        }),
    );
    let found = findings(workspace.cli(&["doctor", "--json"]), 1);
    for near in ["mock__look", "mock", "claude-code", "cursor", "pages", "write", "notes"] {
        assert_mentions(&found, &[&format!("did you mean {near}?")]);
    }
    assert_mentions(&found, &["the hook `no-such-hook` cannot start", "correct its `folder`"]);
}

#[test]
fn lint_and_list_count_the_same_tokens() {
    let workspace = Workspace::new();
    let [program, catalog] = workspace.mock("mock").command();
    let tokens = workspace.cli(&["list", "--tokens", "--json", "--", &program, &catalog]).json()["full"].take();
    let summary = workspace.cli(&["lint", "--json", "--", &program, &catalog]).json()[0]["summary"].take();
    assert_eq!(summary, format!("2 tools, {tokens} tokens"));
}

#[cfg(unix)]
#[test]
fn a_runner_off_the_path_is_found_and_its_output_is_logged_without_secrets() {
    use std::os::unix::fs::PermissionsExt;
    let workspace = Workspace::new().env("PATH", "/nowhere");
    let runner = "home/.nvm/versions/node/v22.10.0/bin/npx";
    workspace.write("home/.nvm/versions/node/v9.0.0/bin/npx", "");
    workspace.write(runner, "#!/bin/sh\necho Welcome\necho using $API_KEY >&2\nexec \"$@\"\n");
    std::fs::set_permissions(workspace.path(runner), std::fs::Permissions::from_mode(0o700)).unwrap();
    let entry = json!({ "command": "npx", "args": workspace.mock("mock").command(), "env": { "API_KEY": "a-key-for-this-test" } });
    workspace.configure_with(json!({ "mock": entry }), json!({ "trace": true }));
    assert_mentions(&findings(workspace.cli(&["doctor", "--json"]), 0), &["writes text to stdout", "Welcome"]);
    workspace.cli(&["call", "mock__look", "report=true"]).success();
    let log = workspace.cli(&["logs", "mock"]).success();
    assert_mentions(&log, &["using [secret]", "-> tools/call", "<- tools/call"]);
    assert!(!log.contains("a-key-for-this-test"), "{log}");
}

#[test]
fn lint_passes_a_good_server_and_says_what_a_poor_one_lacks() {
    let workspace = Workspace::new();
    let tool = |name: &str, description: &str, properties: Value| {
        let schema = json!({ "type": "object", "properties": properties });
        json!({ "name": name, "description": description, "inputSchema": schema, "annotations": { "readOnlyHint": true } })
    };
    let mock = workspace.mock("mock");
    let [program, catalog] = mock.command();
    let lint = || workspace.cli(&["lint", "--json", "--strict", "--", &program, &catalog]);
    mock.set(
        "tools",
        json!([tool("tide", "Gives the next high water.", json!({ "port": { "description": "Its name" } }))]),
    );
    assert_eq!(findings(lint(), 0), "");
    mock.set(
        "tools",
        json!([
            { "name": "a.b", "inputSchema": { "type": "object" } },
            tool("get_user", "Gets the user.", json!({ "ids": { "type": "array" } })),
            tool("one", "Finds a ship.", json!({})),
            tool("two", "Finds a ship.", json!({})),
            tool("long", &"Sails far away. ".repeat(500), json!({})),
        ]),
    );
    let expected = [
        "error name providers refuse",
        "a.b has no description",
        "get_user only repeats its name",
        "without a description: get_user.ids",
        "change anything: a.b",
        "cannot tell two from one",
        "must have `items`",
        "tokens each: long",
    ];
    assert_mentions(&findings(lint(), 1), &expected);
}

#[test]
fn completions_know_the_commands_and_the_apps() {
    assert_mentions(&Workspace::new().cli(&["completions", "bash"]).success(), &["disconnect", "claude-desktop"]);
}
