//! What a text costs a model.

/// The exact number of o200k tokens. The first call loads the vocabulary, which then stays in memory.
pub fn count_tokens(text: &str) -> usize {
    tiktoken_rs::o200k_base_singleton().encode_ordinary(text).len()
}

/// About as many tokens as [`count_tokens`] gives, in one pass and with nothing loaded.
///
/// Fitted to the tool definitions of 23 servers, in English and Chinese, where it is within a tenth on each catalog.
/// It is low on random text such as base64, and high on alphabets other than Latin.
pub fn estimate_tokens(text: &str) -> usize {
    let mut previous = ' ';
    let hundredths = text.chars().map(|c| match (std::mem::replace(&mut previous, c), c) {
        // A word or a run of punctuation is mostly one token, however long.
        (before, 'a'..='z' | 'A'..='Z') if before.is_ascii_alphabetic() => 5,
        (before, _) if before.is_ascii_punctuation() && c.is_ascii_punctuation() => 9,
        (_, '0'..='9') => 66,
        _ if c.is_ascii_graphic() => 84,
        _ if c.is_ascii() => 0,
        _ => 70,
    });
    hundredths.sum::<usize>().div_ceil(100)
}
