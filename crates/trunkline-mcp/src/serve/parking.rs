//! Calls that wait for a modern client to come back with answers.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;
use trunkline_protocol::{Era, adapt};

use super::session::Permit;
use crate::limits::ANSWER_TIME;
use crate::mailbox::{Asked, Phase};
use crate::seal::{binding, stale_state};
use crate::{Call, Caller, Error, Object, Peer, Request, Revision, object, unguessable};

pub(super) struct Parking {
    /// Tells this edge's handles from the `requestState` of its provider, which may be another such edge.
    prefix: String,
    calls: Arc<Mutex<HashMap<String, Parked>>>,
}

struct Parked {
    call: Call,
    permit: Permit,
    binding: String,
    questions: Questions,
    _expiry: AbortOnDropHandle<()>,
}

pub(super) enum Retry {
    Resumed(Call, Permit),
    /// Some answers are missing, and this result asks for them again.
    Incomplete(Object),
}

/// Questions in the form of `inputRequests`.
#[derive(Default)]
pub(super) struct Questions(Vec<Asked>);

impl Questions {
    pub fn push(&mut self, asked: Asked) {
        self.0.push(asked);
    }

    pub fn open(&self) -> Object {
        let entries = self.0.iter().filter(|asked| !asked.is_withdrawn()).map(|asked| {
            let key = format!("q{}", asked.key);
            let question = adapt::question(asked.question.clone(), &key, Revision::latest(Era::Modern));
            (key, crate::Json::from(&question))
        });
        entries.collect()
    }

    /// Delivers what a request's `inputResponses` answer.
    pub fn answer(&mut self, request: &Request) {
        let answers = request.params.object("inputResponses").unwrap_or_default();
        for asked in std::mem::take(&mut self.0) {
            match answers.object(&format!("q{}", asked.key)) {
                Some(answer) => asked.answer(Ok(answer)),
                None if asked.is_withdrawn() => {}
                None => self.0.push(asked),
            }
        }
    }
}

impl Parking {
    pub fn new() -> Parking {
        Parking { prefix: format!("parked.{}.", &unguessable()[..8]), calls: Arc::default() }
    }

    /// Keeps a call running, and gives the `input_required` result that asks its questions.
    pub fn park(&self, request: &Request, first: Asked, mut call: Call, permit: Permit) -> Object {
        let mailbox = call.caller().mailbox();
        let questions = Questions([first].into_iter().chain(mailbox.take_questions()).collect());
        mailbox.enter(Phase::Parked);
        call.run_unattended();
        self.keep(binding(request, call.caller()), questions, call, permit)
    }

    fn keep(&self, binding: String, questions: Questions, call: Call, permit: Permit) -> Object {
        let handle = format!("{}{}", self.prefix, unguessable());
        let result = object! {
            "resultType" => "input_required", "inputRequests" => questions.open(), "requestState" => handle.as_str(),
        };
        let (calls, key) = (Arc::downgrade(&self.calls), handle.clone());
        let _expiry = AbortOnDropHandle::new(tokio::spawn(async move {
            tokio::time::sleep(ANSWER_TIME).await;
            let expired = calls.upgrade().and_then(|calls| calls.lock().remove(&key));
            drop(expired);
        }));
        self.calls.lock().insert(handle, Parked { call, permit, binding, questions, _expiry });
        result
    }

    /// Cancels the calls of a client that has gone.
    pub fn abandon(&self, peer: &Arc<Peer>) {
        // A handler's destructors run after the lock is released.
        let _calls: Vec<_> =
            self.calls.lock().extract_if(|_, parked| Arc::ptr_eq(parked.call.caller().peer(), peer)).collect();
    }

    /// Whether a request's `requestState` is one of this edge's handles.
    pub fn issued(&self, request: &Request) -> bool {
        request.params.str("requestState").is_some_and(|state| state.starts_with(&self.prefix))
    }

    /// Uses up a handle, provided that the same person sends the same request.
    pub fn resume(&self, request: &Request, caller: &Caller) -> Result<Retry, Error> {
        let (handle, claimed) = (request.required("requestState")?, binding(request, caller));
        let parked = {
            let mut calls = self.calls.lock();
            let is_theirs = calls.get(&*handle).is_some_and(|parked| parked.binding == claimed);
            is_theirs.then(|| calls.remove(&*handle)).flatten()
        };
        let Parked { call, permit, binding, mut questions, .. } = parked.ok_or_else(stale_state)?;
        questions.answer(request);
        if !questions.0.is_empty() {
            return Ok(Retry::Incomplete(self.keep(binding, questions, call, permit)));
        }
        call.caller().mailbox().enter(Phase::Open);
        Ok(Retry::Resumed(call, permit))
    }
}
