//! A request's body, from a tool's arguments.

use std::collections::HashMap;

use serde_json::{Value, json};
use trunkline_mcp::{Json, Object};

use crate::document::Document;
use crate::operation::Arguments;
use crate::parameter::{Style, plain};
use crate::schema;

pub struct Body {
    pub media_type: String,
    encoding: Encoding,
    given: Given,
    is_required: bool,
}

enum Encoding {
    Json,
    /// With the style of each field that names one.
    Form(HashMap<String, Style>),
    Text,
}

enum Given {
    /// In one argument.
    Whole(String),
    /// An argument for each member, which models find easier.
    Members(Vec<String>),
}

fn essence(media_type: &str) -> &str {
    media_type.split(';').next().unwrap_or_default().trim()
}

pub fn is_json(media_type: &str) -> bool {
    essence(media_type).ends_with("/json") || essence(media_type).ends_with("+json")
}

fn is_form(media_type: &str) -> bool {
    essence(media_type) == "application/x-www-form-urlencoded"
}

fn is_text(media_type: &str) -> bool {
    media_type.starts_with("text/") || ["xml", "yaml", "ndjson"].iter().any(|end| essence(media_type).ends_with(end))
}

impl Body {
    /// Reads a `requestBody`, and adds its arguments.
    pub fn of(written: &Value, document: &Document, arguments: &mut Arguments) -> Result<Option<Body>, String> {
        let Some(content) = written["content"].as_object().filter(|content| !content.is_empty()) else {
            return Ok(None);
        };
        let preferred = [is_json, is_form, is_text].into_iter().find_map(|fits| content.iter().find(|it| fits(it.0)));
        let (media_type, media) = preferred.ok_or_else(|| {
            let types = content.keys().cloned().collect::<Vec<_>>().join(" or ");
            format!("its body is {types}, and only JSON, URL-encoded forms and text can be sent")
        })?;
        let encoding = match media_type {
            _ if is_json(media_type) => Encoding::Json,
            _ if is_form(media_type) => {
                let fields = media["encoding"].as_object().into_iter().flatten();
                let styles = fields.map(|(name, field)| Ok((name.clone(), Style::of(field, "form")?)));
                Encoding::Form(styles.collect::<Result<_, String>>()?)
            }
            _ => Encoding::Text,
        };
        let schema = match encoding {
            Encoding::Text => json!({ "type": "string", "description": format!("The body, as {media_type}") }),
            _ => schema::standalone(&media["schema"], document)?,
        };
        let is_required = written["required"] == true;
        let given = Given::of(schema, &written["description"], is_required, arguments);
        let media_type = if media_type.contains('*') && is_json(media_type) { "application/json" } else { media_type };
        Ok(Some(Body { media_type: media_type.to_owned(), encoding, given, is_required }))
    }

    pub fn takes(&self, argument: &str) -> bool {
        match &self.given {
            Given::Whole(name) => name == argument,
            Given::Members(names) => names.iter().any(|name| name == argument),
        }
    }

    /// The body to send, if there is one.
    pub fn write(&self, arguments: &Object) -> Option<String> {
        let value: Json = match &self.given {
            Given::Whole(name) => arguments.get(name)?.clone(),
            Given::Members(_) => {
                let members: Object = arguments.iter().filter(|(name, _)| self.takes(name)).collect();
                (self.is_required || !members.is_empty()).then_some(members)?.into()
            }
        };
        Some(match &self.encoding {
            Encoding::Json => value.to_string(),
            Encoding::Text => plain(&value),
            Encoding::Form(styles) => {
                let fields = value.as_object().unwrap_or_default();
                let given = fields.iter().filter(|(_, field)| !field.is_null());
                let pairs =
                    given.flat_map(|(name, field)| styles.get(&*name).unwrap_or(&Style::Exploded).pairs(&name, field));
                pairs.collect::<Vec<_>>().join("&")
            }
        })
    }
}

impl Given {
    fn of(schema: Value, about: &Value, is_required: bool, arguments: &mut Arguments) -> Given {
        let is_plain = ["anyOf", "oneOf", "allOf", "patternProperties"].iter().all(|it| schema.get(it).is_none())
            && schema.get("additionalProperties").is_none_or(|more| *more == false);
        let members = schema["properties"].as_object().filter(|members| {
            is_plain && !members.is_empty() && members.keys().all(|name| !arguments.properties.contains_key(name))
        });
        let Some(members) = members else {
            return Given::Whole(arguments.add("body", "content", schema, about, is_required));
        };
        let needs =
            |name: &String| is_required && schema["required"].as_array().is_some_and(|all| all.contains(&json!(name)));
        let add =
            |(name, member): (&String, &Value)| arguments.add(name, "", member.clone(), &Value::Null, needs(name));
        Given::Members(members.iter().map(add).collect())
    }
}
