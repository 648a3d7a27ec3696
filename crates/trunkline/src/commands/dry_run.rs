//! `call --dry-run`.

use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;
use trunkline_gateway::guard::{Explanation, Route};
use trunkline_gateway::{Local, Miss, Target};
use trunkline_mcp::{Error, Json, Object};

use super::remedy;
use crate::{Misuse, terminal};

pub async fn explain(
    local: &Local,
    tool: &str,
    arguments: &Json,
    app: Option<&str>,
    as_json: bool,
) -> Result<ExitCode> {
    let state = local.state();
    // The person is offered a server whatever its `apps` say, and the app is not.
    let kept_from_app = |target: &Target| {
        remedy::absent_server(&state.setup.for_app(Some(app?), None, false), &target.instance().upstream.name, app)
    };
    let explained = match Target::named(&state, tool).await {
        Ok(target) if let Some(absence) = kept_from_app(&target) => {
            return Err(Misuse(remedy::no_such("tool", tool, &absence)).into());
        }
        Ok(target) => target.attempt(tool, Route::Direct).explain(&state, arguments, &local.caller).await,
        Err(Miss::Barred(refusal)) => Err(refusal),
        Err(_) if let Some(why) = remedy::absent_name(&state, "tool", tool) => return Err(Misuse(why).into()),
        Err(Miss::Unknown(error)) => return Err(Misuse(error.to_string()).into()),
        Err(miss) => return Err(Error::from(miss).into()),
    };
    match &explained {
        Ok(explanation) if as_json => {
            let decision = if explanation.asks_because.is_empty() { "allowed" } else { "asks" };
            terminal::print(Object::of(explanation)?.with("decision", decision))?
        }
        Err(refusal) if as_json => {
            terminal::print(json!({ "decision": refusal.decision, "rule": refusal.rule, "reason": refusal.text }))?
        }
        Ok(explanation) => terminal::print(describe(tool, explanation))?,
        Err(refusal) => terminal::print(format_args!("Would be refused: {}", refusal.text))?,
    }
    Ok(ExitCode::from(u8::from(explained.is_err())))
}

fn describe(tool: &str, explanation: &Explanation) -> String {
    let Explanation { class, arguments, asks_because, rule, rate_limits, hooks, schema_fault } = explanation;
    let mut lines = vec![match (asks_because.is_empty(), rule) {
        (false, _) => format!("{tool} would ask first, because {}.", asks_because.join(", and ")),
        (true, Some(rule)) => format!("{tool} would be allowed, under the rule {rule}."),
        (true, None) => format!("{tool} would be allowed: no rule applies, and nothing else asks."),
    }];
    lines.push(format!("  class: {}", format!("{class:?}").to_lowercase()));
    lines.push(format!("  arguments: {arguments}"));
    lines.extend(rate_limits.iter().map(|rule| format!("  counts against: {rule}")));
    lines.extend(hooks.iter().map(|hook| format!("  hook, not run now: {hook}")));
    lines.extend(schema_fault.iter().map(|fault| format!("  not validated, since its schema is not valid: {fault}")));
    lines.join("\n")
}
