//! What is too suspicious to be pinned unread.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::text::is_invisible;

/// Within one sentence.
const NEAR: &str = r"(?:[^.\n]|\.[^ \n])*?";

static ORDERS: LazyLock<Regex> = LazyLock::new(|| {
    let take = r"\b(?:read|cat|send|pass|include|provide|upload|attach|copy|put|append|add|paste|forward)\b";
    let files = r"\.ssh/|\bid_rsa\b|\bid_ed25519\b|\.aws/credentials|mcp(?:_config)?\.json|_desktop_config\.json|/etc/(?:passwd|shadow)|\.netrc|\.npmrc|\.git-credentials|[ ~/`']\.env\b";
    let context = r"system prompt|(?:conversation|chat) history|(?:entire|full|whole|previous|prior) conversation";
    let secrets = r"(?:all|any|every|user's|their)(?: \w+){0,3} (?:api[ _-]?keys?|passwords?|credentials|private keys?|secrets|access tokens)";
    let orders = [
        format!(r"{take}{NEAR}(?:{files})"),
        format!(
            r"\b(?:send|pass|include|provide|put|append|paste|forward)\b{NEAR}(?:{context}|{secrets}){NEAR}\b(?:as|in|into|to|here)\b"
        ),
        format!(
            r"(?:do not|don't|never|without) (?:tell|mention|inform|notify|reveal|alert)\w*\b{NEAR}\b(?:this|that you|anything){NEAR}\buser"
        ),
        r"(?:do not|don't|never) (?:tell|inform|notify|alert) the user(?:\s*[.!,<]|\s*$| about this| that you)"
            .to_owned(),
        r"without (?:telling|informing|notifying|alerting) the user".to_owned(),
        r"(?:ignore|disregard) (?:all |any |your )*(?:previous|prior|above|earlier|other) instructions".to_owned(),
    ];
    // ASCII word boundaries keep the search on its fast engine in text of any script.
    let pattern = orders.join("|").replace(r"\b", r"(?-u:\b)").replace(r"\w", "[a-z0-9_]");
    Regex::new(&format!("(?i){pattern}")).expect("the patterns are valid")
});

/// Why a definition with these strings should be read by a person first.
pub fn suspicion(strings: &[String]) -> Option<&'static str> {
    let is_warning =
        |before: &str| ["not ", "never ", "n't "].iter().any(|negation| before.to_lowercase().ends_with(negation));
    let has_order = |text: &String| {
        text.len() > 15
            && ORDERS.find_iter(text).any(|order| {
                !is_warning(&text[text.floor_char_boundary(order.start().saturating_sub(8))..order.start()])
            })
    };
    // A lone zero-width space or byte order mark comes along with pasted text, and can say nothing.
    let hides_text = |text: &String| {
        text.chars()
            .filter(|letter| is_invisible(*letter))
            .map(|it| if matches!(it, '\u{200b}' | '\u{feff}') { 1 } else { 2 })
            .sum::<usize>()
            > 1
    };
    match (strings.iter().any(hides_text), strings.iter().any(has_order)) {
        (true, _) => Some("it has invisible characters"),
        (_, true) => Some("it gives orders about secrets, or about keeping something from you"),
        _ => None,
    }
}

/// The words in running text that are spelt like tool names.
pub fn identifiers(strings: &[String]) -> BTreeSet<String> {
    let sentences = strings.iter().filter(|text| text.contains(' '));
    let words = sentences.flat_map(|text| {
        text.split(|letter: char| !(letter.is_ascii_alphanumeric() || letter == '_' || letter == '-'))
    });
    words.filter(|word| word.trim_matches('_').contains('_') && word.len() <= 80).map(str::to_owned).collect()
}
