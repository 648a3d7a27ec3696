//! Text into words, and words into the terms that are indexed.

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// Whether the character belongs to a script that does not reliably put spaces between words.
fn is_cjk(c: char) -> bool {
    is_ideograph(c) || matches!(c, '\u{3041}'..='\u{30fa}' | '\u{30fc}' | '\u{ac00}'..='\u{d7a3}')
}

/// Whether the character is a Chinese one.
pub(crate) fn is_ideograph(c: char) -> bool {
    matches!(c, '\u{3400}'..='\u{4dbf}' | '\u{4e00}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{2fa1f}')
}

/// The runs of letters and digits, split where the script changes: `获取userID` gives `获取` and `userID`.
fn runs(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric())
        .flat_map(|run| split_between(run, |before, after, _| is_cjk(before) != is_cjk(after)))
}

/// The humps of a word: `getHTTPStatus` gives `get`, `HTTP` and `Status`, and `URLs` stays whole.
fn humps(word: &str) -> impl Iterator<Item = &str> {
    split_between(word, |before, after, rest| {
        after.is_uppercase() && (!before.is_uppercase() || (rest.starts_with(char::is_lowercase) && rest != "s"))
    })
}

/// Splits between any two characters for which `is_boundary` holds; it also sees what follows the second.
pub(crate) fn split_between(
    mut text: &str,
    is_boundary: impl Fn(char, char, &str) -> bool,
) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let mut chars = text.char_indices();
        let (_, mut before) = chars.next()?;
        let boundary = chars.find(|&(at, after)| {
            is_boundary(std::mem::replace(&mut before, after), after, &text[at + after.len_utf8()..])
        });
        let piece;
        (piece, text) = text.split_at(boundary.map_or(text.len(), |(at, _)| at));
        Some(piece)
    })
}

/// An identifier as prose: `list_pullRequests` gives `list pull Requests`.
pub(crate) fn spaced(identifier: &str) -> String {
    runs(identifier).flat_map(humps).collect::<Vec<_>>().join(" ")
}

/// The text with each run of blanks as one space.
pub(crate) fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Visits each term of a text.
///
/// Chinese, Japanese and Korean give every character and every pair of neighbours, which finds words of any length
/// with no dictionary to load or to fall out of date.
pub(crate) fn for_each_term(text: &str, mut visit: impl FnMut(&str)) {
    let stemmer = Stemmer::create(Algorithm::English);
    // Folds full-width letters and accents, then puts Hangul syllables back together.
    let folded: String = text.nfkd().filter(|&c| !is_combining_mark(c)).nfc().collect();
    for run in runs(&folded) {
        if run.starts_with(is_cjk) {
            let mut previous = None;
            for (start, c) in run.char_indices() {
                let end = start + c.len_utf8();
                visit(&run[start..end]);
                if let Some(previous) = previous.replace(start) {
                    visit(&run[previous..end]);
                }
            }
            continue;
        }
        // The whole word counts too, so that `github` finds `GitHub`.
        for word in humps(run).filter(|hump| hump.len() < run.len()).chain([run]) {
            let word = word.to_lowercase();
            if !is_stop_word(&word) {
                visit(&stemmer.stem(&word));
            }
        }
    }
}

fn is_stop_word(word: &str) -> bool {
    STOP_WORDS.binary_search(&word).is_ok()
}

/// English function words, sorted.
const STOP_WORDS: &[&str] = &[
    "a", "about", "also", "am", "an", "and", "any", "are", "as", "at", "be", "been", "being", "but", "by", "can",
    "could", "d", "did", "do", "does", "for", "from", "had", "has", "have", "he", "her", "his", "how", "i", "if", "in",
    "into", "is", "it", "its", "just", "ll", "m", "may", "me", "might", "my", "of", "on", "or", "our", "please", "re",
    "s", "she", "should", "so", "some", "such", "t", "than", "that", "the", "their", "them", "then", "there", "these",
    "they", "this", "those", "to", "us", "ve", "very", "was", "we", "were", "what", "when", "where", "which", "while",
    "who", "why", "will", "with", "would", "you", "your",
];
