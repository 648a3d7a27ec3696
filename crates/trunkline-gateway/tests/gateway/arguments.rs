use serde_json::json;
use trunkline_gateway::guard::arguments::read;
use trunkline_gateway::guard::schema::Schema;
use trunkline_gateway::guard::subject::sounds_destructive;
use trunkline_mcp::Json;

#[test]
fn all_valid_json_is_read_unless_it_is_ambiguous_or_too_deep() {
    let read = |text: &str| read(&Json::from_text(text).unwrap(), 3);
    let odd = read(r#"{"n":-1e999,"text":"\"1e999","half":"\ud83d"}"#).unwrap();
    assert!(odd["n"].as_f64().unwrap() < -1e300 && odd["text"] == "\"1e999", "{odd}");
    for (text, why) in
        [(r#"{"n":1e999,"a":1,"\u0061":2}"#, "twice"), (r#"{"a":[[[1]]]}"#, "maxDepth"), ("[]", "object")]
    {
        assert!(read(text).unwrap_err().contains(why), "{text}");
    }
}

#[test]
fn schemas_of_any_draft_are_checked() {
    for (property, good, bad) in [
        (json!({ "minimum": 0, "exclusiveMinimum": true }), json!(1), json!(0)),
        (json!({ "items": [{ "type": "string" }] }), json!(["a"]), json!([1])),
        (json!({ "prefixItems": [{ "type": "string" }] }), json!(["a"]), json!([1])),
        (json!({ "type": "string", "nullable": true }), json!(null), json!(1)),
        (json!({ "allOf": [{ "type": "object" }], "nullable": true }), json!(null), json!(1)),
        (json!({ "const": { "nullable": true } }), json!({ "nullable": true }), json!({})),
    ] {
        let schema = Schema::new(Some(json!({ "properties": { "field": property } }).into()));
        assert_eq!(schema.check(&json!({ "field": good }), "tool"), Ok(()));
        assert!(schema.check(&json!({ "field": bad }), "tool").unwrap_err().contains("- field"));
    }
    let broken = Schema::new(Some(json!({ "type": "whatever" }).into()));
    assert!(broken.fault().is_some() && broken.check(&json!({}), "tool").is_ok());
}

#[test]
fn names_that_destroy() {
    for (names, expected) in
        [("delete_file dropTable API-remove-page", true), ("browser_drop list_deleted model", false)]
    {
        names.split(' ').for_each(|name| assert_eq!(sounds_destructive(name), expected, "{name}"));
    }
}
