use std::borrow::Cow;

use bytes::Bytes;
use bytestring::ByteString;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::json::on_one_line;
use crate::object::{Members, spell};
use crate::wire::Sink;
use crate::{Error, Json, Malformed, Object, Wire};

/// How a request ends: a result or an error.
pub type Outcome = Result<Object, Error>;

/// A method and its parameters: the content of a request, a notification or a question.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    method: ByteString,
    /// The parameters. Absent ones read as empty.
    pub params: Object,
}

impl Request {
    /// A request for `method`.
    pub fn new(method: impl Into<Cow<'static, str>>, params: Object) -> Request {
        let method = match method.into() {
            Cow::Borrowed(fixed) => ByteString::from_static(fixed),
            Cow::Owned(made) => made.into(),
        };
        Request { method, params }
    }

    /// Reads `{"method": …, "params": …}`, the form that questions take inside a result.
    pub fn from_json(value: &Json) -> Option<Request> {
        let object = value.as_object()?;
        let params = object.object("params").unwrap_or_default();
        Some(Request { method: object.get("method")?.to_shared_str()?, params })
    }

    /// The method's name.
    pub fn method(&self) -> &str {
        &self.method
    }

    /// A string parameter that must be there.
    pub fn required(&self, name: &str) -> Result<Cow<'_, str>, Error> {
        let missing = || Error::invalid_params(format!("{} needs the string parameter `{name}`", self.method));
        self.params.str(name).ok_or_else(missing)
    }

    fn write(&self, wire: &mut Wire) {
        wire.push(",\"method\":\"");
        wire.push(&spell(&self.method));
        wire.push("\"");
        if !self.params.is_empty() {
            wire.push(",\"params\":");
            self.params.write(wire);
        }
    }
}

impl From<&Request> for Json {
    fn from(request: &Request) -> Json {
        crate::object! { "method" => request.method(), "params" => &request.params }.into()
    }
}

/// One JSON-RPC message. Ids are kept as written, so they go back exactly.
#[derive(Clone, Debug, PartialEq)]
pub enum Message {
    /// A request and its id.
    Request(Json, Request),
    /// A request that wants no answer.
    Notification(Request),
    /// An answer and its request's id, which an error lacks when the id could not be read.
    Response(Option<Json>, Outcome),
    /// Several messages in one, as 2025-03-26 allows.
    Batch(Vec<Result<Message, Malformed>>),
}

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(borrow)]
    jsonrpc: &'a RawValue,
    #[serde(borrow, default, deserialize_with = "even_null")]
    id: Option<&'a RawValue>,
    #[serde(borrow)]
    method: Option<&'a RawValue>,
    #[serde(borrow)]
    params: Option<Members<'a>>,
    #[serde(borrow)]
    result: Option<Members<'a>>,
    #[serde(borrow)]
    error: Option<Members<'a>>,
}

fn even_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<&'de RawValue>, D::Error> {
    <&RawValue>::deserialize(deserializer).map(Some)
}

impl Message {
    /// Parses one frame in a single pass, without copying its payload.
    pub fn parse(frame: Bytes) -> Result<Message, Malformed> {
        let text = ByteString::try_from(frame.clone()).map_err(|error| Malformed::not_utf8(&frame, error))?;
        let text = text.slice_ref(text.trim_start_matches('\u{feff}').trim_ascii());
        if !text.starts_with('[') {
            return Message::parse_single(&text);
        }
        let batch = Json::from_text(text.clone()).map_err(|error| Malformed::not_json(&text, error))?;
        match batch.as_array().unwrap_or_default() {
            members if members.is_empty() => Err(Malformed::invalid(&text, "a batch cannot be empty")),
            members => Ok(Message::Batch(members.iter().map(|member| Message::parse_single(&member.0)).collect())),
        }
    }

    fn parse_single(text: &ByteString) -> Result<Message, Malformed> {
        let invalid = |reason: &str| Malformed::invalid(text, reason);
        let diagnose = |reason: &str| match serde_json::from_str::<&RawValue>(text) {
            Ok(_) => invalid(reason),
            Err(error) => Malformed::not_json(text, error),
        };
        if !text.starts_with('{') {
            return Err(diagnose("a message must be a JSON object"));
        }
        let envelope: Envelope = serde_json::from_str(text).map_err(|error| diagnose(&error.to_string()))?;
        if let Some(line) = on_one_line(text) {
            return Message::parse_single(&line.into());
        }
        let json = |value: &RawValue| Json(text.slice_ref(value.get()));
        if json(envelope.jsonrpc).as_str().as_deref() != Some("2.0") {
            return Err(invalid("`jsonrpc` must be \"2.0\""));
        }
        let id = envelope.id.map(json);
        let Some(method) = envelope.method else {
            let id = id.filter(|id| !id.is_null());
            return match (envelope.result, envelope.error) {
                (Some(result), None) if id.is_some() => Ok(Message::Response(id, Ok(result.within(text)))),
                (None, Some(error)) => Ok(Message::Response(id, Err(error.within(text).into()))),
                _ => Err(invalid("a message needs a `method`, or an `id` with either `result` or `error`")),
            };
        };
        let method = json(method).to_shared_str().ok_or_else(|| invalid("`method` must be a string"))?;
        let params = envelope.params.map(|params| params.within(text)).unwrap_or_default();
        if let Some(name) = params.duplicate() {
            return Err(invalid(&format!("`params` has `{name}` twice")));
        }
        match id {
            None => Ok(Message::Notification(Request { method, params })),
            Some(id) if is_id(id.text()) => Ok(Message::Request(id, Request { method, params })),
            Some(_) => Err(invalid("`id` must be a string or a number")),
        }
    }

    /// Whether nothing more follows this message in its exchange.
    pub fn is_final(&self) -> bool {
        matches!(self, Message::Response(..) | Message::Batch(_))
    }

    /// Appends the message, on one line and without a line end.
    pub fn write(&self, wire: &mut Wire) {
        let id = match self {
            Message::Request(id, _) => Some(id),
            Message::Response(id, _) => id.as_ref(),
            Message::Notification(_) => None,
            Message::Batch(members) => {
                for (index, member) in members.iter().enumerate() {
                    wire.push(if index == 0 { "[" } else { "," });
                    member.clone().unwrap_or_else(Malformed::into_response).write(wire);
                }
                return wire.push("]");
            }
        };
        wire.push("{\"jsonrpc\":\"2.0\"");
        if let Some(id) = id {
            wire.push(",\"id\":");
            wire.json(id);
        }
        match self {
            Message::Request(_, request) | Message::Notification(request) => request.write(wire),
            Message::Response(_, outcome) => {
                wire.push(if outcome.is_ok() { ",\"result\":" } else { ",\"error\":" });
                outcome.as_ref().unwrap_or_else(|error| error.body()).write(wire);
            }
            Message::Batch(_) => {}
        }
        wire.push("}");
    }

    /// The message in a buffer of its own.
    pub fn to_wire(&self) -> Wire {
        let mut wire = Wire::new();
        self.write(&mut wire);
        wire
    }
}

pub(crate) fn is_id(json: &str) -> bool {
    json.starts_with(|first: char| matches!(first, '"' | '-' | '0'..='9'))
}
