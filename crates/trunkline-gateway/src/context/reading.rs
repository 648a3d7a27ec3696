//! `read_result`.

use std::time::Duration;

use regex::RegexBuilder;
use serde::Deserialize;
use tokio::time::Instant;
use trunkline_mcp::{Caller, Error, Json, Outcome, object, text_result};

use super::long_calls::unfinished;
use super::results::{Results, State, Stored};
use super::{jq, shorten};
use crate::client::Client;

/// A stored result is also a resource, for programs that want it whole.
pub const RESULT_URI: &str = "trunkline://results/";
const PAGE_CHARS: usize = 20_000;
/// What a page's last line takes.
const FOOTER_CHARS: usize = 150;
const WINDOW_BYTES: usize = 200;
const LONGEST_WAIT: Duration = Duration::from_secs(25);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reading {
    handle: String,
    #[serde(default, deserialize_with = "super::meta_tools::count")]
    offset: Option<usize>,
    grep: Option<String>,
    jq: Option<String>,
}

fn unreadable(error: std::io::Error) -> Error {
    Error::not_sent(format!("The result cannot be read: {error}. Try again."))
}

/// Waits a while for a running call, which spares the model a round of polling.
async fn find(client: &Client, results: &Results<'_>, handle: &str) -> Result<Stored, Error> {
    let deadline = Instant::now() + client.context.wrapped.long_call.unwrap_or(LONGEST_WAIT).min(LONGEST_WAIT);
    loop {
        let stored = results.get(handle).await.map_err(unreadable)?.ok_or_else(|| {
            Error::not_sent("There is no result with that handle. Check it; results expire after a day, or sooner when newer ones need the room (maxStoredBytes).")
        })?;
        if !matches!(stored.state, Some(State::Running)) || Instant::now() >= deadline {
            return Ok(stored);
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

pub async fn read(client: &Client, reading: Reading, caller: &Caller) -> Outcome {
    let handle = reading.handle.trim().trim_start_matches(RESULT_URI);
    let (results, offset) = (Results::of(client, caller), reading.offset.unwrap_or(0));
    let [grep, filter] = [reading.grep, reading.jq].map(|text| text.filter(|text| !text.is_empty()));
    let stored = find(client, &results, handle).await?;
    match &stored.state {
        Some(State::Running) => return Ok(unfinished(handle, "It is still running.")),
        Some(State::Abandoned) => {
            return Err(Error::not_sent(
                "The outcome is unknown: the gateway that ran this call ended before it did. Check whether it took effect before you repeat it.",
            ));
        }
        Some(State::Finished(result)) if offset == 0 && grep.is_none() && filter.is_none() => return Ok(result.clone()),
        _ => {}
    }
    let limit = client.context.wrapped.result_chars;
    let page = limit.map_or(usize::MAX, |limit| limit.saturating_sub(FOOTER_CHARS).clamp(FOOTER_CHARS, PAGE_CHARS));
    let (total, text) =
        (stored.chars(), async |offset, count| results.text(handle, &stored, offset, count).await.map_err(unreadable));
    if let Some(filter) = filter {
        let output = jq::run_apart(&filter, text(0, total).await?, client).await.map_err(Error::not_sent)?;
        let mut output: String = output.chars().skip(offset).collect();
        if let Some(pattern) = grep {
            output = matches(output, pattern, offset, page).await?;
        }
        return Ok(shorten::shorten(text_result(output), limit.map(|_| page), None, &results).await);
    }
    if offset > total {
        return Err(Error::not_sent(format!(
            "The offset {offset} is past the end: the result has {total} characters."
        )));
    }
    if let Some(pattern) = grep {
        return Ok(text_result(matches(text(offset, total).await?, pattern, offset, page).await?));
    }
    let (text, end) = (text(offset, page).await?, offset.saturating_add(page).min(total));
    Ok(text_result(match end < total {
        true => format!("{text}\n[Characters {offset} to {end} of {total}. Read on with offset {end}.]"),
        false if limit.is_none() => text,
        false => format!("{text}\n[Characters {offset} to {end}: this is the end.]"),
    }))
}

/// A window around each match, with its offset. `text` begins at the character `base` of the result.
async fn matches(text: String, pattern: String, base: usize, room: usize) -> Result<String, Error> {
    let search = move || {
        let compile = |pattern: &str| {
            RegexBuilder::new(pattern).case_insensitive(true).multi_line(true).size_limit(1 << 20).build()
        };
        // Models also search for text that only happens to hold a bracket or a plus.
        let regex = compile(&pattern)
            .ok()
            .filter(|regex| regex.is_match(&text))
            .or_else(|| compile(&regex::escape(&pattern)).ok())?;
        let (mut shown, mut shown_to, mut chars) = (String::new(), (0, base), 0);
        for found in regex.find_iter(&text).filter(|found| !found.is_empty()) {
            if found.start() < shown_to.0 {
                continue;
            }
            let before = text.floor_char_boundary(found.start().saturating_sub(WINDOW_BYTES)).max(shown_to.0);
            let after = text.ceil_char_boundary(found.end().min(found.start() + 2 * WINDOW_BYTES) + WINDOW_BYTES);
            // Where lines are short, the window is the line.
            let start = text[before..found.start()].rfind('\n').map_or(before, |line_end| before + line_end + 1);
            let end = text[found.end().min(after)..after]
                .find('\n')
                .map_or(after, |line_end| found.end().min(after) + line_end);
            let offset = shown_to.1 + text[shown_to.0..start].chars().count();
            let window = format!("@{offset}: {}\n", &text[start..end]);
            chars += window.chars().count();
            if chars > room && !shown.is_empty() {
                return Some(format!("{shown}[More matches follow. Go on with offset {offset}.]"));
            }
            shown_to = (end, offset + text[start..end].chars().count());
            shown += &window;
        }
        Some(shown).filter(|shown| !shown.is_empty())
    };
    Ok(tokio::task::spawn_blocking(search)
        .await
        .map_err(Error::not_sent)?
        .unwrap_or_else(|| "Nothing matches.".to_owned()))
}

/// Answers `resources/read` for a stored result. `None` for any other URI.
pub async fn read_as_resource(client: &Client, caller: &Caller, uri: &str) -> Option<Outcome> {
    let (handle, results) = (uri.strip_prefix(RESULT_URI)?, Results::of(client, caller));
    let read = async {
        let stored = results.get(handle).await.map_err(unreadable)?.ok_or_else(|| Error::resource_not_found(uri))?;
        let text = results.text(handle, &stored, 0, stored.chars()).await.map_err(unreadable)?;
        let contents = match stored.mime_type {
            Some(mime_type) => object! { "uri" => uri, "mimeType" => mime_type, "blob" => text },
            None => object! { "uri" => uri, "mimeType" => "text/plain", "text" => text },
        };
        Ok(object! { "contents" => Json::from_iter([contents]) })
    };
    Some(read.await)
}
