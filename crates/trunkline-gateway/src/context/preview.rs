//! What a model is shown of a stored result.

use trunkline_mcp::Json;

use super::parts::parts_of;

const PREVIEW_CHARS: usize = 2400;
const SHAPE_LEVELS: usize = 4;
const SHAPE_MEMBERS: usize = 25;

/// Says that a result was shortened and how to read on, then gives its shape if it is JSON, and its start.
pub async fn of(texts: &[Json], chars: usize, handle: &str, more: &str, limit: usize) -> String {
    let mut note = format!(
        "[Shortened: the result has {chars} characters, all kept under the handle \"{handle}\". Do not call the tool again: \
         use read_result with offset, grep or jq.{more}]\n"
    );
    let room = PREVIEW_CHARS.min(limit.saturating_sub(note.len() + 40));
    let start = texts.first().and_then(|text| parts_of(text).next()).unwrap_or_default();
    if let ([only], true) = (texts, start.trim_start().starts_with(['{', '['])) {
        let only = only.clone();
        let shape = tokio::task::spawn_blocking(move || shape_of_text(&only, room / 2)).await;
        note.extend(shape.ok().flatten().map(|shape| format!("Shape: {shape}\n")));
    }
    let shown: String = start.chars().take(room.min(limit.saturating_sub(note.chars().count() + 40))).collect();
    format!("{note}First {} characters:\n{shown}", shown.chars().count())
}

fn shape_of_text(text: &Json, room: usize) -> Option<String> {
    let value = if text.text().starts_with('"') {
        Json::from_text(parts_of(text).map(|part| part.replace(['\n', '\r'], " ")).collect::<String>()).ok()?
    } else {
        text.clone()
    };
    (1..=SHAPE_LEVELS).rev().map(|levels| shape(&value, levels)).find(|shape| shape.len() <= room)
}

/// An array is described by its length and its first element.
fn shape(value: &Json, levels: usize) -> String {
    match value.text().as_bytes()[0] {
        b'{' if levels == 0 => "object".to_owned(),
        b'[' if levels == 0 => "array".to_owned(),
        b'{' => {
            let object = value.as_object().unwrap_or_default();
            let members = object
                .iter()
                .take(SHAPE_MEMBERS)
                .map(|(name, member)| format!("{name}: {}", shape(member, levels - 1)));
            let rest = object
                .iter()
                .count()
                .checked_sub(SHAPE_MEMBERS)
                .filter(|rest| *rest > 0)
                .map(|rest| format!("… {rest} more"));
            format!("{{{}}}", members.chain(rest).collect::<Vec<_>>().join(", "))
        }
        b'[' => {
            let elements = value.as_array().unwrap_or_default();
            elements
                .first()
                .map_or("[]".to_owned(), |first| format!("[{} × {}]", elements.len(), shape(first, levels - 1)))
        }
        b'"' if value.text().len() > 1000 => format!("string of {} bytes", value.text().len()),
        b'"' => "string".to_owned(),
        b't' | b'f' => "boolean".to_owned(),
        b'n' => "null".to_owned(),
        _ => "number".to_owned(),
    }
}
