//! What the page can ask for: MCP as the gateway serves it, and the console's own methods.

use std::net::SocketAddr;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use trunkline_gateway::{Entrance, Gateway};
use trunkline_mcp::{BoxFuture, Caller, Error, Object, Outcome, Provider, Request};

use crate::activity::Index;
use crate::{catalog, review, servers};

/// The member of `params` by which the page says that it passes on a request from an App of this server.
const APP_OF: &str = "appOf";

pub type Answer = Result<Value, Error>;

pub struct Api {
    gateway: Gateway,
    entrance: Entrance,
    sandbox: SocketAddr,
    activity: Arc<Mutex<Index>>,
}

impl Api {
    pub fn new(gateway: &Gateway, sandbox: SocketAddr) -> Api {
        Api {
            gateway: gateway.clone(),
            entrance: gateway.entrance().for_person().for_app(Some("console".to_owned())),
            activity: Arc::default(),
            sandbox,
        }
    }

    async fn answer(&self, mut request: Request, caller: &Caller) -> Outcome {
        if let Some(server) = request.params.remove(APP_OF) {
            // The guard must know every server's secrets before anything is sent to one.
            self.gateway.unlock().await;
            let client = self.entrance.client(caller);
            return client.answer_page(&server.as_str().unwrap_or_default(), request, caller).await;
        }
        let client = self.entrance.client(caller);
        let server = || servers::named(&client, &request.required("server")?);
        let answer = match request.method() {
            "console/about" => {
                json!({ "version": env!("CARGO_PKG_VERSION"), "sandbox": format!("http://{}", self.sandbox) })
            }
            "console/servers" => servers::list(&client),
            "console/costs" => servers::costs(client).await?,
            "console/logs" => servers::logs(&*server()?).await?,
            "console/restart" => servers::restart(&server()?).await?,
            "console/login" => servers::login(&self.gateway, &*server()?).await?,
            "console/login-outcome" => servers::login_outcome(&self.gateway, &request.required("id")?).await?,
            "console/catalog" => catalog::list(&client).await,
            "console/search" => catalog::search(&client, &request.required("query")?).await?,
            "console/review" => review::list(&self.gateway).await?,
            "console/judge" => review::judge(&self.gateway, params(&request)?).await?,
            "console/activity" => {
                let (index, query) = (self.activity.clone(), params(&request)?);
                let folder = self.gateway.services().audit.gather().await.map_err(Error::internal)?;
                blocking(move || index.lock().report(&folder, &query)).await?.map_err(Error::internal)?
            }
            _ => return self.entrance.call(request, caller).await,
        };
        Object::of(&answer).map_err(Error::internal)
    }
}

impl Provider for Api {
    fn call<'a>(&'a self, request: Request, caller: &'a Caller) -> BoxFuture<'a, Outcome> {
        Box::pin(self.answer(request, caller))
    }
}

fn params<T: DeserializeOwned>(request: &Request) -> Result<T, Error> {
    request.params.parse().map_err(Error::invalid_params)
}

/// Keeps slow work off the one thread that carries calls.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Error> {
    tokio::task::spawn_blocking(work).await.map_err(Error::internal)
}
