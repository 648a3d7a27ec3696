//! Requests that say all about their client in `_meta`.

use std::sync::Arc;

use trunkline_protocol::names::{extension, meta, method};
use trunkline_protocol::{Era, adapt};

use super::exchange::{Exchange, Replies};
use super::meta::Meta;
use super::parking::Retry;
use super::session::{Arrival, Session};
use crate::caller::Profile;
use crate::{Caller, Capabilities, Error, Json, Request, Revision};

impl Session {
    pub(super) fn modern_request(
        self: &Arc<Self>,
        id: Json,
        mut request: Request,
        mut meta: Meta,
        arrival: Arrival,
    ) -> Replies {
        let profile = match self.profile(&request, &mut meta, arrival) {
            Ok(profile) => profile,
            Err(error) => return Replies::answer(id, Err(error)),
        };
        let revision = profile.revision;
        let outcome = match request.method() {
            name if method::is_legacy_only(name) => Err(Error::method_not_found(name)),
            method::GET_TASK | method::UPDATE_TASK | method::CANCEL_TASK => {
                match profile.capabilities.has_extension(extension::TASKS) {
                    true => self.edge.tasks.answer(&request, &Caller::new(profile)),
                    false => Err(Error::missing_capability(&["extensions", extension::TASKS])),
                }
            }
            _ if !self.edge.parking.issued(&request) => return self.start(id, request, meta, profile),
            _ => match self.edge.parking.resume(&request, &Caller::new(profile)) {
                Ok(Retry::Resumed(call, permit)) => {
                    let progress_token = meta.restore(&mut request);
                    return Exchange::new(id, request, progress_token, call, permit).into();
                }
                Ok(Retry::Incomplete(result)) => Ok(result),
                Err(error) => Err(error),
            },
        };
        Replies::answer(id, outcome.map(|result| adapt::result(request.method(), result, revision)))
    }

    fn profile(&self, request: &Request, fields: &mut Meta, arrival: Arrival) -> Result<Profile, Error> {
        let missing = |key| {
            Error::invalid_params(format!(
                "the request has no `{key}` in `params._meta`; add it, or open with `initialize` for an older revision"
            ))
        };
        let version = fields.version.take().ok_or_else(|| missing(meta::PROTOCOL_VERSION))?;
        let version = version.as_str().ok_or_else(|| missing(meta::PROTOCOL_VERSION))?;
        let revision = Revision::named(&version).filter(|revision| revision.era() == Era::Modern);
        let revision = revision.ok_or_else(|| Error::unsupported_version(&version))?;
        let capabilities = fields.capabilities.take();
        let capabilities = Capabilities(capabilities.ok_or_else(|| missing(meta::CLIENT_CAPABILITIES))?);
        let log_level = fields.log_level.take().map(|level| level.parse()).transpose();
        let wrong_level = |error| Error::invalid_params(format!("`{}` is wrong: {error}", meta::LOG_LEVEL));
        Ok(Profile {
            identity: arrival.identity,
            info: fields.info.take(),
            log_level: log_level.map_err(wrong_level)?,
            takes_questions: method::carries_questions(request.method()),
            is_stateless: true,
            param_headers: arrival.param_headers,
            ..Profile::new(self.peer.clone(), revision, capabilities)
        })
    }
}
