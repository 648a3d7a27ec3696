//! A legacy session's event streams, which outlive the connections that read them.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;

use bytes::Buf;
use futures_util::{Stream, StreamExt};
use parking_lot::Mutex;
use tokio::sync::Notify;
use trunkline_protocol::{Message, Wire};

use super::body;
use crate::limits::BACKLOG_BYTES;
use crate::serve::exchange::Replies;

/// The stream for what belongs to no request.
pub(super) const STANDING: u64 = 0;
/// Events that were sent are kept up to this size, in case their connection had broken unnoticed.
const SENT_BYTES: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Replay {
    log: Mutex<Log>,
    changed: Notify,
}

#[derive(Default)]
struct Log {
    unsent: Events,
    sent: Events,
    last_number: u64,
    /// Streams that may still get events.
    open: HashSet<u64>,
    /// Each stream that is being read, and its reader. A new reader displaces the old one.
    readers: HashMap<u64, u64>,
}

#[derive(Default)]
struct Events {
    queue: VecDeque<Event>,
    bytes: usize,
}

struct Event {
    stream: u64,
    number: u64,
    text: Wire,
}

impl Events {
    fn push(&mut self, event: Event) {
        self.bytes += event.text.remaining();
        self.queue.push_back(event);
    }

    fn take_first(&mut self, wanted: impl Fn(&Event) -> bool) -> Option<Event> {
        let event = self.queue.remove(self.queue.iter().position(wanted)?)?;
        self.bytes -= event.text.remaining();
        Some(event)
    }
}

impl Log {
    fn number(&mut self) -> u64 {
        self.last_number += 1;
        self.last_number
    }

    fn is_read(&self, stream: u64) -> bool {
        self.readers.contains_key(&stream)
    }

    /// Makes room by giving up what nobody is reading, and tells whether there is room now.
    fn has_room(&mut self) -> bool {
        while self.unsent.bytes >= BACKLOG_BYTES
            && self.unsent.take_first(|event| !self.readers.contains_key(&event.stream)).is_some()
        {}
        self.unsent.bytes < BACKLOG_BYTES
    }
}

impl Replay {
    /// Opens a stream for a request's messages.
    pub fn open(&self) -> u64 {
        let mut log = self.log.lock();
        let stream = log.number();
        log.open.insert(stream);
        stream
    }

    pub fn has_readers(&self) -> bool {
        !self.log.lock().readers.is_empty()
    }

    pub fn is_read(&self, stream: u64) -> bool {
        self.log.lock().is_read(stream)
    }

    pub fn push(&self, stream: u64, message: Option<&Message>) {
        let mut log = self.log.lock();
        let number = log.number();
        let retry = if message.is_none() { "retry: 1000\n" } else { "" };
        let text = body::event(&format!("id: {stream}-{number}\n{retry}"), message);
        log.unsent.push(Event { stream, number, text });
        self.changed.notify_waiters();
    }

    /// Moves `replies` into a stream, pausing while the client is slow to read.
    pub async fn record(&self, stream: u64, mut replies: Replies) {
        let _ending = crate::defer(|| {
            self.log.lock().open.remove(&stream);
            self.changed.notify_waiters();
        });
        while let Some(message) = replies.next().await {
            self.until(|log| log.has_room().then_some(())).await;
            self.push(stream, Some(&message));
        }
    }

    async fn until<T>(&self, mut check: impl FnMut(&mut Log) -> Option<T>) -> T {
        loop {
            let changed = self.changed.notified();
            if let Some(value) = check(&mut self.log.lock()) {
                return value;
            }
            changed.await;
        }
    }

    /// Reads a stream to its end: again from after event `resumed`, or else from what has not been sent.
    /// `left` runs when the reader has gone.
    pub fn read<F: FnOnce() + Send>(
        self: Arc<Self>,
        stream: u64,
        resumed: Option<u64>,
        left: F,
    ) -> impl Stream<Item = Wire> {
        let mut log = self.log.lock();
        let reader = log.number();
        log.readers.insert(stream, reader);
        let missed = log
            .sent
            .queue
            .iter()
            .filter(|event| event.stream == stream && resumed.is_some_and(|last| event.number > last));
        let missed: Vec<Wire> = missed.map(|event| event.text.clone()).collect();
        drop(log);
        self.changed.notify_waiters();

        let replay = self.clone();
        let reading = crate::defer(move || {
            replay.log.lock().readers.retain(|_, other| *other != reader);
            replay.changed.notify_waiters();
            left();
        });
        let fresh = futures_util::stream::unfold((self, reading), move |(replay, reading)| async move {
            let text = replay.until(|log| next_for(log, stream, reader)).await?;
            replay.changed.notify_waiters();
            Some((text, (replay, reading)))
        });
        futures_util::stream::iter(missed).chain(fresh)
    }
}

/// `None` while there is nothing yet, and `Some(None)` when nothing more will come.
fn next_for(log: &mut Log, stream: u64, reader: u64) -> Option<Option<Wire>> {
    if log.readers.get(&stream) != Some(&reader) {
        return Some(None);
    }
    let Some(event) = log.unsent.take_first(|event| event.stream == stream) else {
        return (stream != STANDING && !log.open.contains(&stream)).then_some(None);
    };
    let text = event.text.clone();
    while log.sent.bytes > SENT_BYTES && log.sent.take_first(|_| true).is_some() {}
    log.sent.push(event);
    Some(Some(text))
}
