#![cfg(target_os = "linux")]

use std::time::Duration;

use serde_json::{Value, json};
use trunkline_gateway::config::Document;
use trunkline_mcp::{Client, Era, Program, Remote};

use super::{json_in, own, read};
use crate::support::protected::Protected;
use crate::support::{Mock, Workspace, app, assert_mentions, success, tool_names};

const PLAIN: &str =
    "{\n\t\"keep\": 1,\n\t\"mcpServers\": {\n\t\t\"mock\": {\"command\": PROGRAM, \"args\": [CATALOG]}\n\t}\n}";
/// Each app, its file, the key of its servers, and a file as a person might have left it.
const APPS: [(&str, &str, &str, &str); 10] = [
    ("claude-desktop", ".config/Claude/claude_desktop_config.json", "mcpServers", PLAIN),
    ("claude-code", ".claude.json", "mcpServers", PLAIN),
    (
        "cursor",
        ".cursor/mcp.json",
        "mcpServers",
        "\u{feff}{\r\n \"keep\": 1, \"mcpServers\": {\"mock\": {\"command\": PROGRAM, \"args\": [CATALOG]}}\r\n}\r\n",
    ),
    (
        "vscode",
        ".config/Code/User/mcp.json",
        "servers",
        "{ // keep\n\"servers\": {\"mock\": {\"command\": PROGRAM, \"args\": [CATALOG,],},},}",
    ),
    ("windsurf", ".codeium/windsurf/mcp_config.json", "mcpServers", PLAIN),
    (
        "codex",
        ".codex/config.toml",
        "mcp_servers",
        "# keep\r\nmodel = 'm'\r\n\r\n[mcp_servers.mock]\r\ncommand = PROGRAM\r\nargs = [CATALOG]\r\n",
    ),
    ("cline", ".cline/data/settings/cline_mcp_settings.json", "mcpServers", PLAIN),
    ("gemini-cli", ".gemini/settings.json", "mcpServers", PLAIN),
    (
        "zed",
        ".config/zed/settings.json",
        "context_servers",
        "// keep\n{\"context_servers\": {\"mock\": {\"command\": {\"path\": PROGRAM, \"args\": [CATALOG]}}}}",
    ),
    (
        "opencode",
        ".config/opencode/opencode.jsonc",
        "mcp",
        "{/* keep */ \"mcp\": {\"mock\": {\"type\": \"local\", \"command\": [PROGRAM, CATALOG]}}}",
    ),
];

fn filled(text: &str, mock: &Mock) -> String {
    let [program, catalog] = mock.command().map(|word| json!(word).to_string());
    text.replace("PROGRAM", &program).replace("CATALOG", &catalog)
}

fn parsed(workspace: &Workspace, file: &str) -> Value {
    Document::read(&workspace.path(file)).unwrap().value().clone()
}

/// Starts an entry as an app would: with nothing but what it says.
async fn launch(workspace: &Workspace, entry: &Value) -> Client {
    let words = [&entry["command"], &entry["args"]]
        .into_iter()
        .flat_map(|it| it.as_array().cloned().unwrap_or(vec![it.clone()]));
    let words: Vec<String> = words.filter_map(|word| word.as_str().map(str::to_owned)).collect();
    let env = entry["env"].as_object().or(entry["environment"].as_object()).unwrap();
    let env = env.iter().map(|(name, value)| (name, value.as_str().unwrap()));
    let program = Program::new(&words[0]).args(&words[1..]).env_clear().envs(env).current_dir(workspace.path(""));
    app(Era::Legacy).connect(program).await.unwrap()
}

