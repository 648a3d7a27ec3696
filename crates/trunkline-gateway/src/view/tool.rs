use std::sync::OnceLock;

use trunkline_mcp::protocol::apps;
use trunkline_mcp::protocol::headers::MirroredArguments;
use trunkline_mcp::{Json, Object};

use crate::Setup;
use crate::config::Class;
use crate::guard::labels::{Labels, labels_of};
use crate::guard::schema::Schema;
use crate::guard::subject::{Kind, Subject, class_of, sounds_destructive};
use crate::pins::Approvable;
use crate::upstream::Upstream;

/// A tool as it is served, with all that the guard needs worked out once.
pub struct Tool {
    /// The server's own name for it.
    pub name: String,
    /// Without unapproved prose, and without the configured arguments.
    pub definition: Object,
    pub class: Class,
    pub sounds_destructive: bool,
    pub is_app_only: bool,
    pub mirrored: MirroredArguments,
    pub schema: Schema,
    /// The configured arguments.
    pub fixed: Object,
    /// Why one of them has no value, which keeps the tool from being called.
    pub fixed_fault: Option<String>,
    /// How it differs from its pin, if it does.
    pub change: Option<Approvable>,
    labels: OnceLock<Labels>,
}

fn mirrored(definition: &Object) -> MirroredArguments {
    definition.get("inputSchema").and_then(|schema| MirroredArguments::of(schema).ok()).unwrap_or_default()
}

impl Tool {
    /// Where a definition may name its App's page, newer form first.
    const PAGE_PATHS: [&[&str]; 2] = [&["_meta", "ui", "resourceUri"], &["_meta", "ui/resourceUri"]];

    pub fn new(name: String, definition: Object) -> Tool {
        Tool {
            class: class_of(&name, &definition),
            sounds_destructive: sounds_destructive(&name),
            is_app_only: apps::is_app_only(&definition),
            mirrored: mirrored(&definition),
            schema: Schema::new(definition.get("inputSchema").cloned()),
            fixed: Object::new(),
            fixed_fault: None,
            change: None,
            labels: OnceLock::new(),
            name,
            definition,
        }
    }

    /// A prompt or a resource, for the guard.
    pub fn reading(name: &str) -> Tool {
        Tool { class: Class::Read, ..Tool::new(name.to_owned(), Object::new()) }
    }

    pub fn with_fixed_arguments(mut self, upstream: &Upstream, setup: &Setup) -> Tool {
        let subject = Subject::reading(Kind::Tool, upstream, &self.name, "");
        for entry in setup.settings.arguments.iter().filter(|entry| subject.is_named(&entry.tool)) {
            let takes = |name: &str| {
                !entry.tool.contains('*') || self.definition.at(&["inputSchema", "properties", name]).is_some()
            };
            for (name, value) in entry.set.iter().filter(|(name, _)| takes(name)) {
                let expanded = value.as_str().map(|text| setup.surroundings.expand(text));
                let expanded = expanded.and_then(|text| text.map_err(|why| self.fixed_fault = Some(why)).ok());
                self.fixed.set(name.clone(), expanded.map_or_else(|| value.into(), Json::from));
            }
        }
        if !self.fixed.is_empty() {
            self.definition.edit("inputSchema", |schema| {
                let is_open = |name: &str| self.fixed.get(name).is_none();
                let properties = schema
                    .object("properties")
                    .map(|all| all.iter().filter(|(name, _)| is_open(name)).collect::<Object>());
                let required = schema.get("required").and_then(Json::as_array);
                let required = required.map(|all| {
                    all.into_iter().filter(|name| name.as_str().is_none_or(|name| is_open(&name))).collect::<Json>()
                });
                *schema = schema.clone().with_some("properties", properties).with_some("required", required);
            });
            self.mirrored = mirrored(&self.definition);
        }
        self
    }

    pub fn estimated_tokens(&self) -> usize {
        trunkline_search::estimate_tokens(crate::context::costs::as_shown(&self.definition).text())
    }

    pub fn labels(&self, subject: Subject<'_>, setup: &Setup) -> Labels {
        *self.labels.get_or_init(|| labels_of(subject, &self.definition, &setup.settings.labels))
    }

    /// The URI of the App that shows its results.
    pub fn page(&self) -> Option<String> {
        Tool::PAGE_PATHS.iter().find_map(|path| self.definition.at(path)?.parse().ok())
    }
}
