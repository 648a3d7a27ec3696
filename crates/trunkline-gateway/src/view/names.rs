//! Names that every app accepts.

use std::collections::HashSet;

/// Apps put a prefix of their own in front, and cut or drop names past 64 characters.
const LONGEST: usize = 46;
const HASH: usize = 6;

fn is_safe_letter(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_' || letter == '-'
}

pub fn is_safe(name: &str) -> bool {
    !name.is_empty() && name.len() <= LONGEST && name.chars().all(is_safe_letter)
}

/// The name in Latin letters, with one `_` for each run of other signs.
fn readable(name: &str) -> String {
    let latin = deunicode::deunicode(name);
    latin.split(|letter| !is_safe_letter(letter)).filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_")
}

/// The prefix for a server whose name is not fit to be one.
pub fn server_label(name: &str, taken: &mut HashSet<String>) -> String {
    let plain = readable(name);
    let candidates = [plain.clone()].into_iter().chain((0..).map(|attempt| marked(&plain, "", name, attempt, 24)));
    let label = candidates
        .into_iter()
        .find(|label| is_safe(label) && !taken.contains(label))
        .expect("the attempts are endless");
    taken.insert(label.clone());
    label
}

/// The names that a tool or prompt may go by, best first. Each depends only on the server and the name, so it stays
/// the same as other tools come and go.
pub fn candidates<'a>(label: &'a str, name: &'a str, is_prefixed: bool) -> impl Iterator<Item = String> + 'a {
    let unchanged = (!is_prefixed).then(|| name.to_owned());
    let prefixed = Some(format!("{label}__{name}")).filter(|prefixed| is_safe(prefixed));
    let aliases = (0..).map(move |attempt| {
        let start = format!("{}__", &label[..label.len().min(16)]);
        marked(&readable(name), &start, &format!("{label}\0{name}"), attempt, LONGEST)
    });
    unchanged.into_iter().chain(prefixed).chain(aliases)
}

/// `start`, as much of `text` as fits, and a hash of `identity`. The middle goes, since names differ at their ends.
fn marked(text: &str, start: &str, identity: &str, attempt: u32, longest: usize) -> String {
    let room = longest - start.len() - HASH - 1;
    let text = if text.len() <= room {
        text.to_owned()
    } else {
        format!("{}-{}", &text[..room / 2], &text[text.len() - (room - 1 - room / 2)..])
    };
    format!("{start}{text}_{}", &trunkline_mcp::sha256(format!("{identity}\0{attempt}"))[..HASH])
}
