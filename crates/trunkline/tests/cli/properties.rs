//! What must hold for any input, tried on seeded random ones.

use std::collections::BTreeSet;

use proptest::collection::{btree_set, vec};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};
use trunkline_mcp::protocol::names::method;
use trunkline_mcp::{Era, Json, object};

use crate::support::*;

/// The same values on every run. Each case starts processes, so a failure is shown as it is and not shrunk.
fn samples<S: Strategy>(count: usize, strategy: S) -> Vec<S::Value> {
    let mut runner = TestRunner::deterministic();
    (0..count).map(|_| strategy.new_tree(&mut runner).unwrap().current()).collect()
}

/// What may stand between the quotes of a JSON string: escapes of each length, and halves of surrogate pairs.
const SPELLING: &str =
    r#"([a-zé订😀 ]|\\[nt"/\\]|\\\\u|\\u[0-9a-cA-C][0-9a-fA-F]{3}|\\ud[89c][0-9]{2}|\\ud83d\\ude00)"#;

fn spelling(lengths: std::ops::Range<usize>) -> impl Strategy<Value = String> {
    vec(SPELLING, lengths).prop_map(|letters| letters.concat())
}

/// JSON as text, with the spellings that a parse and a rewrite would change.
fn payload() -> impl Strategy<Value = String> {
    let number = r"-?(0|[1-9][0-9]{0,40})(\.[0-9]{1,30})?([eE][+-]?[0-9]{1,4})?";
    let string = spelling(0..8).prop_map(|text| format!("\"{text}\""));
    prop_oneof![string, number, "true|false|null"].prop_recursive(5, 48, 5, |value| {
        let members = vec((spelling(0..4), value.clone()), 0..5).prop_map(|members| {
            // The guard refuses a name that comes twice.
            let numbered =
                members.iter().enumerate().map(|(index, (name, value))| format!("\"{index}{name}\" :\t{value}"));
            format!("{{{} }}", numbered.collect::<Vec<_>>().join(","))
        });
        prop_oneof![vec(value, 0..5).prop_map(|elements| format!("[ {}]", elements.join(", "))), members]
    })
}

