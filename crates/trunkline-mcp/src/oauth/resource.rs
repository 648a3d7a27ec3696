//! Letting in those who hold an identity provider's token.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use http::{Response, StatusCode, header};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::time::Instant;

use super::credentials::answer;
use super::discovery::{Authority, well_known};
use super::jwt::Unverified;
use super::{Credentials, OAuth, Options, now, parse_url, refused};
use crate::{Authenticator, Body, BoxFuture, Error, Identity, Refusal};

const METADATA: &str = "oauth-protected-resource";
/// A key that the provider has withdrawn is trusted for this long at most.
const KEYS_TIME: Duration = Duration::from_secs(300);
/// Tokens with unknown keys make us ask the provider no more often than this.
const REFETCH_PAUSE: Duration = Duration::from_secs(2);
/// How long a verdict is remembered, and so how soon a revocation is noticed.
const VERDICT_SECONDS: i64 = 5;
const MOST_VERDICTS: usize = 10_000;
/// How far the provider's clock may be ahead of ours.
const SKEW_SECONDS: f64 = 60.0;

type Claims = Map<String, Value>;
type Keys = Arc<(Authority, KeySet)>;

/// An [`Authenticator`] for access tokens of one issuer. It checks signature, issuer, audience, time and scopes, and
/// follows the issuer's keys as they rotate. The identity's subject is `sub`, and its claims are the token's.
///
/// [`HttpEndpoint::serve`](crate::HttpEndpoint::serve) publishes its metadata. In a router of your own, answer
/// `/.well-known/` paths with [`Authenticator::describe`].
pub struct ResourceServer {
    resource: String,
    metadata_url: String,
    issuer: String,
    audience: String,
    scopes: Vec<String>,
    /// This server as a client of the issuer.
    provider: OAuth,
    /// With the time of their fetching.
    keys: Mutex<Option<(Keys, Instant)>>,
    /// Locked during a fetch, so that there is one at a time.
    last_try: tokio::sync::Mutex<Option<Instant>>,
    /// By token: whose it is, and until when that holds unchecked.
    verdicts: Mutex<HashMap<String, (Arc<Identity>, i64)>>,
}

#[derive(Deserialize)]
struct KeySet {
    keys: Vec<Value>,
}

/// The operator has chosen the issuer, so it may be on the company's network, also behind a proxy.
fn chosen_issuer() -> Options {
    Options { allows_private_addresses: true, ..Options::default() }
}

impl ResourceServer {
    /// `resource` is the URL under which clients reach this server, and the audience that tokens must have.
    pub fn new(resource: &str, issuer: &str) -> Result<ResourceServer, Error> {
        let (url, provider) = (parse_url(resource)?, OAuth::new(issuer, chosen_issuer())?);
        Ok(ResourceServer {
            resource: resource.to_owned(),
            metadata_url: well_known(&url, METADATA, url.path()),
            issuer: issuer.to_owned(),
            audience: resource.to_owned(),
            scopes: Vec::new(),
            provider,
            keys: Mutex::default(),
            last_try: Default::default(),
            verdicts: Mutex::default(),
        })
    }

    /// Sets the audience, for an issuer that does not name servers by their URLs.
    pub fn audience(self, audience: impl Into<String>) -> ResourceServer {
        ResourceServer { audience: audience.into(), ..self }
    }

    /// Sets the scopes that every token must have.
    pub fn require_scopes(self, scopes: impl IntoIterator<Item = impl Into<String>>) -> ResourceServer {
        ResourceServer { scopes: scopes.into_iter().map(Into::into).collect(), ..self }
    }

    /// Asks the issuer about each token (RFC 7662) as `client`, in place of checking signatures. That also works for
    /// opaque tokens, and notices a revocation within five seconds.
    pub fn introspect_as(self, client: Credentials) -> Result<ResourceServer, Error> {
        let provider = OAuth::new(&self.issuer, Options { client: Some(client), ..chosen_issuer() })?;
        Ok(ResourceServer { provider, ..self })
    }

    fn challenge(&self, error: Option<&str>) -> String {
        let scope = (!self.scopes.is_empty()).then(|| self.scopes.join(" "));
        let fields = [("error", error), ("scope", scope.as_deref()), ("resource_metadata", Some(&self.metadata_url))];
        let fields = fields.into_iter().filter_map(|(name, value)| Some(format!("{name}=\"{}\"", value?)));
        format!("Bearer {}", fields.collect::<Vec<_>>().join(", "))
    }

    fn invalid(&self, why: &str) -> Refusal {
        Refusal::unauthorized(format!("the token {why}; sign in again"), &self.challenge(Some("invalid_token")))
    }

    /// The issuer's metadata and keys, fetched again if they are older than `age`. Known ones outlast an outage.
    async fn keys(&self, age: Duration) -> Result<Keys, Refusal> {
        let within = |age| self.keys.lock().clone().filter(|(_, fetched)| fetched.elapsed() < age).map(|it| it.0);
        // Anyone can start a fetch with a made-up token, so good tokens must not wait for it.
        if let Some(keys) = within(age) {
            return Ok(keys);
        }
        let mut last_try = self.last_try.lock().await;
        if within(age).is_none() && last_try.is_none_or(|tried| tried.elapsed() >= REFETCH_PAUSE) {
            let fetching = async {
                let reach = &self.provider.0.reach;
                let authority = Authority::find(reach, &self.issuer).await?;
                let set = reach.document(authority.jwks_uri.as_slice()).await?;
                let set = set.or(authority.jwks_uri.is_none().then_some(KeySet { keys: Vec::new() }));
                Ok::<_, Error>((authority, set.ok_or_else(|| refused("there are none at its jwks_uri"))?))
            };
            match fetching.await {
                Ok(fetched) => *self.keys.lock() = Some((Arc::new(fetched), Instant::now())),
                Err(error) => {
                    tracing::warn!("the keys of {} cannot be fetched: {error}", self.issuer);
                    self.keys.lock().iter_mut().for_each(|(_, fetched)| *fetched = Instant::now());
                }
            }
            *last_try = Some(Instant::now());
        }
        within(Duration::MAX).ok_or_else(provider_is_down)
    }

