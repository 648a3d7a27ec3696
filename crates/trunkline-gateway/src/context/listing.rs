//! The list of tools that a model is given. The meta-tools' descriptions are all that it knows of them.

use std::sync::Arc;

use serde_json::{Value, json};
use trunkline_mcp::Json;
use trunkline_search::estimate_tokens;

use super::Budget;
use crate::client::Client;
use crate::config::Discovery;
use crate::upstream::{Health, Instance};
use crate::view::{List, View};

pub const NAMES: [&str; 5] = ["search_tools", "call_read_tool", "call_tool", "read_result", "run_script"];
const SMALL_TOOLS: usize = 40;
/// What a server that is still starting is taken to have.
const USUAL_TOOLS: usize = 10;
const SMALL_TOKENS: usize = 8000;
/// What the five definitions may come to, with room for the estimate to be low.
const LISTED_TOKENS: usize = 800;
const LISTED_BYTES: usize = 3800;
/// Some apps cut a description off here.
const DESCRIPTION_BYTES: usize = 2000;

/// Whether `name` is a meta-tool that this client has.
pub fn is_meta_tool(client: &Client, name: &str) -> bool {
    NAMES.contains(&name)
        && client.audience.reserves(name)
        && !client.setup.policy.denies_meta_tool(name, client.holder())
}

fn definitions(servers: &str) -> [Value; 5] {
    let (text, number) = (json!({ "type": "string" }), json!({ "type": "integer" }));
    let define = |name: &str, is_read_only: bool, description: &str, properties: Value, required: &[&str]| {
        let schema = json!({ "type": "object", "properties": properties, "required": required });
        json!({ "name": name, "description": description, "inputSchema": schema, "annotations": { "readOnlyHint": is_read_only } })
    };
    let call = json!({ "name": text, "arguments": { "type": "object" } });
    let search = format!(
        "Find tools for a task before saying you cannot do it. Query in plain words, e.g. \"create issue\"; an exact tool \
         name gives its full definition; `server` alone lists its tools. Tools are named server__tool. Servers: {servers}"
    );
    let read = "Read a long or still-running result by its res_ handle: from character `offset`, or around matches of the \
                regex `grep`, or through the filter `jq`.";
    let script = "Run an async JavaScript function body to chain, loop over or filter tool calls without their data entering \
                  your context. `await tools.server__tool(args)` gives structured content, else text, and throws on failure. \
                  `return` only what you need. No files or network.";
    [
        define(NAMES[0], true, &search, json!({ "query": text, "server": text, "limit": number }), &[]),
        define(NAMES[1], true, "Run a tool that search_tools marks read-only.", call.clone(), &["name"]),
        define(
            NAMES[2],
            false,
            "Run any other tool found by search_tools. The user may be asked first.",
            call,
            &["name"],
        ),
        define(
            NAMES[3],
            true,
            read,
            json!({ "handle": text, "offset": number, "grep": text, "jq": text }),
            &["handle"],
        ),
        define(NAMES[4], false, script, json!({ "code": text }), &["code"]),
    ]
}

/// Each server with its number of tools, and the first `named` of them.
fn summary(client: &Client, view: &View, named: usize) -> String {
    let mut names = vec![Vec::new(); view.servers.len()];
    for (shown, route) in view.tools.iter().filter(|(_, route)| !route.to.is_app_only) {
        let label = &view.servers[route.server].instance.upstream.label;
        names[route.server].push(shown.strip_prefix(label).and_then(|rest| rest.strip_prefix("__")).unwrap_or(shown));
    }
    let lines = client.instances.iter().filter_map(|instance| {
        let label = &instance.upstream.label;
        Some(match view.index_of(&instance.upstream.name).map(|server| &names[server]) {
            None => label.clone(),
            Some(names) if names.is_empty() => return None,
            Some(names) if names.len() <= named => format!("{label}: {}", names.join(" ")),
            Some(names) => {
                format!("{label} ({}){}{}", names.len(), if named > 0 { ": " } else { "" }, names[..named].join(" "))
            }
        })
    });
    lines.collect::<Vec<_>>().join("; ")
}

/// The five meta-tools, with as many tool names as fit.
pub fn deferred_tools(client: &Client, view: &View) -> Vec<Json> {
    let fits = |servers: &String| {
        let (all, description) =
            definitions(servers).into_iter().fold((String::new(), 0), |(all, longest), definition| {
                (all + &definition.to_string(), definition["description"].as_str().map_or(0, str::len).max(longest))
            });
        estimate_tokens(&all) <= LISTED_TOKENS && all.len() <= LISTED_BYTES && description <= DESCRIPTION_BYTES
    };
    let servers =
        (0..=SMALL_TOOLS).map(|named| summary(client, view, named)).take_while(fits).last().unwrap_or_else(|| {
            let all = summary(client, view, 0);
            let cuts = all.rmatch_indices("; ").map(|(end, _)| end).filter(|end| *end < DESCRIPTION_BYTES);
            cuts.map(|end| format!("{} and more; search with no query lists all", &all[..end]))
                .find(fits)
                .unwrap_or_default()
        });
    definitions(&servers).map(Json::from).into()
}

fn defers(client: &Client, view: &View) -> bool {
    let is_small = || {
        // The choice is for good, and a cold start of many servers has listed few of them by now.
        let is_awaited = |it: &&Arc<Instance>| it.offer().is_none() && matches!(it.health(), Health::Starting);
        view.tools.len() + client.instances.iter().filter(is_awaited).count() * USUAL_TOOLS <= SMALL_TOOLS
            && view.tools.values().map(|route| route.to.estimated_tokens()).sum::<usize>() <= SMALL_TOKENS
    };
    match client.setup.settings.discovery {
        _ if client.audience.is_direct => false,
        Discovery::Auto => {
            !client.context.app.is_some_and(|app| app.searches_tools && view.tools.len() < app.max_tools) && !is_small()
        }
        chosen => chosen == Discovery::Deferred,
    }
}

/// The answer to `tools/list`.
pub fn tool_list<'v>(client: &Client, view: &'v View) -> &'v Json {
    view.listed_tools.get_or_init(|| {
        let context = &client.context;
        let deferred = context.deferred.get_or_init(|| defers(client, view).then(|| deferred_tools(client, view)));
        if context.is_person {
            return view.list(List::Tools).clone();
        }
        let tools = view.tools.iter().filter(|(_, route)| {
            let always = &view.servers[route.server].instance.upstream.entry.always_load;
            // An app finds a tool's page, and lets that page call tools, only through this list.
            deferred.is_none()
                || always.has(&route.to.name)
                || route.to.is_app_only
                || (client.audience.shows_apps && route.to.page().is_some())
        });
        let tools = tools.map(|(name, route)| {
            let mut definition = view.listed_tool(name, route.server, &route.to);
            // Official clients reject a preview or a handle that does not fit the schema.
            if context.direct != Budget::default() {
                definition.remove("outputSchema");
            }
            super::repairs::apply(client, &mut definition);
            Json::from(definition)
        });
        let meta = deferred.clone().unwrap_or_else(|| vec![Json::from(&definitions("")[3])]);
        let meta = meta.into_iter().filter(|tool| {
            tool.at(&["name"])
                .and_then(|name| name.parse::<String>().ok())
                .is_some_and(|name| is_meta_tool(client, &name))
        });
        if deferred.is_some() { meta.chain(tools).collect() } else { tools.chain(meta).collect() }
    })
}
