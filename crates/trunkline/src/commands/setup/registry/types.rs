//! The parts of `server.json`, and of the registry's answers, that are used.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;

#[derive(Deserialize)]
pub struct Page {
    pub servers: Vec<Listed>,
    #[serde(default)]
    pub metadata: Metadata,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Metadata {
    pub next_cursor: Option<String>,
}

#[derive(Deserialize)]
pub struct Listed {
    pub server: Server,
    #[serde(default, rename = "_meta")]
    meta: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Server {
    pub name: String,
    pub description: String,
    pub version: String,
    pub packages: Option<Vec<Package>>,
    pub remotes: Option<Vec<Transport>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Package {
    pub registry_type: String,
    pub registry_base_url: Option<String>,
    pub identifier: String,
    pub version: Option<String>,
    pub transport: Transport,
    pub runtime_arguments: Vec<Input>,
    pub package_arguments: Vec<Input>,
    pub environment_variables: Vec<Input>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Transport {
    #[serde(rename = "type")]
    pub kind: String,
    pub url: String,
    pub headers: Vec<Input>,
    pub variables: IndexMap<String, Input>,
}

/// An argument, a variable, a header, or a `{placeholder}` in one of these.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Input {
    #[serde(rename = "type")]
    pub kind: String,
    pub name: String,
    pub value_hint: String,
    pub description: String,
    pub value: Option<String>,
    pub default: Option<String>,
    pub is_required: bool,
    pub is_secret: bool,
    pub format: String,
    pub choices: Vec<String>,
    pub variables: IndexMap<String, Input>,
}

impl Listed {
    pub fn status(&self) -> &str {
        self.meta["io.modelcontextprotocol.registry/official"]["status"].as_str().unwrap_or("active")
    }
}

impl Server {
    /// The name without its publisher, or the publisher where the rest says nothing.
    pub fn short_name(&self) -> String {
        let (publisher, own) = self.name.split_once('/').unwrap_or(("", &self.name));
        let words: Vec<&str> = own.split('-').filter(|word| !["mcp", "server"].contains(word)).collect();
        if words.is_empty() { publisher.rsplit('.').next().unwrap_or(own).to_owned() } else { words.join("-") }
    }
}
