//! What definitions cost a model, in o200k tokens of what it is shown: names, descriptions and input schemas.

use serde::Serialize;
use trunkline_mcp::{Json, Object};
use trunkline_search::count_tokens;

use super::listing::deferred_tools;
use crate::client::Client;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Costs {
    /// Dearest first.
    pub servers: Vec<ServerCost>,
    pub full: usize,
    /// The meta-tools, and the tools marked `alwaysLoad`.
    pub deferred: usize,
    pub deferred_tools: usize,
}

#[derive(Serialize)]
pub struct ServerCost {
    pub name: String,
    pub tools: usize,
    pub tokens: usize,
}

pub fn as_shown(definition: &Object) -> Json {
    let members = ["name", "description", "inputSchema"]
        .into_iter()
        .filter_map(|name| Some((name, definition.get(name)?.canonical())));
    members.collect::<Object>().into()
}

impl Costs {
    /// Blocks while the vocabulary loads.
    pub fn of(client: &Client) -> Costs {
        let (view, cost) = (client.view(), |definition: &Object| count_tokens(as_shown(definition).text()));
        let servers = view.servers.iter().map(|served| ServerCost {
            name: served.instance.upstream.name.clone(),
            tools: 0,
            tokens: 0,
        });
        let mut servers: Vec<ServerCost> = servers.collect();
        let mut listed: Vec<usize> =
            deferred_tools(client, &view).iter().filter_map(Json::as_object).map(|tool| cost(&tool)).collect();
        for (name, route) in &view.tools {
            let (tokens, server) = (cost(&view.listed_tool(name, route.server, &route.to)), &mut servers[route.server]);
            (server.tools, server.tokens) = (server.tools + 1, server.tokens + tokens);
            listed.extend(
                view.servers[route.server].instance.upstream.entry.always_load.has(&route.to.name).then_some(tokens),
            );
        }
        servers.sort_by_key(|server| std::cmp::Reverse(server.tokens));
        Costs {
            full: servers.iter().map(|server| server.tokens).sum(),
            deferred: listed.iter().sum(),
            deferred_tools: listed.len(),
            servers,
        }
    }
}
