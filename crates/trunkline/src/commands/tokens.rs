//! `list --tokens`.

use anyhow::Result;
use serde_json::json;
use trunkline_gateway::context::costs::Costs;

use crate::terminal;

pub fn print(costs: &Costs, as_json: bool) -> Result<()> {
    if as_json {
        return Ok(terminal::print(json!(costs))?);
    }
    let row = |name: &str, tools: usize, tokens: usize| {
        vec![name.to_owned(), format!("{tools:>5} tools"), format!("{tokens:>8} tokens")]
    };
    let mut rows: Vec<_> = costs.servers.iter().map(|server| row(&server.name, server.tools, server.tokens)).collect();
    rows.push(row("All listed", costs.servers.iter().map(|server| server.tools).sum(), costs.full));
    rows.push(row("Deferred", costs.deferred_tools, costs.deferred));
    terminal::print_table(0, &rows)?;
    Ok(match costs.full.checked_sub(costs.deferred) {
        Some(saved) => terminal::print(format_args!(
            "Deferring saves {saved} tokens in every request, and each search adds up to 1,500."
        )),
        None => terminal::print("Deferring would cost more than it saves."),
    }?)
}
