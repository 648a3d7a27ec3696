//! Finding tools, for `search_tools` and for people.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;
use trunkline_mcp::{Caller, Error, ErrorKind, Json, Outcome, text_result};
use trunkline_search::{Document, Index, Meaning, signature};

use super::results::{Results, new_handle};
use crate::client::Client;
use crate::config::Class;
use crate::upstream::Health;
use crate::view::{Tool, View};

/// About 1,500 tokens.
const ANSWER_BYTES: usize = 5000;
const USUAL_HITS: usize = 5;
const MOST_HITS: usize = 25;
/// Loading the model and the stored vectors takes less than this. Making new vectors goes on afterwards.
const FIRST_WAIT: Duration = Duration::from_millis(700);

/// A view's tools, in its order, ready to be searched.
pub struct Searchable {
    index: Index,
    passages: Vec<String>,
    vectors: Mutex<Vec<Vec<f32>>>,
    is_embedding: AtomicBool,
}

pub struct Found {
    pub name: String,
    pub server: String,
    pub tool: Arc<Tool>,
    pub score: f32,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Query {
    pub query: Option<String>,
    pub server: Option<String>,
    #[serde(deserialize_with = "super::meta_tools::count")]
    pub limit: Option<usize>,
}

async fn searchable(view: &Arc<View>) -> io::Result<Arc<Searchable>> {
    let owned = view.clone();
    let build = move || {
        let documents = owned.tools.values().map(|route| {
            Document::tool(
                &owned.servers[route.server].instance.upstream.name,
                &route.to.name,
                &route.to.definition.parse().unwrap_or_default(),
            )
        });
        let documents: Vec<Document> = documents.collect();
        let (passages, vectors) = documents.iter().map(|document| (document.passage().to_owned(), Vec::new())).unzip();
        Arc::new(Searchable {
            index: Index::new(&documents),
            passages,
            vectors: Mutex::new(vectors),
            is_embedding: AtomicBool::new(false),
        })
    };
    Ok(view.searchable.get_or_try_init(|| tokio::task::spawn_blocking(build)).await?.clone())
}

/// Gives every tool its vector, and tells `progress` how many of how many have one. Gives `false` with no model.
pub async fn prepare(client: &Client, mut progress: impl FnMut(usize, usize)) -> io::Result<bool> {
    let (searchable, mut done) = (searchable(&client.settled_view().await).await?, 0);
    let found = |index: usize, vector| {
        searchable.vectors.lock()[index] = vector;
        done += 1;
        progress(done, searchable.passages.len());
    };
    searchable.is_embedding.store(true, Ordering::Relaxed);
    let has_model = client.services.meanings.embed(&searchable.passages, found).await?;
    // The model may be downloaded while the gateway runs.
    searchable.is_embedding.store(has_model, Ordering::Relaxed);
    Ok(has_model)
}

/// The best tools for a query. A tool's exact name comes first.
pub async fn search(client: &Arc<Client>, query: &str, server: Option<&str>, limit: usize) -> io::Result<Vec<Found>> {
    let (view, query) = (client.settled_view().await, &query[..query.floor_char_boundary(2000)]);
    let searchable = searchable(&view).await?;
    if !searchable.is_embedding.load(Ordering::Relaxed) {
        let (client, stopping) = (client.clone(), client.services.stopping.clone());
        let preparing = async move {
            prepare(&client, |_, _| {}).await.inspect_err(|error| tracing::warn!("searching by words alone: {error}"))
        };
        let _ = tokio::time::timeout(FIRST_WAIT, tokio::spawn(stopping.run_until_cancelled_owned(preparing))).await;
    }
    let meaning = client.services.meanings.of_query(query).await;
    let upstream = |index: usize| &view.servers[view.tools[index].server].instance.upstream;
    let admit =
        |index: usize| !view.tools[index].to.is_app_only && server.is_none_or(|name| upstream(index).is_called(name));
    let vectors = searchable.vectors.lock();
    let hits = searchable.index.search(
        query,
        meaning.as_ref().map(|query| Meaning { query, documents: &vectors }),
        limit,
        admit,
    );
    let exact = view.tools.get_index_of(query.trim()).filter(|index| admit(*index));
    let ranked = exact
        .map(|index| (index, 1.0))
        .into_iter()
        .chain(hits.iter().filter(|hit| Some(hit.index) != exact).map(|hit| (hit.index, hit.score)));
    let found = ranked.take(limit).filter_map(|(index, score)| {
        let (name, route) = view.tools.get_index(index)?;
        Some(Found { name: name.clone(), server: upstream(index).name.clone(), tool: route.to.clone(), score })
    });
    Ok(found.collect())
}

impl Found {
    fn definition(&self) -> Value {
        self.tool.definition.parse().unwrap_or_default()
    }

