//! The MCP Registry, and any other that has its interface.

mod install;
mod types;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;
use serde::de::DeserializeOwned;
use serde_json::json;
use trunkline_gateway::config::Editor;
use url::Url;

pub use self::install::{Answers, install};
use self::types::{Listed, Page, Server};
use super::own::Own;
use crate::session::Global;
use crate::{Misuse, terminal};

const PUBLIC: &str = "https://registry.modelcontextprotocol.io";
const PATIENCE: Duration = Duration::from_secs(30);
const LARGEST_PAGE: usize = 10 << 20;
/// A registry that keeps naming a next page must not keep us for ever.
const MOST_PAGES: usize = 50;

/// Find servers by name in the MCP Registry
#[derive(Args)]
#[command(after_help = "Examples:\n  trunkline registry weather\n  trunkline add com.example/weather")]
pub struct Search {
    /// A part of the name
    query: String,
    /// How many servers to show
    #[arg(long, default_value_t = 20, value_name = "N")]
    limit: usize,
    #[command(flatten)]
    place: Place,
}

#[derive(Args)]
pub struct Place {
    /// The registry to ask, in place of the `registry` setting or the public one
    #[arg(long, value_name = "URL")]
    registry: Option<String>,
}

pub struct Registry(Url);

impl Search {
    pub async fn run(self, global: &Global) -> Result<ExitCode> {
        let found = self.place.open(&Own::open(global)?)?.search(&self.query, self.limit).await?;
        if global.json {
            let entry = |it: &Listed| {
                let Server { name, version, description, .. } = &it.server;
                json!({ "name": name, "version": version, "description": description, "status": it.status() })
            };
            terminal::print(json!(found.iter().map(entry).collect::<Vec<_>>()))?;
        } else if found.is_empty() {
            terminal::note("No server has that in its name. The registry searches names only, so try one short word.");
        } else {
            let row = |it: &Listed| {
                let mark = if it.status() == "deprecated" { " (deprecated)" } else { "" };
                vec![it.server.name.clone(), format!("{}{mark}", it.server.version), it.server.description.clone()]
            };
            terminal::print_table(0, &found.iter().map(row).collect::<Vec<_>>())?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl Place {
    pub fn open(&self, own: &Own) -> Result<Registry> {
        let given = self.registry.clone().or(Editor::open(&own.file)?.before.settings()?.registry);
        let given = given.as_deref().unwrap_or(PUBLIC);
        let url = Url::parse(given).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| Misuse(format!("{given:?} is not the URL of a registry")))?;
        if trunkline_gateway::home::is_offline() && !url.host_str().is_some_and(trunkline_mcp::is_loopback) {
            return Err(Misuse("the registry is not asked while TRUNKLINE_OFFLINE is set".to_owned()).into());
        }
        Ok(Registry(url))
    }
}

impl Registry {
    async fn search(&self, query: &str, limit: usize) -> Result<Vec<Listed>> {
        let (mut found, mut cursor) = (Vec::new(), None::<String>);
        for _ in 0..MOST_PAGES {
            let usual = [("search", query), ("version", "latest"), ("limit", "100")];
            let page: Option<Page> =
                self.get(&[], usual.into_iter().chain(cursor.as_deref().map(|it| ("cursor", it)))).await?;
            let page = page.with_context(|| format!("{} is no registry: it has no list of servers", self.0))?;
            found.extend(page.servers.into_iter().filter(|listed| listed.status() != "deleted"));
            cursor = page.metadata.next_cursor.filter(|cursor| !cursor.is_empty());
            if cursor.is_none() || found.len() >= limit {
                break;
            }
        }
        found.truncate(limit);
        Ok(found)
    }

    pub async fn server(&self, name: &str, version: &str) -> Result<Server> {
        let listed = self.get::<Listed>(&[name, "versions", version], []).await?.filter(|it| it.status() != "deleted");
        let unknown = || Misuse(format!("the registry has no {name}@{version}; look with `trunkline registry WORD`"));
        let listed = listed.ok_or_else(unknown)?;
        if listed.status() == "deprecated" {
            terminal::note(format_args!("{name} is deprecated."));
        }
        Ok(listed.server)
    }

    /// `None` for what the registry does not have.
    async fn get<'a, T: DeserializeOwned>(
        &self,
        path: &[&str],
        query: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Option<T>> {
        let mut url = self.0.clone();
        url.path_segments_mut()
            .expect("an HTTP URL has a path")
            .pop_if_empty()
            .extend(["v0.1", "servers"])
            .extend(path);
        url.query_pairs_mut().extend_pairs(query);
        url.set_query(url.query().filter(|query| !query.is_empty()).map(str::to_owned).as_deref());
        let body =
            fetch(url).await.with_context(|| format!("the registry at {} cannot be asked; try again later", self.0))?;
        let Some(body) = body else { return Ok(None) };
        serde_json::from_slice(&body).with_context(|| format!("the answer from {} is not a registry's", self.0))
    }
}

/// A page's bytes, or `None` if there is no such page.
async fn fetch(url: Url) -> Result<Option<Vec<u8>>> {
    let client = reqwest::Client::builder().user_agent(concat!("trunkline/", env!("CARGO_PKG_VERSION")));
    let answer = client.timeout(PATIENCE).build()?.get(url).send().await?;
    if answer.status() == reqwest::StatusCode::NOT_FOUND {
        return Ok(None);
    }
    let (mut answer, mut body) = (answer.error_for_status()?, Vec::new());
    while let Some(chunk) = answer.chunk().await? {
        body.extend_from_slice(&chunk);
        anyhow::ensure!(body.len() <= LARGEST_PAGE, "its answer is larger than 10 MiB");
    }
    Ok(Some(body))
}
