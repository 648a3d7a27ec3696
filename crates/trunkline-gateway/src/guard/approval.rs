//! Asking the person.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;
use trunkline_mcp::protocol::names::method;
use trunkline_mcp::{Json, Object, Request, object};

use crate::pins::Approvable;
use crate::text::harmless;

/// How much of the arguments a question shows. A call with more can be read whole in `review`.
const SHOWN_BYTES: usize = 6000;
const CHOICES: [&str; 3] = ["once", "always for this tool", "always for this server"];

/// Why a call needs the person's word.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", content = "detail", rename_all = "lowercase")]
pub enum Reason {
    Rule(String),
    Destructive,
    Wrapped,
    Changed(Approvable),
    Secret(String),
    Flow(String),
}

impl Reason {
    /// In words that a model may read: they hold no unapproved prose.
    pub fn text(&self) -> String {
        match self {
            Reason::Rule(name) => format!("the rule {name} says to ask"),
            Reason::Destructive => "its name says that it destroys something".to_owned(),
            Reason::Wrapped => "it may change something, and no app confirms a call that is made this way".to_owned(),
            Reason::Changed(_) => "its definition is new or has changed since it was approved".to_owned(),
            Reason::Secret(owner) => format!("its arguments hold a secret that belongs to the server {owner}"),
            Reason::Flow(concern) => concern.clone(),
        }
    }

    /// Whether an answer of "always" settles it. The others depend on what the call carries.
    pub fn can_be_granted(&self) -> bool {
        matches!(self, Reason::Rule(_) | Reason::Destructive | Reason::Wrapped)
    }
}

pub fn summary(reasons: &[Reason]) -> String {
    reasons.iter().map(Reason::text).collect::<Vec<_>>().join(", and ")
}

/// A call that needs approval.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Pending {
    /// Binds an approval to the person, the server, the tool and the arguments.
    pub digest: String,
    pub time: Timestamp,
    pub client: String,
    pub person: String,
    pub scope: String,
    pub server: String,
    /// The server's own name for it.
    pub name: String,
    pub tool: String,
    /// With secrets masked.
    pub arguments: Json,
    pub reasons: Vec<Reason>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    Once,
    AlwaysForTool,
    AlwaysForServer,
    No,
    /// The question was closed unanswered, as apps do that have nobody to show it to.
    Unanswered,
}

impl Answer {
    pub fn read(answer: Option<Object>) -> Answer {
        let answer = answer.unwrap_or_default();
        let choice = answer.object("content").and_then(|content| content.str("allow").map(String::from));
        match (answer.str("action").as_deref(), CHOICES.iter().position(|known| choice.as_deref() == Some(known))) {
            (Some("accept"), Some(1)) => Answer::AlwaysForTool,
            (Some("accept"), Some(2)) => Answer::AlwaysForServer,
            (Some("accept"), _) => Answer::Once,
            (Some("decline"), _) => Answer::No,
            _ => Answer::Unanswered,
        }
    }
}

impl Pending {
    pub fn id(&self) -> &str {
        &self.digest[..8]
    }

    /// The client, and in a team whose it is: many people have the same app.
    pub fn asker(&self) -> String {
        match self.person.is_empty() || self.person == self.client {
            true => self.client.clone(),
            false => format!("{} of {}", self.client, self.person),
        }
    }

    /// The rules that say to ask.
    pub fn rules(&self) -> impl Iterator<Item = String> {
        self.reasons.iter().filter_map(|reason| if let Reason::Rule(name) = reason { Some(name.clone()) } else { None })
    }

    /// Each argument on a line of its own, so that a long one cannot push another out of sight.
    pub fn shown_arguments(&self, most_bytes: usize) -> String {
        let arguments = self.arguments.as_object().unwrap_or_default();
        let share = (most_bytes / arguments.iter().count().max(1)).max(200);
        let lines = arguments.iter().map(|(name, value)| {
            let (text, end) = (value.canonical().to_string(), |text: &str| text.floor_char_boundary(share));
            let more = if text.len() > share {
                format!("… and {} more bytes", text.len() - end(&text))
            } else {
                String::new()
            };
            format!("\n  {}: {}{more}", name.escape_debug(), &text[..end(&text)])
        });
        harmless(&lines.collect::<String>()).into_owned()
    }

    pub fn question(&self) -> Request {
        let mut message = format!("Trunkline: allow {} on the server {}?", harmless(&self.name), self.server);
        message += &self.shown_arguments(SHOWN_BYTES);
        message += &format!("\nYou are asked because {}.", harmless(&summary(&self.reasons)));
        for reason in &self.reasons {
            if let Reason::Changed(change) = reason {
                message += &format!("\nAllowing it also approves this change:\n{}", change.difference);
            }
        }
        let choices = if self.reasons.iter().any(Reason::can_be_granted) { &CHOICES[..] } else { &CHOICES[..1] };
        let field = json!({ "type": "string", "title": "Allow", "enum": choices, "default": CHOICES[0] });
        let form = json!({ "type": "object", "properties": { "allow": field } });
        Request::new(method::ELICIT, object! { "message" => message, "requestedSchema" => form })
    }
}

/// Whether what the person was told still says all that there is to say. A concern's wording moves on with each read.
pub fn covers(told: &[Reason], now: &[Reason]) -> bool {
    let is_same =
        |told: &Reason, now: &Reason| told == now || matches!((told, now), (Reason::Flow(_), Reason::Flow(_)));
    now.iter().all(|now| told.iter().any(|told| is_same(told, now)))
}
