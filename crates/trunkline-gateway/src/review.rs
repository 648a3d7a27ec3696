//! What waits for the person, and their verdicts on it.

use std::io;

use serde::Serialize;

use crate::guard::approval::{Approvals, Pending, Reason};
use crate::guard::subject::{Kind, Subject};
use crate::pins::{Approvable, Pins};
use crate::upstream::Upstream;
use crate::view::names;
use crate::{Gateway, Store};

#[derive(Default, Serialize)]
pub struct Review {
    pub calls: Vec<Pending>,
    pub changes: Vec<ChangedDefinition>,
    /// The tools and servers that are always allowed.
    pub grants: Vec<String>,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ChangedDefinition {
    pub server: String,
    /// What `approve` and `reject` take for it.
    pub name: String,
    pub is_new: bool,
    pub is_rejected: bool,
    pub held: Option<String>,
    #[serde(flatten)]
    pub change: Approvable,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Approve,
    /// Approves definitions, and also allows calls for good.
    Always,
    Reject,
}

/// Approves the changes that the person was shown with a call, and tells whether there were any.
pub async fn approve_changes_of(store: &Store, call: &Pending) -> io::Result<bool> {
    let Some(Reason::Changed(change)) = call.reasons.iter().find(|reason| matches!(reason, Reason::Changed(_))) else {
        return Ok(false);
    };
    Pins::amend(store, &call.scope, &call.server, |pins| pins.approve(&change.item, &change.digest)).await
}

fn shown_name(upstream: &Upstream, own: &str) -> String {
    names::candidates(&upstream.label, own, true).next().unwrap_or_default()
}

impl Gateway {
    pub async fn review(&self) -> io::Result<Review> {
        let (store, setup) = (&self.services().store, self.setup());
        let mut review = Review { calls: Approvals(store).pending().await?, ..Review::default() };
        for upstream in &setup.upstreams {
            let pins = Pins::load(store, &upstream.scope, &upstream.name).await?;
            for (item, change) in pins.changes.iter().filter(|_| !upstream.entry.trust) {
                let name = match item.split_once(' ') {
                    Some(("tool" | "prompt", own)) => shown_name(upstream, own),
                    _ => upstream.name.clone(),
                };
                let (server, is_new, held) = (upstream.name.clone(), pins.is_new(item), change.held.clone());
                let is_rejected = change.is_rejected;
                review.changes.extend(pins.approvable(item).map(|change| ChangedDefinition {
                    server,
                    name,
                    is_new,
                    is_rejected,
                    held,
                    change,
                }));
            }
            let grants = Approvals(store)
                .grants("", &upstream.scope)
                .await?
                .into_iter()
                .filter(|(server, _)| *server == upstream.name);
            review.grants.extend(grants.map(|(server, tool)| tool.map_or(server, |tool| shown_name(upstream, &tool))));
        }
        Ok(review)
    }

