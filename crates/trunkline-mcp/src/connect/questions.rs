//! Finds the client that a legacy server's question is meant for. On stdio, a question names no call.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;
use trunkline_protocol::Message;
use trunkline_protocol::names::method;

use super::inbox::Inbox;
use crate::limits::OPEN_QUESTIONS;
use crate::mailbox::Phase;
use crate::{Caller, Error, ErrorKind, Json, Object, Outcome, Peer, Request};

/// A cancelled call may run on, so for this long its client counts as a possible cause of a question.
const GRACE: Duration = Duration::from_secs(30);

/// Where a waiting question learns its caller, and a sender that it drops when it has been answered.
type Ride = oneshot::Sender<(Caller, oneshot::Sender<()>)>;

#[derive(Default)]
pub(super) struct Questions {
    open: HashMap<Json, (Request, AbortOnDropHandle<()>)>,
    /// Questions that wait for the owner's next call.
    waiting: Vec<Ride>,
    /// The server gave up asking for roots before the client could be reached.
    missed_roots: bool,
    cancelled: Vec<(Arc<Peer>, Instant)>,
}

impl Questions {
    pub fn withdraw(&mut self, id: &Json) {
        let withdrawn = self.open.remove(id);
        self.missed_roots |= withdrawn.is_some_and(|(question, _)| question.method() == method::LIST_ROOTS);
        self.waiting.retain(|ride| !ride.is_closed());
    }

    pub fn note_cancellation(&mut self, peer: &Arc<Peer>) {
        self.cancelled.retain(|(other, when)| !Arc::ptr_eq(other, peer) && when.elapsed() < GRACE);
        self.cancelled.push((peer.clone(), Instant::now()));
    }
}

impl Inbox {
    pub(super) fn asked(self: &Arc<Self>, id: Json, question: Request, origin: Option<u64>) {
        if self.questions.lock().open.len() >= OPEN_QUESTIONS {
            return self.reply(id, Err(Error::internal(format!("{OPEN_QUESTIONS} questions are open already"))));
        }
        // The caller is chosen now: by the time the task runs, the call that caused the question may have ended.
        let (inbox, caller) = (self.clone(), self.caller_of(origin).or_else(|| self.questionee()));
        let (key, asked) = (id.clone(), question.clone());
        let mut questions = self.questions.lock();
        let task = tokio::spawn(async move {
            let (answer, _ride) = inbox.put(question, caller).await;
            let _this_task = inbox.questions.lock().open.remove(&id);
            inbox.send_in_order(Message::Response(Some(id), answer)).await;
        });
        questions.open.insert(key, (asked, AbortOnDropHandle::new(task)));
    }

    /// Asks until there is an answer. For an owner, a question outlasts the call that it rides on.
    async fn put(&self, question: Request, mut caller: Option<Caller>) -> (Outcome, Option<oneshot::Sender<()>>) {
        loop {
            let (asker, ride) = match caller.take() {
                Some(caller) => (caller, None),
                None if self.owner.is_some() => {
                    let (ride, boarded) = oneshot::channel();
                    self.questions.lock().waiting.push(ride);
                    let Ok((caller, ride)) = boarded.await else {
                        return (Err(super::lost("the client has gone")), None);
                    };
                    (caller, Some(ride))
                }
                None => {
                    let reason = "this server is shared, and the question cannot be traced to one client";
                    return (Err(Error::invalid_request(reason)), None);
                }
            };
            match asker.ask(question.clone()).await {
                Err(error) if error.kind() == ErrorKind::Cancelled && self.owner.is_some() => {
                    caller = self.questionee().filter(|next| !next.mailbox().has_ended());
                }
                answer => return (answer, ride),
            }
        }
    }

    /// Has `caller` answer what the server asked while nobody was there, before its call goes on.
    pub(super) async fn ask_waiting_questions(self: &Arc<Self>, caller: &Caller) {
        if !caller.profile().takes_questions {
            return;
        }
        let (waiting, missed_roots) = {
            let mut questions = self.questions.lock();
            (std::mem::take(&mut questions.waiting), std::mem::take(&mut questions.missed_roots))
        };
        if missed_roots {
            self.send(Message::Notification(Request::new(method::ROOTS_CHANGED, Object::new())));
        }
        let rides = waiting.into_iter().map(|ride| {
            let (riding, answered) = oneshot::channel();
            let _ = ride.send((caller.clone(), riding));
            answered
        });
        futures_util::future::join_all(rides).await;
    }

    /// Who is asked a question that names no call: the newest call that can take it at once, or else any.
    fn questionee(&self) -> Option<Caller> {
        let callers = self.callers()?;
        let ready = callers.iter().rfind(|caller| caller.mailbox().phase() != Phase::Parked);
        ready.or(callers.last()).cloned().or_else(|| self.owner.as_ref()?.standing())
    }

    /// Who hears a notification that names no call.
    pub(super) fn audience(&self) -> Option<Caller> {
        let callers = self.callers()?;
        let listening = callers.iter().rfind(|caller| caller.log_level().is_some());
        listening.or(callers.last()).cloned().or_else(|| self.owner.as_ref()?.standing())
    }

    /// The calls in flight that a client is listening to, or `None` if more than one client may be meant.
    fn callers(&self) -> Option<Vec<Caller>> {
        let (pending, questions) = (self.pending.lock(), self.questions.lock());
        let calls = pending.values().filter(|call| call.carries_questions).filter_map(|call| call.caller.as_ref());
        let recent = questions.cancelled.iter().filter(|(_, when)| when.elapsed() < GRACE).map(|(peer, _)| peer);
        let mut peers = calls.clone().map(Caller::peer).chain(recent);
        let first = peers.next();
        if self.owner.is_none() && peers.any(|peer| first.is_some_and(|first| !Arc::ptr_eq(first, peer))) {
            return None;
        }
        Some(
            calls.filter(|caller| caller.profile().takes_questions && !caller.mailbox().has_ended()).cloned().collect(),
        )
    }
}
