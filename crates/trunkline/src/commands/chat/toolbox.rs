//! The gateway's tools as the model's functions.

use anyhow::Result;
use trunkline_gateway::context::META_TOOLS;
use trunkline_mcp::Client;
use trunkline_mcp::functions::{Call, Format, Function, Functions};
use trunkline_mcp::types::{Content, ToolResult};

use crate::Misuse;
use crate::terminal::{self, one_line, progress::Bar};

pub struct Toolbox(Functions);

pub fn failure(why: impl ToString) -> ToolResult {
    ToolResult { content: vec![Content::text(why.to_string())], is_error: true, ..ToolResult::default() }
}

impl Toolbox {
    pub async fn of(client: &Client, format: Format) -> Result<Toolbox> {
        let mut functions = Functions::new(format);
        for tool in client.tools().await? {
            // The meta-tools' descriptions mention each other by name. The others begin with their server already.
            let prefix = if META_TOOLS.contains(&tool.name.as_str()) { "" } else { "mcp__" };
            functions.add_as(&format!("{prefix}{}", tool.name), "", &tool);
        }
        match super::super::list::excess(&functions, format) {
            Some(excess) => Err(Misuse(format!("{excess}; set `trunkline.discovery` to \"deferred\"")).into()),
            None => Ok(Toolbox(functions)),
        }
    }

    pub fn functions(&self) -> &[Function] {
        self.0.all()
    }

    /// The tool that a call is for, looking inside a wrapper.
    pub fn label(&self, call: &Call) -> String {
        match self.0.resolve(call) {
            Ok(it) if matches!(it.tool, "call_tool" | "call_read_tool") => {
                it.arguments.str("name").unwrap_or_default().into()
            }
            Ok(it) => it.tool.to_owned(),
            Err(_) => call.name.clone(),
        }
    }

    /// Whatever goes wrong is the model's to read.
    pub async fn run(&self, client: &Client, call: &Call) -> ToolResult {
        let label = one_line(&self.label(call), 80);
        let result = match self.0.resolve(call) {
            Ok(resolved) => {
                terminal::note(one_line(&format!("→ {} {}", resolved.tool, resolved.arguments), terminal::width()));
                let bar = Bar::start(&label);
                client
                    .call(resolved.tool, &resolved.arguments)
                    .on_progress(bar.reporter())
                    .await
                    .unwrap_or_else(failure)
            }
            Err(mistake) => failure(mistake),
        };
        if result.is_error {
            terminal::note(format_args!("✗ {label}: {}", one_line(&result.text(), 500)));
        }
        result
    }
}
