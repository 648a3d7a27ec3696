//! A client in the gateway's own process.

use std::sync::{Arc, OnceLock};

use trunkline_mcp::protocol::names::method;
use trunkline_mcp::{BoxFuture, Caller, ClientBuilder, Error, Object, Outcome, Provider, Request};

use crate::Entrance;
use crate::client::Client;

/// The command line or the console as a client. It calls as any other does, and can also see its servers' state.
pub struct Local {
    pub client: trunkline_mcp::Client,
    entrance: Entrance,
    pub caller: Caller,
}

/// Notes who connects, and spares them a handshake that would start every server whose catalog is unknown.
struct Door(Entrance, Arc<OnceLock<Caller>>);

impl Provider for Door {
    fn call<'a>(&'a self, request: Request, caller: &'a Caller) -> BoxFuture<'a, Outcome> {
        if request.method() == method::DISCOVER && self.1.set(caller.aside()).is_ok() {
            return Box::pin(std::future::ready(Ok(Object::new())));
        }
        self.0.call(request, caller)
    }
}

impl Entrance {
    /// Connects the person themselves.
    pub async fn local(self, client: ClientBuilder) -> Result<Local, Error> {
        let entrance = self.for_person();
        let noted = Arc::new(OnceLock::new());
        let client = client.connect(Door(entrance.clone(), noted.clone())).await?;
        let caller = noted.get().cloned().ok_or_else(|| Error::internal("the client made no handshake"))?;
        Ok(Local { client, entrance, caller })
    }
}

impl Local {
    pub fn state(&self) -> Arc<Client> {
        self.entrance.client(&self.caller)
    }
}
