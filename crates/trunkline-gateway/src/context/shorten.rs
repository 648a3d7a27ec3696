//! Putting a preview and a handle in place of what is too large for a model.

use std::io;

use trunkline_mcp::protocol::adapt;
use trunkline_mcp::{Caller, Json, Object, object, text_block};

use super::parts::parts_of;
use super::results::{Results, new_handle};
use super::{images, preview};
use crate::client::Client;

/// A block's text, or its embedded resource's.
fn text_of(block: &Object) -> Option<Json> {
    block.get("text").cloned().or_else(|| block.at(&["resource", "text"]))
}

pub fn texts_of(result: &Object) -> Vec<Json> {
    result.objects("content").iter().filter_map(text_of).collect()
}

fn is_over(texts: &[Json], limit: usize) -> bool {
    let mut totals = texts
        .iter()
        .flat_map(parts_of)
        .scan(0, |total, part| Some(*total + part.chars().count()).inspect(|sum| *total = *sum));
    totals.any(|total| total > limit)
}

/// With a `handle`, the text is stored under it even if it is short. What cannot be stored is given whole.
pub async fn shorten(mut result: Object, limit: Option<usize>, handle: Option<&str>, results: &Results<'_>) -> Object {
    let Some(limit) = limit.filter(|_| adapt::is_complete(&result)) else { return result };
    if handle.is_some() || result.size() > limit {
        let shortened = Box::pin(shorten_text(&result, limit, handle, results)).await;
        let shortened = shortened.inspect_err(|error| {
            tracing::warn!("a large result is passed on whole, since it cannot be stored: {error}")
        });
        result = shortened.ok().flatten().unwrap_or(result);
    }
    if result.get("content").is_some_and(|blocks| blocks.text().contains("\"image/")) {
        result = Box::pin(images::scale_down(result, results)).await;
    }
    result
}

async fn shorten_text(
    result: &Object,
    limit: usize,
    given: Option<&str>,
    results: &Results<'_>,
) -> io::Result<Option<Object>> {
    let (texts, structured) =
        (texts_of(result), Vec::from_iter(result.get("structuredContent").filter(|value| !value.is_null()).cloned()));
    let (is_text_over, is_data_over) =
        (is_over(&texts, limit), structured.first().is_some_and(|data| data.text().chars().nth(limit).is_some()));
    let handle = given.map_or_else(new_handle, str::to_owned);
    let main = if is_text_over || (!is_data_over && !texts.is_empty()) { &texts } else { &structured };
    if !is_text_over && !is_data_over {
        futures_util::future::OptionFuture::from(given.map(|_| results.put(&handle, main, None))).await.transpose()?;
        return Ok(None);
    }
    let chars = results.put(&handle, main, None).await?;
    let mut more = String::new();
    if is_text_over && !structured.is_empty() {
        let second = new_handle();
        results.put(&second, &structured, None).await?;
        more = format!(" Its structured content has the handle \"{second}\".");
    }
    let note = preview::of(main, chars, &handle, &more, limit).await;
    let kept = result.objects("content").into_iter().filter(|block| !is_text_over || text_of(block).is_none());
    let blocks: Json = [text_block(note.as_str())].into_iter().chain(kept).collect();
    // Some apps show the model only the structured content.
    let marker = object! { "shortened" => true, "handle" => handle, "preview" => note };
    Ok(Some(result.clone().with("content", blocks).with_some("structuredContent", structured.first().map(|_| marker))))
}

/// Shortens the texts of a `resources/read` result. An App's page and a skill's files are for the app, not the model.
pub async fn shorten_resource(client: &Client, caller: &Caller, uri: &str, result: Object) -> Object {
    let limit = client
        .context
        .direct
        .result_chars
        .filter(|limit| result.size() > *limit && !uri.starts_with("ui://") && !uri.starts_with("skill://"));
    let (Some(limit), results) = (limit, Results::of(client, caller)) else { return result };
    let mut contents = result.objects("contents");
    let share = limit / contents.iter().filter(|part| part.get("text").is_some()).count().max(1);
    let is_all_over = is_over(&contents.iter().filter_map(text_of).collect::<Vec<_>>(), limit);
    for part in contents.iter_mut().filter(|_| is_all_over) {
        let (texts, handle) = (Vec::from_iter(text_of(part)), new_handle());
        if is_over(&texts, share.max(1000))
            && let Ok(chars) = results.put(&handle, &texts, None).await
        {
            part.set("text", preview::of(&texts, chars, &handle, "", share.max(1000)).await);
            part.set("mimeType", "text/plain");
        }
    }
    if is_all_over { result.with("contents", contents.into_iter().collect::<Json>()) } else { result }
}
