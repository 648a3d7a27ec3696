//! Deferred lists, search, and the meta-tools that call.

use serde_json::{Value, json};
use trunkline_mcp::Era;

use crate::support::*;

/// Beside `read_result`, which every list has.
const META_TOOLS: [&str; 4] = ["search_tools", "call_read_tool", "call_tool", "run_script"];

fn described(name: &str, description: &str) -> Value {
    let mut tool = read_only_tool(name);
    tool["description"] = json!(description);
    tool
}

/// One server with `count` tools, two of which can be told from the rest.
fn shop(count: usize, settings: Value) -> (Workspace, Mock) {
    let workspace = Workspace::new();
    let mock = workspace.mock("shop");
    let named = [described("track_parcel", "Say where a parcel is."), tool("refund")];
    let others = (2..count).map(|index| described(&format!("report_{index}"), "Sum up the sales of a region."));
    mock.set("tools", named.into_iter().chain(others).collect());
    workspace.configure_with(json!({ "shop": mock.entry() }), settings);
    (workspace, mock)
}

#[tokio::test]
async fn auto_defers_a_large_catalog_unless_the_app_searches_by_itself() {
    let cases = [(40, &[][..], 41), (41, &[], 5), (41, &["--app", "claude-code"], 42), (200, &["--app", "vscode"], 5)];
    for (count, options, listed) in cases {
        let (workspace, _) = shop(count, json!({ "discovery": "auto" }));
        let client = workspace.connect_with(app(Era::Legacy), options).await;
        assert_eq!(client.tools().await.unwrap().len(), listed, "{count} tools, {options:?}");
    }
}

#[tokio::test]
async fn the_deferred_list_stays_the_same_while_a_new_tool_becomes_findable() {
    let (workspace, mock) = shop(3, json!({ "discovery": "deferred" }));
    let client = workspace.connect(app(Era::Modern)).await;
    let before = client.tools().await.unwrap();
    assert_eq!(tool_names(&client).await, META_TOOLS);
    assert_mentions(before[0].description.as_deref().unwrap(), &["shop: track_parcel refund report_2"]);
    mock.set("tools", json!([read_only_tool("weigh_crate")]));
    let search = async || success(&client, "search_tools", json!({ "query": "weigh crate" })).await;
    eventually("the new tool is found", async || search().await.contains("shop__weigh_crate")).await;
    assert_eq!(client.tools().await.unwrap(), before);
}

#[tokio::test]
async fn tools_marked_always_load_are_listed_beside_the_meta_tools() {
    let (workspace, mock) = shop(3, json!({}));
    let servers = json!({ "shop": mock.entry_with(json!({ "alwaysLoad": ["track_*"] })) });
    workspace.configure_with(servers, json!({ "discovery": "deferred" }));
    assert_eq!(tool_names(&workspace.connect(app(Era::Modern)).await).await[4..], ["shop__track_parcel"]);
}

#[tokio::test]
async fn search_gives_signatures_definitions_overviews_and_the_state_of_servers() {
    let (workspace, mock) = shop(50, json!({}));
    let servers = json!({ "shop": mock.entry(), "gone": { "command": "no-such-program" } });
    workspace.configure_with(servers, json!({ "discovery": "deferred" }));
    let client = workspace.connect(app(Era::Modern)).await;
    let search = async |arguments| success(&client, "search_tools", arguments).await;
    let found = search(json!({ "query": "where is my parcel" })).await;
    assert!(found.starts_with("[read-only] shop__track_parcel"), "{found}");
    assert_mentions(&found, &["The server gone is down"]);
    assert_mentions(&search(json!({ "query": "shop__refund", "server": "shop" })).await, &["\"inputSchema\""]);
    assert_mentions(&search(json!({ "server": "shop" })).await, &["50 tools", "shop__report_49"]);
    assert_mentions(&failure(&client, "search_tools", json!({ "server": "shp" })).await, &["did you mean shop"]);
}

