use std::fmt;
use std::str::Utf8Error;
use std::sync::LazyLock;

use regex_lite::Regex;
use serde::Deserializer;
use serde::de::{MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::message::is_id;
use crate::{Error, Json, Message, code};

/// A frame that is no message, with what could be read from it, so that whoever waits for it is told.
#[derive(Clone, Debug, PartialEq)]
pub struct Malformed {
    /// The frame's id, where one could be made out.
    pub id: Option<Json>,
    /// Whether the frame looks like an answer.
    pub is_response: bool,
    /// What is wrong with it.
    pub error: Error,
}

impl Malformed {
    /// A frame over the limit, of which only the first and last bytes were kept.
    #[cold]
    pub fn too_large(head: &[u8], tail: &[u8], limit: usize) -> Malformed {
        let reason = format!("the message is over the limit of {limit} bytes (maxMessageBytes); send less at a time");
        Malformed::salvage(
            &String::from_utf8_lossy(head),
            &String::from_utf8_lossy(tail),
            Error::invalid_request(reason),
        )
    }

    #[cold]
    pub(crate) fn not_utf8(frame: &[u8], error: Utf8Error) -> Malformed {
        let reason = format!("the message is not UTF-8 from byte {}; encode it as UTF-8", error.valid_up_to());
        let text = String::from_utf8_lossy(frame);
        Malformed::salvage(&text, &text, Error::new(code::PARSE_ERROR, reason))
    }

    #[cold]
    pub(crate) fn not_json(text: &str, error: serde_json::Error) -> Malformed {
        Malformed::salvage(text, text, Error::new(code::PARSE_ERROR, format!("the message is not JSON: {error}")))
    }

    #[cold]
    pub(crate) fn invalid(text: &str, reason: &str) -> Malformed {
        Malformed::salvage(text, "", Error::invalid_request(format!("the message is not valid JSON-RPC: {reason}")))
    }

    /// SDKs write the id before the payload or as the last member, so one of the two ends holds it.
    fn salvage(head: &str, tail: &str, error: Error) -> Malformed {
        static LAST_ID: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#",\s*"id"\s*:\s*(-?\d+|"[^"\\]*")\s*(,\s*"jsonrpc"\s*:\s*"2.0"\s*)?\}\s*$"#).expect("valid")
        });
        let mut malformed = Malformed { id: None, is_response: false, error };
        // Reading stops at the damage, and what came before it is all that is wanted.
        let _ = serde_json::Deserializer::from_str(head).deserialize_map(Salvage(&mut malformed));
        if malformed.id.is_none() && head.starts_with('{') {
            let end = &tail[tail.floor_char_boundary(tail.len().saturating_sub(256))..];
            malformed.id = LAST_ID.captures(end).and_then(|found| Json::from_text(&found[1]).ok());
        }
        malformed
    }

    /// The error response for the frame's sender. An answer's id belongs to the other direction, so it is left out.
    pub fn into_response(self) -> Message {
        Message::Response(self.id.filter(|_| !self.is_response), Err(self.error))
    }
}

struct Salvage<'a>(&'a mut Malformed);

impl<'de> Visitor<'de> for Salvage<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(name) = map.next_key::<String>()? {
            self.0.is_response |= name == "result" || name == "error";
            let value = map.next_value::<&RawValue>()?.get();
            if name == "id" && is_id(value) {
                self.0.id = Json::from_text(value).ok();
            }
        }
        Ok(())
    }
}
