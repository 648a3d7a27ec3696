use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use serde_json::{Value, json};

use super::{own, read};
use crate::support::{Workspace, assert_mentions};

fn listed(server: Value, status: &str) -> Value {
    json!({ "server": server, "_meta": { "io.modelcontextprotocol.registry/official": { "status": status } } })
}

fn servers() -> Vec<Value> {
    let package = |version: &str| {
        json!([{
            "registryType": "npm", "identifier": "@example/tides", "version": version, "transport": { "type": "stdio" },
            "packageArguments": [{ "type": "named", "name": "--port", "value": "{port}/${HOME}", "variables": { "port": { "default": "Oslo" } } }],
            "environmentVariables": [{ "name": "LICENCE", "isRequired": true, "isSecret": true }, { "name": "OPTIONAL" }],
        }])
    };
    let remotes = json!([{ "type": "sse", "url": "http://localhost/{team}/sse", "variables": { "team": { "choices": ["red"] } } }]);
    vec![
        listed(json!({ "name": "com.example/tides-mcp", "version": "1.2.3", "packages": package("1.2.3") }), "active"),
        listed(json!({ "name": "com.example/tides-spam", "version": "1", "packages": package("1.0.0") }), "deleted"),
        listed(json!({ "name": "com.example/tides-loose", "version": "1", "packages": package("latest") }), "active"),
        listed(json!({ "name": "com.example/far", "version": "2", "remotes": remotes }), "deprecated"),
    ]
}

/// What a registry answers, with one server to a page.
fn answer(target: &str) -> Option<Value> {
    let url = url::Url::parse(&format!("http://localhost{target}")).unwrap();
    let query = |name: &str| url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned());
    let name_of = |entry: &Value| entry["server"]["name"].as_str().unwrap().to_owned();
    match url.path_segments()?.collect::<Vec<_>>()[..] {
        ["v0.1", "servers"] => {
            let found: Vec<_> =
                servers().into_iter().filter(|it| name_of(it).contains(&query("search").unwrap())).collect();
            let page: usize = query("cursor").map_or(0, |cursor| cursor.parse().unwrap());
            let next = (page + 1 < found.len()).then(|| (page + 1).to_string());
            Some(json!({ "servers": [found.get(page)?], "metadata": { "count": 1, "nextCursor": next } }))
        }
        ["v0.1", "servers", name, "versions", version] => (servers().into_iter()).find(|it| {
            name_of(it).replace('/', "%2F") == name && (version == "latest" || it["server"]["version"] == version)
        }),
        _ => None,
    }
}

fn with_registry() -> Workspace {
    let (listener, workspace) = (TcpListener::bind("127.0.0.1:0").unwrap(), Workspace::new());
    workspace.configure_with(json!({}), json!({ "registry": format!("http://{}", listener.local_addr().unwrap()) }));
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head: Vec<_> =
                BufReader::new(&stream).lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
            let (status, body) =
                answer(head[0].split(' ').nth(1).unwrap()).map_or((404, json!({})), |body| (200, body));
            write!(stream, "HTTP/1.1 {status} -\r\nConnection: close\r\n\r\n{body}").unwrap();
        }
    });
    workspace
}

#[test]
fn a_command_is_added_and_removed_between_the_comments() {
    let workspace = Workspace::new();
    let original = "{\n  // Mine.\n  \"mcpServers\": {\n    \"far\": { \"url\": \"http://localhost\", \"disabled\": true }\n  }\n}\n";
    workspace.write("trunkline/config.json", original);
    let [program, catalog] = workspace.mock("mock").command();
    assert_eq!(workspace.cli(&["add", "mock", "--json", "--", &program, &catalog]).json()["tools"], 2);
    assert_mentions(&workspace.cli(&["add", "mock", "http://localhost"]).failure(2), &["there is a server"]);
    assert_mentions(&workspace.cli(&["remove", "mok"]).failure(2), &["mock"]);
    workspace.cli(&["remove", "mock"]).success();
    assert_eq!(read(&workspace, "trunkline/config.json"), original);
}

#[test]
fn a_search_follows_pages_and_hides_what_is_deleted() {
    let found = with_registry().cli(&["registry", "tides", "--json"]).json();
    let names: Vec<_> = found.as_array().unwrap().iter().map(|server| &server["name"]).collect();
    assert_eq!(names, ["com.example/tides-mcp", "com.example/tides-loose"]);
}

