//! A gateway in front of servers that have real definitions and made-up answers.

use std::{env, fs, path::Path};

use anyhow::Result;
use serde_json::{Value, json};
use tempfile::TempDir;
use trunkline_mcp::{Client, Part, Program, Server, types::Tool};

/// A program that uses [`Configured`] is also its servers: given this word and a file, it calls [`serve`].
pub const SERVE: &str = "serve";
/// A superseded server, and one made for scale tests.
const LEFT_OUT: [&str; 2] = ["github-legacy", "lark-all"];

/// A scratch home whose configuration has a server for each catalog.
pub struct Configured {
    pub home: TempDir,
    gateway: String,
}

impl Configured {
    /// `folder` holds `tools/list` results. With no `names`, all of them are used.
    pub fn new(gateway: &str, folder: &Path, names: &[&str], settings: Value) -> Result<Self> {
        let (home, mut servers) = (tempfile::tempdir()?, serde_json::Map::new());
        for file in fs::read_dir(folder)? {
            let path = file?.path().canonicalize()?;
            let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            if !LEFT_OUT.contains(&&*name) && (names.is_empty() || names.contains(&&*name)) {
                servers.insert(name, json!({ "command": env::current_exe()?, "args": [SERVE, path] }));
            }
        }
        servers.sort_keys();
        fs::write(
            home.path().join("config.json"),
            json!({ "mcpServers": servers, "trunkline": settings }).to_string(),
        )?;
        Ok(Self { home, gateway: gateway.to_owned() })
    }

    pub async fn connect(&self) -> Result<Client> {
        Ok(Client::connect(Program::new(&self.gateway).args(["serve"]).envs([("TRUNKLINE_HOME", self.home.path())]))
            .await?)
    }
}

/// Serves one catalog on stdio. `list_issues` gives a hundred issues, and every other tool 400 bytes of prose.
pub async fn serve(catalog: &str) -> Result<()> {
    let issue = |number: usize| {
        let labels = [["bug"], ["idea"], ["question"]][number % 3];
        json!({ "number": number, "title": "Export fails on long names", "labels": labels, "body": crate::text(400) })
    };
    let (server, mut listed) = (Server::new("catalog", "1"), serde_json::from_slice::<Value>(&fs::read(catalog)?)?);
    for mut tool in serde_json::from_value::<Vec<Tool>>(listed["tools"].take())? {
        let answer = if tool.name == "list_issues" {
            (0..100).map(issue).collect::<Value>().to_string()
        } else {
            crate::text(400)
        };
        tool.output_schema = None;
        server.add(Part::tool(tool, move |_| std::future::ready(Ok(answer.clone()))));
    }
    Ok(server.serve_stdio().await?)
}
