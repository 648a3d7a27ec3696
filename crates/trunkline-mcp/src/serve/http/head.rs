//! The headers that an endpoint reads from every request, found in one pass.

use http::HeaderValue;
use http::request::Parts;
use trunkline_protocol::headers::PARAM_PREFIX;

pub(super) struct Head<'a> {
    pub parts: &'a Parts,
    pub host: Header<'a>,
    pub origin: Header<'a>,
    pub authorization: Header<'a>,
    pub content_type: Header<'a>,
    pub session: Header<'a>,
    pub version: Header<'a>,
    pub method: Header<'a>,
    pub name: Header<'a>,
    /// The `Mcp-Param-*` headers.
    pub params: Vec<(String, String)>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Header<'a> {
    pub first: Option<&'a HeaderValue>,
    pub is_repeated: bool,
}

impl<'a> Header<'a> {
    pub fn text(self) -> Option<&'a str> {
        self.first?.to_str().ok()
    }
}

impl Head<'_> {
    pub fn of(parts: &Parts) -> Head<'_> {
        let [host, origin, authorization, content_type, session, version, method, name] = Default::default();
        let mut head = Head {
            parts,
            host,
            origin,
            authorization,
            content_type,
            session,
            version,
            method,
            name,
            params: Vec::new(),
        };
        for (name, value) in &parts.headers {
            let header = match name.as_str() {
                "host" => &mut head.host,
                "origin" => &mut head.origin,
                "authorization" => &mut head.authorization,
                "content-type" => &mut head.content_type,
                "mcp-session-id" => &mut head.session,
                "mcp-protocol-version" => &mut head.version,
                "mcp-method" => &mut head.method,
                "mcp-name" => &mut head.name,
                name if name.starts_with(PARAM_PREFIX) => {
                    head.params.push((name.to_owned(), String::from_utf8_lossy(value.as_bytes()).into_owned()));
                    continue;
                }
                _ => continue,
            };
            *header = Header { first: header.first.or(Some(value)), is_repeated: header.first.is_some() };
        }
        head
    }

    /// Where the oldest transport has a session's id.
    pub fn session_in_query(&self) -> Option<&str> {
        self.parts.uri.query()?.split('&').find_map(|pair| pair.strip_prefix("sessionId="))
    }

    pub fn accepts_streams(&self) -> bool {
        let accepted = crate::web::text(&self.parts.headers, &http::header::ACCEPT);
        accepted.is_none_or(|types| types.contains("text/event-stream") || types.contains("*/*"))
    }
}
