//! Reading `WWW-Authenticate`.

use http::{StatusCode, header};

/// What a server says about the token that it wants.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Challenge {
    pub metadata_url: Option<String>,
    pub scopes: Vec<String>,
    /// The token is good, and allows too little.
    pub lacks_scope: bool,
}

impl Challenge {
    /// `None` for a response that another token would not change.
    pub fn of(status: StatusCode, headers: &http::HeaderMap) -> Option<Challenge> {
        if !matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            return None;
        }
        let values: Vec<_> = headers.get_all(header::WWW_AUTHENTICATE).iter().flat_map(|it| it.to_str()).collect();
        Some(Challenge::parse(&values.join(","))).filter(|it| it.lacks_scope || status == StatusCode::UNAUTHORIZED)
    }

    pub fn parse(header: &str) -> Challenge {
        let (mut challenge, mut is_bearer, mut rest) = (Challenge::default(), false, header);
        loop {
            rest = rest.trim_start_matches([' ', '\t', ',']);
            if rest.is_empty() {
                return challenge;
            }
            let (name, after) = rest.split_at(rest.find([' ', '\t', ',', '=']).unwrap_or(rest.len()));
            let Some(after) = after.trim_start().strip_prefix('=') else {
                (is_bearer, rest) = (name.eq_ignore_ascii_case("bearer"), after);
                continue;
            };
            let value;
            (value, rest) = take_value(after.trim_start());
            match name.to_ascii_lowercase().as_str() {
                _ if !is_bearer => {}
                "resource_metadata" => challenge.metadata_url = Some(value),
                "scope" => challenge.scopes = value.split_whitespace().map(str::to_owned).collect(),
                "error" => challenge.lacks_scope = value == "insufficient_scope",
                _ => {}
            }
        }
    }
}

/// A quoted or bare value, and what follows it.
fn take_value(text: &str) -> (String, &str) {
    let Some(quoted) = text.strip_prefix('"') else {
        let (value, rest) = text.split_at(text.find([' ', ',']).unwrap_or(text.len()));
        return (value.to_owned(), rest);
    };
    let (mut value, mut letters) = (String::new(), quoted.chars());
    while let Some(letter) = letters.next().filter(|letter| *letter != '"') {
        value.extend(if letter == '\\' { letters.next() } else { Some(letter) });
    }
    (value, letters.as_str())
}

#[test]
fn only_the_bearer_challenge_is_read() {
    for (header, url, scopes, lacks_scope) in [
        ("Bearer", None, "", false),
        (r#"bearer scope="a b",resource_metadata = "https://x/y?a=1,2""#, Some("https://x/y?a=1,2"), "a b", false),
        (r#"Negotiate YQ==, Bearer error=insufficient_scope, scope=a, Basic scope="b""#, None, "a", true),
        (r#"Bearer error_description="say \"scope=b\", é", scope="a"#, None, "a", false),
    ] {
        let scopes = scopes.split_whitespace().map(str::to_owned).collect();
        assert_eq!(Challenge::parse(header), Challenge { metadata_url: url.map(str::to_owned), scopes, lacks_scope });
    }
}
