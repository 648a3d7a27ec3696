//! No template or URI causes a panic, and an expansion gives its values back.

#![no_main]

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use trunkline_protocol::UriTemplate;

libfuzzer_sys::fuzz_target!(|input: (&str, &str, &str)| {
    let (template, first, second) = input;
    if let Ok(parsed) = UriTemplate::parse(template) {
        let found = parsed.matches(first).unwrap_or_default();
        assert!(found.iter().all(|(name, _)| parsed.variables().any(|known| known == *name)));
    }
    if template.contains('{') || first.is_empty() {
        return;
    }
    let [a, b] = [first, second].map(|value| utf8_percent_encode(value, NON_ALPHANUMERIC));
    let parsed = UriTemplate::parse(&format!("{template}/{{a}}{{?b}}")).unwrap();
    let values = vec![("a", first.to_owned()), ("b", second.to_owned())];
    assert_eq!(parsed.matches(&format!("{template}/{a}?b={b}")), Some(values));
});
