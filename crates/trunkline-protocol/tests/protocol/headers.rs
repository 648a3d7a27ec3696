use trunkline_protocol::headers::{MirroredArguments, encode};

use crate::json;

fn mirrored(properties: &str) -> Result<MirroredArguments, String> {
    MirroredArguments::of(&json(&format!(r#"{{"properties":{properties}}}"#)))
}

#[test]
fn only_unsafe_values_are_encoded() {
    for (text, expected) in [
        ("us west", "us west"),
        (" a", "=?base64?IGE=?="),
        ("é", "=?base64?w6k=?="),
        ("=?base64??=", "=?base64?PT9iYXNlNjQ/Pz0=?="),
    ] {
        assert_eq!(encode(text), expected);
    }
}

#[test]
fn wrong_annotations_are_named() {
    for (properties, reason) in [
        (r#"{"a":{"type":"string","x-mcp-header":"a b"}}"#, "not a header name"),
        (r#"{"a":{"type":"number","x-mcp-header":"A"}}"#, "not on a string"),
        (r#"{"a":{"items":{"type":"string","x-mcp-header":"A"}}}"#, "not on a plain property"),
        (r#"{"a":{"type":"string","x-mcp-header":"A"},"b":{"type":"string","x-mcp-header":"a"}}"#, "used twice"),
    ] {
        assert!(mirrored(properties).unwrap_err().contains(reason), "{properties}");
    }
}

#[test]
fn headers_must_say_what_the_arguments_say() {
    let mirrored = mirrored(r#"{"a":{"type":["string","integer"],"x-mcp-header":"A"}}"#).unwrap();
    let cases: [(_, &[&str], _); 9] = [
        (r#"{"a":"é"}"#, &["=?base64?w6k=?="], true),
        (r#"{"a":42}"#, &["42.0"], true),
        (r#"{"a":null}"#, &[], true),
        (r#"{"a":"42"}"#, &["42.0"], false),
        (r#"{"a":"é"}"#, &["é"], false),
        (r#"{"a":"x"}"#, &["y"], false),
        (r#"{"a":"x"}"#, &["x", "x"], false),
        (r#"{"a":"x"}"#, &[], false),
        ("{}", &["x"], false),
    ];
    for (arguments, values, agrees) in cases {
        let headers: Vec<_> = values.iter().map(|value| ("mcp-param-a".to_owned(), value.to_string())).collect();
        assert_eq!(mirrored.check(Some(&json(arguments)), &headers).is_ok(), agrees, "{arguments} and {values:?}");
    }
}
