//! Prints one tool result, with text and an image, as each provider takes it.

use serde_json::{Value, json};
use trunkline_functions::{Call, Format};
use trunkline_protocol::types::{Content, ToolResult};

fn main() {
    let call = Call { id: "call_1".into(), name: "mcp__browser__screenshot".into(), arguments: json!({}).into() };
    let content = vec![Content::text("The start page."), Content::image(b"\x89PNG", "image/png")];
    let result = ToolResult { content, ..ToolResult::default() };
    let all: Value = Format::ALL.into_iter().map(|format| (format.name(), format.result(&call, &result))).collect();
    println!("{all:#}");
}
