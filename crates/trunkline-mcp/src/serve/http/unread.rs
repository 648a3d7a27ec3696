//! Bounds the large answers that one client has been given and has not read, over all its connections.

use crate::rarely;
use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;
use trunkline_protocol::Message;

use crate::Error;
use crate::limits::UNREAD_HTTP_BYTES;
use crate::serve::exchange::Replies;

/// Smaller messages are not counted: the limit on calls in flight bounds them.
pub(super) const LARGE: usize = 16 * 1024;
/// A client that takes no piece of any answer for this long has stopped reading.
const STALL_TIME: Duration = Duration::from_secs(5);
pub(super) const PIECE_BYTES: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Unread {
    bytes: AtomicUsize,
    last_moved: Mutex<Option<Instant>>,
    drained: Notify,
}

/// One message's part of the count, which lasts until all its pieces are written.
pub(super) struct Charge(Arc<Unread>, usize);

struct Piece(Bytes, Arc<Charge>);

impl Unread {
    fn is_full(&self) -> bool {
        self.bytes.load(Relaxed) >= UNREAD_HTTP_BYTES
    }

    fn note_movement(&self) {
        *self.last_moved.lock() = Some(Instant::now());
    }

    /// Until when calls are held back, if they are.
    fn pause(&self) -> Option<Instant> {
        let moved = if self.is_full() { *self.last_moved.lock() } else { None };
        moved.map(|moved| moved + STALL_TIME).filter(|end| *end > Instant::now())
    }

    pub fn charge(self: &Arc<Self>, bytes: usize) -> Arc<Charge> {
        self.bytes.fetch_add(bytes, Relaxed);
        self.note_movement();
        Arc::new(Charge(self.clone(), bytes))
    }

    /// A call's next message. While its client is behind the call is not polled, which slows its server. A client
    /// that has stopped loses its large answers instead, since it may be waiting for just this one.
    pub async fn next(&self, replies: &mut Replies) -> Option<Message> {
        let message = loop {
            match unless(|| self.pause().is_some(), |context| replies.poll_next_unpin(context)).await {
                Some(message) => break message?,
                None => rarely(self.sit_out_pause()).await,
            }
        };
        Some(match message {
            Message::Response(id, Ok(result)) if self.is_full() && result.size() >= LARGE => {
                let reason = format!(
                    "the call ran, but its answer was dropped: this client has left {UNREAD_HTTP_BYTES} bytes of \
                     others unread; read or close those responses before sending more calls"
                );
                Message::Response(id, Err(Error::local(crate::ErrorKind::Lost, reason)))
            }
            message => message,
        })
    }

    async fn sit_out_pause(&self) {
        let drained = self.drained.notified();
        if let Some(end) = self.pause() {
            let _ = tokio::time::timeout_at(end, drained).await;
        }
    }
}

/// Polls to the end, but gives `None` as soon as it is woken while `is_barred`.
pub(super) async fn unless<T>(
    is_barred: impl Fn() -> bool,
    mut poll: impl FnMut(&mut Context<'_>) -> Poll<T>,
) -> Option<T> {
    poll_fn(|context| if is_barred() { Poll::Ready(None) } else { poll(context).map(Some) }).await
}

impl Charge {
    /// The same bytes, holding the charge for as long as the connection holds them.
    pub fn on(self: &Arc<Self>, bytes: Bytes) -> Bytes {
        Bytes::from_owner(Piece(bytes, self.clone()))
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.0.bytes.fetch_sub(self.1, Relaxed);
        self.0.drained.notify_waiters();
    }
}

impl AsRef<[u8]> for Piece {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Drop for Piece {
    fn drop(&mut self) {
        self.1.0.note_movement();
    }
}
