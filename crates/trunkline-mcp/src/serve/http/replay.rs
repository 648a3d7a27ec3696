//! A legacy session's event streams, which outlive the connections that read them.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;

use bytes::Buf;
use futures_util::{Stream, StreamExt};
use parking_lot::Mutex;
use tokio::sync::Notify;
use trunkline_protocol::{Message, Wire};

use super::body;
use super::unread::{Unread, unless};
use crate::limits::BACKLOG_BYTES;
use crate::serve::exchange::Replies;

/// The stream for what belongs to no request.
pub(super) const STANDING: u64 = 0;
/// Events that were sent are kept up to this size, in case their connection had broken unnoticed.
const SENT_BYTES: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Replay {
    log: Mutex<Log>,
    /// Wakes the calls that wait for room.
    changed: Notify,
}

#[derive(Default)]
struct Log {
    unsent: Events,
    sent: Events,
    last_number: u64,
    /// Streams that may still get events.
    open: HashSet<u64>,
    /// Each stream that is being read, and what wakes its reader. A new reader displaces the old one.
    readers: HashMap<u64, Arc<Notify>>,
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

    fn wake_reader(&self, stream: u64) {
        self.readers.get(&stream).inspect(|reader| reader.notify_waiters());
    }

    fn is_read_by(&self, stream: u64, reader: &Arc<Notify>) -> bool {
        self.readers.get(&stream).is_some_and(|current| Arc::ptr_eq(current, reader))
    }

    fn is_read(&self, stream: u64) -> bool {
        self.readers.contains_key(&stream)
    }

    /// Whether there is no room, and none can be made.
    fn is_backed_up(&self) -> bool {
        let awaited = self.unsent.queue.iter().filter(|event| self.is_read(event.stream));
        self.unsent.bytes >= BACKLOG_BYTES
            && awaited.map(|event| event.text.remaining()).sum::<usize>() >= BACKLOG_BYTES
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
        log.wake_reader(stream);
    }

    /// Moves `replies` into a stream, pausing while the client is slow to read.
    pub async fn record(&self, stream: u64, mut replies: Replies, unread: &Unread) {
        let _ending = crate::defer(|| {
            let mut log = self.log.lock();
            log.open.remove(&stream);
            log.wake_reader(stream);
        });
        loop {
            // A message that waited for room would be held by each call, so calls wait before they give one.
            self.until(&self.changed, |log| (!log.is_backed_up()).then_some(())).await;
            let mut next = std::pin::pin!(unread.next(&mut replies));
            let is_backed_up = || self.log.lock().is_backed_up();
            let Some(message) = unless(is_backed_up, |context| next.as_mut().poll(context)).await else { continue };
            let Some(message) = message else { break };
            self.until(&self.changed, |log| log.has_room().then_some(())).await;
            self.push(stream, Some(&message));
        }
    }

    async fn until<T>(&self, news: &Notify, mut check: impl FnMut(&mut Log) -> Option<T>) -> T {
        loop {
            let changed = news.notified();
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
        let reader = Arc::new(Notify::new());
        log.wake_reader(stream);
        log.readers.insert(stream, reader.clone());
        let missed = log
            .sent
            .queue
            .iter()
            .filter(|event| event.stream == stream && resumed.is_some_and(|last| event.number > last));
        let missed: Vec<Wire> = missed.map(|event| event.text.clone()).collect();
        drop(log);

        let (replay, leaving) = (self.clone(), reader.clone());
        let reading = crate::defer(move || {
            let mut log = replay.log.lock();
            if log.is_read_by(stream, &leaving) {
                log.readers.remove(&stream);
            }
            drop(log);
            replay.changed.notify_waiters();
            left();
        });
        let fresh =
            futures_util::stream::unfold((self, reader, reading), move |(replay, reader, reading)| async move {
                let text = replay.until(&reader, |log| next_for(log, stream, &reader)).await?;
                replay.changed.notify_waiters();
                Some((text, (replay, reader, reading)))
            });
        futures_util::stream::iter(missed).chain(fresh)
    }
}

/// `None` while there is nothing yet, and `Some(None)` when nothing more will come.
fn next_for(log: &mut Log, stream: u64, reader: &Arc<Notify>) -> Option<Option<Wire>> {
    if !log.is_read_by(stream, reader) {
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
