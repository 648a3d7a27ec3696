//! The lists as clients get them. Each is made once for a view.

use trunkline_mcp::protocol::names::method;
use trunkline_mcp::types::Event;
use trunkline_mcp::{Json, Object};

use super::{Offer, Tool, View};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum List {
    Tools,
    Prompts,
    Resources,
    Templates,
    Skills,
}

impl List {
    pub const ALL: [List; 5] = [List::Tools, List::Prompts, List::Resources, List::Templates, List::Skills];

    /// Its method, its member in the result, the capability that it belongs to, and the event that it has changed.
    pub fn terms(self) -> (&'static str, &'static str, &'static str, Event) {
        match self {
            List::Tools => (method::LIST_TOOLS, "tools", "tools", Event::ToolsChanged),
            List::Prompts => (method::LIST_PROMPTS, "prompts", "prompts", Event::PromptsChanged),
            List::Resources => (method::LIST_RESOURCES, "resources", "resources", Event::ResourcesChanged),
            List::Templates => (method::LIST_TEMPLATES, "resourceTemplates", "resources", Event::ResourcesChanged),
            List::Skills => (method::LIST_SKILLS, "skills", "resources", Event::ResourcesChanged),
        }
    }
}

impl View {
    pub fn list(&self, list: List) -> &Json {
        self.lists[list as usize].get_or_init(|| match list {
            List::Tools => {
                self.tools.iter().map(|(name, route)| self.listed_tool(name, route.server, &route.to)).collect()
            }
            List::Prompts => {
                self.prompts.iter().map(|(name, route)| route.to.1.clone().with("name", name.as_str())).collect()
            }
            List::Resources => self.by_uri("uri", |offer| &offer.resources),
            List::Templates => self.by_uri("uriTemplate", |offer| &offer.templates),
            List::Skills => {
                let skills = (0..self.servers.len())
                    .flat_map(|server| self.permitted(server, |offer| &offer.skills).map(move |it| (server, it)));
                skills
                    .map(|(server, (uri, skill))| {
                        self.listed_skill(server, skill.clone(), self.is_contested(server, uri))
                    })
                    .collect()
            }
        })
    }

    pub fn listed_tool(&self, name: &str, server: usize, tool: &Tool) -> Object {
        let mut definition = tool.definition.clone().with("name", name);
        if let Some(alias) =
            tool.page().filter(|page| self.is_contested(server, page)).map(|page| self.alias(server, &page))
        {
            let replace = |fields: &mut Object, key| fields.get(key).is_some().then(|| fields.set(key, alias.as_str()));
            definition.edit("_meta", |meta| {
                (replace(meta, "ui/resourceUri"), meta.edit("ui", |ui| replace(ui, "resourceUri")))
            });
        }
        definition
    }

    /// A skill's files stay together, and its manifest's digests stay true.
    pub fn listed_skill(&self, server: usize, mut skill: Object, is_aliased: bool) -> Object {
        if is_aliased {
            self.alias_member(server, &mut skill, "uri");
            skill.edit_each("resources", |file| self.alias_member(server, file, "uri"));
        }
        skill
    }

    fn by_uri(&self, key: &'static str, entries: fn(&Offer) -> &Vec<(String, Object)>) -> Json {
        let all =
            (0..self.servers.len()).flat_map(|server| self.permitted(server, entries).map(move |it| (server, it)));
        let listed = all.map(|(server, (uri, entry))| entry.clone().with(key, self.outward(server, uri)));
        listed.collect()
    }
}
