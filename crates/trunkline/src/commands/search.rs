use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use serde_json::json;
use trunkline_gateway::Local;
use trunkline_gateway::context::search;

use crate::session::{self, BareServer, Global};
use crate::terminal::{self, progress::Bar};

/// Find tools by what they do
#[derive(Args)]
#[command(after_help = "Examples:\n  trunkline search open a pull request\n  trunkline search --prepare")]
pub struct Search {
    /// What the tool should do, in plain words
    #[arg(required_unless_present = "prepare")]
    query: Vec<String>,
    /// How many tools to show
    #[arg(long, default_value_t = 5, value_name = "N")]
    limit: usize,
    /// Search only this server
    #[arg(long, value_name = "NAME")]
    server: Option<String>,
    /// Download the model that lets a search go by meaning, and index all tools with it
    #[arg(long)]
    prepare: bool,
    #[command(flatten)]
    bare: BareServer,
}

impl Search {
    pub async fn run(self, global: &Global) -> Result<ExitCode> {
        global.as_client(&self.bare, async |local| self.search(local, global.json).await).await
    }

    async fn search(&self, local: &Local, as_json: bool) -> Result<ExitCode> {
        let state = local.state();
        session::chosen(&state, self.server.as_slice())?;
        let has_model = prepare(local, self.prepare).await?;
        if self.query.is_empty() {
            let how = if has_model { "by words and by meaning" } else { "by words alone, as search.model says" };
            terminal::note(format_args!("{} tools can be searched {how}.", state.view().tools.len()));
            return Ok(ExitCode::SUCCESS);
        }
        let found = search::search(&state, &self.query.join(" "), self.server.as_deref(), self.limit).await?;
        if as_json {
            let entry = |hit: &search::Found| {
                let description = hit.tool.definition.str("description");
                json!({ "name": hit.name, "server": hit.server, "tool": hit.tool.name, "score": hit.score, "description": description })
            };
            terminal::print(json!(found.iter().map(entry).collect::<Vec<_>>()))?;
            return Ok(ExitCode::SUCCESS);
        }
        found.iter().try_for_each(|hit| terminal::print(format_args!("{}\n\n", hit.signature(700))))?;
        if found.is_empty() {
            terminal::note("No tool fits.");
        }
        if !has_model && terminal::is_interactive() {
            terminal::note("This search went by words alone. `trunkline search --prepare` adds meaning.");
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Indexes all tools, with progress bars, and tells whether there is a model to search by meaning.
pub async fn prepare(local: &Local, may_download: bool) -> Result<bool> {
    let state = local.state();
    if may_download {
        let bar = Bar::start("Downloading the search model");
        let mut report = bar.counter();
        state.services.meanings.download(move |done, total| report(done as f64, total as f64)).await?;
    }
    let bar = Bar::start("Indexing tools");
    let mut report = bar.counter();
    Ok(search::prepare(&state, |done, total| report(done as f64, total as f64)).await?)
}
