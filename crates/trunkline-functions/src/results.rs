//! Tool results as each provider takes them.

use serde_json::{Value, json};
use trunkline_protocol::types::{Content, ToolResult};

use crate::{Call, Format};

const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];
/// One image above this, in Base64, fails its request and every later one that repeats it.
const LARGEST_IMAGE: usize = 5_000_000;

/// A block as text. For one that has none, it says what was left out.
pub fn content_text(block: &Content) -> String {
    match block {
        Content::Text { text, .. } => text.clone(),
        Content::Image { mime_type, .. } => format!("[An image ({mime_type}) that cannot be shown here]"),
        Content::Audio { mime_type, .. } => format!("[A sound ({mime_type}) that cannot be played here]"),
        Content::ResourceLink(link) => format!("[The resource {} at {}]", link.name, link.uri),
        Content::Resource { resource, .. } => match resource.as_text() {
            Some(text) => format!("[The resource {}]\n{text}", resource.uri),
            None => format!("[The resource {}, which is not text]", resource.uri),
        },
        Content::Other(block) => Value::from(block.clone()).to_string(),
    }
}

/// A whole result as text, for an API that takes nothing else. A failure begins with `Error:`.
pub fn result_text(result: &ToolResult) -> String {
    marked(result, text_of(result, |_| true))
}

fn marked(result: &ToolResult, text: String) -> String {
    if result.is_error { format!("Error: {text}") } else { text }
}

fn text_of(result: &ToolResult, is_wanted: impl Fn(&Content) -> bool) -> String {
    let blocks = result.content.iter().filter(|block| is_wanted(block)).map(content_text);
    // Where there is text, it says the same as the structured content.
    let has_text = result.content.iter().any(|block| block.as_text().is_some_and(|text| !text.is_empty()));
    let structured = result.structured_content.iter().filter(|_| !has_text).map(ToString::to_string);
    let text = blocks.chain(structured).filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n");
    // Anthropic refuses empty text.
    if text.is_empty() { "[No text]".to_owned() } else { text }
}

impl Format {
    /// The format and data of a block, if it is an image that may go in a result.
    fn image(self, block: &Content) -> Option<(&str, &str)> {
        let Content::Image { mime_type, data, .. } = block else { return None };
        let is_taken = match self {
            Format::OpenAi => false,
            Format::Gemini | Format::GeminiInteractions => mime_type != "image/gif",
            Format::OpenAiResponses | Format::Anthropic => true,
        };
        (is_taken && IMAGE_TYPES.contains(&mime_type.as_str()) && data.len() <= LARGEST_IMAGE)
            .then_some((mime_type, data))
    }

    /// What answers a call: a message for Chat Completions, an input item for Responses and Interactions, and a block
    /// or part of the next user message for Anthropic and `generateContent`.
    pub fn result(self, call: &Call, result: &ToolResult) -> Value {
        let Call { id, name, .. } = call;
        let text = text_of(result, |block| self.image(block).is_none());
        let blocks = |text: Option<Value>, image: fn(&str, &str) -> Value| {
            let images = result.content.iter().filter_map(|block| self.image(block));
            text.into_iter().chain(images.map(|(kind, data)| image(kind, data))).collect::<Vec<_>>()
        };
        match self {
            Format::OpenAi => json!({ "role": "tool", "tool_call_id": id, "content": marked(result, text) }),
            Format::OpenAiResponses => {
                let output = blocks(
                    Some(json!({ "type": "input_text", "text": marked(result, text) })),
                    |kind, data| json!({ "type": "input_image", "image_url": format!("data:{kind};base64,{data}") }),
                );
                json!({ "type": "function_call_output", "call_id": id, "output": output })
            }
            Format::Anthropic => {
                let content = blocks(
                    Some(json!({ "type": "text", "text": text })),
                    |kind, data| json!({ "type": "image", "source": { "type": "base64", "media_type": kind, "data": data } }),
                );
                json!({ "type": "tool_result", "tool_use_id": id, "content": content, "is_error": result.is_error })
            }
            Format::Gemini => {
                let key = if result.is_error { "error" } else { "output" };
                let mut response = json!({ "name": name, "response": { key: text } });
                let parts = blocks(None, |kind, data| json!({ "inlineData": { "mimeType": kind, "data": data } }));
                if !id.is_empty() {
                    response["id"] = id.as_str().into();
                }
                if !parts.is_empty() {
                    response["parts"] = parts.into();
                }
                json!({ "functionResponse": response })
            }
            Format::GeminiInteractions => {
                let content = blocks(
                    Some(json!({ "type": "text", "text": text })),
                    |kind, data| json!({ "type": "image", "mime_type": kind, "data": data }),
                );
                json!({ "type": "function_result", "call_id": id, "name": name, "result": content, "is_error": result.is_error })
            }
        }
    }
}
