//! What has been said so far.

use genai::chat::{ChatMessage, ChatRole, ContentPart, MessageContent, ToolResponse};
use trunkline_functions::{content_text, result_text};
use trunkline_protocol::types::{Content, ResourceBody, ResourceContents, Role, ToolResult};

const UNANSWERED: &str = "Error: the user interrupted this call, so its outcome is unknown. It may have taken effect.";

/// The messages of one conversation. It can be sent on whenever it is broken off: a call that has no result yet counts
/// as interrupted.
#[derive(Clone, Default)]
pub struct Conversation {
    pub(crate) instructions: Option<String>,
    pub(crate) messages: Vec<ChatMessage>,
}

impl Conversation {
    /// A conversation with nothing in it but the model's instructions.
    pub fn new(instructions: Option<String>) -> Conversation {
        Conversation { instructions, messages: Vec::new() }
    }

    /// Forgets all but the instructions.
    pub fn clear(&mut self) {
        self.messages.clear();
    }

    /// Adds to what one side has said.
    pub fn say(&mut self, role: Role, block: &Content) {
        let role = if role == Role::User { ChatRole::User } else { ChatRole::Assistant };
        let part = part(block);
        // Some chat templates refuse two messages in a row from one side.
        match self.messages.last_mut().filter(|last| last.role == role) {
            Some(last) => last.content.push(part),
            None => self.messages.push(ChatMessage::new(role, part)),
        }
    }

    /// Gives the result of the call at `index` in the latest reply.
    pub fn answer(&mut self, index: usize, result: &ToolResult) {
        let slot = self.messages.last_mut().and_then(|results| results.content.iter_mut().nth(index));
        if let Some(ContentPart::ToolResponse(response)) = slot {
            response.content = result_text(result);
        }
    }

    pub(crate) fn add_reply(&mut self, content: MessageContent) {
        let calls = content.tool_calls().into_iter();
        let results: Vec<_> = calls.map(|call| ToolResponse::from_tool_call(call, UNANSWERED)).collect();
        // Providers refuse an empty message.
        if !results.is_empty() || !content.is_text_empty() {
            self.messages.push(ChatMessage::assistant(content));
        }
        self.messages.extend((!results.is_empty()).then(|| results.into()));
    }
}

fn part(block: &Content) -> ContentPart {
    let binary = |mime_type: &str, data: &str| ContentPart::from_binary_base64(mime_type, data, None);
    match block {
        Content::Image { data, mime_type, .. } | Content::Audio { data, mime_type, .. } => binary(mime_type, data),
        Content::Resource {
            resource: ResourceContents { body: ResourceBody::Blob(data), mime_type: Some(mime_type), .. },
            ..
        } if mime_type.starts_with("image/") => binary(mime_type, data),
        _ => ContentPart::Text(content_text(block)),
    }
}
