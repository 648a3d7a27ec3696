use serde_json::{Map, Value, json};

/// Rewrites OpenAPI 3.0's `nullable`, which JSON Schema lacks, into keywords that admit null.
pub fn resolve_nullable(schema: &mut Map<String, Value>) {
    if schema.shift_remove("nullable") != Some(Value::Bool(true)) {
        return;
    }
    if let Some(kind) = schema.get_mut("type").filter(|kind| kind.is_string()) {
        *kind = json!([kind.take(), "null"]);
    }
    if !schema.contains_key("anyOf")
        && let Some(parts) = schema.shift_remove("allOf")
    {
        schema.insert("anyOf".into(), json!([{ "allOf": parts }]));
    }
    for (keyword, null) in [("enum", Value::Null), ("anyOf", json!({ "type": "null" }))] {
        if let Some(choices) = schema.get_mut(keyword).and_then(Value::as_array_mut).filter(|all| !all.contains(&null))
        {
            choices.push(null);
        }
    }
}