    /// Passes a verdict on a pending call's id, a tool or a server, and says what came of it. `None` if nothing has
    /// that name.
    pub async fn judge(&self, name: &str, verdict: Verdict) -> io::Result<Option<Vec<String>>> {
        let (store, setup) = (&self.services().store, self.setup());
        let (approvals, rules) = (Approvals(store), setup.policy.rule_names().cloned().collect::<Vec<_>>());
        if let Some(call) = approvals.take_pending(name).await? {
            if verdict == Verdict::Reject {
                return Ok(Some(vec![format!("Rejected the call to {}.", call.tool)]));
            }
            approve_changes_of(store, &call).await?;
            approvals.permit(&call).await?;
            let mut said = vec![format!(
                "Approved one call to {}, within ten minutes. Nothing has run: let the app repeat it.{}",
                call.tool,
                call.shown_arguments(2000)
            )];
            if verdict == Verdict::Always {
                // The call may come from a gateway on another configuration, whose rules are not known here.
                let rules = call.rules().chain(rules).collect();
                approvals.grant(&call.person, &call.scope, &call.server, Some(&call.name), rules).await?;
                said.push(format!("{} is now always allowed.", call.tool));
            }
            return Ok(Some(said));
        }
        let review = self.review().await?;
        let Some((upstream, own)) = self.named(name, &review).await? else { return Ok(None) };
        let (scope, server, own) = (&upstream.scope, &upstream.name, own.as_deref());
        let is_meant = |changed: &&ChangedDefinition| {
            changed.server == *server && own.is_none_or(|own| changed.name == shown_name(&upstream, own))
        };
        let changes: Vec<_> = review.changes.iter().filter(is_meant).map(|changed| &changed.change).collect();
        let judge = |pins: &mut Pins| {
            for Approvable { item, digest, .. } in &changes {
                match verdict {
                    Verdict::Reject => {
                        pins.changes.get_mut(item).into_iter().for_each(|change| change.is_rejected = true)
                    }
                    _ => drop(pins.approve(item, digest)),
                }
            }
        };
        Pins::amend(store, scope, server, judge).await?;
        let word = if verdict == Verdict::Reject { "Rejected" } else { "Approved" };
        let mut said: Vec<_> = changes
            .iter()
            .map(|change| format!("{word} the {} of {server}:\n{}", change.item, change.difference))
            .collect();

        let calls = review
            .calls
            .iter()
            .filter(|call| (&call.scope, &call.server) == (scope, server) && own.is_none_or(|own| own == call.name));
        let is_granted = verdict == Verdict::Always || changes.is_empty();
        if verdict == Verdict::Reject {
            for (_, tool) in approvals
                .grants("", scope)
                .await?
                .iter()
                .filter(|(on, tool)| on == server && (own.is_none() || tool.as_deref() == own))
            {
                approvals.revoke("", scope, server, tool.as_deref()).await?;
                said.push(format!(
                    "{} is no longer always allowed.",
                    tool.as_ref().map_or(server.clone(), |tool| shown_name(&upstream, tool))
                ));
            }
        } else if is_granted {
            approvals.grant("", scope, server, own, rules).await?;
            said.push(format!("{name} is now always allowed. `trunkline reject {name}` takes that back."));
        }
        for call in calls {
            // A grant does not settle what a call carries, so such a call waits for a verdict of its own.
            let is_settled = call
                .reasons
                .iter()
                .all(|reason| (is_granted && reason.can_be_granted()) || matches!(reason, Reason::Changed(_)));
            if verdict == Verdict::Reject || is_settled {
                approvals.take_pending(call.id()).await?;
            }
            said.extend((verdict == Verdict::Reject).then(|| format!("Rejected the call {}.", call.id())));
        }
        Ok(Some(said))
    }

    /// The server with this name, or the server and its own name for the tool or prompt with it.
    async fn named(
        &self,
        name: &str,
        review: &Review,
    ) -> io::Result<Option<(std::sync::Arc<Upstream>, Option<String>)>> {
        let (store, setup) = (&self.services().store, self.setup());
        if let Some(upstream) = setup.upstream(name) {
            return Ok(Some((upstream.clone(), None)));
        }
        for upstream in &setup.upstreams {
            let pins = Pins::load(store, &upstream.scope, &upstream.name).await?;
            let waiting =
                review.calls.iter().filter(|call| call.server == upstream.name).map(|call| call.name.as_str());
            let prompts = pins.changes.keys().filter_map(|item| item.strip_prefix("prompt "));
            // Without pins, a server's tools are not known here, and its prefix has to do.
            let unpinned = name.strip_prefix(&format!("{}__", upstream.label)).filter(|_| pins.is_first_sight());
            let is_it = |own: &&str| {
                let spellings = Subject::reading(Kind::Tool, upstream, own, "").spellings();
                spellings.iter().skip(usize::from(upstream.entry.is_prefixed())).any(|spelling| spelling == name)
            };
            if let Some(own) = pins.tools().chain(prompts).chain(waiting).chain(unpinned).find(is_it) {
                return Ok(Some((upstream.clone(), Some(own.to_owned()))));
            }
        }
        Ok(None)
    }
}
