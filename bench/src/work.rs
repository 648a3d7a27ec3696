//! The requests that the benchmark sends, and the answers that it accepts.

use std::sync::LazyLock;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use trunkline_bench::{filler, rows, small_text, text};

pub const REVISION: &str = "2026-07-28";
const TEXT_BYTES: usize = 1_000_000;
const ROW_COUNT: usize = 10_000;
const TOOL_COUNT: usize = 1_000;

static TEXT: LazyLock<String> = LazyLock::new(|| text(TEXT_BYTES));
static TABLE: LazyLock<Value> = LazyLock::new(|| json!({ "rows": rows(ROW_COUNT) }));
static FILLERS: LazyLock<Vec<Value>> = LazyLock::new(|| (0..TOOL_COUNT).map(filler).collect());

#[derive(Clone, Copy, PartialEq)]
pub enum Work {
    Small,
    Text,
    /// Structured content with the text copy that a typed API adds.
    Rows,
    /// Structured content alone, so that a proxy's cost for it is not blended with its cost for text.
    BareRows,
    List,
}

impl Work {
    pub fn label(self) -> &'static str {
        match self {
            Self::Small => "100 B",
            Self::Text => "1 MB text",
            Self::Rows => "1 MB structured and its text",
            Self::BareRows => "1 MB structured",
            Self::List => "list of 1,000 tools",
        }
    }

    /// How many calls make a round.
    pub fn calls(self) -> usize {
        if self == Self::Small { 5_000 } else { 40 }
    }

    /// How many filler tools the server needs.
    pub fn fillers(self) -> usize {
        if self == Self::List { TOOL_COUNT } else { 0 }
    }

    /// What a server in another language answers with.
    pub fn data(self) -> Value {
        json!({ "text": *TEXT, "table": *TABLE, "fillers": FILLERS[..self.fillers()] })
    }

    pub fn request(self, id: usize) -> Value {
        let call = |name, arguments| ("tools/call", json!({ "name": name, "arguments": arguments }));
        let (method, mut params) = match self {
            Self::Small => call("echo", json!({ "text": small_text(id) })),
            Self::Text => call("text", json!({ "bytes": TEXT_BYTES })),
            Self::Rows => call("rows", json!({ "n": ROW_COUNT })),
            Self::BareRows => call("bare_rows", json!({ "n": ROW_COUNT })),
            Self::List => ("tools/list", json!({})),
        };
        params["_meta"] = json!({
            "io.modelcontextprotocol/protocolVersion": REVISION,
            "io.modelcontextprotocol/clientCapabilities": {},
        });
        json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params })
    }

    /// Fails unless `response` is the whole and right answer to request `id`.
    pub fn check(self, id: usize, response: &Value) -> Result<()> {
        let result = &response["result"];
        let text = result["content"][0]["text"].as_str().unwrap_or_default();
        let has_table = || result["structuredContent"] == *TABLE;
        let right = match self {
            Self::Small => text == small_text(id),
            Self::Text => text == *TEXT,
            Self::Rows => has_table() && serde_json::from_str(text).is_ok_and(|copy: Value| copy == *TABLE),
            Self::BareRows => has_table(),
            Self::List => result["tools"].as_array().is_some_and(|tools| has_fillers(tools)),
        };
        let right = right && response["id"] == id && result["isError"] != true;
        ensure!(right, "wrong answer to request {id}: {:.400}", response.to_string());
        Ok(())
    }
}

fn has_fillers(tools: &[Value]) -> bool {
    let mut listed: Vec<_> =
        tools.iter().filter(|tool| tool["name"].as_str().is_some_and(|name| name.starts_with("find_"))).collect();
    listed.sort_by_key(|tool| tool["name"].as_str());
    let same = |(tool, filler): (&&Value, &Value)| {
        ["name", "description", "inputSchema"].iter().all(|key| tool[key] == filler[key])
    };
    listed.len() == FILLERS.len() && listed.iter().zip(&*FILLERS).all(same)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answer(id: usize, text: &str) -> Value {
        json!({ "id": id, "result": { "content": [{ "type": "text", "text": text }] } })
    }

    #[test]
    fn another_callers_answer_is_refused() {
        assert!(Work::Small.check(7, &answer(7, &small_text(7))).is_ok());
        assert!(Work::Small.check(7, &answer(7, &small_text(8))).is_err());
        assert!(Work::Small.check(7, &answer(8, &small_text(7))).is_err());
    }

    #[test]
    fn a_shortened_answer_is_refused() {
        assert!(Work::Text.check(1, &answer(1, &TEXT[1..])).is_err());
        assert!(Work::Rows.check(1, &json!({ "id": 1, "result": { "structuredContent": *TABLE } })).is_err());
        assert!(Work::List.check(1, &json!({ "id": 1, "result": { "tools": FILLERS[1..] } })).is_err());
    }
}
