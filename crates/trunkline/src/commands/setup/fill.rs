//! Starting servers once, so that an app's first list comes from the store.

use std::process::ExitCode;

use anyhow::Result;
use futures_util::StreamExt;
use indexmap::IndexMap;
use trunkline_mcp::Error;

use crate::commands::search;
use crate::session::{BareServer, Global};
use crate::terminal::{self, progress::Bar};

/// Package runners install on their first start, and many at once would all miss their time limit.
pub const AT_ONCE: usize = 4;

/// Gives each server's count of tools, or its failure. One that is off, or for another folder, is left out.
pub async fn catalogs(global: &Global, names: &[String]) -> Result<IndexMap<String, Result<usize, Error>>> {
    let mut outcomes = IndexMap::new();
    if names.is_empty() {
        return Ok(outcomes);
    }
    let bare = BareServer::default();
    let ending = global.as_client(&bare, async |local| {
        let state = local.state();
        let wanted: Vec<_> = state.instances.iter().filter(|it| names.contains(&it.upstream.name)).collect();
        let bar = Bar::start("Listing servers");
        let (mut report, total) = (bar.counter(), wanted.len());
        let fills = wanted.into_iter().map(async |it| (it.upstream.name.clone(), it.fill_catalog().await));
        let mut fills = futures_util::stream::iter(fills).buffered(AT_ONCE);
        while let Some((name, outcome)) = fills.next().await {
            match &outcome {
                Ok(tools) => terminal::note(format_args!("{name}: {tools} tools")),
                Err(error) => terminal::note(format_args!("{name} is not available: {error}")),
            }
            outcomes.insert(name, outcome);
            report(outcomes.len() as f64, total as f64);
        }
        drop(bar);
        if outcomes.values().any(Result::is_ok)
            && let Err(error) = search::prepare(local, true).await
        {
            terminal::note(format_args!("Tools are searched by words alone for now: {error}"));
        }
        Ok(ExitCode::SUCCESS)
    });
    anyhow::ensure!(ending.await? == ExitCode::SUCCESS, "interrupted; what was saved stays, so just run this again");
    if outcomes.values().any(Result::is_err) {
        terminal::note("`trunkline doctor` says how to fix a server that is not available.");
    }
    Ok(outcomes)
}
