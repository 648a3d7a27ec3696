//! Who may reach an endpoint.

use std::fmt::Display;
use std::sync::Arc;

use http::{HeaderMap, HeaderName, HeaderValue, Response, StatusCode, header};
use trunkline_protocol::Message;

use super::body::{self, Body};
use super::head::Head;
use crate::{BoxFuture, Error, Identity, Json, web};

/// Tells who sent a request.
pub trait Authenticator: Send + Sync + 'static {
    /// Checks a request's bearer token, which is `None` when it has none.
    fn authenticate<'a>(&'a self, token: Option<&'a str>) -> BoxFuture<'a, Result<Arc<Identity>, Refusal>>;

    /// The public document at `path` that tells clients how to get a token, if there is one.
    fn describe(&self, _path: &str) -> Option<Response<Body>> {
        None
    }
}

/// A function from a token to its owner is an authenticator.
impl<F: Fn(&str) -> Option<Identity> + Send + Sync + 'static> Authenticator for F {
    fn authenticate<'a>(&'a self, token: Option<&'a str>) -> BoxFuture<'a, Result<Arc<Identity>, Refusal>> {
        let refusal = || Refusal::unauthorized("send a valid token as Authorization: Bearer TOKEN", "Bearer");
        Box::pin(std::future::ready(token.and_then(self).map(Arc::new).ok_or_else(refusal)))
    }
}

/// A request that is turned away before it reaches the provider.
#[derive(Clone, Debug)]
pub struct Refusal {
    status: StatusCode,
    reason: String,
    id: Option<Json>,
    header: Option<Box<(HeaderName, HeaderValue)>>,
}

impl Refusal {
    /// A refusal with this status, and a JSON-RPC error that gives the reason.
    #[cold]
    pub fn new(status: StatusCode, reason: impl Display) -> Refusal {
        Refusal { status, reason: reason.to_string(), id: None, header: None }
    }

    /// Status 401, with `challenge` as the `WWW-Authenticate` header.
    pub fn unauthorized(reason: impl Display, challenge: &str) -> Refusal {
        Refusal::new(StatusCode::UNAUTHORIZED, reason).with_challenge(challenge)
    }

    /// Sets the `WWW-Authenticate` header.
    pub fn with_challenge(self, challenge: &str) -> Refusal {
        let header = HeaderValue::from_str(challenge).ok().map(|value| Box::new((header::WWW_AUTHENTICATE, value)));
        Refusal { header, ..self }
    }

    pub(super) fn wrong_method() -> Refusal {
        let header = Some(Box::new((header::ALLOW, HeaderValue::from_static("POST"))));
        Refusal {
            header,
            ..Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "this is an MCP endpoint; POST a request to it")
        }
    }

    pub(super) fn for_request(self, id: Json) -> Refusal {
        Refusal { id: Some(id), ..self }
    }
}

impl From<Refusal> for Response<Body> {
    fn from(refusal: Refusal) -> Response<Body> {
        let message = Message::Response(refusal.id, Err(Error::invalid_request(refusal.reason)));
        let mut response = body::json(refusal.status, &message);
        response.headers_mut().extend(refusal.header.map(|header| *header));
        response
    }
}

#[derive(Clone, Default)]
pub(super) struct Access {
    pub hosts: Vec<String>,
    pub origins: Vec<String>,
    pub authenticator: Option<Arc<dyn Authenticator>>,
}

impl Access {
    /// Turns away other sites' pages, and those that have pointed a name of their own at this machine.
    pub fn check_source(&self, head: &Head<'_>) -> Result<(), Refusal> {
        let authority = head.host.text().or_else(|| Some(head.parts.uri.authority()?.as_str()));
        let authority = authority.unwrap_or_default();
        let host =
            authority.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')).map_or(authority, |(host, _)| host);
        if !web::is_loopback(host) && !self.hosts.iter().any(|known| known == "*" || known.eq_ignore_ascii_case(host)) {
            let reason = format!(
                "the host {host:?} is not one of this server's allowed hosts; use localhost, or allow it (allowedHosts)"
            );
            return Err(Refusal::new(StatusCode::FORBIDDEN, reason));
        }
        let Some(origin) = head.origin.first else { return Ok(()) };
        let is_own =
            origin.to_str().ok().and_then(|origin| origin.split_once("://")).is_some_and(|(_, at)| at == authority);
        if is_own || self.origins.iter().any(|known| known == origin) {
            return Ok(());
        }
        Err(Refusal::new(
            StatusCode::FORBIDDEN,
            format!("the origin {origin:?} is not one of this server's allowed origins (allowedOrigins)"),
        ))
    }

    pub async fn identify(&self, head: &Head<'_>) -> Result<Option<Arc<Identity>>, Refusal> {
        let Some(authenticator) = &self.authenticator else {
            return Ok(head.parts.extensions.get::<Identity>().cloned().map(Arc::new));
        };
        let credentials = head.authorization.text().and_then(|value| value.split_once(' '));
        let token =
            credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token.trim());
        authenticator.authenticate(token).await.map(Some)
    }

    /// Adds the CORS headers that let a page of an allowed origin read the response.
    pub fn share_with_origin(&self, request: &HeaderMap, response: &mut HeaderMap) {
        let Some(origin) = self.origins.iter().find_map(|known| request.get(header::ORIGIN).filter(|it| *it == known))
        else {
            return;
        };
        let fixed = HeaderValue::from_static;
        response.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin.clone());
        response.insert(header::VARY, fixed("origin"));
        response.insert(header::ACCESS_CONTROL_ALLOW_METHODS, fixed("GET, POST, DELETE"));
        response.insert(header::ACCESS_CONTROL_EXPOSE_HEADERS, fixed("mcp-session-id, www-authenticate"));
        if let Some(wanted) = request.get(header::ACCESS_CONTROL_REQUEST_HEADERS) {
            response.insert(header::ACCESS_CONTROL_ALLOW_HEADERS, wanted.clone());
        }
    }
}
