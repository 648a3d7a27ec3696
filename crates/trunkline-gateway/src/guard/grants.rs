//! Remembering what the person said.

use std::io;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::approval::{Pending, Reason, covers};
use crate::Store;
use crate::store::Shelf;

const PENDING_TIME: Duration = Duration::from_secs(3600);
const PERMIT_TIME: Duration = Duration::from_secs(600);

/// An answer of "always".
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Grant {
    /// The ask rules that it settles. One that is written later still asks.
    pub rules: Vec<String>,
}

/// Pending calls, permits and grants, in the store that all of a person's gateways share.
#[derive(Clone, Copy)]
pub struct Approvals<'a>(pub &'a Store);

fn grant_name(scope: &str, server: &str, tool: Option<&str>) -> String {
    json!([scope, server, tool]).to_string()
}

impl<'a> Approvals<'a> {
    fn pending_shelf(self) -> Shelf<'a> {
        self.0.shelf("pending", "").lasting(PENDING_TIME)
    }

    pub async fn leave_pending(self, call: &Pending) -> io::Result<()> {
        self.pending_shelf().put(call.id(), call).await
    }

    /// Oldest first.
    pub async fn pending(self) -> io::Result<Vec<Pending>> {
        let mut calls: Vec<Pending> = self.pending_shelf().all().await?.into_iter().map(|(_, call)| call).collect();
        calls.sort_by_key(|call| call.time);
        Ok(calls)
    }

    pub async fn take_pending(self, id: &str) -> io::Result<Option<Pending>> {
        self.pending_shelf().take(id).await
    }

    /// Permits one identical call. It runs nothing.
    pub async fn permit(self, call: &Pending) -> io::Result<()> {
        self.0.shelf("permit", "").lasting(PERMIT_TIME).put(&call.digest, &call.reasons).await
    }

    /// Uses up the permit for this call, if there is one for reasons of these kinds.
    pub async fn use_permit(self, call: &Pending) -> io::Result<bool> {
        let permitted: Option<Vec<Reason>> = self.0.shelf("permit", "").take(&call.digest).await?;
        Ok(permitted.is_some_and(|permitted| covers(&permitted, &call.reasons)))
    }

    pub async fn grant(
        self,
        person: &str,
        scope: &str,
        server: &str,
        tool: Option<&str>,
        rules: Vec<String>,
    ) -> io::Result<()> {
        let extend = |grant: &mut Grant| {
            grant.rules.retain(|rule| !rules.contains(rule));
            grant.rules.extend(rules.iter().cloned());
        };
        self.0.shelf("grant", person).update(&grant_name(scope, server, tool), extend).await
    }

    /// Drops the reasons that the person has settled for good.
    pub async fn apply_grants(
        self,
        person: &str,
        scope: &str,
        server: &str,
        tool: &str,
        reasons: &mut Vec<Reason>,
    ) -> io::Result<()> {
        for tool in [Some(tool), None] {
            if reasons.iter().any(Reason::can_be_granted)
                && let Some(Grant { rules }) =
                    self.0.shelf("grant", person).get(&grant_name(scope, server, tool)).await?
            {
                reasons.retain(|reason| {
                    if let Reason::Rule(name) = reason { !rules.contains(name) } else { !reason.can_be_granted() }
                });
            }
        }
        Ok(())
    }

    /// A person's grants in a scope, as each one's server and, unless it is for the whole server, its tool.
    pub async fn grants(self, person: &str, scope: &str) -> io::Result<Vec<(String, Option<String>)>> {
        let all = self.0.shelf("grant", person).all::<Grant>().await?.into_iter();
        let keys = all.filter_map(|(name, _)| serde_json::from_str::<(String, String, Option<String>)>(&name).ok());
        Ok(keys.filter(|key| key.0 == scope).map(|(_, server, tool)| (server, tool)).collect())
    }

    /// Drops everyone's grants for a server, and the calls that wait for it.
    pub async fn revoke_server(self, scope: &str, server: &str) -> io::Result<()> {
        for person in self.0.owners("grant").await? {
            for (_, tool) in self.grants(&person, scope).await?.iter().filter(|(name, _)| name == server) {
                self.revoke(&person, scope, server, tool.as_deref()).await?;
            }
        }
        for call in self.pending().await?.iter().filter(|call| call.scope == scope && call.server == server) {
            self.take_pending(call.id()).await?;
        }
        Ok(())
    }

    pub async fn revoke(self, person: &str, scope: &str, server: &str, tool: Option<&str>) -> io::Result<()> {
        self.0.shelf("grant", person).take::<Grant>(&grant_name(scope, server, tool)).await.map(drop)
    }
}
