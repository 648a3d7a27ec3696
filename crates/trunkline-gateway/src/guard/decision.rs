//! Whether a call may go ahead. Nothing here changes anything, so `call --dry-run` uses it as it is.

use std::borrow::Cow;

use serde_json::Value;
use trunkline_mcp::{Caller, Json, rarely};

use super::approval::Reason;
use super::grants::Approvals;
use super::policy::Named;
use super::{Attempt, Route, arguments, flow};
use crate::client::Client;
use crate::config::{Action, Class};

/// Why a call is not run.
#[derive(Clone, Debug)]
pub struct Refusal {
    /// The audit's word for it.
    pub decision: &'static str,
    pub rule: Option<String>,
    /// What follows "Not run: ".
    pub text: String,
}

pub struct Decision<'a> {
    /// Empty if the call needs no approval.
    pub reasons: Vec<Reason>,
    /// The rule that allows it or asks.
    pub rule: Option<String>,
    pub rates: Vec<&'a Named>,
    pub destinations: Vec<String>,
}

impl Refusal {
    #[cold]
    pub fn new(decision: &'static str, text: impl Into<String>) -> Refusal {
        Refusal { decision, rule: None, text: text.into() }
    }

    pub fn denied(name: &str, rule: &str) -> Refusal {
        let text = format!(
            "{name} is denied by the rule {rule}. Do not try another way to the same end; if it is needed, ask the user to change the rule."
        );
        Refusal { rule: Some(rule.to_owned()), ..Refusal::new("denied", text) }
    }
}

/// The guard fails closed.
impl From<std::io::Error> for Refusal {
    fn from(error: std::io::Error) -> Refusal {
        Refusal::new(
            "unchecked",
            format!(
                "the call cannot be checked or recorded: {error}. Try again later, and tell the user if it goes on."
            ),
        )
    }
}

impl Attempt<'_> {
    /// The client's arguments with the configured ones laid over them.
    pub(super) fn filled_in(&self, given: &Json) -> Json {
        match (!self.tool.fixed.is_empty()).then(|| given.as_object()).flatten() {
            Some(given) => {
                self.tool.fixed.iter().fold(given, |all, (name, value)| all.with(name.into_owned(), value)).into()
            }
            None => given.clone(),
        }
    }

    pub(super) fn validated(&self, client: &Client, arguments: &Json) -> Result<Value, Refusal> {
        if let Some(why) = &self.tool.fixed_fault {
            let text = format!("a configured argument of {} has no value: {why}. Tell the user.", self.shown);
            return Err(Refusal::new("unchecked", text));
        }
        let invalid = |why| {
            Refusal::new(
                "invalid",
                format!("the call to {} is wrong: {why}\nCorrect the arguments and call again.", self.shown),
            )
        };
        let value = arguments::read(arguments, client.setup.settings.max_depth).map_err(invalid)?;
        self.tool.schema.check(&value, self.shown).map_err(invalid)?;
        Ok(value)
    }

    pub(super) async fn decide<'c>(
        &self,
        client: &'c Client,
        caller: &Caller,
        arguments: &Json,
        value: &Value,
    ) -> Result<Decision<'c>, Refusal> {
        let (subject, setup) = (self.subject(), &client.setup);
        let ruling = setup.policy.rule_on(subject, client.who(caller), value);
        let rule = ruling.action.as_ref().map(|(_, rules)| rules[0].name.clone());
        let mut reasons: Vec<Reason> = match &ruling.action {
            Some((Action::Deny, rules)) => {
                let (name, denial) =
                    (&rules[0].name, Refusal::denied(&format!("this call to {}", self.shown), &rules[0].name));
                let Some(argument) = setup.policy.unjudged(rules[0], value) else { return Err(denial) };
                let text = format!(
                    "this call to {} is denied by the rule {name}, which cannot judge `{argument}`. Give a path as an absolute one without `..`, and a number as a number.",
                    self.shown
                );
                return Err(Refusal { text, ..denial });
            }
            Some((Action::Ask, rules)) => rules.iter().map(|rule| Reason::Rule(rule.name.clone())).collect(),
            Some((Action::Allow, _)) => Vec::new(),
            None if subject.class == Class::Read => Vec::new(),
            None if self.tool.sounds_destructive => vec![Reason::Destructive],
            None => (self.route != Route::Direct).then_some(Reason::Wrapped).into_iter().collect(),
        };
        if !reasons.is_empty() {
            let approvals = Approvals(&self.instance.services().store);
            rarely(approvals.apply_grants(
                caller.subject(),
                &subject.upstream.scope,
                &subject.upstream.name,
                subject.name,
                &mut reasons,
            ))
            .await?;
        }
        if subject.class != Class::Read && !matches!(ruling.action, Some((Action::Allow, _))) {
            reasons.extend(self.tool.change.clone().map(Reason::Changed));
        }

        let (server, labels) = (&subject.upstream.name, self.tool.labels(subject, setup));
        let destinations = if labels.outbound { flow::destinations(server, labels, value) } else { Vec::new() };
        let mut flow = client.flow.lock();
        if !(setup.secrets.is_empty() && flow.credentials.is_empty()) {
            let stranger = |text: &str| {
                setup
                    .secrets
                    .foreign_owner(text, server)
                    .or_else(|| flow.credentials.foreign_owner(text, server))
                    .map(str::to_owned)
            };
            // The server will undo any escapes, so the search must too.
            let text = match arguments.text() {
                text if text.contains('\\') => Cow::Owned(value.to_string()),
                text => Cow::Borrowed(text),
            };
            let unescaped =
                || Some(percent_encoding::percent_decode_str(&text).decode_utf8_lossy()).filter(|plain| *plain != text);
            reasons.extend(stranger(&text).or_else(|| stranger(&unescaped()?)).map(Reason::Secret));
        }
        if labels.outbound {
            // It quotes the arguments, and goes into the audit.
            let concern = flow.concern(labels, &destinations);
            reasons.extend(concern.map(|concern| Reason::Flow(setup.secrets.mask(&concern).into_owned())));
        }
        Ok(Decision { reasons, rule, rates: ruling.rates, destinations })
    }
}
