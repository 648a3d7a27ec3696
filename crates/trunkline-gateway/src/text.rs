//! The words in names, and text that says more to a machine than it shows to a person.

use std::borrow::Cow;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use regex::Regex;
use trunkline_mcp::Json;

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

/// The words of a name in any style, in lower case.
pub fn words(name: &str) -> Vec<String> {
    let (mut spaced, mut previous) = (String::new(), ' ');
    for letter in name.chars() {
        spaced.extend((letter.is_uppercase() && previous.is_lowercase()).then_some(' '));
        spaced.extend(letter.to_lowercase());
        previous = letter;
    }
    spaced.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_owned).collect()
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

/// The value with its tag characters written out as `<U+E0041>`, or `None` if it has none. A flag such as
/// Scotland's is made of them, and stays.
pub fn reveal_tags(value: &Json) -> Option<Json> {
    static TAGS: LazyLock<Regex> = LazyLock::new(|| {
        let tag = r"(?:[\u{e0000}-\u{e007f}]|\\u[dD][bB]40\\u[dD][cC][0-7][0-9a-fA-F])";
        Regex::new(&format!(r"\\\\|(?:🏴|\\u[dD]83[cC]\\u[dD][fF][fF]4)?{tag}+")).expect("the pattern is valid")
    });
    static SIGNS: LazyLock<[Finder<'static>; 3]> =
        LazyLock::new(|| [&b"\xf3\xa0"[..], b"b40\\u", b"B40\\u"].map(Finder::new));
    const FLAGS: [&str; 3] = ["gbeng", "gbsct", "gbwls"];
    memchr::memchr2(0xf3, b'\\', value.text().as_bytes())?;
    SIGNS.iter().find_map(|sign| sign.find(value.text().as_bytes()))?;
    let revealed = TAGS.replace_all(value.text(), |found: &regex::Captures<'_>| {
        let letters: String = serde_json::from_str(&format!("\"{}\"", &found[0])).unwrap_or_default();
        let spelt = |code: &&str| {
            code.chars().chain(['\x7f']).filter_map(|it| char::from_u32(0xe0000 + u32::from(it))).collect::<String>()
        };
        if letters == "\\" || FLAGS.iter().map(spelt).any(|tags| letters.strip_prefix('🏴') == Some(&tags)) {
            return found[0].to_owned();
        }
        letters.chars().map(|it| if is_tag(it) { format!("<U+{:X}>", u32::from(it)) } else { it.to_string() }).collect()
    });
    Json::from_text(revealed.into_owned()).ok().filter(|revealed| revealed != value)
}
