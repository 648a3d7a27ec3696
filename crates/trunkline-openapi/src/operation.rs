//! One operation as a tool.

use reqwest::Method;
use serde_json::{Map, Value, json};
use trunkline_mcp::types::{Tool, ToolAnnotations};

use crate::body::Body;
use crate::document::{Described, Document};
use crate::parameter::{Parameter, Place};
use crate::schema;
use crate::web::Endpoint;

pub struct Operation {
    pub method: Method,
    pub path: String,
    pub parameters: Vec<Parameter>,
    pub body: Option<Body>,
    /// The arguments that must be given.
    pub required: Vec<String>,
}

/// A tool's arguments, as they are gathered.
#[derive(Default)]
pub struct Arguments {
    pub properties: Map<String, Value>,
    required: Vec<String>,
}

impl Arguments {
    /// Adds an argument as `name`, with `suffix` if that is taken, and gives the name that it got.
    pub fn add(&mut self, name: &str, suffix: &str, mut schema: Value, about: &Value, is_required: bool) -> String {
        let mut name = name.to_owned();
        while self.properties.contains_key(&name) {
            name = format!("{name}_{suffix}");
        }
        if let (Some(schema), Some(about)) = (schema.as_object_mut(), about.as_str()) {
            schema.insert("description".into(), about.into());
        }
        self.required.extend(is_required.then(|| name.clone()));
        self.properties.insert(name.clone(), schema);
        name
    }
}

impl Operation {
    /// The operation and its definition, or why it cannot be a tool.
    pub fn of(described: Described<'_>, document: &Document, endpoint: &Endpoint) -> Result<(Operation, Tool), String> {
        let Described { path, shared, own, .. } = described;
        let server = [own, shared].into_iter().find_map(|holder| holder["servers"][0].get("url"));
        if let Some(server) = server.filter(|server| **server != document.root["servers"][0]["url"]) {
            return Err(format!("it has a server of its own, {server}"));
        }
        if !path.starts_with('/') || path.contains(['?', '#']) {
            return Err("its path must begin with `/` and hold no `?` or `#`".to_owned());
        }
        let mut arguments = Arguments::default();
        let parameters = parameters(&described, document, endpoint, &mut arguments)?;
        let is_described = |name: &str| parameters.iter().any(|it| it.place == Place::Path && it.name == name);
        let mut variables = path.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
        if let Some(name) = variables.find(|name| !is_described(name)) {
            return Err(format!("its path has {{{name}}}, which no parameter describes"));
        }
        let body = Body::of(document.resolve(&own["requestBody"])?, document, &mut arguments)?;
        let Arguments { properties, required } = arguments;
        let schema =
            json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false });
        let tool = define(&described, schema);
        Ok((Operation { method: described.method, path: path.to_owned(), parameters, body, required }, tool))
    }
}

fn parameters(
    described: &Described<'_>,
    document: &Document,
    endpoint: &Endpoint,
    arguments: &mut Arguments,
) -> Result<Vec<Parameter>, String> {
    let mut written: Vec<&Value> = Vec::new();
    for parameter in [described.shared, described.own].iter().filter_map(|it| it["parameters"].as_array()).flatten() {
        let parameter = document.resolve(parameter)?;
        written.retain(|earlier| earlier["name"] != parameter["name"] || earlier["in"] != parameter["in"]);
        written.push(parameter);
    }
    let mut parameters = Vec::new();
    for written in written {
        let mut parameter = Parameter::of(written)?;
        if !endpoint.supplies(&parameter) {
            let media = written["content"].as_object().and_then(|content| content.values().next());
            let schema = schema::standalone(&media.unwrap_or(written)["schema"], document)?;
            let is_required = written["required"] == true || parameter.place == Place::Path;
            let suffix = written["in"].as_str().unwrap_or_default();
            parameter.argument = arguments.add(&parameter.name, suffix, schema, &written["description"], is_required);
            parameters.push(parameter);
        }
    }
    Ok(parameters)
}

fn define(Described { method, path, shared, own }: &Described<'_>, input_schema: Value) -> Tool {
    let text =
        |member: &str| own[member].as_str().or(shared[member].as_str()).map(str::trim).filter(|it| !it.is_empty());
    let route = format!("{method} {path}");
    let name = text("operationId").map(str::to_owned).unwrap_or_else(|| {
        let words = route.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        words.collect::<Vec<_>>().join("_").to_lowercase()
    });
    let deprecation = (own["deprecated"] == true).then_some("Deprecated.");
    let mut paragraphs: Vec<_> =
        [text("summary"), text("description"), deprecation, Some(&route)].into_iter().flatten().collect();
    paragraphs.dedup();
    let annotations = ToolAnnotations {
        read_only_hint: Some(method.is_safe()),
        // A POST may do anything, so it keeps MCP's cautious default.
        destructive_hint: (*method != Method::POST).then(|| !method.is_safe()),
        idempotent_hint: Some(method.is_idempotent()),
        ..ToolAnnotations::default()
    };
    let description = Some(paragraphs.join("\n\n"));
    Tool { name, description, input_schema, annotations: Some(annotations), ..Tool::default() }
}
