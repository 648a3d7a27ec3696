//! What the person has put into the gateway's entry, which connecting again must keep.

use serde_json::{Map, Value};

/// These say how the gateway is reached, and are always made anew.
const TARGET: [&str; 8] = ["command", "args", "type", "transport", "url", "serverUrl", "baseUrl", "httpUrl"];
const OF_PROCESS: [&str; 5] = ["env", "environment", "env_vars", "envFile", "cwd"];
const OF_REMOTE: [&str; 3] = ["headers", "http_headers", "oauth"];

/// What follows `serve` in an entry.
#[derive(Default)]
pub struct Options {
    pub profile: Option<String>,
    /// Those that `connect` has no say in.
    pub others: Vec<String>,
}

impl Options {
    /// `None` for an entry that starts no gateway.
    pub fn of(entry: &Value) -> Option<Options> {
        let words =
            [&entry["args"], &entry["command"], &entry["command"]["args"]].into_iter().find_map(Value::as_array)?;
        let mut words = words.iter().filter_map(Value::as_str).skip_while(|word| *word != "serve").skip(1);
        let mut options = Options::default();
        while let Some(word) = words.next().filter(|word| *word != "--") {
            let (flag, value) = word.split_once('=').map_or((word, None), |(flag, value)| (flag, Some(value)));
            match flag {
                "--profile" => options.profile = value.or_else(|| words.next()).map(str::to_owned),
                "--app" | "--config" | "--url" if value.is_none() => _ = words.next(),
                "--app" | "--config" | "--url" => {}
                _ => options.others.push(word.to_owned()),
            }
        }
        Some(options)
    }
}

/// `new`, with what `current` has beyond the entry that was `made` for it last time.
pub fn renewed(new: &Value, current: &Value, made: &Value) -> Value {
    let other_way: &[&str] = if new["command"].is_null() { &OF_PROCESS } else { &OF_REMOTE };
    let mut current = current.as_object().cloned().unwrap_or_default();
    current.retain(|key, _| !TARGET.contains(&key.as_str()) && !other_way.contains(&key.as_str()));
    merged(Some(new), &current.into(), made).unwrap_or_default()
}

fn merged(new: Option<&Value>, current: &Value, made: &Value) -> Option<Value> {
    match (new, current) {
        (None | Some(Value::Object(_)), Value::Object(members)) => {
            let mut all: Map<_, _> = new.and_then(Value::as_object).cloned().unwrap_or_default();
            for (key, value) in members {
                let value = merged(all.get(key), value, &made[key]);
                all.extend(value.map(|value| (key.clone(), value)));
            }
            (!all.is_empty() || made.is_null()).then(|| all.into())
        }
        (None | Some(Value::Array(_)), Value::Array(elements)) => {
            let mut all = new.and_then(Value::as_array).cloned().unwrap_or_default();
            let is_in = |list: &Value, element| list.as_array().is_some_and(|list| list.contains(element));
            let added = elements.iter().filter(|it| !is_in(made, it) && !new.is_some_and(|new| is_in(new, it)));
            all.extend(added.cloned());
            (!all.is_empty() || made.is_null()).then(|| all.into())
        }
        // A variable that the person has given a value needs no forwarding.
        (Some(Value::String(text)), _) if text.starts_with("${") && current != made => Some(current.clone()),
        (Some(new), _) => Some(new.clone()),
        (None, _) => (current != made).then(|| current.clone()),
    }
}
