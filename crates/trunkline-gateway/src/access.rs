//! Who may use a gateway over HTTP.

use std::io;
use std::sync::Arc;

use trunkline_mcp::{Authenticator, BoxFuture, Identity, Refusal, unguessable};

use crate::home::{Home, read_text, write_new};

/// The token of the person whose gateway this is.
#[derive(Clone)]
pub struct OwnToken {
    pub value: String,
    /// Where it can be read.
    pub origin: String,
    identity: Arc<Identity>,
}

impl OwnToken {
    /// `TRUNKLINE_TOKEN`, or else the stored token, which is made on first use.
    pub fn find(home: &Home) -> io::Result<OwnToken> {
        let (value, origin) = match std::env::var("TRUNKLINE_TOKEN").ok().filter(|token| !token.trim().is_empty()) {
            Some(token) => (token, "TRUNKLINE_TOKEN".to_owned()),
            None => {
                let path = home.state.join("token");
                write_new(&path, format!("tkl_{}\n", unguessable()).as_bytes())?;
                (read_text(&path)?, path.display().to_string())
            }
        };
        match value.trim() {
            "" => Err(io::Error::other(format!("{origin} is empty; delete it to have a new one made"))),
            value => Ok(OwnToken { value: value.to_owned(), origin, identity: Arc::default() }),
        }
    }
}

impl Authenticator for OwnToken {
    fn authenticate<'a>(&'a self, token: Option<&'a str>) -> BoxFuture<'a, Result<Arc<Identity>, Refusal>> {
        let is_own =
            token.is_some_and(|token| subtle::ConstantTimeEq::ct_eq(token.as_bytes(), self.value.as_bytes()).into());
        let refusal = || Refusal::unauthorized("send this gateway's token as Authorization: Bearer TOKEN", "Bearer");
        Box::pin(std::future::ready(is_own.then(|| self.identity.clone()).ok_or_else(refusal)))
    }
}
