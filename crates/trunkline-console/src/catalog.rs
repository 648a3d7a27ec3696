//! The Catalog and Apps pages: what the servers offer, and whose each thing is.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use trunkline_gateway::client::Client;
use trunkline_gateway::context::search;
use trunkline_mcp::{Error, Json, Object};

use crate::api::Answer;

/// A server that takes longer is left out, and the page asks again.
const PATIENCE: Duration = Duration::from_millis(500);
const HITS: usize = 25;

pub async fn list(client: &Client) -> Value {
    let is_whole = tokio::time::timeout(PATIENCE, client.settled_view()).await.is_ok();
    let view = client.view();
    let entry = |kind: &str, server: usize, name: &str, definition: &Object| {
        let (server, definition) = (&view.servers[server].instance.upstream.name, Json::from(definition.clone()));
        // One definition that nests too deep to be read must not take the list with it.
        let definition = definition.parse::<Value>().unwrap_or_else(|_| json!({}));
        json!({ "kind": kind, "server": server, "name": name, "definition": definition })
    };
    let mut entries = Vec::new();
    for (name, route) in &view.tools {
        let mut tool = entry("tool", route.server, name, &route.to.definition);
        (tool["class"], tool["page"]) = (json!(route.to.class), json!(route.to.page()));
        tool["isAppOnly"] = route.to.is_app_only.into();
        entries.push(tool);
    }
    entries.extend(view.prompts.iter().map(|(name, route)| entry("prompt", route.server, name, &route.to.1)));
    for server in 0..view.servers.len() {
        let resources = view.permitted(server, |offer| &offer.resources).map(|it| ("resource", it));
        let templates = view.permitted(server, |offer| &offer.templates).map(|it| ("template", it));
        let all = resources.chain(templates);
        entries
            .extend(all.map(|(kind, (uri, definition))| entry(kind, server, &view.outward(server, uri), definition)));
    }
    json!({ "entries": entries, "isWhole": is_whole })
}

/// The tools that a model would find, in its order.
pub async fn search(client: &Arc<Client>, query: &str) -> Answer {
    let found = search::search(client, query, None, HITS).await.map_err(Error::internal)?;
    Ok(json!({ "names": found.iter().map(|found| &found.name).collect::<Vec<_>>() }))
}
