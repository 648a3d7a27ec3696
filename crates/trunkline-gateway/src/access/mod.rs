//! Who may use a gateway over HTTP: its owner, those with a named token, and those whom an identity provider knows.

mod own_token;
mod tokens;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use parking_lot::Mutex;
use tokio::time::Instant;
use trunkline_mcp::oauth::{Credentials, ResourceServer};
use trunkline_mcp::{Authenticator, Body, BoxFuture, Identity, Refusal, rarely};

pub use self::own_token::OwnToken;
pub use self::tokens::{APP_CLAIM, PROFILE_CLAIM, Token, create_token, list_tokens, revoke_token};
use crate::config::ConfigError;
use crate::{Setup, Store};

/// How Trunkline's own tokens begin. They are never shown to an identity provider.
const PREFIX: &str = "tkl_";
/// How soon a revocation holds on every replica.
const RECHECK_TIME: Duration = Duration::from_secs(1);

/// Checks the tokens that come to one endpoint.
pub struct Gatekeeper {
    own: OwnToken,
    store: Store,
    provider: Option<ResourceServer>,
    recent: Mutex<HashMap<String, (Arc<Identity>, Instant)>>,
}

impl Gatekeeper {
    /// `path` is the endpoint's, which an identity provider's tokens must be meant for.
    pub fn new(own: OwnToken, store: Store, setup: &Setup, path: &str) -> Result<Gatekeeper, ConfigError> {
        let provider = resource_server(setup, path).map_err(|why| ConfigError(format!("identityProvider: {why}")))?;
        Ok(Gatekeeper { own, store, provider, recent: Mutex::default() })
    }

    /// Without the store a revoked token cannot be told from a good one, so none is taken.
    async fn look_up(&self, token: &str) -> Result<Option<Arc<Identity>>, Refusal> {
        let (asked, found) = (Instant::now(), Token::find(&self.store, token).await);
        let found = found.map_err(|error| {
            tracing::warn!("a token cannot be checked: {error}");
            Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "the gateway cannot reach its store; try again later")
        })?;
        let (identity, mut recent) = (found.map(|token| Arc::new(token.identity())), self.recent.lock());
        recent.retain(|_, (_, checked)| checked.elapsed() < RECHECK_TIME);
        recent.extend(identity.clone().map(|identity| (token.to_owned(), (identity, asked))));
        Ok(identity)
    }
}

fn resource_server(setup: &Setup, path: &str) -> Result<Option<ResourceServer>, String> {
    let Some(provider) = &setup.settings.identity_provider else { return Ok(None) };
    let expand = |text: &str| setup.surroundings.expand(text);
    let base = setup.public_base()?;
    let server = ResourceServer::new(&format!("{base}{path}"), &expand(&provider.issuer)?);
    let mut server = server.map_err(|error| error.to_string())?.require_scopes(&provider.scopes);
    if let Some(audience) = &provider.audience {
        server = server.audience(expand(audience)?);
    }
    let Some(client) = &provider.introspection else { return Ok(Some(server)) };
    let client =
        Credentials { secret: Some(expand(&client.client_secret)?), ..Credentials::new(expand(&client.client_id)?) };
    server.introspect_as(client).map(Some).map_err(|error| error.to_string())
}

impl Authenticator for Gatekeeper {
    fn authenticate<'a>(&'a self, token: Option<&'a str>) -> BoxFuture<'a, Result<Arc<Identity>, Refusal>> {
        Box::pin(async move {
            if let Some(owner) = token.and_then(|token| self.own.admit(token)) {
                return Ok(owner);
            }
            let named = token.filter(|token| token.starts_with(PREFIX));
            if let Some(token) = named {
                let known = self.recent.lock().get(token).filter(|(_, at)| at.elapsed() < RECHECK_TIME).cloned();
                let found = match known {
                    Some((identity, _)) => Some(identity),
                    None => rarely(self.look_up(token)).await?,
                };
                if let Some(identity) = found {
                    return Ok(identity);
                }
            }
            match &self.provider {
                Some(provider) => provider.authenticate(token.filter(|_| named.is_none())).await,
                None => Err(Refusal::unauthorized(
                    "send one of this gateway's tokens as Authorization: Bearer TOKEN; it may have expired or been revoked",
                    "Bearer",
                )),
            }
        })
    }

    fn describe(&self, path: &str) -> Option<http::Response<Body>> {
        self.provider.as_ref()?.describe(path)
    }
}
