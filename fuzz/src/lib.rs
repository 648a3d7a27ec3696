//! What the targets share.
//!
//! Private parsers are compiled into their targets by path, so that the product exports nothing for fuzzing's sake.

use libfuzzer_sys::arbitrary::{Result, Unstructured};

/// A JSON string made of the given words and of every kind of escape, which random bytes would seldom get right.
pub fn json_string(input: &mut Unstructured<'_>, words: &[&str]) -> Result<String> {
    const SIGNS: [&str; 14] = [
        "u", " ", "é", "订", "😀", r"\n", r#"\""#, r"\\", r"\/", r"\u0041", r"\ud83d", r"\ude00", r"\uDBFF", r"\u200b",
    ];
    let choices = [words, &SIGNS].concat();
    let parts = (0..input.int_in_range(0..=12)?).map(|_| input.choose(&choices).copied());
    Ok(format!("\"{}\"", parts.collect::<Result<String>>()?))
}
