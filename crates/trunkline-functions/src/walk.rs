//! Finding the schemas within a schema.

use serde_json::{Map, Value};

pub(crate) type Schema = Map<String, Value>;

/// The keywords whose value is a map of schemas.
pub const HOLD_NAMED: [&str; 5] = ["properties", "patternProperties", "dependentSchemas", "$defs", "definitions"];
/// The keywords whose value is a list of schemas.
pub const HOLD_LISTED: [&str; 4] = ["anyOf", "oneOf", "allOf", "prefixItems"];
/// The keywords whose value is one schema.
pub const HOLD_ONE: [&str; 11] = [
    "items",
    "additionalItems",
    "additionalProperties",
    "unevaluatedItems",
    "unevaluatedProperties",
    "propertyNames",
    "contains",
    "not",
    "if",
    "then",
    "else",
];

/// Visits a schema and then each one within it, with its JSON pointer. Data such as `default` and `enum` is passed
/// over, and a property that is called like a keyword is not taken for one.
pub fn each_schema(schema: &mut Value, visit: &mut dyn FnMut(&mut Map<String, Value>, &str)) {
    descend(schema, "", visit);
}

fn descend(schema: &mut Value, pointer: &str, visit: &mut dyn FnMut(&mut Schema, &str)) {
    let Value::Object(schema) = schema else { return };
    visit(schema, pointer);
    for (keyword, value) in schema {
        match value {
            Value::Object(named) if HOLD_NAMED.contains(&keyword.as_str()) => {
                for (name, inner) in named {
                    descend(inner, &child(&child(pointer, keyword), name), visit);
                }
            }
            Value::Array(listed) if HOLD_LISTED.contains(&keyword.as_str()) || keyword == "items" => {
                for (index, inner) in listed.iter_mut().enumerate() {
                    descend(inner, &format!("{pointer}/{keyword}/{index}"), visit);
                }
            }
            inner if HOLD_ONE.contains(&keyword.as_str()) => descend(inner, &child(pointer, keyword), visit),
            _ => {}
        }
    }
}

pub(crate) fn child(pointer: &str, name: &str) -> String {
    format!("{pointer}/{}", name.replace('~', "~0").replace('/', "~1"))
}

/// Says in words what a removed keyword said.
pub(crate) fn add_note(schema: &mut Schema, note: &str) {
    let description = match schema.get("description").and_then(Value::as_str) {
        Some(description) if !description.is_empty() => format!("{description} ({note})"),
        _ => note.to_owned(),
    };
    schema.insert("description".into(), description.into());
}
