//! Tool results, in the form that providers return.

use std::fmt::Display;

use trunkline_protocol::types::Content;

use crate::{Json, Object, object};

/// A block of text.
pub fn text_block(text: impl Into<Json>) -> Object {
    object! { "type" => Json::literal("\"text\""), "text" => text }
}

/// A tool result of one block of text.
pub fn text_result(text: impl AsRef<str>) -> Object {
    object! { "content" => Content::only_text(text.as_ref()) }
}

/// A tool result that reports a failure to the model.
pub fn error_result(text: impl Display) -> Object {
    text_result(text.to_string()).with("isError", true)
}
