//! Stateless requests, each with a response of its own.

use std::sync::Arc;

use futures_util::StreamExt;
use http::{Response, StatusCode};
use trunkline_protocol::names::method;
use trunkline_protocol::{Message, code, headers};

use super::body::{self, Body};
use super::head::{Head, Header};
use super::{HttpEndpoint, Refusal};
use crate::serve::meta::Meta;
use crate::serve::session::Arrival;
use crate::{Error, Identity, Json, Request};

impl HttpEndpoint {
    pub(super) async fn post_stateless(
        &self,
        head: &Head<'_>,
        id: Json,
        request: Request,
        meta: Meta,
        identity: Option<Arc<Identity>>,
    ) -> Result<Response<Body>, Refusal> {
        if let Err(error) = check_headers(head, &request, &meta) {
            return Ok(body::json(StatusCode::BAD_REQUEST, &Message::Response(Some(id), Err(error))));
        }
        let capabilities = meta.capabilities.as_ref();
        let is_well_formed = meta.is_modern() && capabilities.is_some();
        let client = self.clients.stateless(identity.as_deref(), capabilities.unwrap_or(&Json::EMPTY_OBJECT))?;
        let arrival = Arrival { identity, param_headers: Some(head.params.clone()) };
        let mut replies = client.session.modern_request(id, request, meta, arrival);

        // The status depends on the answer, so the head waits for the first message.
        let first = loop {
            match client.next_unless_quiet(&mut replies).await {
                Ok(Some(answer)) if answer.is_final() => {
                    return Ok(body::read_by(&client.unread, body::json(status(&answer, is_well_formed), &answer)));
                }
                Ok(None) => {
                    let reason = "the call was cancelled, and may have run: the server is shutting down, or has given \
                                  this client's place to another person (maxClients)";
                    return Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, reason));
                }
                first if head.accepts_streams() => break first.ok().flatten(),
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

fn check_headers(head: &Head<'_>, request: &Request, meta: &Meta) -> Result<(), Error> {
    let check = |name: &str, header: Header<'_>, expected: Option<&str>| {
        let value = header.text().filter(|_| !header.is_repeated);
        let decoded = if name == "mcp-name" { value.and_then(headers::decode) } else { value.map(Into::into) };
        match expected {
            Some(expected) if decoded.as_deref() != Some(expected) => {
                Err(headers::mismatch(name, value, Some(expected)))
            }
            _ => Ok(()),
        }
    };
    check("mcp-protocol-version", head.version, meta.version.as_ref().and_then(Json::as_str).as_deref())?;
    check("mcp-method", head.method, Some(request.method()))?;
    check("mcp-name", head.name, method::subject(request.method()).and_then(|name| request.params.str(name)).as_deref())
}
