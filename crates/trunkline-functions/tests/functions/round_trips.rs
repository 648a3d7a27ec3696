use std::collections::HashSet;

use serde_json::json;
use trunkline_functions::{BadCall, Call, Format, Functions, result_text};
use trunkline_protocol::types::{Content, Tool, ToolResult};

fn tool(name: &str) -> Tool {
    Tool { name: name.into(), input_schema: json!({ "type": "object", "properties": {} }), ..Tool::default() }
}

fn call(name: &str, arguments: &str) -> Call {
    Call { id: "c".into(), name: name.into(), arguments: arguments.into() }
}

#[test]
fn a_call_is_found_resolved_and_answered_in_every_format() {
    let (name, text, object) = ("mcp__s__t", r#"{"a":1}"#, json!({ "a": 1 }));
    let cases = [
        (
            json!({ "choices": [{ "message": { "tool_calls": [{ "id": "c", "function": { "name": name, "arguments": text } }] } }] }),
            json!({ "role": "tool", "tool_call_id": "c", "content": "Error: no" }),
        ),
        (
            json!({ "output": [{ "type": "reasoning" }, { "type": "function_call", "call_id": "c", "name": name, "arguments": text }] }),
            json!({ "type": "function_call_output", "call_id": "c", "output": [{ "type": "input_text", "text": "Error: no" }] }),
        ),
        (
            json!({ "content": [{ "type": "tool_use", "id": "c", "name": name, "input": object }] }),
            json!({ "type": "tool_result", "tool_use_id": "c", "content": [{ "type": "text", "text": "no" }], "is_error": true }),
        ),
        (
            json!({ "candidates": [{ "content": { "parts": [{ "functionCall": { "name": name, "args": object } }] } }] }),
            json!({ "functionResponse": { "name": name, "response": { "error": "no" } } }),
        ),
        (
            json!({ "steps": [{ "type": "function_call", "id": "c", "name": name, "arguments": object }] }),
            json!({ "type": "function_result", "call_id": "c", "name": name, "result": [{ "type": "text", "text": "no" }], "is_error": true }),
        ),
    ];
    let failure = ToolResult { content: vec!["no".into()], is_error: true, ..ToolResult::default() };
    for (format, (response, answer)) in Format::ALL.into_iter().zip(cases) {
        let mut functions = Functions::new(format);
        functions.add("s", &tool("t"));
        let [call] = &format.calls(&response.into())[..] else { panic!("{format:?} has one call") };
        let resolved = functions.resolve(call).unwrap();
        assert_eq!((resolved.server, resolved.tool, &*resolved.arguments.to_string()), ("s", "t", text));
        assert_eq!(format.result(call, &failure), answer);
    }
}

#[test]
fn awkward_names_fit_stay_apart_and_lead_back() {
    let long = |middle: &str| format!("{0}{middle}{0}", "x".repeat(60));
    let (mut functions, mut seen) = (Functions::new(Format::OpenAi), HashSet::new());
    for name in ["a.b", "a_b", "a b", "天气", "地图", &long("1"), &long("2")] {
        let shown = functions.add("s", &tool(name)).name.clone();
        assert!(shown.len() <= 64 && shown.is_ascii() && shown.starts_with("mcp__s__") && seen.insert(shown.clone()));
        assert_eq!(functions.resolve(&call(&shown, "")).unwrap().tool, name);
    }
}

#[test]
fn a_models_mistakes_are_named() {
    let mut functions = Functions::new(Format::OpenAi);
    functions.add_as("t", "s", &tool("t"));
    assert_eq!(functions.resolve(&call("u", "{}")).unwrap_err(), BadCall::UnknownFunction("u".into()));
    for arguments in [r#"{"a":"#, "[1]"] {
        assert_eq!(functions.resolve(&call("t", arguments)).unwrap_err(), BadCall::MalformedArguments("t".into()));
    }
}

#[test]
fn images_go_where_they_are_taken_and_are_named_elsewhere() {
    let content = vec![Content::image(b"x", "image/png"), Content::image(b"x", "image/svg+xml")];
    let result = ToolResult { content, structured_content: Some(json!({ "n": 1 }).into()), ..ToolResult::default() };
    let expected = json!([
        { "type": "text", "text": "[An image (image/svg+xml) that cannot be shown here]\n{\"n\":1}" },
        { "type": "image", "source": { "type": "base64", "media_type": "image/png", "data": "eA==" } },
    ]);
    assert_eq!(Format::Anthropic.result(&call("t", ""), &result)["content"], expected);
    assert!(result_text(&result).starts_with("[An image (image/png)"));
}
