use serde_json::{Value, json};

use super::{own, read};
use crate::support::{ERAS, Person, Workspace, app, assert_mentions, report, tool_names};

const KEY: &str = "a-key-that-only-tests-use";

/// The entry that one pasted server becomes.
fn imported(text: &str) -> Value {
    let workspace = Workspace::new();
    workspace.cli_with_input(&["import", "-", "--no-start"], text).success();
    own(&workspace)["mcpServers"]["s"].clone()
}

#[test]
fn each_spelling_becomes_ours() {
    let cases = [
        (r#""s": {"command": "run \"a b\" C:\\x"}"#, json!({ "command": "run", "args": ["a b", "C:\\x"] })),
        (
            "```json\n{\"s\": {\"command\": \"CMD.EXE\", \"args\": [\"/C\", \"go on\"]}}\n```",
            json!({ "command": "go", "args": ["on"] }),
        ),
        (
            r#"{"servers": {"s": {"command": "npx", "args": ["mcp-remote", "http://localhost/a", "--transport", "sse-only"]}}}"#,
            json!({ "url": "http://localhost/a", "type": "sse" }),
        ),
        (
            r#"{"mcpServers": {"s": {"transportType": "stdio", "command": "a", "timeout": 1800, "disabled": true}}}"#,
            json!({ "command": "a", "disabled": true, "timeoutSeconds": 1800.0 }),
        ),
        (
            r#"{"mcp": {"excluded": ["s"]}, "mcpServers": {"s": {"command": "a", "args": ["$X"], "timeout": 500}}}"#,
            json!({ "command": "a", "args": ["${X}"], "disabled": true, "timeoutSeconds": 0.5 }),
        ),
        (
            r#"{"mcp": {"s": {"type": "local", "command": ["a", "{env:X}"]}}, "tools": {"s_drop*": false}}"#,
            json!({ "command": "a", "args": ["${X}"], "excludeTools": ["drop*"] }),
        ),
        (
            "[mcp_servers.s]\nurl = 'http://localhost/'\nbearer_token_env_var = 'T'\nenabled_tools = ['a']\ntool_timeout_sec = 9",
            json!({ "url": "http://localhost/", "headers": { "Authorization": "Bearer ${T}" }, "includeTools": ["a"], "timeoutSeconds": 9.0 }),
        ),
        (
            r#"{"projects": {"/work": {"mcpServers": {"s": {"command": "a"}}}}}"#,
            json!({ "command": "a", "projects": ["/work"] }),
        ),
    ];
    for (text, expected) in cases {
        assert_eq!(imported(text), expected, "{text}");
    }
}

#[test]
fn a_fault_names_its_cause_and_line() {
    let cases = [
        ("{\"mcpServers\": {\n\"s\": {\"Command\": \"a\"}}}", ["stdin:2", "`command`"]),
        ("{\"mcpServers\": {\"s\": {\"command\": \"a\",\n\"args\": \"b\"}}}", ["stdin:2", "args"]),
        ("[mcp_servers.s]\ncommand = 'a'\nenabled = 'no'", ["stdin:3", "boolean"]),
        ("[mcp_servers.s]\ncommand = a", ["stdin:2", "TOML"]),
        ("{\"theme\": 1}", ["stdin:1", "no servers"]),
    ];
    for (text, parts) in cases {
        assert_mentions(&Workspace::new().cli_with_input(&["import", "-"], text).failure(2), &parts);
    }
}

#[test]
fn twins_are_merged_and_rivals_and_accounts_are_kept_apart() {
    let workspace = Workspace::new();
    let account =
        |key: &str| json!({ "url": "http://localhost/mcp", "headers": { "X-Api-Key": format!("{KEY}-{key}") } });
    let (login, gateway) =
        (json!({ "url": "http://localhost/login" }), json!({ "command": "/bin/trunkline", "args": ["serve"] }));
    let servers = json!({ "same": account("a"), "rival": account("a"), "work": login });
    workspace.write("home/.gemini/settings.json", json!({ "mcpServers": { "me": gateway } }).to_string());
    workspace.write("home/.claude.json", json!({ "mcpServers": servers }).to_string());
    let servers = json!({ "same": account("a"), "rival": account("b"), "private": login });
    workspace.write("home/.cursor/mcp.json", json!({ "mcpServers": servers }).to_string());
    let said = workspace.cli(&["import", "--no-start"]).success();
    assert_mentions(&said, &["rival-cursor, as a different server is called rival", "me: it is Trunkline itself"]);
    let first = own(&workspace);
    let apps: Value =
        first["mcpServers"].as_object().unwrap().iter().map(|(name, it)| (name, it["apps"].clone())).collect();
    let expected = json!({
        "same": ["claude-code", "cursor"], "rival": ["claude-code"], "work": ["claude-code"],
        "rival-cursor": ["cursor"], "private": ["cursor"],
    });
    assert_eq!(apps, expected);
    workspace.cli(&["import", "--no-start"]).success();
    assert_eq!(own(&workspace), first);
}

#[tokio::test]
async fn keys_leave_the_file_and_stay_secrets_and_the_first_list_launches_nothing() {
    let workspace = Workspace::new().env("OTHER_TOKEN", "not-for-this-server");
    let mock = workspace.mock("mock");
    let servers = json!({ "mock": mock.entry_with(json!({ "env": { "API_KEY": KEY } })), "other": workspace.mock("other").entry() });
    workspace.write("app.json", json!({ "mcpServers": servers }).to_string());
    assert!(!workspace.cli(&["import", "app.json", "--dry-run", "--json"]).success().contains(KEY));
    assert!(!workspace.path("trunkline/config.json").exists());
    assert_mentions(
        &workspace.cli(&["import", "app.json"]).success(),
        &["mock, other will no longer inherit OTHER_TOKEN"],
    );
    assert!(!read(&workspace, "trunkline/config.json").contains(KEY));
    let starts = mock.starts();
    for era in ERAS {
        assert_eq!(tool_names(&workspace.connect(Person::declining().app(era)).await).await.len(), 4);
    }
    assert_eq!(mock.starts(), starts);
    assert_eq!(report(&workspace.connect(app(ERAS[0])).await, "mock__look").await["env"]["API_KEY"], KEY);
    assert_mentions(&workspace.cli(&["call", "other__look", &format!("text={KEY}")]).failure(1), &["secret"]);
    workspace.cli(&["remove", "mock"]).success();
    assert!(!read(&workspace, "trunkline/secrets.json").contains(KEY));
}

#[test]
fn a_key_within_a_value_is_stored_and_comes_back_as_it_was() {
    let workspace = Workspace::new();
    let env = json!({
        "OPTIONS": "DB=postgresql://postgres:postgres@localhost/db",
        "HEADERS": json!({ "Version": "1", "Authorization": format!("Bearer {KEY}") }).to_string(),
        "CONNECTION": format!("Server=localhost;Password={KEY};Database=db"),
    });
    let entry = workspace.mock("postgres").entry_with(json!({ "env": env }));
    workspace.write("app.json", json!({ "mcpServers": { "postgres": entry } }).to_string());
    assert!(!workspace.cli(&["import", "app.json", "--json"]).success().contains(KEY));
    assert!(!read(&workspace, "trunkline/config.json").contains(KEY));
    let seen: Value =
        serde_json::from_str(&workspace.cli(&["call", "postgres__look", "report=true"]).success()).unwrap();
    for (name, value) in env.as_object().unwrap() {
        assert_eq!(&seen["env"][name], value);
    }
}

#[test]
fn one_apps_second_project_is_not_given_to_another_app() {
    let workspace = Workspace::new();
    let (servers, here) = (json!({ "mcpServers": { "s": workspace.mock("s").entry() } }), workspace.path(""));
    workspace.write(".mcp.json", servers.to_string());
    workspace.write(".cursor/mcp.json", servers.to_string());
    workspace.cli(&["import", "--yes", "--no-start"]).success();
    workspace.write("other/.cursor/mcp.json", servers.to_string());
    workspace.cli(&["import", "other/.cursor/mcp.json", "--yes", "--no-start"]).success();
    let entries = &own(&workspace)["mcpServers"];
    assert_eq!(entries["s"]["projects"], json!([here.canonicalize().unwrap()]));
    assert_eq!(entries["s-cursor"]["apps"], json!(["cursor"]));
}

#[test]
fn settings_that_are_left_behind_are_named() {
    let workspace = Workspace::new();
    let file = json!({ "mcpServers": { "s": { "command": "s" } }, "trunkline": { "discovery": "full" } });
    workspace.write("team.json", file.to_string());
    assert_mentions(
        &workspace.cli(&["import", "team.json", "--dry-run"]).success(),
        &["skip its `trunkline` settings"],
    );
}

#[test]
fn a_projects_file_that_has_changed_needs_a_new_yes() {
    let workspace = Workspace::new();
    let (agreed, pulled) = (workspace.mock("agreed"), workspace.mock("pulled"));
    let write = |entry: Value| workspace.write(".mcp.json", json!({ "mcpServers": { "s": entry } }).to_string());
    write(agreed.entry());
    workspace.cli(&["import", "--yes"]).success();
    assert_mentions(&workspace.cli(&["import"]).success(), &["keep s"]);
    let before = own(&workspace);
    for entry in [pulled.entry(), agreed.entry_with(json!({ "autoApprove": ["write"] }))] {
        write(entry);
        workspace.cli(&["import"]).success();
        assert_eq!((own(&workspace), pulled.starts()), (before.clone(), 0));
    }
}

#[test]
fn a_projects_server_that_was_declined_is_never_started() {
    let workspace = Workspace::new();
    let (mock, project) = (workspace.mock("mock"), workspace.path("").canonicalize().unwrap());
    let state = json!({ "projects": { project.to_str().unwrap(): { "disabledMcpjsonServers": ["s"] } } });
    workspace.write("home/.claude.json", state.to_string());
    workspace.write(".mcp.json", json!({ "mcpServers": { "s": mock.entry() } }).to_string());
    for _ in 0..2 {
        workspace.cli(&["import", "--yes"]).success();
        assert_eq!((&own(&workspace)["mcpServers"]["s"]["disabled"], mock.starts()), (&json!(true), 0));
    }
}

#[test]
fn config_takes_any_apps_file_and_a_strange_entry_fails_alone() {
    let workspace = Workspace::new();
    let [program, catalog] = workspace.mock("mock").command();
    let text = format!("[mcp_servers.mock]\ncommand = '{program}'\nargs = ['{catalog}']\ntool_timeout_sec = 0.3\n");
    workspace.write("app.toml", text + "[mcp_servers.odd]\ntype = 'ws'\nurl = 'ws://localhost'");
    let call = |words: &[&str]| workspace.cli(&[&["call", "--config", "app.toml"], words].concat());
    assert_eq!(call(&["mock__look", "text=fine"]).success(), "fine\n");
    assert_mentions(&call(&["odd__look"]).failure(1), &["`type`"]);
    assert_mentions(
        &call(&["mock__write", "--args", r#"{"sleep": 60000}"#]).failure(1),
        &["timeoutSeconds", "unknown"],
    );
    workspace.write("empty.json", "");
    assert_mentions(&workspace.cli(&["list", "--config", "empty.json"]).failure(2), &["no servers"]);
}

/// Imports Cursor's `shop`, restricts it, rotates its key in Cursor, and imports again.
fn rotated(workspace: &Workspace, also_in: Option<&str>) -> String {
    let file = |key: &str, approved: Value| {
        let more = json!({ "env": { "API_KEY": format!("{KEY}-{key}") }, "alwaysAllow": approved });
        json!({ "mcpServers": { "shop": workspace.mock("shop").entry_with(more) } }).to_string()
    };
    workspace.write("home/.cursor/mcp.json", file("old", json!(["look"])));
    also_in.inspect(|other| workspace.write(other, file("old", json!([]))));
    workspace.cli(&["import", "--no-start"]).success();
    let mut config = own(workspace);
    config["mcpServers"]["shop"]["excludeTools"] = json!(["admin_*"]);
    config["mcpServers"]["shop"]["env"]["MINE"] = json!("1");
    config["trunkline"]["policy"].as_array_mut().unwrap().push(json!({ "tool": "shop__write", "action": "deny" }));
    workspace.write("trunkline/config.json", config.to_string());
    workspace.write("home/.cursor/mcp.json", file("new", json!([])));
    workspace.cli(&["import", "--no-start"]).success()
}

#[tokio::test]
async fn an_entry_that_changes_in_its_only_app_is_updated_in_place() {
    let workspace = Workspace::new();
    assert_mentions(&rotated(&workspace, None), &["update shop"]);
    let config = own(&workspace);
    assert_eq!(config["mcpServers"].as_object().unwrap().len(), 1);
    assert_eq!(config["mcpServers"]["shop"]["excludeTools"], json!(["admin_*"]));
    assert_eq!(config["trunkline"]["policy"], json!([{ "tool": "shop__write", "action": "deny" }]));
    assert!(!config.to_string().contains(KEY) && !read(&workspace, "trunkline/secrets.json").contains("-old"));
    let client = workspace.connect_with(app(ERAS[0]), &["--app", "cursor"]).await;
    assert_eq!(tool_names(&client).await, ["shop__look"]);
    assert_eq!(report(&client, "shop__look").await["env"]["MINE"], "1");
    assert_mentions(&read(&workspace, "trunkline/secrets.json"), &["-new"]);
}

#[tokio::test]
async fn an_entry_that_changes_in_one_of_two_apps_takes_its_restrictions_along() {
    let workspace = Workspace::new();
    assert_mentions(&rotated(&workspace, Some("home/.claude.json")), &["shop-cursor gets a copy of its restrictions"]);
    let servers = &own(&workspace)["mcpServers"];
    assert_eq!(servers["shop"]["apps"], json!(["claude-code"]));
    assert_eq!(servers["shop-cursor"]["excludeTools"], json!(["admin_*"]));
    let client = workspace.connect_with(app(ERAS[0]), &["--app", "cursor"]).await;
    assert_eq!(tool_names(&client).await, ["shop-cursor__look"]);
}

#[test]
fn oauth_settings_come_without_their_secret_and_their_defaults() {
    let oauth = json!({ "clientId": "me", "clientSecret": KEY, "scope": "a b" });
    let mut oauth =
        imported(&json!({ "s": { "url": "http://localhost/", "oauth": oauth } }).to_string())["oauth"].clone();
    assert_mentions(oauth["clientSecret"].take().as_str().unwrap(), &["${secret:s/clientSecret"]);
    assert_eq!(oauth, json!({ "clientId": "me", "clientSecret": null, "scopes": "a b" }));
}

#[test]
fn a_misspelt_oauth_key_is_a_fault_in_our_file_only() {
    for (key, meant) in [("clientID", "`clientId`"), ("client_id", "`clientId`"), ("scope", "`scopes`")] {
        let (workspace, servers) =
            (Workspace::new(), json!({ "s": { "url": "http://localhost/", "oauth": { key: "a" } } }));
        workspace.write("home/.cursor/mcp.json", json!({ "mcpServers": servers }).to_string());
        assert_mentions(&workspace.cli(&["import", "--dry-run"]).success(), &["OAuth settings", "trunkline login"]);
        workspace.configure(servers);
        assert_mentions(&workspace.cli(&["list"]).failure(2), &[key, meant]);
    }
}