    async fn signed_claims(&self, token: &str) -> Result<Claims, Refusal> {
        let token = Unverified::parse(token).ok_or_else(|| self.invalid("is not one that this server knows"))?;
        for age in [KEYS_TIME, Duration::ZERO] {
            let (authority, set) = &*self.keys(age).await?;
            if token.claims.get("iss").is_none_or(|issuer| *issuer != authority.issuer) {
                return Err(self.invalid("is from another issuer"));
            }
            if set.keys.iter().any(|key| token.is_signed_by(key)) {
                return Ok(token.claims);
            }
        }
        Err(self.invalid("is not signed by any of its issuer's keys"))
    }

    async fn introspected_claims(&self, token: &str, client: &Credentials) -> Result<Claims, Refusal> {
        let (authority, _) = &*self.keys(KEYS_TIME).await?;
        let asking = async {
            let endpoint =
                authority.introspection_endpoint.as_ref().ok_or_else(|| refused("it has no endpoint for that"))?;
            let response = self.provider.0.post_form(endpoint, authority, client, &[("token", token)]).await?;
            answer::<Claims>(&self.issuer, &response)
        };
        match asking.await {
            Ok(claims) if claims.get("active") == Some(&Value::Bool(true)) => Ok(claims),
            Err(error) if !error.message().contains("unsupported_token_type") => {
                tracing::warn!("{} cannot be asked about a token: {error}", self.issuer);
                Err(provider_is_down())
            }
            _ => Err(self.invalid("has expired, was revoked, or is not its issuer's")),
        }
    }

    async fn verify(&self, token: &str) -> Result<Arc<Identity>, Refusal> {
        let mut claims = match &self.provider.0.options.client {
            Some(client) => self.introspected_claims(token, client).await?,
            None => self.signed_claims(token).await?,
        };
        let (time, text) = (|name| claims.get(name)?.as_f64(), |name| claims.get(name)?.as_str());
        let expires = time("exp").ok_or_else(|| self.invalid("has no expiry"))? as i64;
        if expires <= now() || time("nbf").is_some_and(|start| start > now() as f64 + SKEW_SECONDS) {
            return Err(self.invalid("has expired, or is not valid yet"));
        }
        if !words(claims.get("aud")).contains(&&*self.audience) {
            return Err(self.invalid(&format!("is not meant for {}", self.audience)));
        }
        let subject = text("sub").or(text("client_id")).filter(|subject| !subject.is_empty());
        let subject = subject.ok_or_else(|| self.invalid("names nobody"))?.to_owned();
        let granted = words(claims.get("scope").or(claims.get("scp")));
        if let Some(missing) = self.scopes.iter().find(|scope| !granted.contains(&scope.as_str())) {
            let refusal = Refusal::new(StatusCode::FORBIDDEN, format!("the token lacks the scope {missing}"));
            return Err(refusal.with_challenge(&self.challenge(Some("insufficient_scope"))));
        }
        // These are for a server's own tokens to say.
        claims.retain(|name, _| !name.starts_with("trunkline/"));
        let (identity, mut verdicts) = (Arc::new(Identity { subject, claims }), self.verdicts.lock());
        if verdicts.len() >= MOST_VERDICTS {
            verdicts.clear();
        }
        verdicts.insert(token.to_owned(), (identity.clone(), expires.min(now() + VERDICT_SECONDS)));
        Ok(identity)
    }
}

fn provider_is_down() -> Refusal {
    Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "the identity provider cannot be reached; try again later")
}

/// A claim that is a list, or a string of words.
fn words(claim: Option<&Value>) -> Vec<&str> {
    match claim {
        Some(Value::Array(list)) => list.iter().filter_map(Value::as_str).collect(),
        other => other.and_then(Value::as_str).unwrap_or_default().split(' ').collect(),
    }
}

impl Authenticator for ResourceServer {
    fn authenticate<'a>(&'a self, token: Option<&'a str>) -> BoxFuture<'a, Result<Arc<Identity>, Refusal>> {
        Box::pin(async move {
            let token = token.ok_or_else(|| Refusal::unauthorized("sign in first", &self.challenge(None)))?;
            let known = self.verdicts.lock().get(token).filter(|(_, until)| *until > now()).cloned();
            match known {
                Some((identity, _)) => Ok(identity),
                None => Box::pin(self.verify(token)).await,
            }
        })
    }

    fn describe(&self, path: &str) -> Option<Response<Body>> {
        path.strip_prefix("/.well-known/")?.strip_prefix(METADATA)?;
        let mut metadata = json!({
            "resource": self.resource,
            "authorization_servers": [self.issuer],
            "bearer_methods_supported": ["header"],
        });
        if !self.scopes.is_empty() {
            metadata["scopes_supported"] = json!(self.scopes);
        }
        let response = Response::builder().header(header::CONTENT_TYPE, "application/json");
        response.header(header::ACCESS_CONTROL_ALLOW_ORIGIN, "*").body(metadata.to_string().as_str().into()).ok()
    }
}
