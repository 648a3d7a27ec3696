//! A request's `_meta`, taken out of it so that the edge can read its own keys.

use trunkline_protocol::names::meta::{CLIENT_CAPABILITIES, CLIENT_INFO, LOG_LEVEL, PROGRESS_TOKEN, PROTOCOL_VERSION};

use crate::{Json, Object, Request};

pub(super) struct Meta {
    pub version: Option<Json>,
    /// `None` unless it is an object.
    pub capabilities: Option<Json>,
    pub info: Option<Json>,
    pub log_level: Option<Json>,
    progress_token: Option<Json>,
    others: Object,
}

impl Meta {
    pub fn take(request: &mut Request) -> Meta {
        const OWN: [&str; 5] = [PROTOCOL_VERSION, CLIENT_CAPABILITIES, CLIENT_INFO, LOG_LEVEL, PROGRESS_TOKEN];
        let parts = request.params.remove("_meta").and_then(|fields| Object::split(&fields, OWN));
        let ([version, capabilities, info, log_level, progress_token], others) = parts.unwrap_or_default();
        Meta { version, capabilities: capabilities.filter(Json::is_object), info, log_level, progress_token, others }
    }

    pub fn is_modern(&self) -> bool {
        self.version.is_some()
    }

    /// Puts back what is meant for the provider, and gives the progress token.
    pub fn restore(self, request: &mut Request) -> Option<Json> {
        if !self.others.is_empty() {
            request.params.set("_meta", self.others);
        }
        self.progress_token
    }
}
