//! Scripted peers, a server to try them on, and the messages that they share.

pub mod fixture;
pub mod lines;
pub mod web;

use serde_json::{Value, json};
use trunkline_mcp::types::Elicited;
use trunkline_mcp::{Client, ClientBuilder, Era};

pub const MODERN: &str = "2026-07-28";
pub const ERAS: [Era; 2] = [Era::Legacy, Era::Modern];

/// Objects may have more members than expected, and a null expects a member to be absent.
fn fits(actual: &Value, expected: &Value) -> bool {
    match (actual, expected) {
        (Value::Object(_), Value::Object(members)) => members.iter().all(|(name, value)| fits(&actual[name], value)),
        (Value::Array(actual), Value::Array(expected)) => {
            actual.len() == expected.len() && actual.iter().zip(expected).all(|(one, other)| fits(one, other))
        }
        _ => actual == expected,
    }
}

#[track_caller]
pub fn assert_fits(actual: &Value, expected: Value) {
    assert!(fits(actual, &expected), "expected {expected}\n but got {:.2000}", actual.to_string());
}

#[track_caller]
pub fn assert_says(actual: impl ToString, words: &str) {
    assert!(actual.to_string().contains(words), "{words:?} is not in {:.2000}", actual.to_string());
}

pub fn request(id: u64, method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params })
}

pub fn notification(method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "method": format!("notifications/{method}"), "params": params })
}

pub fn answer(request: &Value, result: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": request["id"], "result": result })
}

pub fn refusal(request: &Value, code: i64, data: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": request["id"], "error": { "code": code, "message": "no", "data": data } })
}

pub fn call(id: u64, tool: &str, arguments: Value) -> Value {
    request(id, "tools/call", json!({ "name": tool, "arguments": arguments }))
}

pub fn text(text: &str) -> Value {
    json!({ "content": [{ "type": "text", "text": text }] })
}

fn capabilities() -> Value {
    json!({ "elicitation": { "form": {}, "url": {} }, "extensions": { "io.modelcontextprotocol/tasks": {} } })
}

pub fn initialize(revision: &str) -> Value {
    request(0, "initialize", json!({ "protocolVersion": revision, "capabilities": capabilities() }))
}

pub fn initialized(revision: &str, capabilities: Value) -> Value {
    json!({ "protocolVersion": revision, "capabilities": capabilities, "serverInfo": { "name": "scripted" } })
}

pub fn modern(mut request: Value) -> Value {
    request["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"] = json!(MODERN);
    request["params"]["_meta"]["io.modelcontextprotocol/clientCapabilities"] = capabilities();
    request
}

pub fn accepted() -> Value {
    json!({ "action": "accept", "content": { "name": "Ada" } })
}

/// `request` again, accepting every question of the `input_required` result in `response`.
pub fn retry(mut request: Value, response: &Value) -> Value {
    request["params"]["requestState"] = response["result"]["requestState"].clone();
    for key in response["result"]["inputRequests"].as_object().unwrap().keys() {
        request["params"]["inputResponses"][key] = accepted();
    }
    request
}

/// A client whose person accepts every question, and gives `name` when asked for one.
pub fn person(name: &'static str, era: Era) -> ClientBuilder {
    let form = move || [("name".to_owned(), json!(name))].into_iter().collect();
    Client::builder().prefer(era).on_elicitation(move |_| std::future::ready(Elicited::Accept(form())))
}

/// On a paused clock, time moves on only when every task has done all that it can.
pub async fn settle() {
    tokio::time::sleep(std::time::Duration::from_millis(1)).await;
}
