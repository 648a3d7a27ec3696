//! Counting calls against a rule's rate.

use std::io;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::policy::Named;
use crate::Store;
use crate::config::Rate;

#[derive(Default, Serialize, Deserialize)]
struct Window {
    opened: i64,
    calls: u32,
}

impl Named {
    /// Counts `made` calls, in the store so that all gateways share the count. Gives the refusal if there is no room
    /// for one.
    pub async fn count(&self, store: &Store, person: &str, made: u32) -> io::Result<Option<String>> {
        let Some(Rate { calls, seconds }) = self.rule.rate else { return Ok(None) };
        let (now, length) = (jiff::Timestamp::now().as_millisecond(), i64::from(seconds) * 1000);
        let count = |window: &mut Window| {
            if now - window.opened >= length {
                *window = Window { opened: now, calls: 0 };
            }
            let wait = (window.calls >= calls).then(|| (window.opened + length - now + 999) / 1000);
            window.calls += if wait.is_none() { made } else { 0 };
            wait
        };
        let shelf = store.shelf("rate", person).lasting(Duration::from_secs(seconds.into()));
        let wait = shelf.update(&trunkline_mcp::sha256(&self.name), count).await?;
        Ok(wait
            .map(|wait| format!("the rule {} allows {calls} calls in {seconds} s. Try again in {wait} s", self.name)))
    }
}