#[test]
fn the_command_line_searches_and_counts_tokens() {
    let (workspace, _) = shop(200, json!({}));
    let found = workspace.cli(&["search", "parcel", "--json", "--limit", "1"]).json();
    assert_eq!(
        [&found[0]["name"], &found[0]["server"], &found[0]["tool"]],
        ["shop__track_parcel", "shop", "track_parcel"]
    );
    let costs = workspace.cli(&["list", "--tokens", "--json"]).json();
    let [full, deferred] = ["full", "deferred"].map(|mode| costs[mode].as_u64().unwrap());
    assert!(deferred < 900 && full > 4000, "{costs}");
    assert_mentions(&workspace.cli(&["search", "--prepare"]).failure(1), &["TRUNKLINE_OFFLINE"]);
}

#[tokio::test]
async fn a_write_cannot_go_through_call_read_tool_and_asks_through_call_tool() {
    for era in ERAS {
        let ((workspace, mock), person) = (shop(3, json!({})), Person::accepting(json!({})));
        let client = workspace.connect(person.app(era)).await;
        let refund = json!({ "name": "shop__refund", "arguments": "{\"text\": \"done\"}" });
        assert_mentions(&failure(&client, "call_read_tool", refund.clone()).await, &["Use call_tool"]);
        assert_eq!((mock.calls().len(), person.asked().len()), (0, 0));
        assert_eq!(success(&client, "call_tool", refund).await, "done");
        assert_eq!((mock.calls().len(), person.asked().len()), (1, 1));
        let slip = failure(&client, "call_tool", json!({ "name": "track_parcels" })).await;
        assert_mentions(&slip, &["did you mean shop__track_parcel"]);
    }
}

#[tokio::test]
async fn a_script_gets_whole_results_and_each_of_its_calls_takes_the_guard() {
    for era in ERAS {
        let ((workspace, mock), person) = (shop(3, json!({ "maxResultChars": 2000 })), Person::declining());
        let client = workspace.connect(person.app(era)).await;
        let code = "const all = await Promise.all([5000, 7000].map(bytes => tools.shop__track_parcel({ bytes })));\n\
                    return all.map(text => text.length)";
        assert_eq!(success(&client, "run_script", json!({ "code": code })).await, "[5000,7000]");
        let code = "await tools.shop__track_parcel({});\nawait tools.shop__refund({})";
        let failed = failure(&client, "run_script", json!({ "code": code })).await;
        assert_mentions(&failed, &["declined", "line 2", "shop__track_parcel"]);
        assert_eq!((mock.calls().len(), person.asked().len()), (3, 1));
        let audit = workspace.cli(&["audit", "--json"]).success();
        assert_eq!(audit.lines().filter(|line| line.contains("\"wrapped\":true")).count(), 4, "{audit}");
    }
}

#[tokio::test]
async fn a_deny_rule_takes_a_meta_tool_away() {
    let settings = json!({ "discovery": "deferred", "policy": [{ "tool": "run_script", "action": "deny" }] });
    let (workspace, _) = shop(3, settings);
    let client = workspace.connect(app(Era::Modern)).await;
    assert_eq!(tool_names(&client).await, META_TOOLS[..3]);
    assert!(client.call("run_script", json!({ "code": "return 1" })).await.is_err());
}

#[tokio::test]
async fn a_models_near_misses_are_understood_or_explained() {
    let workspace = Workspace::new();
    workspace.configure(json!({ "web-shop": workspace.mock("shop").entry() }));
    let client = workspace.connect(app(Era::Modern)).await;
    let script = async |code| success(&client, "run_script", json!({ "code": code })).await;
    assert_eq!(script("return await tools.web_shop__look({ text: 'seen' })").await, "seen");
    assert_mentions(&script("async () => 1").await, &["returned nothing", "`return`"]);
    assert_mentions(&failure(&client, "call_tool", json!({ "name": "read_result" })).await, &["directly"]);
    for limit in [json!("1"), json!(1.0)] {
        let found = success(&client, "search_tools", json!({ "query": "tool", "limit": limit })).await;
        assert_eq!(found.matches("web-shop__").count(), 1, "{found}");
    }
    assert_mentions(&failure(&client, "search_tools", json!({ "limit": -1 })).await, &["-1 is not a whole number"]);
}
