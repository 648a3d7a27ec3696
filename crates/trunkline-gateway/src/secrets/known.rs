//! The secrets that are known, and hiding them.

use std::borrow::Cow;
use std::sync::OnceLock;

use aho_corasick::AhoCorasick;
use base64::prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::Value;
use trunkline_mcp::Json;

use super::{SHORTEST, credentials_in, is_secret_name, password_in_url};

/// Shorter values that were given a secret's name are still kept out of logs.
const SHORTEST_MASKED: usize = 6;
pub const MASK: &str = "[secret]";

/// Known secrets, each with the server that it belongs to.
#[derive(Default)]
pub struct Secrets {
    /// Each spelling of each secret, and its owner.
    spellings: Vec<(String, String)>,
    finder: OnceLock<AhoCorasick>,
}

impl Secrets {
    pub fn add(&mut self, secret: &str, owner: &str) {
        self.finder.take();
        let spellings = match secret.len() {
            ..SHORTEST_MASKED => Vec::new(),
            SHORTEST_MASKED..SHORTEST => vec![secret.to_owned()],
            _ => spellings(secret),
        };
        self.spellings.extend(spellings.into_iter().map(|spelling| (spelling, owner.to_owned())));
    }

    /// Adds a secret that is no one server's.
    pub fn add_for_masking(&mut self, secret: &str) {
        self.add(secret, "");
    }

    pub fn is_empty(&self) -> bool {
        self.spellings.is_empty()
    }

    pub fn forget_older_half(&mut self) {
        self.finder.take();
        self.spellings.drain(..self.spellings.len() / 2);
    }

    /// The owner of a secret in `text` that `server` does not have too.
    pub fn foreign_owner(&self, text: &str, server: &str) -> Option<&str> {
        let found = self.finder().find_overlapping_iter(text).filter(|found| found.len() >= SHORTEST);
        let is_shared =
            |spelling: &str| self.spellings.iter().any(|(known, owner)| owner == server && known.contains(spelling));
        let mut secrets = found.map(|found| &self.spellings[found.pattern().as_usize()]);
        secrets
            .find(|(spelling, owner)| !owner.is_empty() && owner != server && !is_shared(spelling))
            .map(|(_, owner)| owner.as_str())
    }

    fn spans<'a>(&'a self, text: &'a str) -> impl Iterator<Item = std::ops::Range<usize>> + 'a {
        let finder = (!self.is_empty()).then(|| self.finder());
        finder.into_iter().flat_map(move |finder| finder.find_overlapping_iter(text)).map(|found| found.range())
    }

    fn finder(&self) -> &AhoCorasick {
        self.finder.get_or_init(|| {
            let spellings = self.spellings.iter().map(|(spelling, _)| spelling);
            AhoCorasick::new(spellings).expect("there are not billions")
        })
    }

    /// Masks a call's arguments, given as text and, if they could be read, parsed. `by_name` also masks the values of
    /// arguments that have a secret's name.
    pub fn mask_arguments(&self, text: &Json, value: Option<&Value>, by_name: bool) -> Json {
        let is_secret =
            |name: &str, value: &str| (by_name && is_secret_argument(name, value)) || self.is_percent_encoded_in(value);
        // The parser undoes escapes, behind which the text may hide a secret.
        let may_hold = (text.text().contains('\\') && (text.text().contains("\\u") || text.text().contains("\\/")))
            || matches!(self.mask(text.text()), Cow::Owned(_));
        match value {
            Some(value) if may_hold || any_string(value, "", &is_secret) => {
                self.masked_value(value, "", &is_secret).into()
            }
            None if may_hold || by_name => format!("({} bytes that cannot be read)", text.text().len()).into(),
            _ => text.clone(),
        }
    }

    /// Encoders differ in what they escape, so no list of spellings has them all.
    fn is_percent_encoded_in(&self, text: &str) -> bool {
        let decoded = || percent_encoding::percent_decode_str(text).decode_utf8_lossy();
        !self.is_empty() && text.contains('%') && self.spans(&decoded()).count() > self.spans(text).count()
    }

    fn masked_value(&self, value: &Value, name: &str, is_secret: &impl Fn(&str, &str) -> bool) -> Value {
        match value {
            Value::String(text) if is_secret(name, text) => MASK.into(),
            Value::String(text) => self.mask(text).into(),
            Value::Array(elements) => {
                elements.iter().map(|element| self.masked_value(element, name, is_secret)).collect()
            }
            Value::Object(members) => {
                members.iter().map(|(name, it)| (self.mask(name), self.masked_value(it, name, is_secret))).collect()
            }
            other => {
                Some(other.to_string()).filter(|text| self.mask(text) != *text).map_or(other.clone(), |_| MASK.into())
            }
        }
    }

    /// Replaces known secrets, credentials of a known format, and passwords in URLs.
    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut spans: Vec<_> = credentials_in(text).map(|found| found.range()).collect();
        spans.extend(self.spans(text));
        let has_login = memchr::memchr(b'@', text.as_bytes()).is_some();
        for (start, _) in has_login.then(|| text.match_indices("://")).into_iter().flatten() {
            let url = text[start..text.floor_char_boundary(start + 2000)]
                .split(['"', '\\', ' ', '\n'])
                .next()
                .unwrap_or_default();
            let password =
                password_in_url(url).and_then(|password| url.find(&format!(":{password}@")).zip(Some(password.len())));
            spans.extend(password.map(|(at, size)| start + at + 1..start + at + 1 + size));
        }
        if spans.is_empty() {
            return Cow::Borrowed(text);
        }
        spans.sort_by_key(|span| span.start);
        let (mut masked, mut done) = (String::new(), 0);
        for span in spans {
            if span.start >= done {
                masked.extend([&text[done..span.start], MASK]);
            }
            done = done.max(span.end);
        }
        Cow::Owned(masked + &text[done..])
    }
}

fn any_string(value: &Value, name: &str, test: &impl Fn(&str, &str) -> bool) -> bool {
    match value {
        Value::String(text) => test(name, text),
        Value::Array(elements) => elements.iter().any(|element| any_string(element, name, test)),
        Value::Object(members) => members.iter().any(|(name, member)| any_string(member, name, test)),
        _ => false,
    }
}

/// A short `key` is a key on a keyboard or in a table, and a short password is still a password.
fn is_secret_argument(name: &str, value: &str) -> bool {
    is_secret_name(name) && (value.len() >= SHORTEST || !name.to_ascii_lowercase().ends_with("key"))
}

/// A secret as it is, inside a JSON string, URL-encoded, and at each of the three alignments in Base64.
fn spellings(secret: &str) -> Vec<String> {
    let quoted = Json::from(secret).to_string();
    let in_url = url::form_urlencoded::byte_serialize(secret.as_bytes()).collect();
    let mut all = vec![secret.to_owned(), quoted[1..quoted.len() - 1].to_owned(), in_url];
    for (shift, engine) in (0..3).flat_map(|shift| [(shift, BASE64_STANDARD_NO_PAD), (shift, BASE64_URL_SAFE_NO_PAD)]) {
        // The characters at either end also depend on the neighbouring bytes.
        let encoded = engine.encode([&[0; 2][..shift], secret.as_bytes()].concat());
        all.push(encoded[(shift * 8).div_ceil(6)..(shift + secret.len()) * 8 / 6].to_owned());
    }
    all.sort();
    all.dedup();
    all
}
