//! The providers' wire formats.

use serde_json::{Value, json};

use crate::{Function, Rules};

/// One API of one provider.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// OpenAI's Chat Completions, which local servers also speak.
    OpenAi,
    /// OpenAI's Responses.
    OpenAiResponses,
    /// Anthropic's Messages.
    Anthropic,
    /// Gemini's `generateContent`.
    Gemini,
    /// Gemini's Interactions.
    GeminiInteractions,
}

impl Format {
    /// Every format.
    pub const ALL: [Format; 5] =
        [Format::OpenAi, Format::OpenAiResponses, Format::Anthropic, Format::Gemini, Format::GeminiInteractions];

    /// Its name on a command line.
    pub const fn name(self) -> &'static str {
        match self {
            Format::OpenAi => "openai",
            Format::OpenAiResponses => "openai-responses",
            Format::Anthropic => "anthropic",
            Format::Gemini => "gemini",
            Format::GeminiInteractions => "gemini-interactions",
        }
    }

    /// The format with this [`name`](Format::name).
    pub fn named(name: &str) -> Option<Format> {
        Format::ALL.into_iter().find(|format| format.name() == name)
    }

    /// What it refuses in a schema.
    pub const fn rules(self) -> Rules {
        match self {
            Format::OpenAi | Format::OpenAiResponses => Rules::OPENAI,
            Format::Anthropic => Rules::ANTHROPIC,
            Format::Gemini | Format::GeminiInteractions => Rules::GEMINI,
        }
    }

    /// The longest name of a function.
    pub const fn longest_name(self) -> usize {
        match self {
            Format::OpenAi | Format::OpenAiResponses => 64,
            Format::Anthropic | Format::Gemini | Format::GeminiInteractions => 128,
        }
    }

    /// The most functions in one request, where a limit is known.
    pub const fn most_functions(self) -> Option<usize> {
        match self {
            Format::OpenAi => Some(128),
            Format::Gemini => Some(512),
            Format::Anthropic => Some(10_000),
            Format::OpenAiResponses | Format::GeminiInteractions => None,
        }
    }

    pub(crate) fn declare(self, functions: &[Function]) -> Value {
        let all = functions.iter().map(|Function { name, description, parameters, .. }| match self {
            // Left out, `strict` may be taken as true, which few MCP schemas can meet.
            Format::OpenAi => json!({ "type": "function", "function": {
                "name": name, "description": description, "parameters": parameters, "strict": false,
            } }),
            Format::OpenAiResponses => json!({
                "type": "function", "name": name, "description": description, "parameters": parameters, "strict": false,
            }),
            Format::Anthropic => json!({ "name": name, "description": description, "input_schema": parameters }),
            Format::Gemini => json!({ "name": name, "description": description, "parametersJsonSchema": parameters }),
            Format::GeminiInteractions => {
                json!({ "type": "function", "name": name, "description": description, "parameters": parameters })
            }
        });
        match self {
            Format::Gemini if !functions.is_empty() => json!([{ "functionDeclarations": all.collect::<Value>() }]),
            _ => all.collect(),
        }
    }
}
