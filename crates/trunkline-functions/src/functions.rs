//! The tools of several servers as the functions of one request.

use std::collections::HashMap;
use std::fmt;

use serde_json::Value;
use trunkline_protocol::types::Tool;
use trunkline_protocol::{Json, Object};

use crate::{Call, Format, Renames, fit_name};

/// A tool as a provider is told of it.
#[derive(Clone, Debug)]
pub struct Function {
    /// The name that the model calls.
    pub name: String,
    /// The tool's description, or else its title or name.
    pub description: String,
    /// The repaired input schema.
    pub parameters: Value,
    server: String,
    tool: String,
    renames: Renames,
}

/// Declares tools in one format, and remembers how to get back to them.
#[derive(Clone, Debug)]
pub struct Functions {
    format: Format,
    all: Vec<Function>,
    by_name: HashMap<String, usize>,
}

/// A model's call, as MCP's `tools/call` needs it.
#[derive(Clone, Debug)]
pub struct Resolved<'a> {
    /// The server that the tool was added with.
    pub server: &'a str,
    /// The server's own name for the tool.
    pub tool: &'a str,
    /// The arguments, with the repairs undone.
    pub arguments: Object,
}

/// A model's mistake. Its text is meant to go back to the model as the call's result.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BadCall {
    /// No function has this name.
    UnknownFunction(String),
    /// The arguments to this function are not a JSON object.
    MalformedArguments(String),
}

impl fmt::Display for BadCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            BadCall::UnknownFunction(name) => write!(f, "There is no function {name:?}. Use one that was declared."),
            BadCall::MalformedArguments(name) => {
                write!(f, "{name} was not run, because its arguments are not a complete JSON object. Send them again.")
            }
        }
    }
}

impl std::error::Error for BadCall {}

impl Functions {
    /// No functions yet.
    pub fn new(format: Format) -> Functions {
        Functions { format, all: Vec::new(), by_name: HashMap::new() }
    }

    /// Adds a tool as `mcp__server__tool`, or as near to that as the format allows.
    pub fn add(&mut self, server: &str, tool: &Tool) -> &Function {
        self.add_as(&format!("mcp__{server}__{}", tool.name), server, tool)
    }

    /// Adds a tool under a name of your choice, or as near to it as the format allows.
    pub fn add_as(&mut self, name: &str, server: &str, tool: &Tool) -> &Function {
        // Gemini's names cannot begin with a digit.
        let start = if name.starts_with(|first: char| first.is_ascii_digit() || first == '-') { "_" } else { "" };
        let name = fit_name(&format!("{start}{name}"), self.format.longest_name(), |it| self.by_name.contains_key(it));
        let repaired = self.format.rules().repair(tool.input_schema.clone());
        self.by_name.insert(name.clone(), self.all.len());
        self.all.push(Function {
            name,
            description: tool.description.as_ref().or(tool.title.as_ref()).unwrap_or(&tool.name).clone(),
            parameters: repaired.schema,
            server: server.to_owned(),
            tool: tool.name.clone(),
            renames: repaired.renames,
        });
        &self.all[self.all.len() - 1]
    }

    /// The functions, in the order they were added. [`Format::most_functions`] says how many a request may have.
    pub fn all(&self) -> &[Function] {
        &self.all
    }

    /// The value of a request's `tools`.
    pub fn declarations(&self) -> Value {
        self.format.declare(&self.all)
    }

    /// The server, tool and arguments that a call means.
    pub fn resolve(&self, call: &Call) -> Result<Resolved<'_>, BadCall> {
        let index = self.by_name.get(&call.name).ok_or_else(|| BadCall::UnknownFunction(call.name.clone()))?;
        let Function { server, tool, renames, .. } = &self.all[*index];
        let arguments = match call.arguments.as_str() {
            Some(text) if text.trim().is_empty() => Some(Object::new()),
            Some(text) => Json::from_text(text.trim()).ok().and_then(|json| json.as_object()),
            None if call.arguments.is_null() => Some(Object::new()),
            None => call.arguments.as_object(),
        };
        let arguments = arguments.ok_or_else(|| BadCall::MalformedArguments(call.name.clone()))?;
        Ok(Resolved { server, tool, arguments: renames.undo(&arguments) })
    }
}
