use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Content, Extra, Role};

/// A folder that the client works in.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Root {
    /// A `file://` URI.
    pub uri: String,
    /// The name for people.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}

/// A question for the person: a form to fill in, or a page to visit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Elicitation {
    /// What is asked, and why.
    pub message: String,
    /// For a form: a flat object schema.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requested_schema: Option<Value>,
    /// For a page: where it is. Never fetch it unasked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// Everything else.
    #[serde(flatten)]
    pub extra: Extra,
}

/// The person's answer to an [`Elicitation`].
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "action", content = "content", rename_all = "lowercase")]
pub enum Elicited<T = Extra> {
    /// They filled in the form, or agreed to open the page.
    Accept(T),
    /// They said no.
    Decline,
    /// They closed the question without choosing.
    Cancel,
}

impl<T> Elicited<T> {
    /// The answer, if they gave one.
    pub fn accepted(self) -> Option<T> {
        if let Elicited::Accept(answer) = self { Some(answer) } else { None }
    }
}

impl<T: serde::de::DeserializeOwned> Elicited<T> {
    /// Reads a client's answer, which may leave `content` out when it accepts and put it in when it does not.
    pub fn read(answer: &crate::Object) -> serde_json::Result<Elicited<T>> {
        let content = answer.get("content").filter(|content| !content.is_null());
        match answer.str("action").as_deref() {
            Some("accept") => content.unwrap_or(&crate::Json::EMPTY_OBJECT).parse().map(Elicited::Accept),
            Some("decline") => Ok(Elicited::Decline),
            Some("cancel") => Ok(Elicited::Cancel),
            _ => Err(serde::de::Error::custom("`action` must be accept, decline or cancel")),
        }
    }
}

/// A request for the client's model to continue a conversation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Sampling {
    /// The conversation so far.
    pub messages: Vec<SamplingMessage>,
    /// The most that the model may write.
    pub max_tokens: u64,
    /// Instructions for the model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub system_prompt: Option<String>,
    /// Everything else.
    #[serde(flatten)]
    pub extra: Extra,
}

impl Sampling {
    /// A conversation of one message from the person.
    pub fn new(prompt: impl Into<String>, max_tokens: u64) -> Sampling {
        let message = SamplingMessage { role: Role::User, content: vec![Content::text(prompt)] };
        Sampling { messages: vec![message], max_tokens, ..Sampling::default() }
    }
}

/// One message of a [`Sampling`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SamplingMessage {
    /// Who speaks.
    pub role: Role,
    /// What is said.
    #[serde(with = "one_or_many")]
    pub content: Vec<Content>,
}

/// The model's answer to a [`Sampling`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Sampled {
    /// Who speaks.
    pub role: Role,
    /// What is said.
    #[serde(with = "one_or_many")]
    pub content: Vec<Content>,
    /// Which model it was.
    pub model: String,
    /// Why it stopped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop_reason: Option<String>,
}

impl Sampled {
    /// An answer in text.
    pub fn new(model: impl Into<String>, text: impl Into<String>) -> Sampled {
        Sampled { role: Role::Assistant, content: vec![Content::text(text)], model: model.into(), stop_reason: None }
    }

    /// The answer's text.
    pub fn text(&self) -> String {
        self.content.iter().filter_map(Content::as_text).collect()
    }
}

/// A single block goes without its array, which is the only form that revisions before 2025-11-25 know.
mod one_or_many {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::Content;

    pub fn serialize<S: Serializer>(blocks: &[Content], serializer: S) -> Result<S::Ok, S::Error> {
        if let [only] = blocks { only.serialize(serializer) } else { blocks.serialize(serializer) }
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Content>, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Blocks {
            Many(Vec<Content>),
            One(Box<Content>),
        }
        Ok(match Blocks::deserialize(deserializer)? {
            Blocks::Many(blocks) => blocks,
            Blocks::One(block) => vec![*block],
        })
    }
}
