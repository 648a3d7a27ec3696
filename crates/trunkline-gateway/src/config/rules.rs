//! The guard's settings.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// One rule of the policy. It applies to a call that fits all its keys. In patterns, `*` is any text.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Rule {
    /// What refusals and the audit call the rule.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// A pattern of server names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
    /// A pattern of tools, as `server__name` or as the server's own name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    /// A pattern of prompts, named as tools are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompt: Option<String>,
    /// A pattern of resource URIs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource: Option<String>,
    /// What the call does. `write` includes `destructive`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub class: Option<Class>,
    /// A pattern of apps, as `--app` or a token names them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client: Option<String>,
    /// A pattern of people: the owners of tokens.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub person: Option<String>,
    /// Conditions on the claims of the client's token.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub claims: IndexMap<String, Condition>,
    /// Conditions on arguments. `a.b` is the member `b` of the argument `a`.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub arguments: IndexMap<String, Condition>,
    /// What happens: one action, or one for each class.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<Actions>,
    /// How often such calls may be made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rate: Option<Rate>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Class {
    Read,
    Write,
    Destructive,
}

/// Stricter actions compare greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Allow,
    Ask,
    Deny,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = r#"expected "allow", "ask" or "deny", or one for each class, as in {"read": "allow", "write": "ask"}"#
)]
pub enum Actions {
    All(Action),
    ByClass(std::collections::BTreeMap<Class, Action>),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rate {
    pub calls: u32,
    pub seconds: u32,
}

/// What a value must be like. All that is given must hold.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Condition {
    /// It is a path in this folder, once `..` and links are resolved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub under: Option<String>,
    /// This regular expression is found in it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub matches: Option<Pattern>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub equals: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max: Option<f64>,
    /// This other condition does not hold.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not: Option<Box<Condition>>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String")]
pub struct Pattern(pub regex::Regex);

/// Arguments that are filled in for the model, which never sees them.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FixedArguments {
    /// A pattern of tools. With a `*` in it, only tools that have such an argument get it.
    pub tool: String,
    pub set: IndexMap<String, Value>,
}

/// A command that runs before or after calls, with JSON on stdin and stdout.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Hook {
    pub when: Moment,
    /// A pattern of tools; all by default.
    pub tool: Option<String>,
    pub command: String,
    #[serde(default)]
    pub args: Vec<String>,
    /// 10 by default.
    pub timeout_seconds: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Moment {
    Before,
    After,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Label {
    /// Its results may have been written by anyone.
    Untrusted,
    /// Its results are not for others.
    Private,
    /// Its arguments leave this machine for a place that they name.
    Outbound,
}

/// Replaces the built-in labels of a server or of some tools. The last entry that fits counts.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Labelling {
    pub server: Option<String>,
    pub tool: Option<String>,
    pub labels: Vec<Label>,
}

/// What a sandboxed server may reach, beside the system's programs and a folder of its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Sandbox {
    pub read: Vec<String>,
    /// Folders to read and write.
    pub write: Vec<String>,
    /// Whether it may also read and write the client's roots.
    pub roots: bool,
    pub network: bool,
}

impl Default for Sandbox {
    fn default() -> Sandbox {
        Sandbox { read: Vec::new(), write: Vec::new(), roots: false, network: true }
    }
}

impl Sandbox {
    /// `true` confines a server to the client's roots.
    pub(super) fn or_switch<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Sandbox>, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::Null | Value::Bool(false) => Ok(None),
            Value::Bool(true) => Ok(Some(Sandbox { roots: true, ..Sandbox::default() })),
            settings => Sandbox::deserialize(settings).map(Some).map_err(serde::de::Error::custom),
        }
    }
}

impl Actions {
    pub fn for_class(&self, class: Class) -> Option<Action> {
        match self {
            Actions::All(action) => Some(*action),
            Actions::ByClass(actions) => actions.get(&class).or(actions.get(&class.min(Class::Write))).copied(),
        }
    }
}

impl Rule {
    /// A rule whose action was forgotten would look like protection, and give none.
    pub(super) fn all_with_effect<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<Rule>, D::Error> {
        let rules = Vec::<Rule>::deserialize(deserializer)?;
        match rules.iter().find(|rule| rule.action.is_none() && rule.rate.is_none()) {
            Some(idle) => Err(serde::de::Error::custom(format!(
                "the rule {} does nothing; give it an `action` or a `rate`",
                serde_json::json!(idle)
            ))),
            None => Ok(rules),
        }
    }

    /// The part of the rule that restricts, if it has one.
    pub fn restrictions(&self) -> Option<Rule> {
        let action = match self.action.clone() {
            Some(Actions::ByClass(mut actions)) => {
                actions.retain(|_, action| *action != Action::Allow);
                Some(Actions::ByClass(actions))
            }
            other => other.filter(|action| *action != Actions::All(Action::Allow)),
        };
        (action.is_some() || self.rate.is_some()).then(|| Rule { action, ..self.clone() })
    }
}

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Pattern, String> {
        let why = |error: regex::Error| {
            error.to_string().lines().last().unwrap_or_default().trim_start_matches("error: ").to_owned()
        };
        regex::Regex::new(&text)
            .map(Pattern)
            .map_err(|error| format!("{text:?} is no regular expression: {}", why(error)))
    }
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> String {
        pattern.0.as_str().to_owned()
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Pattern) -> bool {
        self.0.as_str() == other.0.as_str()
    }
}
