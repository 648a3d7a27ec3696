//! What one client has read, and where it has sent things.

use std::collections::HashSet;
use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;
use trunkline_mcp::Json;

use super::labels::Labels;
use crate::secrets::{Secrets, assigned_secrets, credentials_in};

const LAPSE: Duration = Duration::from_secs(1800);
const MOST_CREDENTIALS: usize = 500;
const MOST_DESTINATIONS: usize = 10_000;
/// Arguments that say who gets a message.
const RECIPIENTS: [&str; 16] = [
    "to",
    "cc",
    "bcc",
    "recipient",
    "recipients",
    "email",
    "channel",
    "channel_id",
    "chat_id",
    "receive_id",
    "phone",
    "number",
    "owner",
    "repo",
    "project_key",
    "host",
];

#[derive(Default)]
pub struct Flow {
    /// The call that last brought untrusted content, and private content.
    untrusted: Option<String>,
    private: Option<String>,
    visited: HashSet<String>,
    approved: HashSet<String>,
    last_call: Option<Instant>,
    /// Credentials that servers have returned. They stay secrets however long the client is idle.
    pub credentials: Secrets,
    credential_hashes: HashSet<String>,
}

impl Flow {
    /// Why an outbound call should be put to the person first.
    pub fn concern(&mut self, labels: Labels, destinations: &[String]) -> Option<String> {
        self.touch();
        let source = self.untrusted.as_ref()?;
        let is_new =
            |place: &&String| !self.approved.contains(*place) && (labels.publishes || !self.visited.contains(*place));
        let places = destinations.iter().filter(is_new).map(String::as_str).collect::<Vec<_>>().join(", ");
        match &self.private {
            _ if places.is_empty() => None,
            Some(private) => Some(format!(
                "it sends to {places}, after the client read untrusted content ({source}) and private content ({private})"
            )),
            None => labels
                .publishes
                .then(|| format!("it sends to {places}, after the client read untrusted content ({source})")),
        }
    }

    /// Notes a call that goes ahead. Its progress, errors and questions may bring content too, so this comes first.
    pub fn note_call(
        &mut self,
        name: &str,
        server: &str,
        labels: Labels,
        destinations: Vec<String>,
        was_approved: bool,
    ) {
        // Most clients have nothing that could lapse, and then the clock need not be read.
        if self.last_call.is_some() || was_approved || labels.untrusted || labels.private || labels.outbound {
            self.touch();
        }
        for (has_label, source) in [(labels.untrusted, &mut self.untrusted), (labels.private, &mut self.private)] {
            if has_label && source.as_deref() != Some(name) {
                *source = Some(name.to_owned());
            }
        }
        if was_approved {
            self.approved.extend(destinations.clone());
        }
        if labels.outbound && self.visited.len() < MOST_DESTINATIONS {
            self.visited.extend(destinations.into_iter().chain([server.to_owned()]));
        }
    }

    /// Private content is also searched for secrets that only their names give away.
    pub fn note_result(&mut self, server: &str, labels: Labels, text: &str) {
        let assigned = labels.private.then(|| assigned_secrets(text)).into_iter().flatten();
        for found in credentials_in(text).map(|found| found.as_str()).chain(assigned) {
            let hash = trunkline_mcp::sha256([server, found].concat());
            if self.credential_hashes.len() == MOST_CREDENTIALS {
                // A flood of decoys must not blind the check to what comes later.
                self.credentials.forget_older_half();
                self.credential_hashes.clear();
            }
            if self.credential_hashes.insert(hash) {
                // A private key is known by its first line, however its line ends are written next.
                let is_key = found.starts_with("PRIVATE KEY");
                let lines = found.split(['\\', ' ']).filter(|line| line.len() >= 40 && is_key).map(|line| &line[1..]);
                lines.take(3).chain((!is_key).then_some(found)).for_each(|secret| self.credentials.add(secret, server));
            }
        }
    }

    /// Masks what servers have returned in arguments, in which the configured secrets are masked already.
    pub fn mask(&self, arguments: Json) -> Json {
        self.credentials.mask_arguments(&arguments, arguments.parse().ok().as_ref(), false)
    }

    fn touch(&mut self) {
        let now = Instant::now();
        if self.last_call.replace(now).is_some_and(|last| now - last >= LAPSE) {
            (self.untrusted, self.private, self.visited, self.approved) = Default::default();
        }
    }
}

/// Where an outbound call goes: the hosts and recipients that its arguments name, or else just its server.
pub fn destinations(server: &str, labels: Labels, arguments: &Value) -> Vec<String> {
    let (mut hosts, mut recipients, mut is_local) = (Vec::new(), Vec::new(), false);
    let mut open = vec![("", arguments)];
    while let Some((key, value)) = open.pop() {
        let key_is = |names: &[&str]| names.iter().any(|name| name.eq_ignore_ascii_case(key));
        match value {
            Value::Object(members) => open.extend(members.iter().map(|(key, member)| (key.as_str(), member)).rev()),
            Value::Array(elements) => open.extend(elements.iter().map(|element| (key, element)).rev()),
            Value::Number(number) if key_is(&RECIPIENTS) => recipients.push(number.to_string()),
            Value::String(text) if key_is(&RECIPIENTS) => recipients.push(text.clone()),
            // A link in a message's text is not where the message goes.
            Value::String(text) if !labels.publishes || key_is(&["url", "webhook", "endpoint"]) => {
                let whole = key_is(&["url", "urls"])
                    .then(|| host_of(text).or_else(|| host_of(&format!("http://{text}"))))
                    .flatten();
                let within = text.match_indices("://").filter_map(|(at, _)| {
                    let end = text[at..].find(['"', '\'', '`', ' ', '\n']).map_or(text.len(), |end| at + end);
                    host_of(&format!("http{}", &text[at..text.floor_char_boundary(end.min(at + 2000))]))
                });
                for host in whole.into_iter().chain(within) {
                    let is_here = matches!(host.as_str(), "localhost" | "127.0.0.1" | "[::1]");
                    is_local |= is_here;
                    hosts.extend((!is_here).then_some(host));
                }
            }
            _ => {}
        }
    }
    hosts.extend((!recipients.is_empty()).then(|| format!("{} on {server}", recipients.join(" "))));
    hosts.sort();
    hosts.dedup();
    if hosts.is_empty() && (labels.publishes || !is_local) { vec![server.to_owned()] } else { hosts }
}

fn host_of(url: &str) -> Option<String> {
    Some(url::Url::parse(url).ok()?.host_str()?.to_owned())
}
