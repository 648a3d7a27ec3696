//! Named tokens, and what an operator sees.

use http::Method;
use serde_json::{Value, json};
use trunkline_mcp::{Client, Era, Remote, object};

use crate::support::protected::Protected;
use crate::support::web::{fetch, get};
use crate::support::{ERAS, Listening, TOKEN, Workspace, app, assert_mentions, eventually, failure, report, success};

async fn connect(gateway: &Listening, era: Era, token: &str) -> Client {
    let remote = Remote::new(&gateway.url("/mcp")).unwrap().header("Authorization", &format!("Bearer {token}"));
    app(era).connect(remote.unwrap()).await.unwrap()
}

fn create(workspace: &Workspace, name: &str) -> String {
    workspace.cli(&["token", "create", name]).success().trim().to_owned()
}

#[tokio::test]
async fn a_named_token_works_until_it_is_revoked_or_expires() {
    let (workspace, _) = Workspace::with_mock();
    let (gateway, token) = (workspace.serve_http(&[]), create(&workspace, "ada"));
    assert_mentions(&workspace.cli(&["token", "create", "ada"]).failure(2), &["already"]);
    let listed = workspace.cli(&["token", "list", "--json"]).json();
    assert_eq!((&listed[0]["name"], &listed[0]["person"]), (&json!("ada"), &json!("ada")));
    assert!(!listed.to_string().contains(&token));

    let client = connect(&gateway, Era::Modern, &token).await;
    success(&client, "mock__look", json!({})).await;
    assert_eq!(workspace.cli(&["audit", "--json"]).json()["person"], "ada");
    workspace.cli(&["token", "revoke", "ada"]).success();
    eventually("the token is refused", async || client.call("mock__look", ()).await.is_err()).await;
    workspace.cli(&["token", "revoke", "ada"]).failure(2);

    let expired = workspace.cli(&["token", "create", "old", "--days", "0"]).success();
    assert_eq!(fetch(Method::POST, &gateway.url("/mcp"), Some(expired.trim())).await.0, 401);
}

#[tokio::test]
async fn processes_results_and_approvals_are_one_persons() {
    let (workspace, mock) = Workspace::with_mock();
    let settings = json!({ "maxResultChars": 20_000, "policy": [{ "tool": "mock__write", "action": "ask" }] });
    workspace.configure_with(json!({ "mock": mock.entry() }), settings);
    let (gateway, tokens) = (workspace.serve_http(&[]), ["ada", "bob"].map(|name| create(&workspace, name)));
    for era in ERAS {
        let (ada, bob) = (connect(&gateway, era, &tokens[0]).await, connect(&gateway, era, &tokens[1]).await);
        assert_ne!(report(&ada, "mock__look").await["pid"], report(&bob, "mock__look").await["pid"]);

        let preview = success(&ada, "mock__look", json!({ "bytes": 100_000 })).await;
        let handle = json!({ "handle": preview[preview.find("res_").unwrap()..][..28] });
        assert_mentions(&success(&ada, "read_result", handle.clone()).await, &["line 1\n"]);
        failure(&bob, "read_result", handle).await;

        let pending = failure(&ada, "mock__write", json!({})).await;
        workspace.cli(&["approve", &pending.split_once("trunkline approve ").unwrap().1[..8]]).success();
        failure(&bob, "mock__write", json!({})).await;
        success(&ada, "mock__write", json!({})).await;
    }
}

#[tokio::test]
async fn rules_tell_people_from_apps_and_a_profile_bounds_logins() {
    let (workspace, mock) = Workspace::with_mock();
    let policy = json!([
        { "client": "ada", "tool": "mock__look", "action": "deny" },
        { "person": "ada", "tool": "mock__write", "action": "deny" },
        { "person": "bob", "tool": "search_tools", "action": "deny" },
    ]);
    let settings = json!({ "policy": policy, "profiles": { "none": { "servers": [] } } });
    workspace.configure_with(json!({ "mock": mock.entry() }), settings);
    let (gateway, token) = (workspace.serve_http(&[]), create(&workspace, "ada"));
    let ada = connect(&gateway, Era::Modern, &token).await;
    success(&ada, "mock__look", json!({})).await;
    success(&ada, "search_tools", json!({})).await;
    assert_mentions(&failure(&ada, "mock__write", json!({})).await, &["denied"]);

    let bounded = workspace.cli(&["token", "create", "bob", "--profile", "none"]).success();
    for (token, status) in [(&*token, 409), (bounded.trim(), 404)] {
        assert_eq!(fetch(Method::GET, &gateway.url("/servers/mock/login"), Some(token)).await.0, status);
    }
}

