use serde::{Deserialize, Serialize};

use crate::names::method;
use crate::{Error, Json, Object, Request, object};

/// What a client or server says that it can do. Kept as text, and read only when asked.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Capabilities(pub Json);

impl Default for Capabilities {
    fn default() -> Capabilities {
        Capabilities(Json::EMPTY_OBJECT)
    }
}

impl Capabilities {
    /// Those of a server that may come to offer anything, since a legacy client hears of capabilities only once.
    pub fn of_changing_server(extensions: Object) -> Capabilities {
        let listed = object! { "listChanged" => true };
        let all = object! {
            "tools" => &listed,
            "prompts" => &listed,
            "resources" => listed.clone().with("subscribe", true),
            "completions" => Json::EMPTY_OBJECT,
            "logging" => Json::EMPTY_OBJECT,
            "extensions" => extensions,
        };
        Capabilities(all.into())
    }

    /// Whether the capability at `path`, such as `["resources", "subscribe"]`, is declared.
    pub fn has(&self, path: &[&str]) -> bool {
        self.0.at(path).is_some_and(|value| !matches!(value.text(), "false" | "null"))
    }

    /// Whether an extension is declared; see [`crate::names::extension`].
    pub fn has_extension(&self, name: &str) -> bool {
        self.has(&["extensions", name])
    }

    /// Whether the client shows forms. A bare `elicitation` means that it does.
    pub fn shows_forms(&self) -> bool {
        self.has(&["elicitation", "form"]) || (self.has(&["elicitation"]) && !self.has(&["elicitation", "url"]))
    }

    /// A changed copy.
    pub fn edited(&self, change: impl FnOnce(&mut Object)) -> Capabilities {
        let mut object = self.0.as_object().unwrap_or_default();
        change(&mut object);
        Capabilities(object.into())
    }

    /// Refuses a question that this client did not declare itself able to answer.
    pub fn admit(&self, question: &Request) -> Result<(), Error> {
        let needed: &[&str] = match question.method() {
            method::LIST_ROOTS => &["roots"],
            method::SAMPLE if question.params.get("tools").is_some() => &["sampling", "tools"],
            method::SAMPLE => &["sampling"],
            method::ELICIT if question.params.str("mode").as_deref() == Some("url") => &["elicitation", "url"],
            method::ELICIT if self.shows_forms() => return Ok(()),
            method::ELICIT => &["elicitation", "form"],
            other => return Err(Error::method_not_found(other)),
        };
        if self.has(needed) { Ok(()) } else { Err(Error::missing_capability(needed)) }
    }
}