#[tokio::test]
async fn every_app_goes_there_and_back() {
    for (name, file, list, text) in APPS {
        let (workspace, file) = (Workspace::new(), format!("home/{file}"));
        let original = filled(text, &workspace.mock("mock"));
        workspace.write(&file, &original);
        workspace.cli(&["import"]).success();
        workspace.cli(&["connect", name]).success();
        workspace.cli(&["connect", name]).success();
        let servers = parsed(&workspace, &file)[list].clone();
        assert_eq!(servers.as_object().unwrap().keys().collect::<Vec<_>>(), ["trunkline"], "{name}");
        assert_mentions(&read(&workspace, &file), &["keep", name]);
        let client = launch(&workspace, &servers["trunkline"]).await;
        assert_eq!(success(&client, "mock__look", json!({ "text": name })).await, name);
        workspace.cli(&["disconnect", name]).success();
        assert_eq!(read(&workspace, &file), original);
    }
}

#[test]
fn later_edits_survive_a_disconnect() {
    for (name, file, _, text) in APPS {
        let (workspace, file) = (Workspace::new(), format!("home/{file}"));
        workspace.write(&file, filled(text, &workspace.mock("mock")).replace("keep", "before"));
        let original = parsed(&workspace, &file).to_string().replace("before", "after");
        workspace.cli(&["connect", name]).success();
        workspace.write(&file, read(&workspace, &file).replace("before", "after"));
        workspace.cli(&["disconnect", name]).success();
        assert_eq!(parsed(&workspace, &file), serde_json::from_str::<Value>(&original).unwrap(), "{name}");
        assert_mentions(&read(&workspace, &file), &["after"]);
    }
}

#[test]
fn a_kill_at_any_moment_loses_nothing() {
    const FILE: &str = "home/.cursor/mcp.json";
    // Each command is killed as soon as one of the files that it writes has changed.
    let moments = [
        (&["import"][..], "trunkline/secrets.json"),
        (&["import"], "trunkline/config.json"),
        (&["connect", "cursor"], "trunkline/secrets.json"),
        (&["connect", "cursor"], "trunkline/config.json"),
        (&["connect", "cursor"], "trunkline/backups"),
        (&["connect", "cursor"], "trunkline/backups/cursor/record.json"),
        (&["connect", "cursor"], FILE),
        (&["disconnect", "cursor"], FILE),
    ];
    for (command, sign) in moments {
        let workspace = Workspace::new();
        let entry = workspace.mock("mock").entry_with(json!({ "env": { "API_KEY": "a-key-that-only-tests-use" } }));
        let original = json!({ "mcpServers": { "mock": entry } }).to_string();
        workspace.write(FILE, &original);
        if command[0] == "disconnect" {
            workspace.cli(&["connect", "cursor"]).success();
        }
        let size = || workspace.path(sign).metadata().map(|about| about.len()).ok();
        let (before, mut child) =
            (size(), workspace.command(command).stdout(std::process::Stdio::null()).spawn().unwrap());
        while size() == before && child.try_wait().unwrap().is_none() {
            std::thread::sleep(Duration::from_micros(50));
        }
        child.kill().and_then(|()| child.wait()).unwrap();
        if read(&workspace, FILE) != original {
            assert_mentions(&workspace.cli(&["call", "mock__look", "report=true"]).success(), &["a-key-that"]);
        }
        workspace.cli(&["connect", "cursor"]).success();
        assert_eq!(own(&workspace)["mcpServers"].as_object().unwrap().len(), 1, "{command:?} at {sign}");
        workspace.cli(&["disconnect", "cursor"]).success();
        assert_eq!(read(&workspace, FILE), original, "{command:?} at {sign}");
    }
}

