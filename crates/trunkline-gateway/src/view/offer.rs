//! One server's catalog, made ready to be served.

use std::collections::HashSet;
use std::sync::Arc;

use trunkline_mcp::protocol::headers::MirroredArguments;
use trunkline_mcp::protocol::{UriTemplate, apps};
use trunkline_mcp::{Capabilities, Json, Object};

use crate::upstream::Upstream;
use crate::upstream::catalog::Catalog;

pub struct Offer {
    /// As the server gave it.
    pub catalog: Catalog,
    pub capabilities: Capabilities,
    pub instructions: Option<String>,
    pub tools: Vec<Arc<Tool>>,
    pub prompts: Vec<(String, Object)>,
    pub resources: Vec<(String, Object)>,
    pub templates: Vec<(String, Object)>,
    pub skills: Vec<(String, Object)>,
    /// Every URI that the catalog mentions.
    pub uris: HashSet<String>,
    patterns: std::sync::OnceLock<Vec<UriTemplate>>,
}

pub struct Tool {
    /// The server's own name for it.
    pub name: String,
    pub definition: Object,
    pub is_read_only: bool,
    pub is_app_only: bool,
    pub mirrored: MirroredArguments,
}

/// Each entry that is an object with a `key` of its own, and that key.
fn keyed(entries: &[Json], key: &str) -> Vec<(String, Object)> {
    let mut seen = HashSet::new();
    let objects = entries.iter().filter_map(Json::as_object);
    objects
        .filter_map(|entry| Some((entry.str(key)?.into_owned(), entry)))
        .filter(|(key, _)| seen.insert(key.clone()))
        .collect()
}

impl Offer {
    pub fn new(upstream: &Upstream, catalog: Catalog) -> Offer {
        let tools = keyed(&catalog.tools, "name").into_iter().filter(|(name, _)| upstream.entry.offers(name));
        let tools: Vec<_> = tools.map(|(name, definition)| Arc::new(Tool::new(name, definition))).collect();
        let (resources, skills) = (keyed(&catalog.resources, "uri"), keyed(&catalog.skills, "uri"));
        let files = skills
            .iter()
            .flat_map(|(_, skill)| skill.objects("resources"))
            .filter_map(|file| Some(file.str("uri")?.into_owned()));
        let pages = tools.iter().filter_map(|tool| tool.page());
        Offer {
            uris: resources.iter().chain(&skills).map(|(uri, _)| uri.clone()).chain(files).chain(pages).collect(),
            capabilities: catalog.capabilities(),
            instructions: catalog
                .discovery
                .str("instructions")
                .map(Into::into)
                .filter(|text: &String| !text.trim().is_empty()),
            prompts: keyed(&catalog.prompts, "name"),
            templates: keyed(&catalog.templates, "uriTemplate"),
            patterns: Default::default(),
            tools,
            resources,
            skills,
            catalog,
        }
    }

    /// Whether `uri` is one of the server's templates, or an expansion of one.
    pub fn has_template_for(&self, uri: &str) -> bool {
        let parse = || self.templates.iter().filter_map(|(template, _)| UriTemplate::parse(template).ok()).collect();
        self.templates.iter().any(|(template, _)| template == uri)
            || self.patterns.get_or_init(parse).iter().any(|it| it.matches(uri).is_some())
    }
}

impl Tool {
    /// Where a definition may name its App's page, newer form first.
    pub const PAGE_PATHS: [&[&str]; 2] = [&["_meta", "ui", "resourceUri"], &["_meta", "ui/resourceUri"]];

    pub fn new(name: String, definition: Object) -> Tool {
        Tool {
            is_read_only: definition.at(&["annotations", "readOnlyHint"]).is_some_and(|hint| hint.is_true()),
            is_app_only: apps::is_app_only(&definition),
            mirrored: definition
                .get("inputSchema")
                .and_then(|schema| MirroredArguments::of(schema).ok())
                .unwrap_or_default(),
            name,
            definition,
        }
    }

    /// The URI of the App that shows its results.
    pub fn page(&self) -> Option<String> {
        Tool::PAGE_PATHS.iter().find_map(|path| self.definition.at(path)?.parse().ok())
    }
}
