//! The benchmark's tools, on rmcp's typed API.

use std::sync::Arc;

use rmcp::{
    Json, ServerHandler,
    handler::server::{
        router::tool::{ToolRoute, ToolRouter},
        wrapper::Parameters,
    },
    model::{CallToolResult, Tool},
    schemars::{self, JsonSchema},
    tool, tool_handler, tool_router,
};
use serde::{Deserialize, Serialize};
use serde_json::json;
use trunkline_bench::{Row, filler, rows, text};

#[derive(Deserialize, JsonSchema)]
struct Terms {
    a: i64,
    b: i64,
}

#[derive(Deserialize, JsonSchema)]
struct Message {
    text: String,
}

#[derive(Deserialize, JsonSchema)]
struct Size {
    bytes: usize,
}

#[derive(Deserialize, JsonSchema)]
struct Count {
    n: usize,
}

#[derive(Serialize, JsonSchema)]
struct Table {
    rows: Vec<Row>,
}

/// Stateless HTTP makes a handler for each request, so the router is built once and shared.
#[derive(Clone)]
pub struct Server(Arc<ToolRouter<Self>>);

#[tool_router]
impl Server {
    pub fn new(fillers: usize) -> serde_json::Result<Self> {
        let mut router = Self::tool_router();
        for index in 0..fillers {
            router.add_route(ToolRoute::new(serde_json::from_value::<Tool>(filler(index))?, String::new));
        }
        Ok(Self(Arc::new(router)))
    }

    /// Adds two integers.
    #[tool(annotations(read_only_hint = true))]
    fn add(&self, Parameters(Terms { a, b }): Parameters<Terms>) -> String {
        (i128::from(a) + i128::from(b)).to_string()
    }

    /// Returns its argument.
    #[tool(annotations(read_only_hint = true))]
    fn echo(&self, Parameters(Message { text }): Parameters<Message>) -> String {
        text
    }

    /// Returns prose of the given length.
    #[tool(annotations(read_only_hint = true))]
    fn text(&self, Parameters(Size { bytes }): Parameters<Size>) -> String {
        text(bytes)
    }

    /// Returns records, as structured content and as text.
    #[tool(annotations(read_only_hint = true))]
    fn rows(&self, Parameters(Count { n }): Parameters<Count>) -> Json<Table> {
        Json(Table { rows: rows(n) })
    }

    /// Returns records as structured content alone.
    #[tool(annotations(read_only_hint = true))]
    fn bare_rows(&self, Parameters(Count { n }): Parameters<Count>) -> CallToolResult {
        let mut result = CallToolResult::success(Vec::new());
        result.structured_content = Some(json!({ "rows": rows(n) }));
        result
    }
}

#[tool_handler(router = self.0)]
impl ServerHandler for Server {}