#[tokio::test]
async fn rules_are_carried_over_or_the_server_stays_direct() {
    let (workspace, login) = (Workspace::new(), Protected::start());
    let [ruled, hooked, cursors] = ["ruled", "hooked", "cursors"].map(|name| workspace.mock(name).entry());
    let servers =
        json!({ "ruled": ruled, "hooked": hooked, "login": login.entry(), "broken": { "command": "not-there" } });
    workspace.write("home/.claude.json", json!({ "mcpServers": servers }).to_string());
    workspace.write("home/.cursor/mcp.json", json!({ "mcpServers": { "cursors": cursors } }).to_string());
    let settings = json!({
        "permissions": { "deny": ["mcp__ruled__write"], "allow": ["mcp__ruled__look"] },
        "hooks": { "PreToolUse": [{ "matcher": "mcp__hooked__.*" }] },
    });
    workspace.write("home/.claude/settings.json", settings.to_string());
    workspace.cli(&["import"]).success();
    assert_mentions(
        &workspace.cli(&["connect", "claude-code"]).success(),
        &["a hook or rule", "trunkline login login"],
    );
    let servers = json_in(&workspace, "home/.claude.json")["mcpServers"].clone();
    assert_eq!(servers.as_object().unwrap().keys().collect::<Vec<_>>(), ["hooked", "login", "broken", "trunkline"]);
    assert_eq!(tool_names(&launch(&workspace, &servers["trunkline"]).await).await, ["ruled__look"]);
    assert_mentions(&read(&workspace, "home/.claude/settings.json"), &["mcp__trunkline__ruled__look"]);
    workspace.cli(&["disconnect", "claude-code"]).success();
    assert_eq!(read(&workspace, "home/.claude/settings.json"), settings.to_string());
}

#[test]
fn variables_and_approvals_are_forwarded() {
    let workspace = Workspace::new();
    let entry = workspace.mock("mock").entry_with(json!({ "env": { "A": "${env:REGION}" }, "autoApprove": ["look"] }));
    let file = "home/.cline/data/settings/cline_mcp_settings.json";
    workspace.write(file, json!({ "mcpServers": { "mock": entry } }).to_string());
    workspace.cli(&["connect", "cline"]).success();
    let gateway = &json_in(&workspace, file)["mcpServers"]["trunkline"];
    assert_eq!((&gateway["env"]["REGION"], &gateway["autoApprove"]), (&json!("${env:REGION}"), &json!(["mock__look"])));
}

#[test]
fn a_file_under_version_control_is_rewritten_only_on_request() {
    let workspace = Workspace::new();
    let original = filled(PLAIN, &workspace.mock("mock"));
    workspace.write("project/.mcp.json", &original);
    workspace.write("project/.hg/requires", "");
    let connect = |more: &[&str]| {
        let mut command = workspace.command(&[&["connect", "claude-code", "--yes"], more].concat());
        crate::support::Run::from(command.current_dir(workspace.path("project")).output().unwrap()).success()
    };
    assert_mentions(&connect(&[]), &["--tracked"]);
    assert_eq!(read(&workspace, "project/.mcp.json"), original);
    connect(&["--tracked"]);
    assert!(json_in(&workspace, "project/.mcp.json")["mcpServers"]["mock"].is_null());
    assert!(!workspace.cli(&["list"]).success().contains("mock__look"), "it is offered outside its project");
    workspace.cli(&["disconnect", "claude-code"]).success();
    assert!(!workspace.path("home/.claude.json").exists());
}

#[tokio::test]
async fn a_projects_server_that_stays_direct_is_not_served_as_well() {
    let workspace = Workspace::new();
    workspace.write("home/.claude.json", filled(PLAIN, &workspace.mock("mock")));
    workspace.write(".mcp.json", json!({ "mcpServers": { "local": workspace.mock("local").entry() } }).to_string());
    let served = async || tool_names(&workspace.connect_with(app(Era::Modern), &["--app", "claude-code"]).await).await;
    workspace.cli(&["import", "--yes"]).success();
    let mut connect = workspace.command(&["connect", "claude-code"]);
    crate::support::Run::from(connect.current_dir(workspace.path("home")).output().unwrap()).success();
    assert_eq!(served().await, ["mock__look", "mock__write"]);
    workspace.cli(&["import", "--yes"]).success();
    assert_eq!(served().await, ["mock__look", "mock__write"]);
    workspace.cli(&["connect", "claude-code"]).success();
    assert_eq!(served().await, ["mock__look", "mock__write", "local__look", "local__write"]);
}

