//! JSON Schemas from Rust types, in the forms that clients accept.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use schemars::transform::RestrictFormats;
use serde_json::{Map, Value, json};
use trunkline_protocol::schema::types_of;

use crate::Error;

/// Many apps cannot follow `$ref`, and some reject formats such as `int64`.
fn generate<T: JsonSchema>(settings: SchemaSettings) -> Value {
    let settings =
        settings.with(|settings| settings.inline_subschemas = true).with_transform(RestrictFormats::default());
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("$schema");
    schema.remove("title");
    if schema.get("type").is_some_and(|kind| kind == "object") && schema.get("properties").is_none() {
        schema.insert("properties".to_owned(), json!({}));
    }
    schema.to_value()
}

/// The JSON Schema of what deserialises into `T`, as a tool's `inputSchema` wants it.
pub fn schema_of<T: JsonSchema>() -> Value {
    generate::<T>(SchemaSettings::draft2020_12())
}

/// Legacy revisions allow only objects as structured content, so anything else is wrapped in one.
pub(super) fn of_output<T: JsonSchema>() -> Option<(Value, bool)> {
    #[derive(JsonSchema)]
    struct Wrapped<T> {
        #[schemars(rename = "result")]
        _result: T,
    }
    let settings = || SchemaSettings::draft2020_12().for_serialize();
    let mut schema = generate::<T>(settings());
    let types = types_of(&schema, &schema);
    if types.iter().all(|kind| matches!(*kind, "string" | "null")) {
        None
    } else if types.iter().all(|kind| *kind == "object") {
        schema["type"] = json!("object");
        Some((schema, false))
    } else {
        Some((generate::<Wrapped<T>>(settings()), true))
    }
}

/// A form allows only a flat subset of JSON Schema.
pub(super) fn of_form<T: JsonSchema>() -> Result<Value, Error> {
    let (schema, name) = (schema_of::<T>(), T::schema_name());
    let fields = schema["properties"].as_object();
    let fields = fields.ok_or_else(|| Error::internal(format!("a form is made from a struct, and {name} is none")))?;
    let mut properties = Map::new();
    for (field, described) in fields {
        let nested = || {
            Error::internal(format!("a form holds only strings, numbers, booleans and enums; flatten {name}.{field}"))
        };
        properties.insert(field.clone(), form_field(described, &schema).ok_or_else(nested)?);
    }
    Ok(json!({ "type": "object", "properties": properties, "required": schema.get("required").unwrap_or(&json!([])) }))
}

fn form_field(described: &Value, root: &Value) -> Option<Value> {
    const KEPT: [&str; 9] =
        ["title", "description", "default", "minLength", "maxLength", "minimum", "maximum", "minItems", "maxItems"];
    let kind = types_of(described, root).into_iter().find(|kind| *kind != "null").filter(|kind| *kind != "object")?;
    let mut field = json!({ "type": kind });
    for (keyword, value) in described.as_object()?.iter().filter(|(_, value)| !value.is_null()) {
        let is_known_format =
            keyword == "format" && matches!(value.as_str(), Some("email" | "uri" | "date" | "date-time"));
        if KEPT.contains(&keyword.as_str()) || is_known_format {
            field[keyword] = value.clone();
        }
    }
    match (kind, choices(if kind == "array" { &described["items"] } else { described })) {
        ("array", choices) if choices.is_empty() => return None,
        ("array", choices) => field["items"] = json!({ "type": "string", "enum": choices }),
        (_, choices) if !choices.is_empty() => field["enum"] = json!(choices),
        _ => {}
    }
    Some(field)
}

fn choices(schema: &Value) -> Vec<&str> {
    let own = schema["enum"].as_array().into_iter().flatten().chain(schema.get("const")).filter_map(Value::as_str);
    let alternatives = ["anyOf", "oneOf"].into_iter().filter_map(|keyword| schema[keyword].as_array()).flatten();
    own.chain(alternatives.flat_map(choices)).collect()
}
