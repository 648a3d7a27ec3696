//! Signing in and out.

use std::collections::HashMap;

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use http::{HeaderValue, header};
use serde::{Deserialize, Serialize};

use super::discovery::{Terms, lists};
use super::reach::post;
use super::{Challenge, Credentials, Login, OAuth, refused};
use crate::{BoxFuture, Error, unguessable};

const OFFLINE: &str = "offline_access";
/// A request that any server takes without effect.
const PROBE: &str = r#"{"jsonrpc":"2.0","id":0,"method":"ping"}"#;

/// Takes a person to an authorization server's page.
pub trait Browser: Send + Sync + 'static {
    /// Where the authorization server sends them afterwards.
    fn redirect_uri(&self) -> String;

    /// Shows `url`, and gives the URL that they were sent back to, or just its query.
    fn visit<'a>(&'a self, url: &'a str) -> BoxFuture<'a, Result<String, Error>>;
}

/// A sign-in that waits for the person. It is secret, and through serde another process can finish it.
#[derive(Clone, Serialize, Deserialize)]
pub struct SignIn {
    url: String,
    state: String,
    verifier: String,
    redirect_uri: String,
    terms: Terms,
    client: Credentials,
}

impl SignIn {
    /// The page for the person: `https`, or `http` beside the server itself.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The `state` that the redirect will carry.
    pub fn state(&self) -> &str {
        &self.state
    }

    /// The code in a redirect that belongs to this sign-in.
    fn code(&self, redirect: &str) -> Result<String, Error> {
        let query = redirect.trim().split('#').next().unwrap_or_default();
        let query = query.split_once('?').map_or(query, |(_, query)| query);
        let fields: HashMap<_, _> = url::form_urlencoded::parse(query.as_bytes()).collect();
        let (field, authority) = (|name: &str| fields.get(name).map(|value| &**value), &self.terms.authority);
        if field("state") != Some(&self.state) {
            return Err(refused("this is not the address that this sign-in was sent back to; start again"));
        }
        let must_name_itself = authority.authorization_response_iss_parameter_supported == Some(true);
        if field("iss").map_or(must_name_itself, |issuer| issuer != authority.issuer) {
            return Err(refused(format!(
                "the answer does not name {} as its issuer, so it is not used",
                authority.issuer
            )));
        }
        field("code").map(str::to_owned).ok_or_else(|| {
            let why = field("error_description").or(field("error")).unwrap_or("it sent no code");
            refused(format!("{} did not sign you in: {why:.200}", authority.issuer))
        })
    }
}

impl OAuth {
    /// The stored login.
    pub async fn login(&self) -> Result<Option<Login>, Error> {
        self.0.load().await
    }

    /// Prepares a sign-in. `challenge` is the server's `WWW-Authenticate` header; without it, the server is asked.
    pub async fn begin(&self, redirect_uri: &str, challenge: Option<&str>) -> Result<SignIn, Error> {
        let challenge = match challenge {
            Some(header) => Challenge::parse(header),
            None => self.probe().await?,
        };
        self.begin_for(redirect_uri, &challenge).await
    }

    /// Ends a sign-in with the URL that the person was sent back to, and stores the login.
    pub async fn finish(&self, sign_in: SignIn, redirect: &str) -> Result<Login, Error> {
        self.keep(self.redeem(sign_in, redirect).await?).await
    }

    /// The first half of [`OAuth::finish`], for when it has yet to be proved who signed in. It stores nothing.
    pub async fn redeem(&self, sign_in: SignIn, redirect: &str) -> Result<Login, Error> {
        let code = sign_in.code(redirect)?;
        let fields = [
            ("grant_type", "authorization_code"),
            ("code", &code),
            ("code_verifier", &sign_in.verifier),
            ("redirect_uri", &sign_in.redirect_uri),
        ];
        self.0.grant(sign_in.terms, sign_in.client, &fields).await
    }

    /// Gets a token with the client's own credentials now. Requests do that by themselves when they need one.
    pub async fn sign_in_alone(&self) -> Result<Login, Error> {
        self.sign_in_as_client(&self.probe().await?).await
    }

