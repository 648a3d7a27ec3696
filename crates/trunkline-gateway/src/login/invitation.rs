//! A sign-in under way. It is in the store, so its redirect may come to any replica.

use std::sync::Arc;
use std::time::Duration;

use http::{Response, StatusCode, header};
use serde::{Deserialize, Serialize};
use tokio::net::TcpListener;
use trunkline_mcp::oauth::{OAuth, SignIn};
use trunkline_mcp::{Body, Error, serve_http, sha256};

use super::{claim, holder, required_account, terms};
use crate::store::Shelf;
use crate::upstream::Upstream;
use crate::{Services, Setup};

/// Where a gateway with a public URL takes redirects.
pub const CALLBACK_PATH: &str = "/oauth/callback";
/// The two are kept apart, so that a public sign-in cannot be ended in the way that asks for no code.
const LOCAL: &str = "sign-in";
const PUBLIC: &str = "sign-in-public";
const OPEN_TIME: Duration = Duration::from_secs(600);
const POLL_INTERVAL: Duration = Duration::from_millis(200);

/// A page for a person to sign in at.
pub struct Invitation {
    pub id: String,
    pub url: String,
}

/// Whose login a sign-in will be, and where.
#[derive(Serialize, Deserialize)]
pub(super) struct Whose {
    pub person: String,
    pub server: String,
    /// A server of the same name in another configuration must not be given this login.
    fingerprint: String,
}

impl Whose {
    pub fn account(&self, setup: &Setup, services: &Services) -> Result<OAuth, Error> {
        let upstream = setup.upstream(&self.server).filter(|upstream| upstream.fingerprint == self.fingerprint);
        let changed = || Error::not_sent(format!("the settings of {} have changed; start again", self.server));
        required_account(upstream.ok_or_else(changed)?, setup, services, &self.person)
    }
}

#[derive(Serialize, Deserialize)]
struct Waiting {
    whose: Whose,
    sign_in: SignIn,
}

pub(super) fn shelf<'a>(services: &'a Services, kind: &'static str) -> Shelf<'a> {
    services.store.shelf(kind, "").lasting(OPEN_TIME)
}

impl Invitation {
    /// For someone elsewhere, whose browser comes back to the gateway's public URL.
    pub async fn public(
        upstream: &Upstream,
        setup: &Setup,
        services: &Services,
        person: &str,
    ) -> Result<Invitation, Error> {
        if holder(upstream, person) != person {
            return Err(Error::not_sent(format!(
                "{} has one login for everyone, which an administrator makes",
                upstream.name
            )));
        }
        let base = setup.public_base().map_err(Error::not_sent)?;
        Invitation::new(upstream, setup, services, person, PUBLIC, &format!("{base}{CALLBACK_PATH}")).await
    }

    /// For someone at this machine. A loopback port takes the redirect for as long as the invitation is open.
    pub async fn local(
        upstream: &Upstream,
        setup: &Arc<Setup>,
        services: &Arc<Services>,
        person: &str,
    ) -> Result<Invitation, Error> {
        let port = terms(upstream).and_then(|(_, settings)| settings.callback_port).unwrap_or(0);
        let listener = TcpListener::bind(("127.0.0.1", port)).await;
        let listener =
            listener.map_err(|error| Error::not_sent(format!("cannot listen on the callbackPort {port}: {error}")))?;
        let redirect_uri = format!("http://{}/callback", listener.local_addr().map_err(Error::not_sent)?);
        let invitation = Invitation::new(upstream, setup, services, person, LOCAL, &redirect_uri).await?;
        let (shared, id) = ((setup.clone(), services.clone()), invitation.id.clone());
        let route = move |request: http::Request<_>| {
            let ((setup, services), query) = (shared.clone(), request.uri().query().unwrap_or_default().to_owned());
            async move {
                let server = complete(&setup, &services, &query).await;
                page(server.map(|server| vec![format!("You are signed in to {server}, and can close this page.")]))
            }
        };
        let owned = services.clone();
        services.tasks.spawn(async move {
            let ended = owned.stopping.run_until_cancelled(Invitation::outcome(&owned, &id, OPEN_TIME));
            serve_http(listener, route, async { drop(ended.await) }).await;
        });
        Ok(invitation)
    }

