//! Wherever a string is cut, its parts add up to it.

#![no_main]

extern crate trunkline_protocol as trunkline_mcp;

#[expect(dead_code)]
#[path = "../../crates/trunkline-gateway/src/context/parts.rs"]
mod parts;

use libfuzzer_sys::arbitrary::Unstructured;
use trunkline_protocol::Json;

libfuzzer_sys::fuzz_target!(|input: (u8, &[u8])| {
    let (size, bytes) = input;
    let made = trunkline_fuzz::json_string(&mut Unstructured::new(bytes), &["d83d"]).unwrap_or_default();
    for value in [made, String::from_utf8_lossy(bytes).into()].into_iter().flat_map(Json::from_text) {
        let whole = value.parse::<String>().unwrap_or_else(|_| value.to_string());
        assert_eq!(parts::parts_of_size(&value, 4 + usize::from(size % 32)).collect::<String>(), whole);
    }
});
