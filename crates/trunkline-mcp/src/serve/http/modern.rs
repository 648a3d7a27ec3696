//! Stateless requests, each with a response of its own.

use std::sync::Arc;

use futures_util::StreamExt;
use http::request::Parts;
use http::{HeaderMap, HeaderName, Response, StatusCode};
use trunkline_protocol::names::{meta, method};
use trunkline_protocol::{Message, code, headers};

use super::body::{self, Body, KEEP_ALIVE};
use super::{HttpEndpoint, Refusal, accepts_streams};
use crate::serve::session::{Arrival, Meta};
use crate::web::{METHOD, NAME, PROTOCOL_VERSION};
use crate::{Error, Identity, Json, Request};

impl HttpEndpoint {
    pub(super) async fn post_stateless(
        &self,
        head: &Parts,
        id: Json,
        request: Request,
        meta: Meta,
        identity: Option<Arc<Identity>>,
    ) -> Result<Response<Body>, Refusal> {
        if let Err(error) = check_headers(&head.headers, &request, &meta) {
            return Ok(body::json(StatusCode::BAD_REQUEST, &Message::Response(Some(id), Err(error))));
        }
        let capabilities = meta.0.get(meta::CLIENT_CAPABILITIES).filter(|declared| declared.is_object());
        let is_well_formed = meta.is_modern() && capabilities.is_some();
        let client = self.clients.stateless(identity.as_deref(), capabilities.unwrap_or(&Json::EMPTY_OBJECT))?;
        let arrival = Arrival { identity, param_headers: Some(param_headers(&head.headers)) };
        let mut replies = client.session.modern_request(id, request, meta, arrival);

        // The status depends on the answer, so the head waits for the first message.
        let first = loop {
            match tokio::time::timeout(KEEP_ALIVE, client.unless_closed(client.unread.next(&mut replies))).await {
                Ok(Some(answer)) if answer.is_final() => {
                    return Ok(body::read_by(&client.unread, body::json(status(&answer, is_well_formed), &answer)));
                }
                Ok(None) => return Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "the server is shutting down")),
                first if accepts_streams(&head.headers) => break first.ok().flatten(),
                _ => {}
            }
        };
        let rest = futures_util::stream::unfold((client.unread.clone(), replies), |(unread, mut replies)| async move {
            let message = unread.next(&mut replies).await?;
            Some((message, (unread, replies)))
        });
        let messages = futures_util::stream::iter(first).chain(rest).take_until(client.closed());
        Ok(body::read_by(&client.unread, body::stream(messages.map(|message| body::event("", Some(&message))))))
    }
}

fn status(answer: &Message, is_well_formed: bool) -> StatusCode {
    let Message::Response(_, Err(error)) = answer else { return StatusCode::OK };
    match error.code() {
        code::METHOD_NOT_FOUND => StatusCode::NOT_FOUND,
        code::HEADER_MISMATCH | code::MISSING_CAPABILITY | code::UNSUPPORTED_VERSION => StatusCode::BAD_REQUEST,
        code::INVALID_PARAMS if !is_well_formed => StatusCode::BAD_REQUEST,
        _ => StatusCode::OK,
    }
}

fn check_headers(given: &HeaderMap, request: &Request, Meta(fields): &Meta) -> Result<(), Error> {
    let check = |name: &HeaderName, expected: Option<&str>| {
        let mut values = given.get_all(name).iter().map(|value| value.to_str().ok());
        let value = values.next().flatten().filter(|_| values.next().is_none());
        let decoded = if *name == NAME { value.and_then(headers::decode) } else { value.map(Into::into) };
        match expected {
            Some(expected) if decoded.as_deref() != Some(expected) => {
                Err(headers::mismatch(name.as_str(), value, Some(expected)))
            }
            _ => Ok(()),
        }
    };
    check(&PROTOCOL_VERSION, fields.str(meta::PROTOCOL_VERSION).as_deref())?;
    check(&METHOD, Some(request.method()))?;
    check(&NAME, method::subject(request.method()).and_then(|name| request.params.str(name)).as_deref())
}

fn param_headers(all: &HeaderMap) -> Vec<(String, String)> {
    let params = all.iter().filter(|(name, _)| name.as_str().starts_with(headers::PARAM_PREFIX));
    params.map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into_owned())).collect()
}
