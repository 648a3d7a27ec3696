//! An entry as the parts that change on their own: each variable, each header, and each other key.

use serde_json::Value;

/// Each part, with the keys that lead to it.
pub fn parts(entry: &Value) -> Vec<(Vec<String>, &Value)> {
    let mut all = Vec::new();
    for (key, value) in entry.as_object().into_iter().flatten() {
        let is_map = matches!(key.as_str(), "env" | "environment" | "headers" | "http_headers");
        match value.as_object().filter(|_| is_map) {
            Some(members) => all.extend(members.iter().map(|(name, it)| (vec![key.clone(), name.clone()], it))),
            None => all.push((vec![key.clone()], value)),
        }
    }
    all
}

/// The parts of `after` that `before` lacks or has otherwise, and then, with `None`, those that have gone.
pub fn differences<'a>(before: &Value, after: &'a Value) -> Vec<(Vec<String>, Option<&'a Value>)> {
    let (before, after) = (parts(before), parts(after));
    let changed = after.iter().filter(|part| !before.contains(part)).map(|(path, it)| (path.clone(), Some(*it)));
    let gone = before.iter().filter(|(path, _)| after.iter().all(|(other, _)| other != path));
    changed.chain(gone.map(|(path, _)| (path.clone(), None))).collect()
}

/// Sets a part, or with `None` removes it.
pub fn put(entry: &mut Value, path: &[String], value: Option<&Value>) {
    let Some((key, parents)) = path.split_last() else { return };
    let parent = parents.iter().fold(entry, |value, key| &mut value[key]);
    match (value, parent.as_object_mut()) {
        (Some(value), _) => parent[key] = value.clone(),
        (None, Some(members)) => members.retain(|other, _| other != key),
        (None, None) => {}
    }
}
