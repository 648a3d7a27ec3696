//! Function calling: MCP tools as the declarations of OpenAI, Anthropic and Gemini, and calls and results back.
//!
//! Nothing here does I/O. [`Functions`] makes the round trip; [`Rules`] alone checks or repairs one schema.
//!
//! ```
//! use serde_json::json;
//! use trunkline_functions::{Format, Functions};
//! use trunkline_protocol::types::{Tool, ToolResult};
//!
//! let input_schema = json!({ "type": "object", "properties": { "$top": { "type": "integer" } } });
//! let mut functions = Functions::new(Format::Anthropic);
//! functions.add("mail", &Tool { name: "list".into(), input_schema, ..Tool::default() });
//! assert_eq!(functions.declarations()[0]["name"], "mcp__mail__list");
//!
//! let response = json!({ "content": [
//!     { "type": "tool_use", "id": "1", "name": "mcp__mail__list", "input": { "_top": 3 } },
//! ] });
//! let call = &Format::Anthropic.calls(&response.into())[0];
//! let resolved = functions.resolve(call)?;
//! assert_eq!((resolved.server, resolved.tool), ("mail", "list"));
//! assert_eq!(resolved.arguments.to_string(), r#"{"$top":3}"#);
//!
//! let result = ToolResult { content: vec!["No mail.".into()], ..ToolResult::default() };
//! assert_eq!(Format::Anthropic.result(call, &result)["tool_use_id"], "1");
//! # Ok::<(), trunkline_functions::BadCall>(())
//! ```

#![warn(missing_docs)]

mod calls;
mod format;
mod functions;
mod keywords;
mod names;
mod nullable;
mod repair;
mod results;
mod root;
mod rules;
mod walk;

pub use calls::Call;
pub use format::Format;
pub use functions::{BadCall, Function, Functions, Resolved};
pub use names::{Renames, fit_name};
pub use nullable::resolve_nullable;
pub use repair::Repaired;
pub use results::{content_text, result_text};
pub use rules::{Flaw, Problem, Rules};
pub use walk::{HOLD_LISTED, HOLD_NAMED, HOLD_ONE, each_schema};
