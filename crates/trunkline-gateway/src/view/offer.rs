//! One server's catalog, made ready to be served.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use indexmap::IndexMap;
use trunkline_mcp::protocol::UriTemplate;
use trunkline_mcp::{Capabilities, Json, Object};

use super::Tool;
use crate::Setup;
use crate::pins::Reviewed;
use crate::upstream::Upstream;
use crate::upstream::catalog::Catalog;

pub struct Offer {
    /// As the server gave it, unapproved prose and all. Nothing is served from it.
    pub catalog: Catalog,
    pub capabilities: Capabilities,
    pub instructions: Option<String>,
    pub tools: IndexMap<String, Arc<Tool>>,
    /// Tools that are held for review, or were rejected.
    pub withheld: BTreeSet<String>,
    /// Whether anything waits for the person's verdict.
    pub is_waiting: bool,
    pub prompts: Vec<(String, Object)>,
    pub resources: Vec<(String, Object)>,
    pub templates: Vec<(String, Object)>,
    pub skills: Vec<(String, Object)>,
    /// Every URI that the catalog mentions.
    pub uris: HashSet<String>,
    patterns: std::sync::OnceLock<Vec<UriTemplate>>,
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

/// Clients reject a whole list over one entry that breaks the protocol's schema, and here the list is everyone's.
fn mended(mut tool: Object) -> Object {
    for name in ["title", "description", "annotations", "outputSchema", "_meta"] {
        let is_text = matches!(name, "title" | "description");
        if tool.get(name).is_some_and(|value| !value.text().starts_with(if is_text { '"' } else { '{' })) {
            tool.remove(name);
        }
    }
    if tool.at(&["inputSchema", "type"]).is_none_or(|kind| kind.text() != "\"object\"") {
        tool.edit("inputSchema", |schema| schema.set("type", "object"));
    }
    tool
}

fn named(mut entries: Vec<(String, Object)>) -> Vec<(String, Object)> {
    entries
        .iter_mut()
        .filter(|(_, entry)| entry.str("name").is_none())
        .for_each(|(uri, entry)| entry.set("name", uri.as_str()));
    entries
}

impl Offer {
    pub fn new(upstream: &Upstream, setup: &Setup, live: Catalog, reviewed: Reviewed) -> Offer {
        let Reviewed { catalog, mut changed, withheld, is_waiting } = reviewed;
        let tools =
            keyed(&catalog.tools, "name").into_iter().filter(|(name, _)| upstream.entry.offers(name, &upstream.label));
        let tools: IndexMap<_, _> = tools
            .map(|(name, definition)| {
                let mut tool = Tool::new(name.clone(), mended(definition)).with_fixed_arguments(upstream, setup);
                tool.change = changed.remove(&name);
                (name, Arc::new(tool))
            })
            .collect();
        let (resources, skills) = (named(keyed(&catalog.resources, "uri")), keyed(&catalog.skills, "uri"));
        let files = skills
            .iter()
            .flat_map(|(_, skill)| skill.objects("resources"))
            .filter_map(|file| Some(file.str("uri")?.into_owned()));
        let pages = tools.values().filter_map(|tool| tool.page());
        Offer {
            uris: resources.iter().chain(&skills).map(|(uri, _)| uri.clone()).chain(files).chain(pages).collect(),
            capabilities: catalog.capabilities(),
            instructions: catalog
                .discovery
                .str("instructions")
                .map(Into::into)
                .filter(|text: &String| !text.trim().is_empty()),
            prompts: keyed(&catalog.prompts, "name"),
            templates: named(keyed(&catalog.templates, "uriTemplate")),
            patterns: Default::default(),
            tools,
            resources,
            skills,
            withheld,
            is_waiting,
            catalog: live,
        }
    }

    /// Whether `uri` is one of the server's templates, or an expansion of one.
    pub fn has_template_for(&self, uri: &str) -> bool {
        let parse = || self.templates.iter().filter_map(|(template, _)| UriTemplate::parse(template).ok()).collect();
        self.templates.iter().any(|(template, _)| template == uri)
            || self.patterns.get_or_init(parse).iter().any(|it| it.matches(uri).is_some())
    }
}