    async fn new(
        upstream: &Upstream,
        setup: &Setup,
        services: &Services,
        person: &str,
        kind: &'static str,
        redirect_uri: &str,
    ) -> Result<Invitation, Error> {
        let sign_in = required_account(upstream, setup, services, person)?.begin(redirect_uri, None).await?;
        let invitation = Invitation { id: sha256(sign_in.state()), url: sign_in.url().to_owned() };
        let (server, fingerprint) = (upstream.name.clone(), upstream.fingerprint.clone());
        let waiting = Waiting { whose: Whose { person: person.to_owned(), server, fingerprint }, sign_in };
        let sealed = services.vault.close(&waiting, &invitation.id).map_err(Error::not_sent)?;
        shelf(services, kind).put(&invitation.id, &sealed).await.map_err(Error::not_sent)?;
        Ok(invitation)
    }

    /// Waits until a local sign-in has ended, wherever its redirect comes.
    pub async fn outcome(services: &Services, id: &str, patience: Duration) -> Result<(), Error> {
        let polling = async {
            loop {
                match shelf(services, "sign-in-end").get::<Result<(), String>>(id).await {
                    Ok(Some(outcome)) => return outcome.map_err(Error::not_sent),
                    _ => tokio::time::sleep(POLL_INTERVAL).await,
                }
            }
        };
        tokio::time::timeout(patience.min(OPEN_TIME), polling)
            .await
            .map_err(|_| Error::not_sent("the sign-in was not finished in time"))?
    }
}

fn id_in(query: &str) -> String {
    let state = url::form_urlencoded::parse(query.as_bytes()).find(|(name, _)| name == "state");
    sha256(state.unwrap_or_default().1.as_bytes())
}

/// Uses up the sign-in that a redirect belongs to.
async fn take(services: &Services, kind: &'static str, id: &str) -> Result<Waiting, Error> {
    let waiting = shelf(services, kind).take(id).await.and_then(|sealed| services.vault.open(sealed, id));
    waiting.map_err(Error::not_sent)?.ok_or_else(|| {
        Error::not_sent("this address belongs to no open sign-in; it may have expired or been used, so start again")
    })
}

/// Ends a local sign-in with its redirect's query, which is good once. Gives the server's name.
pub async fn complete(setup: &Setup, services: &Services, query: &str) -> Result<String, Error> {
    let id = id_in(query);
    let Waiting { whose, sign_in } = take(services, LOCAL, &id).await?;
    let outcome = async { whose.account(setup, services)?.finish(sign_in, query).await.map(drop) }.await;
    shelf(services, "sign-in-end")
        .put(&id, &outcome.as_ref().map_err(Error::to_string))
        .await
        .map_err(Error::not_sent)?;
    outcome.map(|()| whose.server)
}

/// Answers a redirect to the public URL with the code that claims its login.
pub async fn receive(setup: &Setup, services: &Services, query: &str) -> Response<Body> {
    let receiving = async {
        let Waiting { whose, sign_in } = take(services, PUBLIC, &id_in(query)).await?;
        // Providers let an authorization code last as little as a minute, so it cannot wait for the claim.
        let login = whose.account(setup, services)?.redeem(sign_in, query).await?;
        let who = if whose.person.is_empty() { "its owner" } else { &whose.person };
        let purpose = format!("With this code, the gateway uses your account at {} for calls by {who}:", whose.server);
        let label = setup.upstream(&whose.server).map_or("", |upstream| &upstream.label);
        let url = format!("{}/servers/{label}/login", setup.public_base().map_err(Error::not_sent)?);
        let code = claim::set_aside(services, whose, login).await?;
        let ways = format!(
            "Enter it where your app asks for it, or run: \
             curl -X POST -H \"Authorization: Bearer $TOKEN\" '{url}?code={code}'"
        );
        let warning = "Tell it to nobody. If someone sent you the link that led here, close this page.";
        Ok(vec![purpose, code, ways, warning.to_owned()])
    };
    page(receiving.await)
}

fn page(paragraphs: Result<Vec<String>, Error>) -> Response<Body> {
    let status = if paragraphs.is_ok() { StatusCode::OK } else { StatusCode::BAD_REQUEST };
    let mut html = "<!doctype html><html lang=en><title>Trunkline</title>".to_owned();
    for text in paragraphs.unwrap_or_else(|error| vec![format!("You are not signed in: {error}")]) {
        html += &format!("<p>{}</p>", text.replace('&', "&amp;").replace('<', "&lt;"));
    }
    let response = Response::builder()
        .status(status)
        .header(header::CONTENT_TYPE, "text/html; charset=utf-8")
        .header(header::CONTENT_SECURITY_POLICY, "default-src 'none'; frame-ancestors 'none'")
        .header(header::CACHE_CONTROL, "no-store")
        .header(header::REFERRER_POLICY, "no-referrer");
    response.body(html.as_str().into()).expect("the headers are valid")
}
