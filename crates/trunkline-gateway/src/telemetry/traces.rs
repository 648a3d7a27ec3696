//! OpenTelemetry spans, continued through `_meta.traceparent` and sent as OTLP in JSON.

use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::{Value, json};
use trunkline_mcp::{Error, Outcome, Remote, Request, random_hex};

const EXPORT_INTERVAL: Duration = Duration::from_secs(1);
const EXPORT_TIME: Duration = Duration::from_secs(3);
/// More are dropped, so that a slow collector costs no memory.
const MOST_WAITING: usize = 4096;
const NAME_CHARS: usize = 100;

pub(crate) struct Traces {
    collector: Remote,
    ended: Mutex<Vec<Value>>,
}

/// One request. It counts as cancelled unless it is settled, and ends when it is dropped.
pub(crate) struct Span<'a> {
    traces: &'a Traces,
    fields: Value,
    failure: Option<&'static str>,
}

fn attribute(key: &str, value: &str) -> Value {
    json!({ "key": key, "value": { "stringValue": value } })
}

fn nanoseconds() -> String {
    Timestamp::now().as_nanosecond().to_string()
}

/// The trace, the parent span, and whether the trace is sampled.
fn parse(traceparent: &str) -> Option<(String, String, bool)> {
    let ["00", trace, parent, flags] = traceparent.split('-').collect::<Vec<_>>()[..] else { return None };
    let is_id = |id: &str, digits| id.len() == digits && u128::from_str_radix(id, 16).is_ok_and(|id| id != 0);
    let is_sampled = u8::from_str_radix(flags, 16).ok()? & 1 == 1;
    (is_id(trace, 32) && is_id(parent, 16)).then(|| (trace.to_owned(), parent.to_owned(), is_sampled))
}

impl Traces {
    pub fn new(endpoint: &str) -> Result<Traces, Error> {
        let collector = Remote::new(&format!("{}/v1/traces", endpoint.trim_end_matches('/')))?;
        Ok(Traces { collector: collector.header("Content-Type", "application/json")?, ended: Mutex::default() })
    }

    /// Starts a span, and makes it the parent of whatever the server records.
    pub fn begin(&self, request: &mut Request) -> Option<Box<Span<'_>>> {
        let given = request.params.at(&["_meta", "traceparent"]).and_then(|given| parse(&given.as_str()?));
        let (trace, parent, is_sampled) = given.unwrap_or_else(|| (random_hex(32), String::new(), true));
        let id = is_sampled.then(|| random_hex(16))?;
        request.params.edit("_meta", |fields| fields.set("traceparent", format!("00-{trace}-{id}-01")));
        let name = format!("{} {}", request.method(), request.params.str("name").unwrap_or_default());
        let fields = json!({
            "traceId": trace,
            "spanId": id,
            "parentSpanId": parent,
            "name": format!("{:.NAME_CHARS$}", name.trim_end()),
            "kind": 2,
            "startTimeUnixNano": nanoseconds(),
            "attributes": [attribute("mcp.method.name", &format!("{:.NAME_CHARS$}", request.method()))],
        });
        Some(Box::new(Span { traces: self, fields, failure: Some("cancelled") }))
    }

    pub async fn keep_exporting(&self) {
        loop {
            tokio::time::sleep(EXPORT_INTERVAL).await;
            self.export().await;
        }
    }

    pub async fn export(&self) {
        let spans = std::mem::take(&mut *self.ended.lock());
        if spans.is_empty() {
            return;
        }
        let resource = json!({ "attributes": [attribute("service.name", "trunkline")] });
        let batch = json!({ "resourceSpans": [{ "resource": resource, "scopeSpans": [{ "spans": spans }] }] });
        let why = match tokio::time::timeout(EXPORT_TIME, self.collector.fetch(http::Method::POST, &batch.to_string()))
            .await
        {
            Ok(Ok(response)) if response.status().is_success() => return,
            Ok(Ok(response)) => format!("HTTP {}", response.status()),
            Ok(Err(error)) => error.to_string(),
            Err(_) => "no answer".to_owned(),
        };
        tracing::warn!("the collector did not take {} spans: {why}", spans.len());
    }
}

impl Span<'_> {
    /// Notes the outcome. An error's own words may hold data, and stay out of the trace.
    pub fn settle(&mut self, outcome: &Outcome) {
        self.failure =
            outcome.as_ref().map_or(Some("error"), |result| result.is_true("isError").then_some("tool error"));
    }
}

impl Drop for Span<'_> {
    fn drop(&mut self) {
        self.fields["endTimeUnixNano"] = nanoseconds().into();
        if let Some(failure) = self.failure {
            self.fields["status"] = json!({ "code": 2, "message": failure });
        }
        let mut ended = self.traces.ended.lock();
        if ended.len() < MOST_WAITING {
            ended.push(self.fields.take());
        }
    }
}
