//! Names that providers accept, for functions and for their arguments.

use serde_json::Value;
use trunkline_protocol::Object;

use crate::repair::Findings;
use crate::walk::child;
use crate::{Flaw, root};

const LONGEST_ARGUMENT: usize = 64;
const MARK: usize = 7;

fn is_plain(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_' || letter == '-'
}

/// `wanted` in at most `longest` (16 or more) letters, digits, `_` and `-`. A name that is too long or taken loses
/// its middle and gains a hash, which is the same on every run.
pub fn fit_name(wanted: &str, longest: usize, is_taken: impl Fn(&str) -> bool) -> String {
    let plain: String = wanted.chars().map(|letter| if is_plain(letter) { letter } else { '_' }).collect();
    if (1..=longest).contains(&plain.len()) && !is_taken(&plain) {
        return plain;
    }
    let room = longest.max(16) - MARK;
    let cut = plain.len().saturating_sub(room);
    let start = (plain.len() - cut) / 2;
    let stem = format!("{}{}", &plain[..start], &plain[start + cut..]);
    // FNV-1a: the standard hasher may change between Rust releases.
    let hash = wanted.bytes().fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    (0..)
        .map(|attempt| format!("{stem}_{:06x}", hash.wrapping_add(attempt) & 0xff_ffff))
        .find(|name| !is_taken(name))
        .expect("the attempts are endless")
}

/// The arguments that a repair gave other names.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Renames(Vec<Rename>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Rename {
    original: String,
    shown: String,
}

impl Renames {
    /// Whether every argument kept its name.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A model's arguments under the names that the server knows. Their values are not touched.
    pub fn undo(&self, arguments: &Object) -> Object {
        let original =
            |name: &str| self.0.iter().find(|it| it.shown == name).map_or(name, |it| &it.original).to_owned();
        arguments.iter().map(|(name, value)| (original(&name), value)).collect()
    }

    fn shown(&self, name: &str) -> String {
        self.0.iter().find(|it| it.original == name).map_or(name, |it| &it.shown).to_owned()
    }
}

pub(crate) fn rename_arguments(schema: &mut Value, findings: &mut Findings) -> Renames {
    let mut renames = Renames::default();
    let Some(properties) = schema["properties"].as_object() else { return renames };
    for name in properties.keys() {
        let fits = (1..=LONGEST_ARGUMENT).contains(&name.len()) && name.chars().all(|it| is_plain(it) || it == '.');
        if !fits && findings.refused(Flaw::ArgumentName, || child("/properties", name)) {
            let is_taken = |new: &str| properties.contains_key(new) || renames.0.iter().any(|it| it.shown == new);
            renames.0.push(Rename { original: name.clone(), shown: fit_name(name, LONGEST_ARGUMENT, is_taken) });
        }
    }
    if renames.is_empty() {
        return renames;
    }
    root::detach_references(schema);
    if let Value::Object(properties) = schema["properties"].take() {
        schema["properties"] = properties.into_iter().map(|(name, inner)| (renames.shown(&name), inner)).collect();
    }
    for name in schema.get_mut("required").and_then(Value::as_array_mut).into_iter().flatten() {
        if let Value::String(name) = name {
            *name = renames.shown(name);
        }
    }
    renames
}
