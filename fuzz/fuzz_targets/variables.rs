//! A value goes in as it is and is reported, and any text can be written so that nothing in it expands.

#![no_main]

#[expect(dead_code)]
#[path = "../../crates/trunkline-gateway/src/config/variables.rs"]
mod variables;

libfuzzer_sys::fuzz_target!(|text: &str| {
    const VALUE: &str = "${B}\u{e000}";
    let variables = [("A", VALUE), ("B", "")].map(|(name, value)| (name.to_owned(), value.to_owned()));
    let surroundings = variables::Surroundings { variables: variables.into(), folder: "/".into() };
    let mut uses = 0;
    let expanded = surroundings.expand(text, &mut |_, value| uses += usize::from(value == VALUE));
    if let Some(expanded) = expanded.ok().filter(|_| !text.contains('\u{e000}')) {
        assert_eq!(expanded.matches(VALUE).count(), uses);
    }
    assert_eq!(surroundings.expand(&text.replace("${", "$${"), &mut |_, _| {}).as_deref(), Ok(text));
});
