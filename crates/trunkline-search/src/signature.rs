//! A tool's definition as a TypeScript-like signature that fits a budget.

use serde_json::Value;

use crate::notation::{self, Detail, clip};
use crate::words::one_line;

const LEFT_OUT: &str = "\n(some details left out)";
const ALL: usize = usize::MAX;

/// What to show of the arguments, from the most to the least.
const OUTLINES: [Detail; 16] = [
    outline(12, ALL, ALL, 40),
    outline(6, ALL, 30, 40),
    outline(4, ALL, 20, 40),
    outline(3, ALL, 20, 40),
    outline(2, ALL, 12, 40),
    outline(2, ALL, 12, 0),
    outline(2, 24, 12, 0),
    outline(2, 16, 12, 0),
    outline(2, 12, 12, 0),
    outline(2, 8, 8, 0),
    outline(2, 4, 6, 0),
    outline(1, ALL, 6, 0),
    outline(1, 8, 4, 0),
    outline(1, 3, 4, 0),
    outline(0, 0, 3, 0),
    Detail { required_depth: 1, ..outline(0, 0, 2, 0) },
];

/// How long the fields' descriptions may grow once the outline is settled.
const NOTE_LENGTHS: [usize; 7] = [ALL, 240, 160, 110, 80, 55, 35];

const fn outline(depth: usize, optional_fields: usize, choices: usize, required_note: usize) -> Detail {
    Detail { depth, required_depth: depth + 2, optional_fields, choices, required_note, optional_note: 0 }
}

/// A tool's name, arguments and description, in at most `max_chars` characters.
///
/// ```text
/// forge__list_issues({repo: string /* As owner/name */, state?: "open"|"closed" = "open"})
/// Lists a repository's issues.
/// ```
///
/// Required fields come first and go last. When anything is left out, a last line says so. The budget is spent in
/// bytes, so that Chinese, at about three times the tokens a character, costs a model about as much as English: 1,000
/// for each of five tools comes to some 1,500 tokens at most.
pub fn signature(shown_name: &str, definition: &Value, max_chars: usize) -> String {
    let description = one_line(definition["description"].as_str().or(definition["title"].as_str()).unwrap_or_default());
    let arguments = |detail, room| notation::write(&definition["inputSchema"], detail, room);
    let assemble =
        |arguments: &str, description: &str| format!("{shown_name}({arguments})\n{description}").trim_end().to_owned();
    let with_notes = |outline: Detail, length: usize| Detail {
        required_note: length.max(outline.required_note),
        optional_note: length,
        ..outline
    };

    let room = max_chars.saturating_sub(shown_name.len() + "()\n".len());
    if let Some(whole) = arguments(with_notes(OUTLINES[0], ALL), room.saturating_sub(description.len()))
        && whole.is_complete
        && let signature = assemble(&whole.text, &description)
        && signature.len() <= max_chars
    {
        return signature;
    }

    // The outline matters most for a correct call. Prose gets what it leaves, starting with the description.
    let room = room.saturating_sub(LEFT_OUT.len());
    let room_beside = |description_share: usize| room - description.len().min(room / description_share);
    let fitting = OUTLINES.into_iter().find_map(|outline| {
        let bare = arguments(outline, room_beside(5))?;
        let noted = NOTE_LENGTHS.into_iter().find_map(|length| arguments(with_notes(outline, length), room_beside(3)));
        Some(noted.unwrap_or(bare).text)
    });
    let arguments = fitting.as_deref().unwrap_or("{…}");
    let signature = assemble(arguments, &clip(&description, room.saturating_sub(arguments.len()))) + LEFT_OUT;
    clip(&signature, max_chars)
}
