use serde_json::{Value, json};
use trunkline_functions::Rules;
use trunkline_protocol::Json;

#[track_caller]
fn check(rules: Rules, given: Value, expected: Value) {
    let repaired = rules.repair(given.clone());
    assert_eq!(repaired.schema, expected);
    assert_eq!(repaired.problems.is_empty(), given == expected);
    assert_eq!(rules.problems(&repaired.schema), []);
}

fn taking(property: Value) -> Value {
    json!({ "type": "object", "properties": { "a": property } })
}

#[test]
fn each_provider_gets_only_the_repairs_it_needs() {
    let cases = [
        (json!({ "type": "array" }), json!({ "type": "array", "items": {} })),
        (json!({ "type": "object" }), json!({ "type": "object", "properties": {}, "additionalProperties": true })),
        (json!({ "type": "string", "format": "uri" }), json!({ "type": "string", "description": "format: uri" })),
    ];
    for (given, expected) in cases {
        check(Rules::OPENAI, taking(given.clone()), taking(expected));
        check(Rules::ANTHROPIC, taking(given.clone()), taking(given));
    }
    check(Rules::GEMINI, json!({ "$schema": "x", "type": "object" }), json!({ "type": "object" }));
    check(Rules::OPENAI, json!(null), json!({ "type": "object", "properties": {} }));
    check(Rules::NONE, json!(7), json!(7));
}

#[test]
fn older_drafts_and_slips_become_valid() {
    let cases = [
        (
            json!({ "items": [{ "type": "string" }, true] }),
            json!({ "items": { "anyOf": [{ "type": "string" }, true] } }),
        ),
        (json!({ "minimum": 1, "exclusiveMinimum": true }), json!({ "exclusiveMinimum": 1 })),
        (json!({ "maximum": 1, "exclusiveMaximum": false }), json!({ "maximum": 1 })),
        (json!({ "type": "any", "required": true, "description": null }), json!({})),
        (
            json!({ "required": ["b", "b"], "properties": { "b": "text" } }),
            json!({ "required": ["b"], "properties": { "b": {} } }),
        ),
    ];
    for (given, expected) in cases {
        check(Rules::ANTHROPIC, taking(given), taking(expected));
    }
}

#[test]
fn data_and_property_names_are_not_keywords() {
    let schema =
        json!({ "type": "object", "properties": { "format": { "default": { "type": "array" } }, "type": {} } });
    check(Rules::OPENAI, schema.clone(), schema);
}

#[test]
fn alternatives_at_the_root_are_merged() {
    let given = json!({ "oneOf": [
        { "properties": { "kind": { "const": "id" }, "id": { "type": "integer" } }, "required": ["kind", "id"] },
        { "properties": { "kind": { "const": "ids" }, "ids": { "items": { "$ref": "#/oneOf/0/properties/id" } } }, "required": ["kind", "ids"] },
    ] });
    let expected = json!({
        "type": "object",
        "description": "Give id, or ids.",
        "properties": {
            "kind": { "anyOf": [{ "const": "id" }, { "const": "ids" }] },
            "id": { "type": "integer" },
            "ids": { "items": { "$ref": "#/$defs/referenced_0" } },
        },
        "required": ["kind"],
        "$defs": { "referenced_0": { "type": "integer" } },
    });
    check(Rules::ANTHROPIC, given, expected);
}

#[test]
fn a_root_that_refers_to_itself_ends() {
    let repaired = Rules::OPENAI.repair(json!({ "anyOf": [{ "$ref": "#" }, { "$ref": "#" }] }));
    assert_eq!(Rules::OPENAI.problems(&repaired.schema), []);
}

#[test]
fn renamed_arguments_come_back_with_their_values_untouched() {
    let repaired = Rules::ANTHROPIC
        .repair(json!({ "type": "object", "properties": { "$top": {}, "_top": {} }, "required": ["$top"] }));
    let shown = repaired.schema["required"][0].as_str().unwrap();
    assert!(shown.starts_with("_top_") && repaired.schema["properties"].get(shown).is_some());
    let sent = Json::from_text(format!(r#"{{"{shown}":123456789012345678901234567890,"_top":1.0}}"#)).unwrap();
    let undone = repaired.renames.undo(&sent.as_object().unwrap());
    assert_eq!(undone.to_string(), r#"{"$top":123456789012345678901234567890,"_top":1.0}"#);
}

#[test]
fn a_problem_says_where_it_is() {
    let problems = Rules::OPENAI.problems(&taking(json!({ "anyOf": [{ "type": ["array", "null"] }] })));
    assert_eq!(problems[0].to_string(), "/properties/a/anyOf/0: an array must have `items`");
}
