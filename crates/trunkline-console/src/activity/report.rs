//! One look at the index: totals, charts and the latest calls.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::io;
use std::num::{NonZeroU8, NonZeroU32};
use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};
use trunkline_gateway::audit::Ending;

use super::index::{Index, Kind, Row};

const MOST_CALLS: usize = 1000;

#[derive(Deserialize)]
pub struct Query {
    /// Where the first period of the charts begins, in milliseconds since 1970.
    since: i64,
    /// The length of a period, in milliseconds.
    step: NonZeroU32,
    periods: NonZeroU8,
    limit: usize,
    #[serde(flatten)]
    filter: Filter,
}

/// What is empty lets everything through.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Filter {
    /// Part of the name of a tool, prompt or resource.
    name: String,
    client: String,
    server: String,
    outcome: String,
}

impl Filter {
    fn admits(&self, kind: &Kind) -> bool {
        let exact = [(&self.client, &kind.client), (&self.server, &kind.server), (&self.outcome, &kind.outcome)];
        exact.iter().all(|(wanted, given)| wanted.is_empty() || wanted == given)
            && kind.name.to_lowercase().contains(&self.name.to_lowercase())
    }
}

#[derive(Clone, Default)]
struct Tally {
    by_ending: [usize; 3],
    /// Of the calls that reached a server.
    micros: Vec<u64>,
}

impl Tally {
    fn add(&mut self, ending: Ending, row: &Row) {
        self.by_ending[ending as usize] += 1;
        if ending != Ending::Refused {
            self.micros.push(row.micros);
        }
    }

    fn summary(mut self) -> Value {
        let mut percentile = |rank: usize| {
            let place = (self.micros.len() * rank).div_ceil(100).checked_sub(1)?;
            Some(*self.micros.select_nth_unstable(place).1)
        };
        let (median, p95, [ok, failed, not_run]) = (percentile(50), percentile(95), self.by_ending);
        json!({ "ok": ok, "failed": failed, "notRun": not_run, "median": median, "p95": p95 })
    }
}

impl Index {
    pub fn report(&mut self, folder: &Path, query: &Query) -> io::Result<Value> {
        let progress = self.catch_up(folder, query.since)?;
        let endings = self.kinds.iter().map(|kind| query.filter.admits(kind).then(|| Ending::of(&kind.outcome)));
        let endings: Vec<_> = endings.collect();
        let (mut total, mut periods) = (Tally::default(), vec![Tally::default(); query.periods.get().into()]);
        let (mut latest, last) = (Vec::new(), periods.len() - 1);
        for row in self.rows().filter(|row| row.millisecond >= query.since) {
            let Some(ending) = endings[row.kind as usize] else { continue };
            let period = row.millisecond.abs_diff(query.since) / u64::from(query.step.get());
            periods[last.min(period as usize)].add(ending, row);
            total.add(ending, row);
            latest.push(row);
        }
        let (limit, newest_first) = (query.limit.min(MOST_CALLS), |row: &&Row| Reverse(row.millisecond));
        if latest.len() > limit {
            latest.select_nth_unstable_by_key(limit, newest_first);
            latest.truncate(limit);
        }
        latest.reverse();
        latest.sort_by_key(newest_first);
        let choices = |field: fn(&Kind) -> &String| {
            self.kinds.iter().map(field).filter(|it| !it.is_empty()).collect::<BTreeSet<_>>()
        };
        Ok(json!({
            "progress": progress,
            "total": total.summary(),
            "periods": periods.into_iter().map(Tally::summary).collect::<Vec<_>>(),
            "calls": latest.into_iter().filter_map(|row| self.record(row)).collect::<Vec<_>>(),
            "choices": {
                "client": choices(|kind| &kind.client),
                "server": choices(|kind| &kind.server),
                "outcome": choices(|kind| &kind.outcome),
            },
        }))
    }
}
