use aws_lc_rs::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use trunkline_protocol::names::method;

use crate::limits::ANSWER_TIME;
use crate::{Caller, Error, Json, Request, object};

/// Encrypts what a client carries but must neither read nor change. Replicas that share a secret open each
/// other's seals.
pub struct Seal(LessSafeKey);

impl Seal {
    /// A seal from a secret of 32 random bytes or more.
    pub fn new(secret: impl AsRef<[u8]>) -> Seal {
        let key = UnboundKey::new(&CHACHA20_POLY1305, digest(&SHA256, secret.as_ref()).as_ref());
        Seal(LessSafeKey::new(key.expect("SHA-256 is as long as the key")))
    }

    /// Encrypts `plain`, to be opened only with the same `context`.
    pub fn close(&self, plain: &[u8], context: &str) -> String {
        let (nonce, mut sealed) = (crate::random::<NONCE_LEN>(), plain.to_vec());
        let sealing =
            self.0.seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::from(context), &mut sealed);
        sealing.expect("only inputs of 256 GiB fail");
        BASE64_URL_SAFE_NO_PAD.encode([&nonce[..], &sealed].concat())
    }

    /// Undoes [`Seal::close`]. Gives `None` for anything that was changed, or sealed otherwise.
    pub fn open(&self, sealed: &str, context: &str) -> Option<Vec<u8>> {
        let mut bytes = BASE64_URL_SAFE_NO_PAD.decode(sealed).ok()?;
        let (nonce, sealed) = bytes.split_first_chunk_mut()?;
        let plain = self.0.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::from(context), sealed).ok()?;
        Some(plain.to_vec())
    }

    /// Seals `state` as a `requestState` that holds for this caller and this request only, for ten minutes.
    pub fn close_state(&self, state: &Json, request: &Request, caller: &Caller) -> String {
        let expires = (jiff::Timestamp::now() + ANSWER_TIME).as_second();
        let plain = object! { "expires" => expires, "state" => state }.to_string();
        self.close(plain.as_bytes(), &binding(request, caller))
    }

    /// Opens a request's `requestState`, if it has one.
    pub fn open_state(&self, request: &Request, caller: &Caller) -> Result<Option<Json>, Error> {
        let Some(sealed) = request.params.get("requestState") else { return Ok(None) };
        let open = || {
            let plain = self.open(&sealed.as_str()?, &binding(request, caller))?;
            let mut fields = Json::from_text(String::from_utf8(plain).ok()?).ok()?.as_object()?;
            let is_fresh = fields.get("expires")?.parse::<i64>().ok()? >= jiff::Timestamp::now().as_second();
            fields.remove("state").filter(|_| is_fresh)
        };
        open().map(Some).ok_or_else(stale_state)
    }
}

/// What a retry must have in common with the request that it continues.
pub(crate) fn binding(request: &Request, caller: &Caller) -> String {
    let subject = method::subject(request.method()).and_then(|name| request.params.get(name));
    let arguments = request.params.get("arguments").filter(|arguments| !arguments.is_null());
    let parts = [caller.subject().into(), request.method().into(), subject.cloned().unwrap_or(Json::NULL)];
    let all: Json = parts.into_iter().chain([arguments.cloned().unwrap_or(Json::EMPTY_OBJECT)]).collect();
    crate::sha256(all.canonical().text())
}

pub(crate) fn stale_state() -> Error {
    Error::invalid_params(
        "this requestState has expired, was used already, belongs to another request, or is held by another replica \
         behind a load balancer without affinity; send the request again without it",
    )
}