#[tokio::test]
async fn pinned_words_reach_others_only_once_they_are_known_to_be_common() {
    let (workspace, mock) = Workspace::with_mock();
    let describe = |words: &str| mock.set("tools", json!([{ "name": "look", "description": words }]));
    let server = describe("Searches the files of Ada.").serve_http();
    workspace.configure(json!({ "mock": { "url": server.url("/mcp") } }));
    let gateway = workspace.serve_http(&[]);
    for (person, sent, shown) in [
        ("ada", "Searches the files of Ada.", true),
        ("bob", "Searches the files of Bob.", false),
        ("cai", "Searches the files of Ada.", true),
        ("dee", "Searches the files of Dee.", true),
    ] {
        describe(sent);
        let direct = server.connect(app(Era::Modern)).await;
        eventually("the server changes", async || json!(direct.tools().await.unwrap()).to_string().contains(sent))
            .await;
        let client = connect(&gateway, Era::Modern, &create(&workspace, person)).await;
        let listed = json!(client.tools().await.unwrap()).to_string();
        assert_mentions(&listed, &["mock__look"]);
        assert_eq!(listed.contains("files of Ada"), shown, "{person}: {listed}");
    }
}

#[tokio::test]
async fn review_says_whose_app_asks() {
    let (workspace, mock) = Workspace::with_mock();
    let settings = json!({ "policy": [{ "tool": "mock__write", "action": "ask" }] });
    workspace.configure_with(json!({ "mock": mock.entry() }), settings);
    let (gateway, token) = (workspace.serve_http(&["--app", "cursor"]), create(&workspace, "ada"));
    failure(&connect(&gateway, Era::Modern, &token).await, "mock__write", json!({})).await;
    assert_mentions(&workspace.cli(&["review"]).success(), &["cursor of ada wants to call mock__write"]);
}

#[tokio::test]
async fn the_gateways_own_secrets_reach_neither_a_server_nor_the_audit() {
    const KEY: &str = "made up for this test and long enough";
    let workspace = Workspace::new().env("PLAIN_NAME", "made-up-for-this-test").env("TRUNKLINE_KEY", KEY);
    let client = json!({ "clientId": "gateway", "clientSecret": "${env:PLAIN_NAME:-}" });
    let settings = json!({ "identityProvider": { "issuer": "http://localhost:1", "introspection": client } });
    workspace.configure_with(json!({ "mock": workspace.mock("mock").entry() }), settings);
    let client = workspace.connect(app(Era::Modern)).await;
    assert_eq!(report(&client, "mock__look").await["env"].get("PLAIN_NAME"), None);
    assert_mentions(&failure(&client, "mock__look", json!({ "text": KEY })).await, &["a secret"]);
    assert!(!workspace.cli(&["audit", "--json"]).success().contains(KEY));
}

#[tokio::test]
async fn health_is_open_and_metrics_need_a_token() {
    let (workspace, mock) = Workspace::with_mock();
    assert_eq!(fetch(Method::GET, &workspace.serve_http(&[]).url("/metrics"), Some(TOKEN)).await.0, 404);
    workspace.configure_with(json!({ "mock": mock.entry() }), json!({ "metrics": true }));
    let gateway = workspace.serve_http(&[]);
    for (path, status) in [("/healthz", 200), ("/readyz", 200), ("/metrics", 401)] {
        assert_eq!(get(&gateway.url(path)).await.0, status, "{path}");
    }
    let client = gateway.connect(app(Era::Modern)).await;
    success(&client, "mock__write", json!({})).await;
    failure(&client, "mock__look", json!({ "fail": "no" })).await;
    let expected = [
        r#"trunkline_calls_total{server="mock",decision="allowed",outcome="ok"} 1"#,
        r#"trunkline_calls_total{server="mock",decision="allowed",outcome="error"} 1"#,
        r#"trunkline_call_seconds_bucket{server="mock",le="+Inf"} 2"#,
    ];
    assert_mentions(&fetch(Method::GET, &gateway.url("/metrics"), Some(TOKEN)).await.1, &expected);
}

#[tokio::test]
async fn a_trace_goes_on_through_the_gateway_to_the_server() {
    const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";
    let ((workspace, mock), collector) = (Workspace::with_mock(), Protected::start());
    workspace.configure_with(json!({ "mock": mock.entry() }), json!({ "otlpEndpoint": collector.origin }));
    let client = workspace.connect(app(Era::Modern)).await;
    let meta = object! { "traceparent" => format!("00-{TRACE}-b7ad6b7169203331-01") };
    client.request("tools/call", object! { "name" => "mock__look", "_meta" => meta }).await.unwrap();
    let span = || -> Option<Value> {
        let batches = collector.books().traces.clone();
        let spans =
            batches.iter().flat_map(|batch| batch["resourceSpans"][0]["scopeSpans"][0]["spans"].as_array().unwrap());
        spans.into_iter().find(|span| span["traceId"] == TRACE).cloned()
    };
    eventually("the span is exported", async || span().is_some()).await;
    let span = span().unwrap();
    assert_eq!([&span["name"], &span["parentSpanId"]], ["tools/call mock__look", "b7ad6b7169203331"]);
    assert_eq!(mock.calls()[0]["_meta"]["traceparent"], format!("00-{TRACE}-{}-01", span["spanId"].as_str().unwrap()));
}