    pub fn signature(&self, bytes: usize) -> String {
        let mark = if self.tool.class == Class::Read { "[read-only] " } else { "" };
        format!("{mark}{}", signature(&self.name, &self.definition(), bytes))
    }
}

/// Answers `search_tools`.
pub async fn answer(client: &Arc<Client>, Query { query, server, limit }: Query, caller: &Caller) -> Outcome {
    let (query, server) = (query.unwrap_or_default(), server.filter(|name| !name.is_empty()));
    if let Some(name) = server.as_ref().filter(|name| !client.instances.iter().any(|it| it.upstream.is_called(name))) {
        return Err(Error::not_sent(crate::unknown(
            "server",
            name,
            client.instances.iter().map(|instance| &instance.upstream.label),
        )));
    }
    let limit = limit.filter(|limit| *limit > 0).unwrap_or(USUAL_HITS).min(MOST_HITS);
    let found = if query.trim().is_empty() {
        Vec::new()
    } else {
        search(client, &query, server.as_deref(), limit).await.map_err(Error::not_sent)?
    };
    let mut text = match &found[..] {
        _ if query.trim().is_empty() => overview(&*client.settled_view().await, server.as_deref()),
        [] => "No tool fits. Try other words, or search with no query to see the servers.".to_owned(),
        [exact, ..] if exact.name == query.trim() => whole_definition(exact, &Results::of(client, caller)).await,
        _ => found
            .iter()
            .map(|hit| hit.signature(ANSWER_BYTES / found.len().max(USUAL_HITS) - 20))
            .collect::<Vec<_>>()
            .join("\n\n"),
    };
    for instance in client.instances.iter().filter(|it| server.as_ref().is_none_or(|name| it.upstream.is_called(name)))
    {
        let state = match instance.health() {
            Health::Failed(error) if error.kind() == ErrorKind::Unauthorized => {
                "needs a login; ask the user to run `trunkline login` for it"
            }
            Health::Failed(_) => "is down, so its tools may be missing or fail; ask the user to run `trunkline doctor`",
            Health::Starting if instance.offer().is_none() => "is still starting, so its tools are not searched yet",
            _ => continue,
        };
        text += &format!("\n\nThe server {} {state}.", instance.upstream.label);
    }
    Ok(text_result(text))
}

/// One server's tool names, or all servers.
fn overview(view: &View, server: Option<&str>) -> String {
    let mut names = vec![Vec::new(); view.servers.len()];
    for (name, route) in view.tools.iter().filter(|(_, route)| !route.to.is_app_only) {
        names[route.server].push(name.as_str());
    }
    let lines = view.servers.iter().zip(names).filter_map(|(served, names)| {
        let upstream = &served.instance.upstream;
        let Some(wanted) = server else { return Some(format!("{} ({} tools)", upstream.label, names.len())) };
        let mut shown = (upstream.is_called(wanted)).then(|| names.join(" "))?;
        if shown.len() > ANSWER_BYTES {
            let (fitting, _) = shown[..shown.floor_char_boundary(ANSWER_BYTES)].rsplit_once(' ').unwrap_or_default();
            shown = format!("{fitting} … (search to find the others)");
        }
        Some(format!("{} has {} tools: {shown}", upstream.label, names.len()))
    });
    lines.collect::<Vec<_>>().join("\n")
}

async fn whole_definition(found: &Found, results: &Results<'_>) -> String {
    let (whole, handle) = (Json::from(found.tool.definition.clone().with("name", found.name.as_str())), new_handle());
    if whole.text().len() > ANSWER_BYTES * 6 / 5
        && results.put(&handle, std::slice::from_ref(&whole), None).await.is_ok()
    {
        let more = format!(
            "The whole definition has {} bytes. read_result gives it, with the handle \"{handle}\".",
            whole.text().len()
        );
        return format!("{}\n\n{more}", found.signature(ANSWER_BYTES - 500));
    }
    whole.to_string()
}
