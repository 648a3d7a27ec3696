//! Repairs that concern one schema, wherever it stands.

use serde_json::{Value, json};

use crate::Flaw;
use crate::repair::Findings;
use crate::walk::{HOLD_LISTED, HOLD_NAMED, HOLD_ONE, Schema, add_note, child};

const TYPES: [&str; 7] = ["string", "number", "integer", "boolean", "array", "object", "null"];
const OPENAI_FORMATS: [&str; 9] =
    ["date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"];

pub(crate) fn repair(schema: &mut Schema, pointer: &str, findings: &mut Findings) {
    let invalid: Vec<_> = schema.iter().filter(|(key, value)| !is_valid(key, value)).map(|it| it.0.clone()).collect();
    for keyword in invalid {
        if findings.refused(Flaw::InvalidKeyword, || child(pointer, &keyword)) {
            modernise(schema, &keyword);
        }
    }
    if schema.contains_key("$schema") && findings.refused(Flaw::NamedDraft, || child(pointer, "$schema")) {
        schema.shift_remove("$schema");
    }
    if lacks(schema, "array", "items") && findings.refused(Flaw::ArrayWithoutItems, || pointer.into()) {
        schema.insert("items".into(), json!({}));
    }
    if lacks(schema, "object", "properties") && findings.refused(Flaw::ObjectWithoutProperties, || pointer.into()) {
        schema.insert("properties".into(), json!({}));
        if !pointer.is_empty() {
            // Models take an empty list of properties to mean that none may be given.
            schema.entry("additionalProperties").or_insert(true.into());
        }
    }
    if let Some(format) = schema.get("format").and_then(Value::as_str)
        && !OPENAI_FORMATS.contains(&format)
        && findings.refused(Flaw::UnknownFormat, || child(pointer, "format"))
    {
        let note = format!("format: {format}");
        schema.shift_remove("format");
        add_note(schema, &note);
    }
}

fn lacks(schema: &Schema, kind: &str, keyword: &str) -> bool {
    let is_of_kind =
        |types: &Value| types == kind || types.as_array().is_some_and(|all| all.iter().any(|it| it == kind));
    schema.get("type").is_some_and(is_of_kind) && !schema.contains_key(keyword)
}

fn is_schema(value: &Value) -> bool {
    value.is_object() || value.is_boolean()
}

fn is_set_of(value: &Value, fits: impl Fn(&str) -> bool) -> bool {
    let mut seen = std::collections::HashSet::new();
    value.as_array().is_some_and(|all| all.iter().all(|it| it.as_str().is_some_and(|it| fits(it) && seen.insert(it))))
}

fn is_valid(keyword: &str, value: &Value) -> bool {
    let is_filled = value.as_array().is_some_and(|all| !all.is_empty());
    match keyword {
        "type" => match value.as_str() {
            Some(name) => TYPES.contains(&name),
            None => is_filled && is_set_of(value, |name| TYPES.contains(&name)),
        },
        "required" => is_set_of(value, |_| true),
        "enum" | "examples" => value.is_array(),
        "title" | "description" | "format" | "pattern" | "$ref" => value.is_string(),
        "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" | "multipleOf" => value.is_number(),
        "minLength" | "maxLength" | "minItems" | "maxItems" | "minProperties" | "maxProperties" => {
            value.as_f64().is_some_and(|count| count >= 0.0 && count.fract() == 0.0)
        }
        "uniqueItems" | "deprecated" | "readOnly" | "writeOnly" => value.is_boolean(),
        _ if HOLD_ONE.contains(&keyword) => is_schema(value),
        _ if HOLD_NAMED.contains(&keyword) => value.as_object().is_some_and(|all| all.values().all(is_schema)),
        _ if HOLD_LISTED.contains(&keyword) => is_filled && value.as_array().into_iter().flatten().all(is_schema),
        _ => true,
    }
}

/// Writes an invalid keyword as draft 2020-12 would. Where its meaning is unclear it goes, which only allows more.
fn modernise(schema: &mut Schema, keyword: &str) {
    let Some(value) = schema.shift_remove(keyword) else { return };
    let replacement = match (keyword, value) {
        // `prefixItems` would be exact, but apps that read draft 7 do not know it.
        ("items", Value::Array(mut positions)) => {
            positions.extend(schema.shift_remove("additionalItems").filter(Value::is_object));
            positions.retain(is_schema);
            Some(if positions.is_empty() { json!({}) } else { json!({ "anyOf": positions }) })
        }
        ("exclusiveMinimum", Value::Bool(true)) => schema.shift_remove("minimum"),
        ("exclusiveMaximum", Value::Bool(true)) => schema.shift_remove("maximum"),
        ("required", Value::Array(names)) => Some(distinct(names.into_iter().filter(Value::is_string)).into()),
        (_, Value::Object(mut named)) if HOLD_NAMED.contains(&keyword) => {
            named.values_mut().filter(|inner| !is_schema(inner)).for_each(|inner| *inner = json!({}));
            Some(named.into())
        }
        _ => None,
    };
    schema.extend(replacement.filter(|value| is_valid(keyword, value)).map(|value| (keyword.to_owned(), value)));
}

pub(crate) fn distinct(values: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let mut seen = std::collections::HashSet::new();
    values.into_iter().filter(|value| seen.insert(value.to_string())).collect()
}
