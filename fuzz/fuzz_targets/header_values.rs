//! Any text survives a header, and the headers that a client makes are those that a server expects.

#![no_main]

use trunkline_protocol::Json;
use trunkline_protocol::headers::{MirroredArguments, decode, encode};

const SCHEMA: &str = r#"{"properties":{"a":{"type":"string","x-mcp-header":"A"}}}"#;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let encoded = encode(text);
    assert!(encoded.bytes().all(|byte| (b' '..=b'~').contains(&byte)) && encoded.trim() == encoded);
    assert_eq!(decode(&encoded).as_deref(), Some(text));
    let _ = decode(text);

    let value = Json::from_text(text).unwrap_or_else(|_| text.into());
    let _ = MirroredArguments::of(&value);
    let mirrored = MirroredArguments::of(&Json::from_text(SCHEMA).unwrap()).unwrap();
    let arguments = Json::from_text(format!(r#"{{"a":{value}}}"#)).unwrap();
    let headers = mirrored.values(Some(&arguments));
    let headers: Vec<_> = headers.filter_map(|(name, value)| Some((name.into(), encode(&value?).into()))).collect();
    mirrored.check(Some(&arguments), &headers).unwrap();
});