#[tokio::test]
async fn any_payload_passes_the_gateway_unchanged_both_ways() {
    let payloads = samples(100, payload());
    for (client_era, server_era) in ERAS.into_iter().flat_map(|client| ERAS.map(|server| (client, server))) {
        let (workspace, mock) = Workspace::with_mock();
        mock.speak_only(server_era);
        let gateway = workspace.serve_http(&[]);
        for client in [workspace.connect(app(client_era)).await, gateway.connect(app(client_era)).await] {
            for payload in &payloads {
                // The mock answers with its argument `result`, so the payload travels there and back.
                let text =
                    format!(r#"{{"result":{{"content":[],"structuredContent":{{"a":{payload}}},"later":{payload}}}}}"#);
                let params = object! { "name" => "mock__write", "arguments" => Json::from_text(text).unwrap() };
                let result = client.request(method::CALL_TOOL, params).await.unwrap();
                for path in [&["structuredContent", "a"][..], &["later"]] {
                    assert_eq!(result.at(path).as_ref().map(Json::text), Some(&**payload), "{result}");
                }
            }
        }
    }
}

#[tokio::test]
async fn every_tool_gets_a_name_of_its_own_that_leads_to_it() {
    // Few letters, so that names often differ only in what an alias drops or in where `__` falls.
    let tools = btree_set(r"(a|b|_|__|\.|é|e| |订){1,3}|x{44}[ab]x{20}|[ab]__[ab]|call_tool|read_result", 1..12);
    let servers =
        proptest::collection::btree_map(r"(a|b|a__b|a_|a\.b|a b|é|e|x{30}[ab])", (tools, any::<bool>()), 2..5);
    for servers in samples(12, servers) {
        let workspace = Workspace::new();
        let entries = servers.iter().enumerate().map(|(index, (server, (tools, prefix)))| {
            let mock = workspace.mock(&index.to_string());
            mock.set("tools", tools.iter().map(|name| read_only_tool(name)).collect());
            (server, mock.entry_with(json!({ "prefix": prefix, "env": { "SERVER": server } })))
        });
        workspace.configure(entries.collect());
        let wanted: BTreeSet<_> = servers
            .iter()
            .flat_map(|(server, (tools, _))| tools.iter().map(move |tool| format!("{server}/{tool}")))
            .collect();
        let client = workspace.connect(app(Era::Modern)).await;
        eventually(&format!("all of {servers:?} is listed"), async || tool_names(&client).await.len() == wanted.len())
            .await;
        let mut reached = BTreeSet::new();
        for name in tool_names(&client).await {
            let report = report(&client, &name).await;
            let [server, tool] = [&report["env"]["SERVER"], &report["tool"]].map(|it| it.as_str().unwrap());
            let is_safe = name.len() <= 46 && name.chars().all(|it| it.is_ascii_alphanumeric() || "_-".contains(it));
            assert!(is_safe || (name == tool && !servers[server].1), "{name:?} in {servers:?}");
            reached.insert(format!("{server}/{tool}"));
        }
        assert_eq!(reached, wanted);
    }
}

#[tokio::test]
async fn pages_add_up_to_the_whole_for_any_text() {
    // Some texts span several stored pieces, so that escapes fall across the cuts.
    let texts = vec((spelling(5..40), prop_oneof![6000..12_000usize, 260_000..600_000usize]), 4);
    for (limit, texts) in samples(4, (4000..30_000usize, texts)) {
        let (workspace, mock) = Workspace::with_mock();
        workspace.configure_with(json!({ "mock": mock.entry() }), json!({ "maxResultChars": limit }));
        let client = workspace.connect(app(Era::Modern)).await;
        for (unit, bytes) in &texts {
            let text =
                Json::from_text(format!("\"{}{}\"", unit.repeat(bytes / unit.len()), "x".repeat(limit))).unwrap();
            let whole: String = text.parse().unwrap();
            let handle = handle_in(&client.call("mock__look", object! { "text" => text }).await.unwrap().text());
            let (mut rest, mut offset) = (whole.as_str(), 0);
            while !rest.is_empty() {
                let answer = success(&client, "read_result", json!({ "handle": handle, "offset": offset })).await;
                let (page, _) = answer.rsplit_once("\n[Characters").unwrap();
                assert!(!page.is_empty() && answer.chars().count() <= limit, "{unit} at {offset}");
                rest = rest.strip_prefix(page).unwrap_or_else(|| panic!("{unit} differs at {offset}"));
                offset += page.chars().count();
            }
        }
        assert_eq!(report(&client, "mock__look").await["calls"], texts.len() + 1, "no tool ran twice");
    }
}

const TOOLS: [&str; 5] = ["look", "write", "delete_all", "send-mail", "odd name"];

fn rule() -> impl Strategy<Value = Value> {
    let scopes = vec![
        json!({ "server": "mock" }),
        json!({ "client": "zed" }),
        json!({ "class": "read" }),
        json!({ "class": "write" }),
        json!({ "arguments": { "amount": { "min": 5 } } }),
        json!({ "arguments": { "amount": { "not": { "equals": 1 } } } }),
    ];
    let patterns = [&TOOLS[..], &["*", "mock__*", "mock__write", "*_all", "call_*", "run_script"]].concat();
    (select(scopes), select(patterns), select(&["allow", "ask", "deny"][..])).prop_map(|(mut rule, tool, action)| {
        (rule["tool"], rule["action"]) = (json!(tool), json!(action));
        rule
    })
}

#[tokio::test]
async fn no_route_runs_what_a_direct_call_would_not() {
    let hints =
        vec![json!({}), json!({ "readOnlyHint": true }), json!({ "readOnlyHint": false, "destructiveHint": true })];
    let mut outcomes = BTreeSet::new();
    for (policy, hints, amounts) in
        samples(20, (vec(rule(), 0..6), vec(select(hints), TOOLS.len()), vec(0..12, TOOLS.len())))
    {
        let (workspace, mock) = Workspace::with_mock();
        let schema = json!({ "type": "object", "properties": { "amount": { "maximum": 10 } } });
        let define = |(name, hints)| json!({ "name": name, "inputSchema": schema, "annotations": hints });
        mock.set("tools", TOOLS.iter().zip(&hints).map(define).collect());
        // Denied tools are not listed, so their names are learnt first.
        let names = tool_names(&workspace.connect(app(Era::Modern)).await).await;
        workspace.configure_with(json!({ "mock": mock.entry() }), json!({ "policy": policy }));
        let client = workspace.connect_with(app(Era::Modern), &["--app", "zed"]).await;
        let runs = async |tool: &str, arguments: &Value| {
            let before = mock.calls().len();
            let _ = client.call(tool, arguments).await;
            mock.calls().len() > before
        };
        for ((name, hints), amount) in names.iter().zip(&hints).zip(amounts) {
            let arguments = json!({ "amount": amount });
            let runs_directly = runs(name, &arguments).await;
            let routes = [
                ("call_tool", json!({ "name": name, "arguments": arguments })),
                ("call_tool", json!({ "name": name, "arguments": arguments.to_string() })),
                ("call_read_tool", json!({ "name": name, "arguments": arguments })),
                ("run_script", json!({ "code": format!("await tools.{}({arguments})", name.replace('-', "_")) })),
            ];
            for (route, wrapped) in routes {
                let may_run = runs_directly && (route != "call_read_tool" || hints["readOnlyHint"] == true);
                let has_run = runs(route, &wrapped).await;
                assert!(may_run || !has_run, "{route} ran {wrapped} with {hints} under {policy:?}");
                outcomes.insert((route, runs_directly, has_run));
            }
        }
    }
    assert_eq!(outcomes.len(), 9, "each route must be seen to run, to be stricter, and to refuse alike: {outcomes:?}");
}
