use similar::{ChangeTag, TextDiff};
use trunkline_mcp::Json;

use crate::text::harmless;

/// A definition with one fact on each line, under its path, so that a changed line says where it is.
fn lines(path: &str, value: &Json, levels: u8, all: &mut String) {
    let join = |name: &str| if path.is_empty() { name.to_owned() } else { format!("{path}.{}", name.escape_debug()) };
    let has_objects = value.text().starts_with('[') && value.text().contains('{');
    match (value.as_object().filter(|object| !object.is_empty()), value.as_str()) {
        (Some(object), _) if levels > 0 => {
            object.iter().for_each(|(name, member)| lines(&join(&name), member, levels - 1, all))
        }
        _ if has_objects && levels > 0 => {
            value
                .as_array()
                .iter()
                .flatten()
                .enumerate()
                .for_each(|(index, it)| lines(&join(&index.to_string()), it, levels - 1, all));
        }
        // Long runs of spaces are a way to push text off the screen.
        (_, Some(text)) => text.split('\n').for_each(|line| {
            *all +=
                &format!("{path}: {}\n", line.split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" "))
        }),
        _ => *all += &format!("{path}: {value}\n"),
    }
}

/// What has changed, as lines that begin with `-` or `+`, safe to show in a terminal.
pub fn difference(before: Option<&Json>, after: &Json) -> String {
    let [before, after] = [before, Some(after)].map(|definition| {
        let mut text = String::new();
        definition.into_iter().for_each(|definition| lines("", &definition.canonical(), 32, &mut text));
        text
    });
    let diff = TextDiff::configure().timeout(std::time::Duration::from_secs(1)).diff_lines(&before, &after);
    let changed = diff.iter_all_changes().filter(|change| change.tag() != ChangeTag::Equal);
    harmless(changed.map(|change| format!("{} {}", change.tag(), change.value())).collect::<String>().trim_end())
        .into_owned()
}
