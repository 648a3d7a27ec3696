//! A value goes in once and as it is, and any text can be written so that nothing in it expands.

#![no_main]

#[path = "../../crates/trunkline-gateway/src/config/expansion.rs"]
mod expansion;

libfuzzer_sys::fuzz_target!(|text: &str| {
    const VALUE: &str = "${B}\u{e000}";
    let mut uses = 0;
    let expanded = expansion::expand(text, |_, _| {
        uses += 1;
        Ok::<_, ()>(VALUE.to_owned())
    });
    assert_eq!(expansion::names_in(text).len(), uses);
    if !text.contains('\u{e000}') {
        assert_eq!(expanded.map(|expanded| expanded.matches(VALUE).count()), Ok(uses));
    }
    assert_eq!(expansion::expand(&text.replace("${", "$${"), |_, _| Err(())).as_deref(), Ok(text));
});
