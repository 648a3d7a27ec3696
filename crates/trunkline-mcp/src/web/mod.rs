//! HTTP, as both edges need it.

mod origin;
mod resolver;

use std::pin::pin;

use bytes::{Bytes, BytesMut};
use http::{HeaderMap, HeaderName, HeaderValue, Uri, header};
use http_body_util::BodyExt;
use trunkline_protocol::Malformed;
pub use trunkline_protocol::headers::is_loopback;
use url::{Position, Url};

pub(crate) use self::origin::{Origin, Reply};
pub(crate) use self::resolver::Checked;
pub use self::resolver::{Resolver, SystemResolver};

pub(crate) const PROTOCOL_VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
pub(crate) const SESSION_ID: HeaderName = HeaderName::from_static("mcp-session-id");
pub(crate) const METHOD: HeaderName = HeaderName::from_static("mcp-method");
pub(crate) const NAME: HeaderName = HeaderName::from_static("mcp-name");
pub(crate) const LAST_EVENT_ID: HeaderName = HeaderName::from_static("last-event-id");
pub(crate) const USER_AGENT: HeaderValue = HeaderValue::from_static(concat!("trunkline/", env!("CARGO_PKG_VERSION")));

pub(crate) fn path_of(url: &Url) -> Option<Uri> {
    url[Position::BeforePath..Position::AfterQuery].parse().ok()
}

pub(crate) fn text<'a>(headers: &'a HeaderMap, name: &HeaderName) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

pub(crate) fn has_media_type(headers: &HeaderMap, expected: &str) -> bool {
    is_media_type(text(headers, &header::CONTENT_TYPE), expected)
}

pub(crate) fn is_media_type(given: Option<&str>, expected: &str) -> bool {
    let bare = || given?.split(';').next();
    given == Some(expected) || bare().is_some_and(|bare| bare.trim().eq_ignore_ascii_case(expected))
}

pub(crate) enum BodyError {
    TooLarge(Malformed),
    Broken(String),
}

/// Reads a whole body, without a copy if it comes in one piece.
pub(crate) async fn read_body<B>(body: B, limit: usize) -> Result<Bytes, BodyError>
where
    B: hyper::body::Body<Data = Bytes, Error: std::error::Error + 'static>,
{
    let (announced, mut body, mut whole) = (body.size_hint().lower() as usize, pin!(body), BytesMut::new());
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(|error| BodyError::Broken(crate::support::with_causes(&error)))?;
        let Ok(chunk) = frame.into_data() else { continue };
        if announced.max(whole.len() + chunk.len()) > limit {
            let head = if whole.is_empty() { &chunk[..] } else { &whole[..] };
            return Err(BodyError::TooLarge(Malformed::too_large(&head[..head.len().min(512)], b"", limit)));
        }
        if whole.is_empty() && body.is_end_stream() {
            return Ok(chunk);
        }
        whole.reserve(announced.saturating_sub(whole.len()));
        whole.extend_from_slice(&chunk);
    }
    Ok(whole.freeze())
}
