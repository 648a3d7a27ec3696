use trunkline_mcp::{Caller, Error, Request};

use crate::client::Client;
use crate::guard::subject::Kind;
use crate::guard::{self, Refusal};

/// Why a name leads to nothing that can be called.
pub enum Miss {
    Unknown(Error),
    Barred(Refusal),
    Unavailable(Error),
}

impl Miss {
    pub fn unless_barred(client: &Client, kind: Kind, name: &str) -> Result<(), Miss> {
        let view = client.view();
        let is_served =
            if kind == Kind::Tool { view.tools.contains_key(name) } else { view.prompts.contains_key(name) };
        view.barred.get(&(kind, name.to_owned())).filter(|_| !is_served).cloned().map(Miss::Barred).map_or(Ok(()), Err)
    }

    /// Puts the call into the audit, and gives its error.
    pub async fn record(self, client: &Client, caller: &Caller, kind: Kind, name: &str, request: &Request) -> Error {
        let refusal = match &self {
            Miss::Unknown(_) => &Refusal::new("unknown", ""),
            Miss::Unavailable(_) => &Refusal::new("unavailable", ""),
            Miss::Barred(refusal) => refusal,
        };
        guard::refuse(client, caller, kind, name, request, refusal).await;
        self.into()
    }
}

impl From<Miss> for Error {
    fn from(miss: Miss) -> Error {
        match miss {
            Miss::Unknown(error) | Miss::Unavailable(error) => error,
            Miss::Barred(refusal) => refusal.into(),
        }
    }
}
