use schemars::JsonSchema;
use serde::Deserialize;

use super::{Rule, Selection};

/// A set of servers and rules. An app gets the profile that it is started with, or else the one of its own name.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Profile {
    /// Patterns of the servers to offer, or `true` for all, whatever their `apps` say.
    pub servers: Option<Selection>,
    /// Rules that hold beside the general ones.
    #[serde(deserialize_with = "Rule::all_with_effect")]
    pub policy: Vec<Rule>,
}
