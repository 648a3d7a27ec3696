//! Wrappers that people put around a server to get it past their app, and that the gateway does not need.

use indexmap::IndexMap;

use crate::config::{Kind, ServerEntry, Text};

pub(super) fn unwrap(entry: &mut ServerEntry) {
    let Some(command) = entry.command.as_deref().map(str::trim) else { return };
    let args = entry.args.iter().flatten().map(|word| word.0.clone());
    let mut words: Vec<String> = [command.to_owned()].into_iter().chain(args).collect();
    split_lone(&mut words);
    if words.len() > 2 && program(&words[0]) == "cmd" && words[1].eq_ignore_ascii_case("/c") {
        words.drain(..2);
        split_lone(&mut words);
    }
    if as_remote(entry, &words).is_none() {
        let mut words = words.into_iter();
        entry.command = words.next();
        entry.args = Some(words.map(Text).collect::<Vec<_>>()).filter(|args| !args.is_empty());
    }
}

/// A program's name, whichever system its path is from.
fn program(command: &str) -> String {
    let name = command.rsplit(['/', '\\']).next().unwrap_or(command).to_lowercase();
    name.trim_end_matches(".exe").trim_end_matches(".cmd").to_owned()
}

/// Splits a whole command line that was given as the command. A path may have spaces of its own.
fn split_lone(words: &mut Vec<String>) {
    let [line] = &words[..] else { return };
    let is_path = line.starts_with(['/', '\\', '~', '$']) || line.get(1..2) == Some(":");
    if is_path || std::path::Path::new(line).exists() {
        return;
    }
    // Backslashes are those of Windows paths, not escapes.
    if let Some(split) = shell_words::split(&line.replace('\\', "\u{e000}")).ok().filter(|split| !split.is_empty()) {
        *words = split.iter().map(|word| word.replace('\u{e000}', "\\")).collect();
    }
}

/// Turns a call of `mcp-remote` into the server that it reaches, unless it has options that only it knows.
fn as_remote(entry: &mut ServerEntry, words: &[String]) -> Option<()> {
    let start = words.iter().position(|word| program(word).split('@').next() == Some("mcp-remote"))?;
    let (mut url, mut kind, mut headers) = (None, None, IndexMap::new());
    let filled = |text: &str| {
        let values = entry.env.iter().flatten().filter_map(|(name, value)| Some((name, value.as_ref()?)));
        values.fold(text.trim().to_owned(), |text, (name, value)| text.replace(&format!("${{{name}}}"), value))
    };
    let mut rest = words[start + 1..].iter();
    while let Some(word) = rest.next() {
        match word.as_str() {
            "--header" => {
                let (name, value) = rest.next()?.split_once(':')?;
                headers.insert(name.trim().to_owned(), Text(filled(value)));
            }
            "--transport" => {
                kind = match rest.next()?.as_str() {
                    "sse-only" => Some(Kind::Sse),
                    "http-only" => Some(Kind::Http),
                    _ => None,
                }
            }
            "--allow-http" | "--debug" | "--silent" => {}
            option if option.starts_with('-') => return None,
            // A second word is the port for its own login.
            _ => url = url.or(Some(filled(word))),
        }
    }
    let headers = Some(headers).filter(|headers| !headers.is_empty());
    *entry = ServerEntry { url: Some(url?), kind, headers, command: None, args: None, env: None, ..entry.clone() };
    Some(())
}
