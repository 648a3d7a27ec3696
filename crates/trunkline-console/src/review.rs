//! The Review page. All of a person's gateways share the store that it reads.

use serde::Deserialize;
use serde_json::json;
use trunkline_gateway::Gateway;
use trunkline_gateway::guard::approval::{Pending, Reason, summary};
use trunkline_gateway::pins::Pins;
use trunkline_gateway::review::Verdict;
use trunkline_mcp::Error;

use crate::api::Answer;

#[derive(Deserialize)]
#[serde(tag = "on", rename_all = "lowercase")]
pub enum Judgement {
    Call {
        id: String,
        verdict: Verdict,
    },
    /// Names the very definition that was shown, so that a later one cannot slip in.
    Change {
        server: String,
        item: String,
        digest: String,
        verdict: Verdict,
    },
    /// Takes back an "always".
    Grant {
        name: String,
    },
}

pub async fn list(gateway: &Gateway) -> Answer {
    let review = gateway.review().await.map_err(Error::internal)?;
    let describe = |call: &Pending| {
        json!({
            "id": call.id(),
            "time": call.time,
            "client": call.asker(),
            "tool": call.tool,
            "arguments": call.shown_arguments(usize::MAX),
            "why": summary(&call.reasons),
            "canBeGranted": call.reasons.iter().any(Reason::can_be_granted),
            "difference": call.reasons.iter().find_map(|reason| match reason {
                Reason::Changed(change) => Some(&change.difference),
                _ => None,
            }),
        })
    };
    let calls: Vec<_> = review.calls.iter().map(describe).collect();
    Ok(json!({ "calls": calls, "changes": review.changes, "grants": review.grants }))
}

pub async fn judge(gateway: &Gateway, judgement: Judgement) -> Answer {
    let is_there = async || match judgement {
        Judgement::Call { id, verdict } => {
            let is_pending = gateway.review().await?.calls.iter().any(|call| call.id() == id);
            Ok(is_pending && gateway.judge(&id, verdict).await?.is_some())
        }
        Judgement::Grant { name } => Ok(gateway.judge(&name, Verdict::Reject).await?.is_some()),
        Judgement::Change { server, item, digest, verdict } => {
            let Some(upstream) = gateway.setup().upstream(&server).cloned() else { return Ok(false) };
            let amend = |pins: &mut Pins| verdict.settle(pins, &item, &digest);
            Pins::amend(&gateway.services().store, &upstream.scope, &upstream.name, amend).await
        }
    };
    match is_there().await.map_err(Error::internal)? {
        true => Ok(json!({})),
        false => Err(Error::invalid_params("that has been settled, has expired or has changed again; look once more")),
    }
}
