//! The log, on stderr.

use std::fmt;

use serde_json::{Value, json};
use tracing::field::Field;
use tracing::{Event, Subscriber};
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;

/// `TRUNKLINE_LOG` sets the level, and `TRUNKLINE_LOG_FORMAT=json` makes each line an object.
pub fn start_log(usual: tracing::Level) {
    let level = std::env::var("TRUNKLINE_LOG").ok().and_then(|level| level.parse().ok()).unwrap_or(usual);
    let ours = tracing_subscriber::filter::Targets::new().with_target("trunkline", level);
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
    let is_json = std::env::var("TRUNKLINE_LOG_FORMAT").is_ok_and(|format| format == "json");
    let lines = if is_json { lines.event_format(JsonLines).boxed() } else { lines.boxed() };
    tracing_subscriber::registry().with(lines).with(ours).init();
}

struct JsonLines;

impl<S: Subscriber + for<'a> LookupSpan<'a>, N: for<'a> FormatFields<'a> + 'static> FormatEvent<S, N> for JsonLines {
    fn format_event(&self, _: &FmtContext<'_, S, N>, mut writer: Writer<'_>, event: &Event<'_>) -> fmt::Result {
        let mut line =
            json!({ "time": jiff::Timestamp::now().to_string(), "level": event.metadata().level().as_str() });
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            line[field.name()] = Value::from(format!("{value:?}"))
        });
        writeln!(writer, "{line}")
    }
}
