//! Finding the calls in a provider's response.

use trunkline_protocol::{Json, Object};

use crate::Format;

/// A model's wish to run a function.
#[derive(Clone, Debug)]
pub struct Call {
    /// What its result must quote. Gemini may leave it empty.
    pub id: String,
    /// The function's name.
    pub name: String,
    /// An object, or a string that holds one.
    pub arguments: Json,
}

impl Format {
    /// The calls in the body of a whole response, in order. Of several candidate answers, the first counts.
    pub fn calls(self, response: &Json) -> Vec<Call> {
        let response = response.as_object().unwrap_or_default();
        let first = |list: &str, member: &str| response.objects(list).first().and_then(|it| it.object(member));
        let of_type = |list: &str, kind: &str| {
            response.objects(list).into_iter().filter(|it| it.str("type").as_deref() == Some(kind)).collect()
        };
        let (found, id, arguments): (Vec<Object>, _, _) = match self {
            Format::OpenAi => {
                let calls = first("choices", "message").unwrap_or_default().objects("tool_calls");
                let flat = calls.iter().filter_map(|it| Some(it.object("function")?.with_some("id", it.get("id"))));
                (flat.collect(), "id", "arguments")
            }
            Format::OpenAiResponses => (of_type("output", "function_call"), "call_id", "arguments"),
            Format::Anthropic => (of_type("content", "tool_use"), "id", "input"),
            Format::Gemini => {
                let parts = first("candidates", "content").unwrap_or_default().objects("parts");
                (parts.iter().filter_map(|part| part.object("functionCall")).collect(), "id", "args")
            }
            Format::GeminiInteractions => (of_type("steps", "function_call"), "id", "arguments"),
        };
        let read = |call: &Object| Call {
            id: call.str(id).unwrap_or_default().into_owned(),
            name: call.str("name").unwrap_or_default().into_owned(),
            arguments: call.get(arguments).cloned().unwrap_or(Json::NULL),
        };
        found.iter().map(read).collect()
    }
}
