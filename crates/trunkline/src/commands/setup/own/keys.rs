//! Finding the keys in an entry's texts, to hide them or to move them to the vault.

use trunkline_gateway::config::ServerEntry;
use trunkline_gateway::config::variables::SECRET;
use trunkline_gateway::config::vault::Secret;
use trunkline_gateway::secrets::{MASK, secrets_in};

use super::Own;

/// A shorter value with a secret's name is a switch, such as `AUTH=oauth`.
const SHORTEST_KEY: usize = 6;

impl Own {
    /// An entry as it may be shown.
    pub fn masked(&self, entry: &ServerEntry) -> ServerEntry {
        let mut masked = entry.clone();
        masked.each_text(|name, text| *text = self.masked_text(name, text));
        masked
    }

    /// The value of the variable, header or flag `name`, as it may be shown.
    pub fn masked_text(&self, name: &str, text: &str) -> String {
        replaced(text, &self.keys_in(name, text), &mut |_| MASK.to_owned())
    }

    /// An entry with its stored keys back in their places.
    pub fn revealed(&self, entry: &ServerEntry) -> ServerEntry {
        let mut plain = entry.clone();
        for key in stored_keys(entry) {
            self.around.vault.unlock();
            if let Secret::Plain(value) | Secret::Fetched(value) = self.around.vault.get(&key) {
                plain.each_text(|_, text| *text = text.replace(&format!("${{{SECRET}{key}}}"), &value));
            }
        }
        plain
    }

    /// The keys that stand in a text as they are.
    fn keys_in(&self, name: &str, text: &str) -> Vec<String> {
        let settings = text.split(['?', '&']).chain(text.split(';')).filter_map(|part| part.split_once(['=', ':']));
        let quoted: Vec<&str> = text.split('"').collect();
        let members = quoted.windows(3).filter(|parts| parts[1].trim() == ":").map(|parts| (parts[0], parts[2]));
        let found =
            settings.chain(members).chain([(name, text)]).flat_map(|(name, value)| secrets_in(name, value.trim()));
        let found = found.filter(|key| key.len() >= SHORTEST_KEY && !key.starts_with("//"));
        let declared = self.keys.iter().map(String::as_str).filter(|key| !key.is_empty() && text.ends_with(key));
        let mut keys: Vec<_> = found.chain(declared).filter(|key| !key.contains("${") && !key.ends_with('}')).collect();
        keys.sort_by_key(|key| std::cmp::Reverse(key.len()));
        keys.into_iter().map(str::to_owned).collect()
    }

    pub(super) fn store_keys(&self, server: &str, entry: &mut ServerEntry) -> std::io::Result<()> {
        let mut outcome = Ok(());
        entry.each_text(|name, text| {
            let wish = format!("{server}/{}", if name.is_empty() { "key" } else { name.trim_start_matches('-') });
            *text = replaced(text, &self.keys_in(name, text), &mut |key| match self.around.vault.put(&wish, key) {
                Ok(stored) => format!("${{{SECRET}{stored}}}"),
                Err(error) => {
                    outcome = Err(error);
                    key.to_owned()
                }
            });
        });
        outcome
    }
}

/// Replaces each key in turn, but never within a replacement, where a password such as `postgres` may turn up again.
fn replaced(text: &str, keys: &[String], stand_in: &mut impl FnMut(&str) -> String) -> String {
    let Some((key, others)) = keys.split_first() else { return text.to_owned() };
    let parts: Vec<String> = text.split(key.as_str()).map(|part| replaced(part, others, stand_in)).collect();
    if parts.len() > 1 { parts.join(&stand_in(key)) } else { parts.concat() }
}

pub(super) fn stored_keys(entry: &ServerEntry) -> Vec<String> {
    entry.references().iter().filter_map(|name| name.strip_prefix(SECRET)).map(str::to_owned).collect()
}
