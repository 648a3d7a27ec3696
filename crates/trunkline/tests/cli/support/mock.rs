//! A test's handle to `examples/mock`, whose documentation has the catalog's members and the tools' arguments.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use trunkline_mcp::Era;

use super::Listening;

/// A tool that takes any arguments and has no hints.
pub fn tool(name: &str) -> Value {
    json!({ "name": name, "description": format!("The tool {name}."), "inputSchema": { "type": "object" } })
}

pub fn read_only_tool(name: &str) -> Value {
    merged(tool(name), json!({ "annotations": { "readOnlyHint": true } }))
}

pub(super) fn merged(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

pub struct Mock {
    catalog: PathBuf,
}

impl Mock {
    pub(super) fn new(catalog: PathBuf) -> Mock {
        let tools = [read_only_tool("look"), tool("write")];
        std::fs::write(&catalog, json!({ "tools": tools }).to_string()).unwrap();
        Mock { catalog }
    }

    /// Replaces one member of the catalog. Processes that are running announce the change.
    pub fn set(&self, member: &str, value: Value) -> &Mock {
        let catalog = serde_json::from_slice(&std::fs::read(&self.catalog).unwrap()).unwrap();
        let draft = self.catalog.with_extension("draft");
        std::fs::write(&draft, merged(catalog, json!({ member: value })).to_string()).unwrap();
        std::fs::rename(draft, &self.catalog).unwrap();
        self
    }

    /// Makes it refuse clients of the other era.
    pub fn speak_only(&self, era: Era) -> &Mock {
        self.set("era", json!(if era == Era::Modern { "modern" } else { "legacy" }))
    }

    /// The program and its argument.
    pub fn command(&self) -> [String; 2] {
        let examples = Path::new(env!("CARGO_BIN_EXE_trunkline")).with_file_name("examples");
        let program = examples.join("mock").with_extension(std::env::consts::EXE_EXTENSION);
        assert!(program.exists(), "`cargo test --test` builds no examples; run `cargo build --example mock` first");
        [program.display().to_string(), self.catalog.display().to_string()]
    }

    /// Its entry under `mcpServers`, for stdio.
    pub fn entry(&self) -> Value {
        let [program, catalog] = self.command();
        json!({ "command": program, "args": [catalog] })
    }

    pub fn entry_with(&self, keys: Value) -> Value {
        merged(self.entry(), keys)
    }

    /// Runs it as a remote server, on a free port.
    pub fn serve_http(&self) -> Listening {
        self.serve_http_at("127.0.0.1:0")
    }

    pub fn serve_http_at(&self, address: &str) -> Listening {
        let [program, catalog] = self.command();
        Listening::start(Command::new(program).args([&catalog, address]))
    }

    /// The log's lines for `start`, `cancelled` or a method. Each has `pid`; a request's has `params` and `revision`.
    pub fn log(&self, event: &str) -> Vec<Value> {
        let log = std::fs::read_to_string(self.catalog.with_extension("log")).unwrap_or_default();
        let lines = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        lines.filter(|line| line["event"] == event).collect()
    }

    /// The `name` and `arguments` of each tool call that has reached it.
    pub fn calls(&self) -> Vec<Value> {
        self.log("tools/call").into_iter().map(|mut line| line["params"].take()).collect()
    }

    /// How many of its processes have started.
    pub fn starts(&self) -> usize {
        self.log("start").len()
    }

    /// How many of them are still alive.
    pub fn running(&self) -> usize {
        let life = |start: &Value| File::open(self.catalog.with_extension(start["pid"].to_string())).unwrap();
        self.log("start").iter().filter(|start| life(start).try_lock_shared().is_err()).count()
    }
}
