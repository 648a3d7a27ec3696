use trunkline_protocol::Revision::{self, *};
use trunkline_protocol::{Capabilities, Error, Request, adapt};

use crate::{json, object};

#[test]
fn results_fit_each_revision() {
    let link = r#"{"content":[{"type":"resource_link","name":"n","uri":"a:b"}]}"#;
    let audio = r#"{"content":[{"type":"audio","mimeType":"audio/wav","data":"AA=="}]}"#;
    let embedded =
        r#"{"content":[{"type":"resource","resource":{"uri":"audio:inline","mimeType":"audio/wav","blob":"AA=="}}]}"#;
    let cases: [(_, Revision, _, _); 9] = [
        ("tools/call", V2026_07_28, "{}", r#"{"resultType":"complete"}"#),
        ("tools/list", V2026_07_28, r#"{"ttlMs":5}"#, r#"{"ttlMs":5,"resultType":"complete","cacheScope":"private"}"#),
        ("resources/read", V2026_07_28, r#"{"resultType":"input_required"}"#, r#"{"resultType":"input_required"}"#),
        ("tools/list", V2025_11_25, r#"{"resultType":"complete","ttlMs":5,"x":1}"#, r#"{"x":1}"#),
        ("tools/call", V2025_11_25, r#"{"structuredContent":[1]}"#, r#"{"structuredContent":{"result":[1]}}"#),
        ("tools/call", V2025_06_18, link, link),
        ("tools/call", V2025_03_26, link, r#"{"content":[{"type":"text","text":"Resource n: a:b"}]}"#),
        ("tools/call", V2025_03_26, audio, audio),
        ("tools/call", V2024_11_05, audio, embedded),
    ];
    for (method, revision, given, expected) in cases {
        assert_eq!(adapt::result(method, object(given), revision).to_string(), expected, "{method} in {revision}");
    }
}

#[test]
fn a_legacy_list_keeps_only_object_output_schemas() {
    let tools = json(r#"[{"outputSchema":{"type":"array"},"x":1},{"outputSchema":{"type":"object"}}]"#);
    assert_eq!(adapt::tool_list(&tools).text(), r#"[{"x":1},{"outputSchema":{"type":"object"}}]"#);
}

#[test]
fn retired_codes_reach_no_modern_client() {
    for (given, modern) in [(-32002, -32602), (-32042, -32603), (7, 7)] {
        assert_eq!(adapt::error(Error::new(given, ""), V2026_07_28).code(), modern);
        assert_eq!(adapt::error(Error::new(given, ""), V2025_11_25).code(), given);
    }
}

#[test]
fn the_handshake_converts_both_ways() {
    let greeting = r#"{"capabilities":{"tools":{}},"protocolVersion":"2025-06-18","serverInfo":{"name":"s"}}"#;
    let discovery = adapt::discovery(object(greeting));
    assert_eq!(discovery.get("supportedVersions").unwrap().text(), r#"["2025-06-18"]"#);
    assert_eq!(adapt::initialize_result(discovery, V2025_06_18).to_string(), greeting);
}

#[test]
fn a_question_needs_its_capability() {
    for (declared, method, params, is_admitted) in [
        (r#"{"elicitation":{}}"#, "elicitation/create", "{}", true),
        (r#"{"elicitation":{}}"#, "elicitation/create", r#"{"mode":"url"}"#, false),
        (r#"{"elicitation":{"url":{}}}"#, "elicitation/create", "{}", false),
        (r#"{"sampling":{}}"#, "sampling/createMessage", r#"{"tools":[]}"#, false),
        (r#"{"roots":{}}"#, "roots/list", "{}", true),
        (r#"{"roots":null}"#, "roots/list", "{}", false),
    ] {
        let admitted = Capabilities(json(declared)).admit(&Request::new(method, object(params)));
        assert_eq!(admitted.is_ok(), is_admitted, "{method} {params} to {declared}");
    }
}
