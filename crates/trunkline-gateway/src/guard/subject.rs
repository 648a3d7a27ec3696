//! What a call is made to, as rules see it.

use trunkline_mcp::Object;
use wildmatch::WildMatch;

use crate::config::Class;
use crate::text::words;
use crate::upstream::Upstream;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Tool,
    Prompt,
    Resource,
}

#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub kind: Kind,
    pub upstream: &'a Upstream,
    /// The server's own name or URI for it.
    pub name: &'a str,
    /// What the client calls it.
    pub shown: &'a str,
    pub class: Class,
}

impl<'a> Subject<'a> {
    /// A prompt or a resource, which only ever read.
    pub fn reading(kind: Kind, upstream: &'a Upstream, name: &'a str, shown: &'a str) -> Subject<'a> {
        Subject { kind, upstream, name, shown, class: Class::Read }
    }

    /// Every spelling that a rule may use, so that no alias or endpoint is a way round it.
    pub fn spellings(&self) -> Vec<String> {
        let (Upstream { name: server, label, .. }, name) = (self.upstream, self.name);
        match self.kind {
            Kind::Resource => vec![name.to_owned(), self.shown.to_owned(), plain_uri(name)],
            _ => {
                let usual = crate::view::names::candidates(label, name, true).next().unwrap_or_default();
                vec![
                    name.to_owned(),
                    self.shown.to_owned(),
                    format!("{server}__{name}"),
                    format!("{label}__{name}"),
                    usual,
                ]
            }
        }
    }

    pub fn is_named(&self, pattern: &str) -> bool {
        // A server must not come under another's rule by calling its own tool `other__name`.
        let skipped = usize::from(self.kind != Kind::Resource && pattern.contains("__"));
        let pattern = WildMatch::new(pattern);
        self.spellings().iter().skip(skipped).any(|spelling| pattern.matches(spelling))
    }

    pub fn is_on(&self, pattern: &str) -> bool {
        let pattern = WildMatch::new(pattern);
        pattern.matches(&self.upstream.name) || pattern.matches(&self.upstream.label)
    }
}

/// A URI without the escapes and dot segments that could disguise it.
pub fn plain_uri(uri: &str) -> String {
    let decode = |text: &str| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
    let decoded = decode(uri);
    url::Url::parse(&decoded).map_or(decoded, |url| decode(url.as_str()))
}

pub fn has_word(words: &[String], any_of: &[&str]) -> bool {
    words.iter().any(|word| any_of.contains(&word.as_str()))
}

/// Whether a tool's name says that it destroys something.
pub fn sounds_destructive(name: &str) -> bool {
    const VERBS: [&str; 17] = [
        "delete",
        "del",
        "remove",
        "rm",
        "rmdir",
        "unlink",
        "wipe",
        "erase",
        "destroy",
        "purge",
        "truncate",
        "prune",
        "uninstall",
        "revoke",
        "terminate",
        "kill",
        "cleanup",
    ];
    let words = words(name);
    let is_gesture = has_word(&words, &["drag", "browser", "mouse", "down"]);
    has_word(&words, &VERBS)
        || (has_word(&words, &["drop"]) && !is_gesture)
        || ["删除", "清空", "销毁"].iter().any(|verb| name.contains(verb))
}

pub fn class_of(name: &str, definition: &Object) -> Class {
    let hints = definition.object("annotations").unwrap_or_default();
    match hints.is_true("readOnlyHint") {
        true => Class::Read,
        false if hints.is_true("destructiveHint") || sounds_destructive(name) => Class::Destructive,
        false => Class::Write,
    }
}
