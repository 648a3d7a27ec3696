//! What the guard has the client carry from one round of a call to the next, so that any replica can go on with it.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use trunkline_mcp::{Caller, Error, Json, Object, Request, sha256};

use super::approval::Reason;
use crate::Services;

/// The key of the guard's own question among `inputRequests`.
pub const QUESTION: &str = "trunkline/approval";
/// Longer than a seal lasts.
const USED_TIME: Duration = Duration::from_secs(900);

#[derive(Serialize, Deserialize)]
pub struct Round {
    /// The audit's id for the call, and its start.
    pub call: String,
    pub started: Timestamp,
    /// What the hooks made of the arguments, since they run once.
    pub rewritten: Option<Json>,
    pub stage: Stage,
}

#[derive(Serialize, Deserialize)]
pub enum Stage {
    /// The person is being asked, for these reasons.
    Asking(Vec<Reason>),
    /// The call was let through, and its server wants input.
    Running { state: Option<Json>, decision: String, rule: Option<String> },
}

fn unavailable(error: std::io::Error) -> Error {
    Error::internal(format!("the call cannot go on: {error}"))
}

impl Round {
    /// The round that `request` continues, if it continues one.
    pub async fn open(services: &Services, request: &Request, caller: &Caller) -> Result<Option<Round>, Error> {
        let seal = services.seal().await.map_err(unavailable)?;
        let Some(round) = seal.open_state(request, caller)? else { return Ok(None) };
        let round: Round = round.parse().map_err(Error::internal)?;
        // An approval holds once, so neither its state nor any that follows from it can be sent twice.
        if !matches!(&round.stage, Stage::Running { decision, .. } if decision == super::ALLOWED) {
            let used = services.store.shelf("used-state", "").lasting(USED_TIME);
            if !used.put_new(&sha256(&*request.required("requestState")?), &true).await.map_err(unavailable)? {
                return Err(Error::invalid_params(
                    "this requestState was used already; send the request again without it",
                ));
            }
        }
        Ok(Some(round))
    }

    /// Puts this round into an `input_required` result.
    pub async fn attach(
        &self,
        result: Object,
        services: &Services,
        request: &Request,
        caller: &Caller,
    ) -> Result<Object, Error> {
        let (seal, state) = (services.seal().await.map_err(unavailable)?, Json::of(self).map_err(Error::internal)?);
        Ok(result.with("requestState", seal.close_state(&state, request, caller)))
    }
}