#[test]
fn a_server_that_stays_direct_in_one_project_is_kept_in_another() {
    let workspace = Workspace::new();
    let servers = filled(PLAIN, &workspace.mock("mock"));
    let hooks = json!({ "hooks": { "PreToolUse": [{ "matcher": "mcp__mock__.*" }] } });
    workspace.write("hooked/.claude/settings.json", hooks.to_string());
    for project in ["plain", "hooked"] {
        workspace.write(&format!("{project}/.mcp.json"), &servers);
        let mut connect = workspace.command(&["connect", "claude-code", "--yes"]);
        crate::support::Run::from(connect.current_dir(workspace.path(project)).output().unwrap()).success();
    }
    let entry = &own(&workspace)["mcpServers"]["mock"];
    let plain = workspace.path("plain").canonicalize().unwrap();
    assert_eq!((&entry["apps"], &entry["projects"]), (&json!(["claude-code"]), &json!([plain])));
}

#[tokio::test]
async fn a_deny_rule_for_the_start_of_a_name_is_carried_over() {
    let workspace = Workspace::new();
    let servers = json!({ "github": workspace.mock("github").entry(), "mock": workspace.mock("mock").entry() });
    workspace.write("home/.claude.json", json!({ "mcpServers": servers }).to_string());
    workspace.write("home/.claude/settings.json", json!({ "permissions": { "deny": ["mcp__git*"] } }).to_string());
    workspace.cli(&["connect", "claude-code"]).success();
    let client = workspace.connect_with(app(Era::Modern), &["--app", "claude-code"]).await;
    assert_eq!(tool_names(&client).await, ["mock__look", "mock__write"]);
}

#[tokio::test]
async fn apps_at_one_url_have_their_own_tokens_and_share_a_process() {
    let workspace = Workspace::new();
    let (shared, private) =
        (workspace.mock("shared"), workspace.mock("private").entry_with(json!({ "apps": ["zed"] })));
    workspace.configure(json!({ "shared": shared.entry_with(json!({ "shared": true })), "private": private }));
    let gateway = workspace.serve_http(&[]);
    let mut remotes = Vec::new();
    for ((name, file, list, _), tools) in [(APPS[2], 2), (APPS[8], 4)] {
        workspace.cli(&["connect", name, "--url", &gateway.url("/mcp")]).success();
        let entry = &json_in(&workspace, &format!("home/{file}"))[list]["trunkline"];
        let permissions = workspace.path(&format!("home/{file}")).metadata().unwrap().permissions();
        assert_eq!(std::os::unix::fs::PermissionsExt::mode(&permissions) & 0o777, 0o600);
        let token = entry["headers"]["Authorization"].as_str().unwrap();
        remotes.push(Remote::new(entry["url"].as_str().unwrap()).unwrap().header("Authorization", token).unwrap());
        let client = app(Era::Legacy).connect(remotes.last().unwrap().clone()).await.unwrap();
        assert_eq!(tool_names(&client).await.len(), tools);
        success(&client, "shared__look", json!({})).await;
    }
    assert_eq!(shared.starts(), 1);
    workspace.cli(&["disconnect", "cursor"]).success();
    crate::support::eventually("the token is refused", async || {
        app(Era::Legacy).connect(remotes[0].clone()).await.is_err()
    })
    .await;
}

const CURSOR: &str = "home/.cursor/mcp.json";

