//! Stored results. They are kept in the store, in pieces, so that any gateway can page through one without reading it
//! whole.

use std::io;
use std::time::Duration;

use jiff::Timestamp;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use trunkline_mcp::{Caller, Json, Object, random_hex};

use super::parts::{PIECE_BYTES, parts_of};
use crate::client::Client;
use crate::store::Shelf;

const KEPT_FOR: Duration = Duration::from_secs(24 * 3600);
/// A running call shows that its process lives this often, and is given up for dead after four times as long.
const HEARTBEAT: Duration = Duration::from_secs(1);

pub fn new_handle() -> String {
    format!("res_{}", random_hex(24))
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Stored {
    person: String,
    app: Option<String>,
    created: Timestamp,
    bytes: u64,
    /// The number of characters up to the end of each piece.
    ends: Vec<usize>,
    /// Set where the text is Base64.
    pub mime_type: Option<String>,
    /// Set for the handle of a long call.
    pub state: Option<State>,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum State {
    Running,
    /// With the result as it would have been given, had it come in time.
    Finished(Object),
    /// Its gateway ended first.
    Abandoned,
}

impl Stored {
    pub fn chars(&self) -> usize {
        self.ends.last().copied().unwrap_or(0)
    }
}

/// The results of one person in one app.
pub struct Results<'a> {
    client: &'a Client,
    person: &'a str,
}

impl<'a> Results<'a> {
    pub fn of(client: &'a Client, caller: &'a Caller) -> Results<'a> {
        Results { client, person: caller.subject() }
    }

    fn shelf<'s>(&'s self, kind: &'static str, owner: &'s str) -> Shelf<'s> {
        self.client.services.store.shelf(kind, owner).lasting(KEPT_FOR)
    }

    async fn change(&self, handle: &str, change: impl Fn(&mut Stored)) -> io::Result<()> {
        let claim = |stored: &mut Stored| {
            (stored.person, stored.app, stored.created) =
                (self.person.to_owned(), self.client.app.clone(), Timestamp::now());
            change(stored);
        };
        self.shelf("result", "").update(handle, claim).await
    }

    /// Stores texts as one, with a line break between each two. A JSON string counts as its content, and any other
    /// value as its JSON text. Gives the number of characters.
    pub async fn put(&self, handle: &str, texts: &[Json], mime_type: Option<&str>) -> io::Result<usize> {
        let bytes = texts.iter().map(|text| text.text().len() as u64).sum();
        self.make_room(bytes).await?;
        let (mut ends, mut piece) = (Vec::new(), String::new());
        let mut parts = joined_parts(texts).peekable();
        while let Some(part) = parts.next() {
            piece += &part;
            if piece.len() >= PIECE_BYTES / 2 || parts.peek().is_none() {
                // Pieces outlast their record, so that a result is there whole or not at all.
                self.shelf("result-piece", handle)
                    .lasting(KEPT_FOR * 5 / 4)
                    .put(&ends.len().to_string(), &piece)
                    .await?;
                ends.push(ends.last().unwrap_or(&0) + piece.chars().count());
                piece.clear();
            }
        }
        self.change(handle, |stored| {
            (stored.bytes, stored.ends, stored.mime_type) = (bytes, ends.clone(), mime_type.map(str::to_owned))
        })
        .await?;
        Ok(ends.last().copied().unwrap_or(0))
    }

    async fn make_room(&self, bytes: u64) -> io::Result<()> {
        let limit = self.client.setup.settings.max_stored_bytes;
        if bytes > limit {
            return Err(io::Error::other(format!("it is over the limit of {limit} bytes (maxStoredBytes)")));
        }
        // The sum is an upper bound, since results also expire. Only past the limit are they all read.
        let sum = self.client.services.store.shelf("result-bytes", "");
        let counted = sum.update("", |sum: &mut u64| std::mem::replace(sum, *sum + bytes) + bytes).await?;
        if counted <= limit {
            return Ok(());
        }
        let mut all = self.shelf("result", "").all::<Stored>().await?;
        all.retain(|(_, stored)| stored.bytes > 0);
        all.sort_by_key(|(_, stored)| std::cmp::Reverse(stored.created));
        let mut total = bytes + all.iter().map(|(_, stored)| stored.bytes).sum::<u64>();
        // A tenth is left free, so that the next result need not read them all again.
        while let Some((handle, oldest)) = all.pop().filter(|_| total > limit - limit / 10) {
            self.shelf("result", "").take::<IgnoredAny>(&handle).await?;
            for index in 0..oldest.ends.len() {
                self.shelf("result-piece", &handle).take::<IgnoredAny>(&index.to_string()).await?;
            }
            total -= oldest.bytes;
        }
        sum.update("", |sum: &mut u64| *sum = sum.saturating_sub(counted) + total).await
    }

    /// To anyone but its owner, a handle does not exist.
    pub async fn get(&self, handle: &str) -> io::Result<Option<Stored>> {
        // In this order, a call that ends between the two reads is not taken for dead.
        let is_alive = self.shelf("result-alive", "").get::<bool>(handle).await?.is_some();
        let is_own = |stored: &Stored| {
            stored.person == self.person && (self.client.context.is_person || stored.app == self.client.app)
        };
        let mut stored = self.shelf("result", "").get::<Stored>(handle).await?.filter(is_own);
        if let Some(Stored { state: state @ Some(State::Running), .. }) = stored.as_mut().filter(|_| !is_alive) {
            *state = Some(State::Abandoned);
        }
        Ok(stored)
    }

    /// Up to `count` characters from `offset` on.
    pub async fn text(&self, handle: &str, stored: &Stored, offset: usize, count: usize) -> io::Result<String> {
        let (mut text, end) = (String::new(), offset.saturating_add(count));
        for index in stored.ends.partition_point(|last| *last <= offset)..stored.ends.len() {
            let start = index.checked_sub(1).map_or(0, |before| stored.ends[before]);
            if start >= end {
                break;
            }
            let piece: Option<String> = self.shelf("result-piece", handle).get(&index.to_string()).await?;
            let piece = piece.ok_or_else(|| io::Error::other("the result has just expired"))?;
            let byte_at = |chars: usize| {
                piece.char_indices().nth(chars.saturating_sub(start)).map_or(piece.len(), |(byte, _)| byte)
            };
            text += &piece[byte_at(offset)..if end >= stored.ends[index] { piece.len() } else { byte_at(end) }];
        }
        Ok(text)
    }

    pub async fn begin(&self, handle: &str) -> io::Result<()> {
        self.beat(handle).await?;
        self.change(handle, |stored| stored.state = Some(State::Running)).await
    }

    async fn beat(&self, handle: &str) -> io::Result<()> {
        self.shelf("result-alive", "").lasting(4 * HEARTBEAT).put(handle, &true).await
    }

    /// Shows for as long as it is polled that the call is still running.
    pub async fn keep_alive(&self, handle: &str) {
        loop {
            tokio::time::sleep(HEARTBEAT).await;
            let _ = self.beat(handle).await;
        }
    }

    pub async fn end(&self, handle: &str, state: State) -> io::Result<()> {
        self.change(handle, |stored| stored.state = Some(state.clone())).await
    }
}

fn joined_parts(texts: &[Json]) -> Box<dyn Iterator<Item = String> + Send + '_> {
    Box::new(
        texts
            .iter()
            .enumerate()
            .flat_map(|(index, text)| (index > 0).then(|| "\n".to_owned()).into_iter().chain(parts_of(text))),
    )
}
