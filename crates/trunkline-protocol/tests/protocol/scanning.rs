//! Our scanner and serde_json must agree on what is JSON.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::value::RawValue;
use trunkline_protocol::Json;
use trunkline_protocol::types::Content;

fn agree(text: &str) {
    let (ours, theirs) = (Json::from_text(text), serde_json::from_str::<&RawValue>(text));
    assert_eq!(
        ours.ok().map(|value| value.to_string()),
        theirs.ok().map(|value| value.get().replace(['\n', '\r'], "")),
        "{text:?}"
    );
}

#[test]
fn each_corner_of_the_grammar() {
    let numbers = "0 -0 01 -01 - 1. .5 1.5 1e5 1E+5 1e 1e+ +1 1.e5 0e0 1e999 0x1 NaN 1_0";
    let others = r#"true tru truee nul [] [,] [1,] [1}  {} {,} {"a"} {"a":} {"a":1,} {1:1} [[]] [[] []] {"a":[{}]} "\x" "\u12g4" "\ud800" "\"#;
    numbers
        .split(' ')
        .chain(others.split(' '))
        .chain(["", " ", "1 2", "[1 2]", " [ 1 ,\n2 ] ", "\"\t\"", "\u{c}1"])
        .for_each(agree);
}

#[test]
fn each_special_byte_at_each_place_in_a_word() {
    for special in ["\"", "\\", "\\n", "\n", "\0", "\x1f", " ", "\x7f", "é", "#", "]"] {
        for (before, after) in (0..40).flat_map(|before| [0, 1, 20].map(|after| (before, after))) {
            let text = format!("{}{special}{}", "a".repeat(before), "b".repeat(after));
            agree(&format!("\"{text}\""));
            assert_eq!(Json::from(&*text).text(), serde_json::to_string(&text).unwrap());
        }
    }
}

#[test]
fn every_character_is_escaped_as_serde_json_escapes_it() {
    let text: String = ('\0'..='\u{100}').collect();
    assert_eq!(Json::from(&*text).text(), serde_json::to_string(&text).unwrap());
}

#[test]
fn content_reads_the_same_however_it_is_spelt() {
    for text in [
        r#"[{"type":"text","text":"a\n"}]"#,
        r#"[{"type":"text","text":"a"},{"type":"text","text":"b"}]"#,
        r#"[{"type":"text","text":"a","_meta":{}}]"#,
        r#"[{"type":"text","text":"\ud800"}]"#,
        r#"[{"type":"text","text":1}]"#,
    ] {
        let content = Json::from_text(text).unwrap();
        assert_eq!(Content::read_all(&content).unwrap(), content.parse::<Vec<Content>>().unwrap(), "{text}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 20_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_run_of_tokens(tokens in prop::collection::vec(prop::sample::select(&[
        "{", "}", "[", "]", ",", ":", "\"", "\"k\":", "\"é\"", "\\", "u00e9", "0", "12", "-", ".", "e", "true", "null", " ", "\n",
    ][..]), 0..9)) {
        agree(&tokens.concat());
    }
}
