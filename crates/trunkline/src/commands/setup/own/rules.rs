//! The rules that come with a server.

use anyhow::Result;
use serde_json::{Value, json};
use trunkline_gateway::Setup;
use trunkline_gateway::config::{Action, Rule};
use trunkline_gateway::hosts::Host;
use wildmatch::WildMatch;

use super::Own;

pub(super) const POLICY: [&str; 2] = ["trunkline", "policy"];

impl Own {
    pub fn add_rule(&mut self, host: Option<Host>, server: &str, tools: &str, action: Action) {
        self.editor.include(&POLICY, &rule_for(host, server, tools, action));
    }

    pub(super) fn remove_approval(&mut self, host: Option<Host>, server: &str, tools: &str) {
        let approval = rule_for(host, server, tools, Action::Allow);
        self.editor.exclude(&POLICY, |rule| *rule == approval);
    }

    /// Each server and pattern of tools that the app may run without asking.
    pub fn approvals(&self, host: Host) -> Result<Vec<(String, String)>> {
        let rules = self.editor.document()?.settings()?.policy.into_iter().filter(|rule| {
            let is_plain =
                rule.arguments.is_empty() && rule.class.is_none() && rule.person.is_none() && rule.claims.is_empty();
            is_plain && rule.client.as_deref() == Some(host.name()) && json!(rule.action) == "allow"
        });
        let split = |rule: Rule| {
            let server = rule.server?;
            let tools = rule.tool?.strip_prefix(&format!("{server}__"))?.to_owned();
            Some((server, tools))
        };
        Ok(rules.filter_map(split).collect())
    }

    /// Repeats for the server `to` each restricting rule, hook, fixed argument and label that names `from`.
    pub(super) fn copy_restrictions(&mut self, from: &str, to: &str, host: Option<Host>) -> Result<()> {
        let document = self.editor.document()?;
        let label = self.servers.get_index_of(from).map(|at| Setup::labels(self.servers.keys()).swap_remove(at));
        let old = [from, label.as_deref().unwrap_or(from)];
        let profiles = document.at(&["trunkline", "profiles"]).as_object().into_iter().flatten();
        let of_profiles = profiles.map(|(name, _)| vec!["trunkline", "profiles", name, "policy"]);
        let general = ["policy", "hooks", "arguments", "labels"].map(|list| vec!["trunkline", list]);
        for list in general.into_iter().chain(of_profiles) {
            for element in document.at(&list).as_array().into_iter().flatten() {
                let copy = renamed(element, old, to).and_then(|copy| match list.ends_with(&["policy"]) {
                    true => restricting(copy, host),
                    false => Some(copy),
                });
                copy.map(|copy| self.editor.include(&list, &copy));
            }
        }
        Ok(())
    }
}

fn rule_for(host: Option<Host>, server: &str, tools: &str, action: Action) -> Value {
    let mut rule = json!({ "server": server, "tool": format!("{server}__{tools}"), "action": action });
    host.inspect(|host| rule["client"] = host.name().into());
    rule
}

/// The same for the server `new`, if its patterns fit the `old` one and miss that.
fn renamed(element: &Value, old: [&str; 2], new: &str) -> Option<Value> {
    let mut copy = element.clone();
    for key in ["server", "tool", "prompt"] {
        let Some(pattern) = element[key].as_str() else { continue };
        let end = if key == "server" { Some(pattern.len()) } else { pattern.find("__") };
        let Some((server, rest)) = end.map(|end| pattern.split_at(end)) else { continue };
        let server = WildMatch::new(server);
        if !old.iter().any(|name| server.matches(name)) {
            return None;
        } else if !server.matches(new) {
            copy[key] = format!("{new}{rest}").into();
        }
    }
    (copy != *element).then_some(copy)
}

/// The part of a rule that restricts the app.
fn restricting(rule: Value, host: Option<Host>) -> Option<Value> {
    let rule = serde_json::from_value::<Rule>(rule).ok()?.restrictions()?;
    let fits = rule.client.as_ref().zip(host).is_none_or(|(apps, host)| WildMatch::new(apps).matches(host.name()));
    fits.then(|| json!(rule))
}
