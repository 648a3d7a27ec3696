//! Text that says more to a machine than it shows to a person.

use std::borrow::Cow;

/// Unicode's tag characters, which mirror ASCII and are drawn as nothing.
pub fn is_tag(letter: char) -> bool {
    matches!(letter, '\u{e0000}'..='\u{e007f}')
}

/// Characters that hide or reorder text. Joiners and direction marks are not among them: many scripts need those.
pub fn is_invisible(letter: char) -> bool {
    is_tag(letter)
        || (letter.is_control() && !matches!(letter, '\n' | '\r' | '\t'))
        || matches!(letter, '\u{200b}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}' | '\u{e0100}'..='\u{e01ef}')
}

/// Spells out whatever could move a cursor or hide text, in escapes that also hold inside a JSON string.
pub fn harmless(text: &str) -> Cow<'_, str> {
    if !text.chars().any(|letter| is_invisible(letter) || letter == '\r') {
        return Cow::Borrowed(text);
    }
    let spell = |letter: char| match is_invisible(letter) || letter == '\r' {
        true => letter.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect(),
        false => letter.to_string(),
    };
    Cow::Owned(text.replace("\r\n", "\n").chars().map(spell).collect())
}
