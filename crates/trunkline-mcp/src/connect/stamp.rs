//! What a request says in `_meta` about its caller.

use parking_lot::Mutex;
use trunkline_protocol::names::meta;
use trunkline_protocol::types::Level;

use crate::{Capabilities, Json, Object, Request, Revision};

/// What every modern request says about its client.
pub(super) struct Stamp<'a> {
    pub revision: Revision,
    pub capabilities: &'a Capabilities,
    pub client_info: &'a Json,
    pub log_level: Option<Level>,
}

/// The last stamp that was all of a request's `_meta`, and its text. A client's next request mostly has the same.
#[derive(Default)]
pub(super) struct LastStamp(Mutex<Option<(Capabilities, Json, Option<Level>, Json)>>);

impl Stamp<'_> {
    pub fn add_to(&self, fields: &mut Object) {
        fields.set(meta::PROTOCOL_VERSION, self.revision.json());
        fields.set(meta::CLIENT_CAPABILITIES, &self.capabilities.0);
        fields.set(meta::CLIENT_INFO, self.client_info);
        self.log_level.into_iter().for_each(|level| fields.set(meta::LOG_LEVEL, serde_json::json!(level)));
    }

    fn text(&self, last: &LastStamp) -> Json {
        let mut last = last.0.lock();
        match &*last {
            Some((capabilities, info, level, text))
                if (capabilities, info, *level) == (self.capabilities, self.client_info, self.log_level) =>
            {
                text.clone()
            }
            _ => {
                let mut fields = Object::new();
                self.add_to(&mut fields);
                let (capabilities, text) = (Capabilities(self.capabilities.0.detached()), Json::from(fields));
                *last = Some((capabilities, self.client_info.detached(), self.log_level, text.clone()));
                text
            }
        }
    }
}

/// Adds the stamp, which a legacy server does not get, and the progress token.
pub(super) fn complete_meta(request: &mut Request, stamp: Option<Stamp<'_>>, token: Option<u64>, last: &LastStamp) {
    match (stamp, token) {
        (Some(stamp), None) if request.params.get("_meta").is_none() => request.params.set("_meta", stamp.text(last)),
        (None, None) => {}
        (stamp, token) => request.params.edit("_meta", |fields| {
            stamp.inspect(|stamp| stamp.add_to(fields));
            token.inspect(|token| fields.set(meta::PROGRESS_TOKEN, *token));
        }),
    }
}
