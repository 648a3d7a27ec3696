//! The Tasks extension: calls that go on while their client polls.

use std::sync::{Arc, Weak};

use indexmap::IndexMap;
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};
use trunkline_protocol::adapt;
use trunkline_protocol::names::method;

use super::parking::Questions;
use super::session::Permit;
use crate::limits::{TASK_RESULT_BYTES, TASK_TIME};
use crate::mailbox::Phase;
use crate::{Call, Caller, Error, Json, Object, Outcome, Peer, Request, Signal, Step, object, unguessable};

const POLL_INTERVAL_MS: u64 = 500;
/// What a finished task costs beside its result.
const OVERHEAD_BYTES: usize = 2048;

#[derive(Default)]
pub(super) struct Tasks(Arc<Mutex<Table>>);

#[derive(Default)]
struct Table {
    tasks: IndexMap<String, Task>,
    result_bytes: usize,
}

struct Task {
    caller: Caller,
    created: (Instant, Timestamp),
    updated: Timestamp,
    /// Moves on with each poll of a running task.
    expires: Instant,
    message: Option<Json>,
    questions: Questions,
    outcome: Option<Outcome>,
}

impl Task {
    fn describe(&self, id: &str) -> Object {
        let questions = self.questions.open();
        let (status, detail) = match &self.outcome {
            _ if self.caller.is_cancelled() => ("cancelled", None),
            Some(Ok(result)) => ("completed", Some(("result", result))),
            Some(Err(error)) => ("failed", Some(("error", error.body()))),
            None if questions.is_empty() => ("working", None),
            None => ("input_required", Some(("inputRequests", &questions))),
        };
        let task = object! {
            "taskId" => id,
            "status" => status,
            "createdAt" => format!("{:.3}", self.created.1),
            "lastUpdatedAt" => format!("{:.3}", self.updated),
            "ttlMs" => (self.expires - self.created.0).as_millis() as u64,
            "pollIntervalMs" => POLL_INTERVAL_MS,
        };
        detail
            .into_iter()
            .fold(task.with_some("statusMessage", self.message.as_ref()), |task, (name, value)| task.with(name, value))
    }

    fn size(&self) -> usize {
        self.outcome.as_ref().map_or(0, |outcome| outcome.as_ref().unwrap_or_else(Error::body).size() + OVERHEAD_BYTES)
    }
}

impl Table {
    fn remove(&mut self, id: &str) {
        self.result_bytes -= self.tasks.shift_remove(id).map_or(0, |task| task.size());
    }

    fn record(&mut self, id: &str, step: Step) {
        let Some(task) = self.tasks.get_mut(id) else { return };
        task.updated = Timestamp::now();
        match step {
            Step::Signal(Signal::Ask(asked)) => task.questions.push(asked),
            Step::Signal(Signal::Notify(report)) if report.method() == method::PROGRESS => {
                task.message = report.params.get("message").map(Json::detached);
            }
            Step::Signal(_) => {}
            Step::Done(outcome) => {
                let revision = task.caller.revision();
                let outcome = outcome.map(|result| adapt::result(method::CALL_TOOL, result, revision));
                task.outcome = Some(outcome.map_err(|error| adapt::error(error, revision)));
                (task.expires, task.message) = (Instant::now() + TASK_TIME, None);
                self.result_bytes += task.size();
                while self.result_bytes > TASK_RESULT_BYTES
                    && let Some((oldest, _)) = self.tasks.iter().find(|(key, task)| task.size() > 0 && *key != id)
                {
                    self.remove(&oldest.clone());
                }
            }
        }
    }
}

impl Tasks {
    /// Takes a call over, and gives the result that announces its task.
    pub fn adopt(&self, call: Call, permit: Permit) -> Object {
        let (id, now, caller) = (unguessable(), Timestamp::now(), call.caller().clone());
        caller.mailbox().enter(Phase::Detached);
        let task = Task {
            caller,
            created: (Instant::now(), now),
            updated: now,
            expires: Instant::now() + TASK_TIME,
            message: None,
            questions: Questions::default(),
            outcome: None,
        };
        let result = task.describe(&id).with("resultType", "task");
        self.0.lock().tasks.insert(id.clone(), task);
        tokio::spawn(follow(Arc::downgrade(&self.0), id, call, permit));
        result
    }

    /// Cancels the tasks of a client that has gone.
    pub fn abandon(&self, peer: &Arc<Peer>) {
        for task in self.0.lock().tasks.values().filter(|task| Arc::ptr_eq(task.caller.peer(), peer)) {
            task.caller.mailbox().enter(Phase::Cancelled);
        }
    }

    /// Answers `tasks/get`, `tasks/update` and `tasks/cancel`.
    pub fn answer(&self, request: &Request, caller: &Caller) -> Outcome {
        let (id, mut table) = (request.required("taskId")?, self.0.lock());
        let task = table.tasks.get_mut(&*id).filter(|task| task.caller.subject() == caller.subject());
        let unknown = "no such task: it has expired, the server has restarted, or a load balancer without affinity \
                       chose another replica; its outcome is unknown";
        let task = task.ok_or_else(|| Error::invalid_params(unknown))?;
        if task.outcome.is_none() {
            task.expires = Instant::now() + TASK_TIME;
        }
        match request.method() {
            method::UPDATE_TASK => task.questions.answer(request),
            method::CANCEL_TASK => task.caller.mailbox().enter(Phase::Cancelled),
            _ => return Ok(task.describe(&id)),
        }
        Ok(Object::new())
    }
}

/// Runs a task's call, and removes the task when it expires.
async fn follow(table: Weak<Mutex<Table>>, id: String, call: Call, permit: Permit) -> Option<()> {
    let mut running = Some((call, permit));
    loop {
        let expires = table.upgrade()?.lock().tasks.get(&id)?.expires;
        if expires <= Instant::now() {
            table.upgrade()?.lock().remove(&id);
            return None;
        }
        let Some((call, _)) = &mut running else {
            sleep_until(expires).await;
            continue;
        };
        if let Ok(step) = tokio::time::timeout_at(expires, call.step()).await {
            running.take_if(|_| matches!(step, Step::Done(_)));
            table.upgrade()?.lock().record(&id, step);
        }
    }
}
