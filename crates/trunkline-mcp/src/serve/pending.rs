//! All that is still to go back on one connection.

use std::task::{Context, Poll};

use futures_util::stream::{SelectAll, StreamExt};
use trunkline_protocol::Message;

use super::exchange::Replies;

/// Most clients have one call at a time, with one answer. That call is polled directly, which spares it the
/// allocations of a place in a set.
#[derive(Default)]
pub(super) struct Pending {
    direct: Option<Replies>,
    /// Whether `direct` has been polled since the task was woken.
    is_waiting: bool,
    others: SelectAll<Replies>,
}

impl Pending {
    pub fn push(&mut self, replies: Replies) {
        // A message that gets no reply may be a cancellation, which must take effect before the next request.
        self.is_waiting &= !matches!(replies, Replies::Ready(None));
        match self.direct.is_some() || replies.is_endless() {
            true => self.others.push(replies),
            false => (self.direct, self.is_waiting) = (Some(replies), false),
        }
    }

    pub fn note_waking(&mut self) {
        self.is_waiting = false;
    }

    /// A message that is ready. With none, the task is woken for the next.
    pub fn poll_next(&mut self, context: &mut Context<'_>) -> Option<Message> {
        match self.direct.as_mut().filter(|_| !self.is_waiting).map(|direct| direct.poll_next_unpin(context)) {
            Some(Poll::Ready(Some(message))) => {
                // One that has more to say takes turns with the others.
                self.others.extend(self.direct.take().filter(|_| !message.is_final()));
                return Some(message);
            }
            Some(Poll::Ready(None)) => self.direct = None,
            Some(Poll::Pending) => self.is_waiting = true,
            None => {}
        }
        match (!self.others.is_empty()).then(|| self.others.poll_next_unpin(context))? {
            Poll::Ready(message) => message,
            Poll::Pending => None,
        }
    }

    pub fn are_endless(&self) -> bool {
        self.direct.iter().chain(&self.others).all(Replies::is_endless)
    }
}
