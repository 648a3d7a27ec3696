//! Counts of calls, in Prometheus's text format.

use std::collections::BTreeMap;
use std::fmt::Write;

use parking_lot::Mutex;

use crate::audit::Record;

/// In seconds.
const BUCKETS: [f64; 9] = [0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10.0, 60.0, f64::INFINITY];

/// Labels come from the configuration and from fixed words, so no client can add series.
#[derive(Default)]
pub struct Metrics(Mutex<BTreeMap<String, Server>>);

#[derive(Default)]
struct Server {
    /// By decision and outcome.
    calls: BTreeMap<(String, String), u64>,
    within: [u64; BUCKETS.len()],
    seconds: f64,
}

impl Metrics {
    pub(crate) fn count(&self, call: &Record) {
        let (seconds, mut servers) = (call.micros as f64 / 1e6, self.0.lock());
        let server = servers.entry(call.server.to_string()).or_default();
        *server.calls.entry((call.decision.to_string(), call.outcome.to_string())).or_default() += 1;
        server.seconds += seconds;
        server.within.iter_mut().zip(BUCKETS).for_each(|(count, bound)| *count += u64::from(seconds <= bound));
    }

    pub fn render(&self, in_flight: usize) -> String {
        let mut calls = "# TYPE trunkline_calls_total counter\n".to_owned();
        let mut times = "# TYPE trunkline_call_seconds histogram\n".to_owned();
        for (name, server) in self.0.lock().iter() {
            let label = format!("server=\"{}\"", name.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"));
            for ((decision, outcome), count) in &server.calls {
                let _ = writeln!(
                    calls,
                    "trunkline_calls_total{{{label},decision=\"{decision}\",outcome=\"{outcome}\"}} {count}"
                );
            }
            for (count, bound) in server.within.iter().zip(BUCKETS) {
                let bound = if bound.is_finite() { bound.to_string() } else { "+Inf".to_owned() };
                let _ = writeln!(times, "trunkline_call_seconds_bucket{{{label},le=\"{bound}\"}} {count}");
            }
            let _ = writeln!(times, "trunkline_call_seconds_sum{{{label}}} {}", server.seconds);
            let _ = writeln!(times, "trunkline_call_seconds_count{{{label}}} {}", server.within[BUCKETS.len() - 1]);
        }
        format!("{calls}{times}# TYPE trunkline_requests_in_flight gauge\ntrunkline_requests_in_flight {in_flight}\n")
    }
}