#[test]
fn an_install_is_pinned_asks_first_and_keeps_its_key_apart() {
    let workspace = with_registry();
    let add = |words: &[&str]| workspace.cli(&[&["add", "--no-start"], words].concat());
    assert_mentions(&add(&["com.example/tides-mcp"]).failure(2), &["--set LICENCE="]);
    assert_mentions(
        &add(&["com.example/tides-mcp", "--set", "LICENCE=k3y"]).failure(2),
        &["npx -y @example/tides@1.2.3", "--yes"],
    );
    assert_mentions(&add(&["com.example/tides-loose", "--set", "LICENCE=k3y"]).failure(1), &["no exact version"]);
    assert_mentions(&add(&["com.example/tides-spam"]).failure(2), &["has no"]);
    assert_mentions(&add(&["com.example/far", "--set", "team=blue"]).failure(2), &["one of red"]);
    assert_eq!(own(&workspace)["mcpServers"], json!({}));
    assert!(!add(&["com.example/tides-mcp@1.2.3", "--set", "LICENCE=k3y", "--yes"]).success().contains("k3y"));
    add(&["com.example/far", "--set", "team=red", "--yes"]).success();
    let servers = &own(&workspace)["mcpServers"];
    assert_eq!(servers["tides"]["args"], json!(["-y", "@example/tides@1.2.3", "--port", "Oslo/$${HOME}"]));
    assert_mentions(&servers["tides"]["env"].to_string(), &["${secret:tides/LICENCE"]);
    assert_eq!(servers["tides"]["sandbox"].is_object(), trunkline_gateway::sandbox::check_support(true).is_ok());
    assert_eq!(servers["far"], json!({ "url": "http://localhost/red/sse", "type": "sse" }));
}

#[test]
fn relative_paths_are_made_absolute() {
    let workspace = Workspace::new();
    workspace.write("shop.yaml", "");
    let full = |name: &str| workspace.path("").canonicalize().unwrap().join(name);
    let cases = [
        (&["--", "./srv", "."][..], json!({ "command": full("srv"), "args": ["."] })),
        (&["--", "~/srv"], json!({ "command": "~/srv" })),
        (&["--", "npx @example/srv"], json!({ "command": "npx @example/srv" })),
        (&["--openapi", "shop.yaml"], json!({ "openapi": full("shop.yaml") })),
        (
            &["http://localhost/v2", "--openapi", "http://localhost/shop.yaml"],
            json!({ "url": "http://localhost/v2", "openapi": "http://localhost/shop.yaml" }),
        ),
    ];
    for (words, expected) in cases {
        workspace.cli(&[&["add", "s", "--no-start"], words].concat()).success();
        assert_eq!(own(&workspace)["mcpServers"]["s"], expected);
        workspace.cli(&["remove", "s"]).success();
    }
}

/// What a command that succeeds warns of.
fn warnings(workspace: &Workspace, words: &[&str]) -> String {
    let output = workspace.command(words).output().unwrap();
    assert!(output.status.success());
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn slips_in_an_add_are_named() {
    let workspace = Workspace::new();
    let cases = [
        (&["npx", "-y", "foo"][..], "add s -- npx"),
        (&["node", "server.js"], "add s -- node"),
        (&["-H", "A: b", "--", "srv"], "--env"),
        (&["http://localhost/", "-e", "A=b"], "--header"),
        (&["--openapi", "none.yaml"], "no file"),
    ];
    for (words, advice) in cases {
        assert_mentions(&workspace.cli(&[&["add", "s", "--no-start"], words].concat()).failure(2), &[advice]);
    }
    let add = ["add", "s", "http://localhost/", "--no-start", "-H", "Authorization: Bearer "];
    assert_mentions(&warnings(&workspace, &add), &["Authorization has no key"]);
}

#[test]
fn slips_in_a_token_are_named() {
    let workspace = Workspace::new();
    workspace.configure_with(json!({}), json!({ "profiles": { "reading": {} } }));
    assert_mentions(&workspace.cli(&["token", "create", "a", "--profile", "readng"]).failure(2), &["mean reading"]);
    assert_mentions(&warnings(&workspace, &["token", "create", "a", "--app", "cursr"]), &["meant cursor"]);
    assert_eq!(warnings(&workspace, &["token", "create", "b", "--app", "billing-bot"]), "");
}

#[test]
fn a_later_server_of_the_name_inherits_no_grant() {
    let (workspace, mock) = Workspace::with_mock();
    let grants = || workspace.cli(&["review", "--json"]).json()["grants"].clone();
    workspace.cli(&["list"]).success();
    workspace.cli(&["approve", "mock", "--always"]).success();
    assert_eq!(grants(), json!(["mock"]));
    let policy = json!([{ "tool": "mock__write", "action": "allow" }, { "tool": "mock__look", "action": "deny" }]);
    workspace.configure_with(json!({ "mock": mock.entry() }), json!({ "policy": policy }));
    workspace.cli(&["remove", "mock"]).success();
    assert_eq!(own(&workspace)["trunkline"]["policy"], json!([policy[1]]));
    workspace.configure(json!({ "mock": mock.entry() }));
    assert_eq!(grants(), json!([]));
}
