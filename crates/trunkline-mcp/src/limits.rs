use std::time::Duration;

use serde::Deserialize;

/// What a peer may make us hold. Going past a limit is refused with an error that names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub struct Limits {
    /// The size of one message. Raise it for servers that return larger files in one piece.
    pub max_message_bytes: usize,
    /// The calls that one client may have running, waiting for an answer, or continuing as tasks.
    pub max_calls_in_flight: usize,
    /// The clients that one HTTP endpoint keeps state for.
    pub max_clients: usize,
}

impl Default for Limits {
    fn default() -> Limits {
        Limits { max_message_bytes: 64 << 20, max_calls_in_flight: 1024, max_clients: 10_000 }
    }
}

/// Unread notifications of one call. Later ones are dropped.
pub(crate) const MAILBOX_BYTES: usize = 1 << 20;
/// Unread notifications of all calls together. Past this, each call keeps a 64th of its usual share.
pub(crate) const ALL_MAILBOX_BYTES: usize = 8 << 20;
/// Output that a peer has not read, or answers that callers have not collected. Producers then wait.
pub(crate) const BACKLOG_BYTES: usize = 8 << 20;
/// Answers from shared servers that one client has not collected. Its later calls fail.
pub(crate) const UNREAD_ANSWER_BYTES: usize = 24 << 20;
/// Answers on their way to one HTTP client. Its calls then wait, and if it has stopped reading, fail.
pub(crate) const UNREAD_HTTP_BYTES: usize = 16 << 20;
/// Results of finished tasks. The oldest are dropped.
pub(crate) const TASK_RESULT_BYTES: usize = 256 << 20;
/// Questions from one server that nobody has answered yet.
pub(crate) const OPEN_QUESTIONS: usize = 64;
/// How often one call may come back for more input.
pub(crate) const ROUNDS: usize = 32;

/// How long a person has to answer before a parked call is cancelled, or its sealed state expires.
pub(crate) const ANSWER_TIME: Duration = Duration::from_secs(600);
/// How long a finished task can be fetched, and an unfinished one runs without being polled.
pub(crate) const TASK_TIME: Duration = Duration::from_secs(3600);
/// How long an HTTP client's state outlasts its last request.
pub(crate) const IDLE_TIME: Duration = Duration::from_secs(1800);
