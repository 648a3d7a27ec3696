//! What whole tasks cost a model: `task-tokens GATEWAY CATALOGS`, where CATALOGS is a folder of `tools/list` results.
//!
//! No model takes part. Each task is the shortest sequence of calls that does it, sent through a real gateway to
//! servers that have the real definitions and made-up answers.

use std::{env, path::Path};

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};
use trunkline_bench::catalogs::{self, Configured};
use trunkline_mcp::{Client, types::Tool};
use trunkline_search::count_tokens;

struct Step {
    /// What a model would search for to find the tool.
    query: &'static str,
    tool: &'static str,
    arguments: Value,
}

struct Task {
    name: &'static str,
    /// All of them when empty.
    servers: &'static [&'static str],
    steps: Vec<Step>,
    script: Option<&'static str>,
}

fn tasks() -> [Task; 4] {
    let step = |query, tool, arguments| Step { query, tool, arguments };
    let read = || step("read a text file", "filesystem__read_text_file", json!({ "path": "/notes/plan.md" }));
    let repository = json!({ "repo_path": "/code" });
    [
        Task { name: "Read one file; 21 servers", servers: &[], steps: vec![read()], script: None },
        Task { name: "Read one file; 1 server", servers: &["filesystem"], steps: vec![read()], script: None },
        Task {
            name: "Inspect and commit with four git tools; 1 server",
            servers: &["git"],
            steps: vec![
                step("git working tree status", "git__git_status", repository.clone()),
                step("diff of unstaged changes", "git__git_diff_unstaged", repository),
                step("add files to the staging area", "git__git_add", json!({ "repo_path": "/code", "files": ["a"] })),
                step("git commit", "git__git_commit", json!({ "repo_path": "/code", "message": "Plan" })),
            ],
            script: None,
        },
        Task {
            name: "Count the bugs among 100 issues and post it; 21 servers",
            servers: &[],
            steps: vec![
                step("list issues in a repository", "github__list_issues", json!({ "owner": "o", "repo": "r" })),
                step("post a slack message", "slack__slack_post_message", json!({ "channel_id": "C", "text": "34" })),
            ],
            script: Some(
                "const issues = JSON.parse(await tools.github__list_issues({owner: 'o', repo: 'r'}));\n\
                 const bugs = issues.filter(issue => issue.labels.includes('bug')).length;\n\
                 await tools.slack__slack_post_message({channel_id: 'C', text: String(bugs)});\nreturn bugs;",
            ),
        },
    ]
}

/// A conversation, in which every turn sends all that came before.
struct Conversation {
    client: Client,
    context: usize,
    sent: usize,
}

impl Conversation {
    async fn open(client: Client) -> Result<Self> {
        let shown = |tool: Tool| json!({ "name": tool.name, "description": tool.description, "inputSchema": tool.input_schema });
        let context = client.tools().await?.into_iter().map(|tool| count_tokens(&shown(tool).to_string())).sum();
        Ok(Self { client, context, sent: context })
    }

    async fn call(&mut self, tool: &str, arguments: Value) -> Result<String> {
        let result = self.client.call(tool, &arguments).await?;
        ensure!(!result.is_error, "{tool} failed: {}", result.text());
        self.context += count_tokens(&format!("{tool}{arguments}{}", result.text()));
        self.sent += self.context;
        Ok(result.text())
    }
}

async fn run(task: &Task, mode: &str, gateway: &str, catalogs: &Path) -> Result<String> {
    let discovery = if mode == "full" { "full" } else { "deferred" };
    let labels = json!([{ "server": "*", "labels": [] }]);
    let settings = json!({ "discovery": discovery, "labels": labels, "policy": [{ "tool": "*", "action": "allow" }] });
    let configured = Configured::new(gateway, catalogs, task.servers, settings)?;

    let (mut talk, mut seen) = (Conversation::open(configured.connect().await?).await?, String::new());
    let definitions = talk.context;
    for Step { query, tool, arguments } in &task.steps {
        if mode != "full" && !seen.contains(&format!("{tool}(")) {
            seen += &talk.call("search_tools", json!({ "query": query })).await?;
            ensure!(seen.contains(tool), "{query:?} does not find {tool}");
        }
        match mode {
            "full" => talk.call(tool, arguments.clone()).await?,
            "deferred" => talk.call("call_tool", json!({ "name": tool, "arguments": arguments })).await?,
            _ => continue,
        };
    }
    if let Some(code) = task.script.filter(|_| mode == "script") {
        ensure!(talk.call("run_script", json!({ "code": code })).await? == "34", "the script counts wrongly");
    }
    let row = format!("| {} | {mode} | {definitions} | {} | {} |", task.name, talk.context, talk.sent);
    talk.client.close().await;
    Ok(row)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let [first, catalogs] = &env::args().skip(1).collect::<Vec<_>>()[..] else {
        bail!("usage: task-tokens GATEWAY CATALOGS")
    };
    if first == catalogs::SERVE {
        return catalogs::serve(catalogs).await;
    }
    println!("| Task | Mode | Definitions | Context at the end | Input, all turns |\n|---|---|--:|--:|--:|");
    for task in tasks() {
        for mode in ["full", "deferred"].into_iter().chain(task.script.map(|_| "script")) {
            println!("{}", run(&task, mode, first, Path::new(catalogs)).await?);
        }
    }
    Ok(())
}
