//! Getting the person's word on a call, in whichever way they can be reached.

use jiff::Timestamp;
use serde_json::Value;
use trunkline_mcp::{Caller, Json, Request, sha256};

use super::Attempt;
use super::approval::{Answer, Pending, Reason, covers, summary};
use super::decision::Refusal;
use super::grants::Approvals;
use crate::client::Client;

pub enum Consent {
    Given,
    /// The client is to be asked this.
    Wanted(Request),
}

impl Attempt<'_> {
    pub(super) async fn pending(
        &self,
        client: &Client,
        caller: &Caller,
        arguments: &Json,
        value: &Value,
        reasons: &[Reason],
    ) -> std::io::Result<Pending> {
        let (upstream, person) = (&self.instance.upstream, caller.subject());
        // Salted, so that nobody can work out two calls whose short ids are the same.
        let bound = serde_json::json!([
            self.instance.services().secret().await?,
            person,
            upstream.scope,
            upstream.fingerprint,
            // The same relative path is another file in another folder.
            upstream.process().map(|process| process.folder.to_string_lossy()),
            self.kind as u8,
            self.tool.name
        ]);
        Ok(Pending {
            digest: sha256(format!("{bound}{}", arguments.canonical())),
            time: Timestamp::now(),
            client: client.name(caller).to_owned(),
            person: person.to_owned(),
            scope: upstream.scope.clone(),
            server: upstream.name.clone(),
            name: self.tool.name.clone(),
            tool: self.shown.to_owned(),
            arguments: client.flow.lock().mask(client.setup.secrets.mask_arguments(arguments, Some(value), false)),
            reasons: reasons.to_vec(),
        })
    }

    /// `replied` is what the client answered in this round, and what it had been told.
    pub(super) async fn consent(
        &self,
        client: &Client,
        caller: &Caller,
        call: &Pending,
        replied: Option<(Answer, Vec<Reason>)>,
    ) -> Result<Consent, Refusal> {
        let services = self.instance.services();
        let approvals = Approvals(&services.store);
        let answer = match replied.filter(|(_, told)| covers(told, &call.reasons)) {
            Some((answer, _)) => answer,
            // The person has seen no difference, so this approves no definition.
            None if client.approves_all || approvals.use_permit(call).await? => return Ok(Consent::Given),
            None if caller.capabilities().shows_forms() => return Ok(Consent::Wanted(call.question())),
            None => match services.terminal.get() {
                Some(terminal) => Answer::read(terminal(call.question()).await),
                None => Answer::Unanswered,
            },
        };
        let tool = match answer {
            Answer::No => return Err(self.declined()),
            Answer::Unanswered => {
                approvals.leave_pending(call).await?;
                let text = format!(
                    "{} needs the user's approval, because {}.\nAsk the user to run `trunkline approve {}` themselves. \
                     After that, repeat this exact call within ten minutes.",
                    self.shown,
                    summary(&call.reasons),
                    call.id()
                );
                return Err(Refusal::new("pending", text));
            }
            Answer::Once => None,
            Answer::AlwaysForTool => Some(Some(call.name.as_str())),
            Answer::AlwaysForServer => Some(None),
        };
        if let Some(tool) = tool {
            approvals.grant(&call.person, &call.scope, &call.server, tool, call.rules().collect()).await?;
        }
        // In a team, pins are the administrators' to change.
        if call.person.is_empty() && crate::review::approve_changes_of(&services.store, call).await? {
            self.instance.review_again().await;
        }
        Ok(Consent::Given)
    }

    pub(super) fn declined(&self) -> Refusal {
        Refusal::new(
            "declined",
            format!("the user declined this call to {}. Do not repeat it unless they ask for it.", self.shown),
        )
    }
}
