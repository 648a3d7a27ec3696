//! A scratch home with mock servers in it, and the ways to use `trunkline` there.

mod mock;
mod process;
pub mod protected;
pub mod web;
mod workspace;

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use trunkline_mcp::types::{Elicitation, Elicited, Event};
use trunkline_mcp::{Client, ClientBuilder, Era, Subscription};

pub use self::mock::{Mock, read_only_tool, tool};
pub use self::process::{Listening, Run};
pub use self::workspace::{TOKEN, Workspace};

pub const ERAS: [Era; 2] = [Era::Legacy, Era::Modern];
/// How long anything may take. Only a failing test waits for it.
pub const PATIENCE: Duration = Duration::from_secs(20);

/// A client that declares no capabilities.
pub fn app(era: Era) -> ClientBuilder {
    Client::builder().prefer(era).timeout(PATIENCE)
}

/// Answers every elicitation in the same way, and remembers what was asked.
#[derive(Clone)]
pub struct Person {
    answer: Elicited,
    questions: Arc<Mutex<Vec<Elicitation>>>,
}

impl Person {
    /// Fields that `content` leaves out get the form's defaults.
    pub fn accepting(content: Value) -> Person {
        Person { answer: Elicited::Accept(serde_json::from_value(content).unwrap()), questions: Arc::default() }
    }

    pub fn declining() -> Person {
        Person { answer: Elicited::Decline, questions: Arc::default() }
    }

    /// A client that puts its questions to this person.
    pub fn app(&self, era: Era) -> ClientBuilder {
        let person = self.clone();
        app(era).on_elicitation(move |question| {
            person.questions.lock().unwrap().push(question);
            std::future::ready(person.answer.clone())
        })
    }

    /// The message of each question so far.
    pub fn asked(&self) -> Vec<String> {
        self.questions.lock().unwrap().iter().map(|question| question.message.clone()).collect()
    }
}

/// The servers' tools as a client sees them, without `read_result`, which full discovery adds.
pub async fn tool_names(client: &Client) -> Vec<String> {
    client.tools().await.unwrap().into_iter().map(|tool| tool.name).filter(|name| name != "read_result").collect()
}

/// The text of a call that must succeed.
pub async fn success(client: &Client, tool: &str, arguments: Value) -> String {
    let result = client.call(tool, arguments).await.unwrap();
    assert!(!result.is_error, "{tool} failed: {}", result.text());
    result.text()
}

/// The text of a call that must fail as a tool result.
pub async fn failure(client: &Client, tool: &str, arguments: Value) -> String {
    let result = client.call(tool, arguments).await.unwrap();
    assert!(result.is_error, "{tool} succeeded: {}", result.text());
    result.text()
}

/// What the mock behind a tool says about itself: `pid`, `folder`, `env`, `tool`, `revision` and `calls`.
pub async fn report(client: &Client, tool: &str) -> Value {
    serde_json::from_str(&success(client, tool, json!({ "report": true })).await).unwrap()
}

pub fn handle_in(text: &str) -> String {
    let start = text.find("res_").unwrap_or_else(|| panic!("no handle in {text}"));
    text[start..].chars().take_while(|letter| letter.is_ascii_alphanumeric() || *letter == '_').collect()
}

pub async fn next_event(subscription: &mut Subscription) -> Event {
    tokio::time::timeout(PATIENCE, subscription.recv()).await.expect("no event came").expect("the subscription ended")
}

pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !holds().await {
        assert!(Instant::now() < deadline, "waited in vain until {what}");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

#[track_caller]
pub fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is missing from:\n{text}");
    }
}
