//! Telling secrets from other text.

mod known;

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

pub use self::known::{MASK, Secrets};

/// Anything shorter turns up in ordinary text by chance.
pub const SHORTEST: usize = 16;

/// How each known kind of credential begins, and what follows.
const FORMATS: [(&[&str], &str); 12] = [
    (&["AKIA", "ASIA"], r"[0-9A-Z]{16}(?-u:\b)"),
    (&["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "npm_", "hf_", "ntn_", "sbp_", "gsk_"], "[A-Za-z0-9]{30,}"),
    (&["github_pat_", "glpat-", "pypi-AgE", "lin_api_", "dop_v1_", "tkl_"], "[A-Za-z0-9_-]{20,}"),
    (&["xoxb-", "xoxp-", "xoxa-", "xapp-"], "[0-9][A-Za-z0-9-]{15,}"),
    (&["sk-ant-", "sk-proj-", "sk-svcacct-", "sk-or-"], "[A-Za-z0-9_-]{20,}"),
    (&["sk-"], "[A-Za-z0-9]{32,}"),
    (&["sk_live_", "rk_live_", "sk_test_", "whsec_"], "[A-Za-z0-9]{16,}"),
    (&["AIza"], "[A-Za-z0-9_-]{35}"),
    (&["ya29."], "[A-Za-z0-9_-]{30,}"),
    (&["eyJ"], r"[A-Za-z0-9_-]{8,}\.eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{16,}"),
    (&["PRIVATE KEY-----"], r"(?:\\[rn]|[ \r\n])+(?:[A-Za-z0-9+/=]{16,}(?:\\[rn]|[ \r\n])*)+"),
    (&["AGE-SECRET-KEY-1"], "[A-Z0-9]{58}"),
];

/// The credentials of a known format in `text`, which may be JSON.
pub fn credentials_in(text: &str) -> impl Iterator<Item = regex::Match<'_>> {
    static ANY: LazyLock<Regex> = LazyLock::new(|| {
        let formats = FORMATS.map(|(starts, rest)| format!("(?:{}){rest}", starts.join("|").replace('.', r"\.")));
        Regex::new(&formats.join("|")).expect("the formats are valid")
    });
    // `task-` and `disk-` end as one format begins. The letter of an escape such as `\n` or `%3D` is no word's.
    let ends_a_word = |before: &[u8]| match before {
        [.., b'\\', _] | [.., b'%', _, _] => false,
        _ => before.last().is_some_and(u8::is_ascii_alphabetic),
    };
    // Most names are too short to hold one, and the search has a cost to begin with.
    let found = (text.len() > SHORTEST).then(|| ANY.find_iter(text)).into_iter().flatten();
    found.filter(move |found| !(found.as_str().starts_with("sk-") && ends_a_word(&text.as_bytes()[..found.start()])))
}

/// The values of lines such as `API_KEY=…` in `text`, which may be JSON. A secret is told from a name in program
/// code by its digits.
pub fn assigned_secrets(text: &str) -> impl Iterator<Item = &str> {
    static VALUE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"= ?(?:\\?["'])?([A-Za-z0-9+_-][A-Za-z0-9+/_-]{15,})"#).expect("the pattern is valid")
    });
    VALUE.captures_iter(text).filter_map(|found| {
        let mut before = text[..found.get(0)?.start()]
            .trim_end_matches(' ')
            .rsplit(|it: char| !it.is_ascii_alphanumeric() && it != '_');
        let (name, value) = (before.next()?, found.get(1)?.as_str());
        // A bare `key` is as often a row's.
        let is_secret = name.len() > 4 && is_secret_name(name) && value.bytes().filter(u8::is_ascii_digit).count() > 1;
        is_secret.then_some(value)
    })
}

/// Whether a value is, or holds, a credential: one of a known format, or a URL with a password.
pub fn looks_like_credential(value: &str) -> bool {
    let may_match = || FORMATS.iter().flat_map(|(starts, _)| *starts).any(|start| value.contains(start));
    password_in_url(value).is_some() || (may_match() && credentials_in(value).next().is_some())
}

pub fn password_in_url(text: &str) -> Option<&str> {
    let authority = text.split_once("://")?.1.split(['/', '?', ' ']).next()?;
    Some(authority.rsplit_once('@')?.0.split_once(':')?.1).filter(|password| !password.is_empty())
}

/// Whether a variable's, header's or argument's name says that its value is a secret.
pub fn is_secret_name(name: &str) -> bool {
    const WORDS: [&str; 7] = ["key", "pass", "pat", "auth", "authorization", "cookie", "dsn"];
    const ENDINGS: [&str; 11] = [
        "token",
        "secret",
        "password",
        "passwd",
        "passphrase",
        "apikey",
        "accesskey",
        "privatekey",
        "secretkey",
        "credential",
        "credentials",
    ];
    /// `SESSION_JWT` is one, and `JWT_ISSUER` is not.
    const ONLY_LAST: [&str; 5] = ["jwt", "bearer", "creds", "pwd", "webhook"];
    /// These say that the value tells where or what a secret is.
    const LAST: [&str; 16] = [
        "file", "path", "dir", "sock", "url", "uri", "endpoint", "host", "type", "mode", "method", "name", "limit",
        "count", "enabled", "helper",
    ];
    let has_capitals = name.bytes().any(|byte| byte.is_ascii_uppercase());
    let name = if has_capitals { Cow::Owned(name.to_ascii_lowercase()) } else { Cow::Borrowed(name) };
    let mut words = name.split(|letter: char| !letter.is_ascii_alphanumeric());
    let mut backwards = words.clone().rev();
    match (backwards.next().unwrap_or_default(), backwards.next()) {
        // The shell's working folder.
        ("pwd", None) => false,
        // Whoever knows a webhook's address can post to it.
        ("url" | "uri", Some("webhook")) => true,
        (last, _) if ONLY_LAST.contains(&last) => true,
        (last, _) if LAST.contains(&last) => false,
        _ => words.any(|word| WORDS.contains(&word) || ENDINGS.iter().any(|ending| word.ends_with(ending))),
    }
}

/// The secrets in a named value: the value itself if its name says so, and any credential within it.
pub fn secrets_in<'a>(name: &str, value: &'a str) -> Vec<&'a str> {
    let is_file = || std::path::Path::new(value).is_absolute() && std::path::Path::new(value).exists();
    let mut found: Vec<&str> = password_in_url(value).into_iter().collect();
    if is_secret_name(name) && !is_file() {
        let scheme =
            value.split_once(' ').filter(|(scheme, _)| matches!(&*scheme.to_lowercase(), "bearer" | "basic" | "token"));
        found.push(scheme.map_or(value, |(_, credential)| credential).trim());
    } else if looks_like_credential(value) {
        found.extend(credentials_in(value).map(|credential| credential.as_str()));
    }
    found
}
