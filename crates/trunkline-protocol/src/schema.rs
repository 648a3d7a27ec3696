//! Reading JSON Schemas as far as is needed to give typed-in text its type.

use serde_json::Value;

use crate::Json;

/// The JSON types that `schema` allows, through `$ref`s within `root` and through alternatives. Empty when it
/// does not say.
pub fn types_of<'a>(schema: &'a Value, root: &'a Value) -> Vec<&'a str> {
    let (mut types, mut open, mut budget) = (Vec::new(), vec![schema], 64);
    while let Some(schema) = open.pop().filter(|_| budget > 0) {
        budget -= 1;
        types.extend(one_or_many(&schema["type"]).iter().filter_map(Value::as_str));
        let values = schema["enum"].as_array().into_iter().flatten().chain(schema.get("const"));
        types.extend(values.map(|value| if value.is_string() { "string" } else { "number" }));
        open.extend(schema["$ref"].as_str().and_then(|target| root.pointer(target.strip_prefix('#')?)));
        open.extend(["anyOf", "oneOf", "allOf"].iter().filter_map(|keyword| schema[keyword].as_array()).flatten());
    }
    types
}

pub(crate) fn one_or_many(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// Text that was typed for the property `name`, as the value that the object schema `root` wants there. Where a
/// string is allowed, text stays text: `007` is not a number.
pub fn typed(text: &str, name: &str, root: &Value) -> Json {
    let property = &root["properties"][name];
    let types = types_of(property, root);
    let parsed = Json::from_text(text).ok();
    match parsed {
        _ if types.contains(&"string") => text.into(),
        Some(value) if !types.contains(&"array") || value.is_null() || value.text().starts_with('[') => value,
        _ if types.contains(&"array") => match types_of(&property["items"], root).contains(&"string") {
            true => [text].into_iter().collect(),
            false => [parsed.unwrap_or_else(|| text.into())].into_iter().collect(),
        },
        _ => text.into(),
    }
}
