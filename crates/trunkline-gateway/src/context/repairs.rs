//! Schemas that an app would drop, or fail over, in a form that it takes.

use serde_json::Value;
use trunkline_mcp::functions::{Flaw, Repaired, Rules};
use trunkline_mcp::{Object, Request};

use crate::client::Client;

fn rules(client: &Client) -> Rules {
    client.context.app.map_or(Rules::NONE, |app| app.schema_rules)
}

/// `None` where the schema can stay as it is, byte for byte.
fn repaired(rules: Rules, definition: &Object) -> Option<Repaired> {
    if rules == Rules::NONE {
        return None;
    }
    let schema = definition.get("inputSchema").map_or(Ok(Value::Null), |schema| schema.parse()).ok()?;
    Some(rules.repair(schema)).filter(|repaired| !repaired.problems.is_empty())
}

pub fn apply(client: &Client, definition: &mut Object) {
    if let Some(repaired) = repaired(rules(client), definition) {
        definition.set("inputSchema", repaired.schema);
    }
}

pub fn may_rename(client: &Client) -> bool {
    rules(client).refuses(Flaw::ArgumentName)
}

/// Gives a call's arguments their own names again, so that the guard checks what the server will get.
pub async fn undo(client: &Client, request: &mut Request) {
    // Every name that a repair makes has an underscore.
    let arguments = request.params.object("arguments").unwrap_or_default();
    let suspects: Vec<_> = arguments.iter().map(|(name, _)| name).filter(|name| name.contains('_')).collect();
    let Some(name) = request.params.str("name").filter(|_| !suspects.is_empty()) else { return };
    let mut view = client.view();
    if view.tool(&name, client.audience).is_none() {
        // An app may call from a list that it got before this gateway started.
        view = Box::pin(client.view_with(|view| view.tool(&name, client.audience).is_some())).await;
    }
    let Some(definition) = view.tool(&name, client.audience).map(|route| &route.to.definition) else { return };
    let own = definition.object("inputSchema").and_then(|schema| schema.object("properties")).unwrap_or_default();
    if suspects.iter().any(|name| own.get(name).is_none())
        && let Some(repaired) = repaired(rules(client), definition).filter(|it| !it.renames.is_empty())
    {
        request.params.set("arguments", repaired.renames.undo(&arguments));
    }
}
