//! Splitting loses no letter, and a text's terms do not depend on what stands after it.

#![no_main]

#[expect(dead_code)]
#[path = "../../crates/trunkline-search/src/words.rs"]
mod words;

fn terms(text: &str) -> Vec<String> {
    let mut terms = Vec::new();
    words::for_each_term(text, |term| terms.push(term.to_owned()));
    terms
}

libfuzzer_sys::fuzz_target!(|texts: (&str, &str)| {
    let (first, second) = texts;
    assert_eq!(words::spaced(first).replace(' ', ""), first.replace(|letter: char| !letter.is_alphanumeric(), ""));
    let together = terms(&format!("{first} {second}"));
    assert!(together.iter().all(|term| !term.is_empty()));
    assert_eq!(together, [terms(first), terms(second)].concat());
});