    /// Removes the login and asks its issuer to revoke it. Tells whether there was one.
    pub async fn sign_out(&self) -> Result<bool, Error> {
        let Some(login) = self.0.load().await? else { return Ok(false) };
        self.change(async |_, _| Ok(None)).await?;
        let (authority, token) = (&login.terms.authority, login.refresh_token.as_ref().unwrap_or(&login.access_token));
        if let Some(endpoint) = &authority.revocation_endpoint
            && let Err(error) = self.0.post_form(endpoint, authority, &login.client, &[("token", token)]).await
        {
            tracing::warn!("the token is forgotten, but not revoked: {error}");
        }
        Ok(true)
    }

    async fn probe(&self) -> Result<Challenge, Error> {
        let mut request = post("application/json", PROBE);
        request.headers_mut().insert(header::ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        let response = self.0.reach.send(self.0.reach.server.as_str(), request).await?;
        Ok(Challenge::of(response.status(), response.headers()).unwrap_or_default())
    }

    /// Stores a login in place of any other.
    pub async fn keep(&self, login: Login) -> Result<Login, Error> {
        let kept = login.clone();
        self.change(async |_, _| Ok(Some(kept))).await.map(|_| login)
    }

    pub(super) async fn sign_in_as_client(&self, challenge: &Challenge) -> Result<Login, Error> {
        self.keep(self.0.client_grant(self.terms(challenge).await?).await?).await
    }

    /// Discovers afresh each time, since a server may move to another authorization server.
    async fn terms(&self, challenge: &Challenge) -> Result<Terms, Error> {
        let (earlier, options) = (self.0.load().await?, &self.0.options);
        let scopes = earlier.as_ref().map(|login| [login.scopes(), &login.missing_scopes].concat());
        let terms = self.0.discover(challenge, &scopes.unwrap_or_default()).await?;
        let is_bound = options.client.is_some() && options.issuer.is_none();
        match earlier.as_ref().map(Login::issuer) {
            Some(before) if is_bound && before != terms.authority.issuer => Err(refused(format!(
                "the server now names the issuer {}, and the client is registered with {before}; \
                 if you expected that, sign out and in again",
                terms.authority.issuer
            ))),
            _ => Ok(terms),
        }
    }

    pub(super) async fn begin_for(&self, redirect_uri: &str, challenge: &Challenge) -> Result<SignIn, Error> {
        let mut terms = self.terms(challenge).await?;
        let authority = &terms.authority;
        let page = authority.authorization_endpoint.as_ref();
        let Some(page) = page.filter(|_| lists(&authority.code_challenge_methods_supported, "S256")) else {
            let why = "offers no sign-in with PKCE (S256), without which a code could be stolen";
            return Err(refused(format!("{} {why}", authority.issuer)));
        };
        let (mut url, client) = (self.0.reach.secure(page)?, self.0.identify(authority, redirect_uri).await?);
        // Asked for alone, it would take the place of the authorization server's default scopes.
        terms.scopes.retain(|scope| scope != OFFLINE);
        let is_offline = !terms.scopes.is_empty() && lists(&authority.scopes_supported, OFFLINE);
        terms.scopes.extend(is_offline.then(|| OFFLINE.to_owned()));
        let (state, verifier) = (unguessable(), unguessable() + &unguessable());
        url.query_pairs_mut()
            .extend_pairs([
                ("response_type", "code"),
                ("client_id", &client.id),
                ("redirect_uri", redirect_uri),
                ("state", &state),
                ("code_challenge", &BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, verifier.as_bytes()))),
                ("code_challenge_method", "S256"),
                ("resource", &terms.resource),
            ])
            .extend_pairs((!terms.scopes.is_empty()).then(|| ("scope", terms.scopes.join(" "))))
            // OpenID providers give a refresh token only with this.
            .extend_pairs(is_offline.then_some(("prompt", "consent")));
        Ok(SignIn { url: url.into(), state, verifier, redirect_uri: redirect_uri.to_owned(), terms, client })
    }
}