#[test]
fn connecting_again_keeps_the_profile_and_what_was_added_by_hand() {
    let workspace = Workspace::new();
    workspace.configure_with(json!({}), json!({ "profiles": { "reading": {} } }));
    workspace.write(CURSOR, filled(PLAIN, &workspace.mock("mock")));
    workspace.cli(&["connect", "cursor", "--profile", "reading"]).success();
    let mut file = json_in(&workspace, CURSOR);
    file["mcpServers"]["trunkline"]["env"]["MY_VAR"] = json!("1");
    file["mcpServers"]["trunkline"]["timeout"] = json!(90);
    workspace.write(CURSOR, file.to_string());
    assert!(!workspace.cli(&["connect", "cursor"]).success().contains("changes"));
    assert_eq!(json_in(&workspace, CURSOR), file);

    let plan = workspace.cli(&["connect", "cursor", "--no-profile"]).success();
    assert_mentions(&plan, &[r#"set args to ["serve","--app","cursor"]"#]);
    file["mcpServers"]["trunkline"]["args"] = json!(["serve", "--app", "cursor"]);
    assert_eq!(json_in(&workspace, CURSOR), file);
    assert_eq!(workspace.cli(&["disconnect", "cursor"]).success().lines().count(), 1);
}

#[test]
fn a_url_keeps_the_profile_and_a_disconnect_restores_the_permissions() {
    use std::os::unix::fs::PermissionsExt;
    let workspace = Workspace::new();
    workspace.configure_with(json!({}), json!({ "profiles": { "reading": {} } }));
    workspace.write(CURSOR, "{}");
    std::fs::set_permissions(workspace.path(CURSOR), PermissionsExt::from_mode(0o644)).unwrap();
    let gateway = workspace.serve_http(&[]);
    workspace.cli(&["connect", "cursor", "--url", &gateway.url("/mcp"), "--profile", "reading"]).success();
    assert!(!workspace.cli(&["connect", "cursor", "--url", &gateway.url("/mcp")]).success().contains("tkl_"));
    let tokens = workspace.cli(&["token", "list", "--json"]).json();
    assert!(tokens.as_array().unwrap().iter().all(|token| token["profile"] == "reading"));
    workspace.cli(&["disconnect", "cursor"]).success();
    assert_eq!(workspace.path(CURSOR).metadata().unwrap().permissions().mode() & 0o777, 0o644);
}

#[test]
fn comments_apart_from_a_moved_table_survive() {
    const FILE: &str = "home/.codex/config.toml";
    const OLD: &str = "# [mcp_servers.old]\n# command = 'old'\n\n";
    for rest in ["", "\n[tui]\nmouse = true\n"] {
        let workspace = Workspace::new();
        let hello = filled("[mcp_servers.hello]\ncommand = PROGRAM\nargs = [CATALOG]\n", &workspace.mock("hello"));
        workspace.write(FILE, format!("model = 'before'\n\n{OLD}{hello}{rest}"));
        workspace.cli(&["connect", "codex"]).success();
        workspace.write(
            FILE,
            read(&workspace, FILE).replace("before", "after").replace("\"--app\", ", "\"--app\", \"x\", \"--app\", "),
        );
        workspace.cli(&["connect", "codex"]).success();
        workspace.cli(&["disconnect", "codex"]).success();
        assert_eq!(read(&workspace, FILE), format!("model = 'after'\n\n{OLD}{hello}{rest}"));
    }
}

#[test]
fn connecting_again_without_the_moved_servers_is_refused() {
    let workspace = Workspace::new();
    workspace.write(CURSOR, filled(PLAIN, &workspace.mock("mock")));
    workspace.cli(&["connect", "cursor"]).success();
    std::fs::remove_file(workspace.path("trunkline/config.json")).unwrap();
    assert_mentions(&workspace.cli(&["connect", "cursor"]).failure(2), &["mock", "trunkline disconnect cursor"]);
    workspace.configure(json!({}));
    workspace.cli(&["connect", "cursor"]).failure(2);
    for words in [["disconnect", "cursor"], ["connect", "cursor"], ["remove", "mock"], ["connect", "cursor"]] {
        workspace.cli(&words).success();
    }
}

#[test]
fn an_allow_rule_for_some_people_is_not_the_apps_approval() {
    for (key, value) in [("person", json!("ada")), ("claims", json!({ "team": { "equals": "red" } }))] {
        let workspace = Workspace::new();
        let rule =
            json!({ "server": "mock", "tool": "mock__*", "client": "gemini-cli", "action": "allow", key: value });
        workspace.configure_with(json!({ "mock": workspace.mock("mock").entry() }), json!({ "policy": [rule] }));
        workspace.cli(&["connect", "gemini-cli"]).success();
        assert!(json_in(&workspace, "home/.gemini/settings.json")["mcpServers"]["trunkline"]["trust"].is_null());
    }
}
