use std::io;
use std::sync::Arc;

use trunkline_mcp::{Identity, unguessable};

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
                write_new(&path, format!("{}{}\n", super::PREFIX, unguessable()).as_bytes())?;
                (read_text(&path)?, path.display().to_string())
            }
        };
        match value.trim() {
            "" => Err(io::Error::other(format!("{origin} is empty; delete it to have a new one made"))),
            value => Ok(OwnToken { value: value.to_owned(), origin, identity: Arc::default() }),
        }
    }

    pub fn admit(&self, token: &str) -> Option<Arc<Identity>> {
        bool::from(subtle::ConstantTimeEq::ct_eq(token.as_bytes(), self.value.as_bytes()))
            .then(|| self.identity.clone())
    }
}
