//! Asking the person, and remembering what they said.

use std::io;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;
use trunkline_mcp::protocol::names::method;
use trunkline_mcp::{Json, Object, Request, object};

use crate::Store;
use crate::pins::Approvable;
use crate::store::Shelf;
use crate::text::harmless;

const PENDING_TIME: Duration = Duration::from_secs(3600);
const PERMIT_TIME: Duration = Duration::from_secs(600);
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
            Reason::Wrapped => "it may change something, and the app cannot confirm it inside a wrapper".to_owned(),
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

/// An answer of "always".
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Grant {
    /// The ask rules that it settles. One that is written later still asks.
    pub rules: Vec<String>,
}

/// Pending calls, permits and grants, in the store that all of a person's gateways share.
#[derive(Clone, Copy)]
pub struct Approvals<'a>(pub &'a Store);

fn grant_name(scope: &str, server: &str, tool: Option<&str>) -> String {
    json!([scope, server, tool]).to_string()
}

impl<'a> Approvals<'a> {
    fn pending_shelf(self) -> Shelf<'a> {
        self.0.shelf("pending", "").lasting(PENDING_TIME)
    }

    pub async fn leave_pending(self, call: &Pending) -> io::Result<()> {
        self.pending_shelf().put(call.id(), call).await
    }

    /// Oldest first.
    pub async fn pending(self) -> io::Result<Vec<Pending>> {
        let mut calls: Vec<Pending> = self.pending_shelf().all().await?.into_iter().map(|(_, call)| call).collect();
        calls.sort_by_key(|call| call.time);
        Ok(calls)
    }

    pub async fn take_pending(self, id: &str) -> io::Result<Option<Pending>> {
        self.pending_shelf().take(id).await
    }

    /// Permits one identical call. It runs nothing.
    pub async fn permit(self, call: &Pending) -> io::Result<()> {
        self.0.shelf("permit", "").lasting(PERMIT_TIME).put(&call.digest, &call.reasons).await
    }

    /// Uses up the permit for this call, if there is one for reasons of these kinds.
    pub async fn use_permit(self, call: &Pending) -> io::Result<bool> {
        let permitted: Option<Vec<Reason>> = self.0.shelf("permit", "").take(&call.digest).await?;
        Ok(permitted.is_some_and(|permitted| covers(&permitted, &call.reasons)))
    }

    pub async fn grant(
        self,
        person: &str,
        scope: &str,
        server: &str,
        tool: Option<&str>,
        rules: Vec<String>,
    ) -> io::Result<()> {
        let extend = |grant: &mut Grant| {
            grant.rules.retain(|rule| !rules.contains(rule));
            grant.rules.extend(rules.iter().cloned());
        };
        self.0.shelf("grant", person).update(&grant_name(scope, server, tool), extend).await
    }

    /// Drops the reasons that the person has settled for good.
    pub async fn apply_grants(
        self,
        person: &str,
        scope: &str,
        server: &str,
        tool: &str,
        reasons: &mut Vec<Reason>,
    ) -> io::Result<()> {
        for tool in [Some(tool), None] {
            if reasons.iter().any(Reason::can_be_granted)
                && let Some(Grant { rules }) =
                    self.0.shelf("grant", person).get(&grant_name(scope, server, tool)).await?
            {
                reasons.retain(|reason| {
                    if let Reason::Rule(name) = reason { !rules.contains(name) } else { !reason.can_be_granted() }
                });
            }
        }
        Ok(())
    }

    /// A person's grants in a scope, as each one's server and, unless it is for the whole server, its tool.
    pub async fn grants(self, person: &str, scope: &str) -> io::Result<Vec<(String, Option<String>)>> {
        let all = self.0.shelf("grant", person).all::<Grant>().await?.into_iter();
        let keys = all.filter_map(|(name, _)| serde_json::from_str::<(String, String, Option<String>)>(&name).ok());
        Ok(keys.filter(|key| key.0 == scope).map(|(_, server, tool)| (server, tool)).collect())
    }

    /// Drops everyone's grants for a server, and the calls that wait for it.
    pub async fn revoke_server(self, scope: &str, server: &str) -> io::Result<()> {
        for person in self.0.owners("grant").await? {
            for (_, tool) in self.grants(&person, scope).await?.iter().filter(|(name, _)| name == server) {
                self.revoke(&person, scope, server, tool.as_deref()).await?;
            }
        }
        for call in self.pending().await?.iter().filter(|call| call.scope == scope && call.server == server) {
            self.take_pending(call.id()).await?;
        }
        Ok(())
    }

    pub async fn revoke(self, person: &str, scope: &str, server: &str, tool: Option<&str>) -> io::Result<()> {
        self.0.shelf("grant", person).take::<Grant>(&grant_name(scope, server, tool)).await.map(drop)
    }
}

/// Whether what the person was told still says all that there is to say. A concern's wording moves on with each read.
pub fn covers(told: &[Reason], now: &[Reason]) -> bool {
    let is_same =
        |told: &Reason, now: &Reason| told == now || matches!((told, now), (Reason::Flow(_), Reason::Flow(_)));
    now.iter().all(|now| told.iter().any(|told| is_same(told, now)))
}
