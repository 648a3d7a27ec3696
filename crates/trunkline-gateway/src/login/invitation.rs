//! A sign-in under way. It is in the store, so its redirect may come to any replica.

use std::sync::Arc;
use std::time::Duration;

use http::{Response, StatusCode, header};
use serde::{Deserialize, Serialize};
use tokio::net::TcpListener;
use trunkline_mcp::oauth::SignIn;
use trunkline_mcp::{Body, Error, ErrorKind, serve_http, sha256};

use super::{holder, required_account, terms};
use crate::store::Shelf;
use crate::upstream::Upstream;
use crate::{Services, Setup};

/// Where a gateway with a public URL takes redirects.
pub const CALLBACK_PATH: &str = "/oauth/callback";
const OPEN_TIME: Duration = Duration::from_secs(600);
const POLL_INTERVAL: Duration = Duration::from_millis(200);

/// A page for a person to sign in at.
pub struct Invitation {
    pub id: String,
    pub url: String,
}

#[derive(Serialize, Deserialize)]
struct Waiting {
    person: String,
    server: String,
    /// A server of the same name in another configuration must not be given this login.
    fingerprint: String,
    sign_in: SignIn,
}

fn shelf<'a>(services: &'a Services, kind: &'static str) -> Shelf<'a> {
    services.store.shelf(kind, "").lasting(OPEN_TIME)
}

fn failed(why: impl std::fmt::Display) -> Error {
    Error::local(ErrorKind::NotSent, why)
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
            return Err(failed(format!("{} has one login for everyone, which an administrator makes", upstream.name)));
        }
        let base = setup.public_base().map_err(failed)?;
        Invitation::new(upstream, setup, services, person, &format!("{base}{CALLBACK_PATH}")).await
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
            listener.map_err(|error| failed(format!("cannot listen on the callbackPort {port}: {error}")))?;
        let redirect_uri = format!("http://{}/callback", listener.local_addr().map_err(failed)?);
        let invitation = Invitation::new(upstream, setup, services, person, &redirect_uri).await?;
        let (shared, id) = ((setup.clone(), services.clone()), invitation.id.clone());
        let route = move |request: http::Request<_>| {
            let ((setup, services), query) = (shared.clone(), request.uri().query().unwrap_or_default().to_owned());
            async move { ending(complete(&setup, &services, &query).await) }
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
        redirect_uri: &str,
    ) -> Result<Invitation, Error> {
        let sign_in = required_account(upstream, setup, services, person)?.begin(redirect_uri, None).await?;
        let invitation = Invitation { id: sha256(sign_in.state()), url: sign_in.url().to_owned() };
        let (server, fingerprint) = (upstream.name.clone(), upstream.fingerprint.clone());
        let waiting = Waiting { person: person.to_owned(), server, fingerprint, sign_in };
        let sealed = services.vault.close(&waiting, &invitation.id).map_err(failed)?;
        shelf(services, "sign-in").put(&invitation.id, &sealed).await.map_err(failed)?;
        Ok(invitation)
    }

    /// Waits until the sign-in has ended, wherever its redirect comes.
    pub async fn outcome(services: &Services, id: &str, patience: Duration) -> Result<(), Error> {
        let polling = async {
            loop {
                match shelf(services, "sign-in-end").get::<Result<(), String>>(id).await {
                    Ok(Some(outcome)) => return outcome.map_err(failed),
                    _ => tokio::time::sleep(POLL_INTERVAL).await,
                }
            }
        };
        tokio::time::timeout(patience.min(OPEN_TIME), polling)
            .await
            .map_err(|_| failed("the sign-in was not finished in time"))?
    }
}

fn id_in(query: &str) -> String {
    let state = url::form_urlencoded::parse(query.as_bytes()).find(|(name, _)| name == "state");
    sha256(state.unwrap_or_default().1.as_bytes())
}

fn opened(services: &Services, id: &str, sealed: std::io::Result<Option<String>>) -> Result<Waiting, Error> {
    let waiting = sealed.and_then(|sealed| services.vault.open(sealed, id)).map_err(failed)?;
    waiting.ok_or_else(|| {
        failed("this address belongs to no open sign-in; it may have expired or been used, so start again")
    })
}

/// Ends a sign-in with its redirect's query, which is good once. Gives the server's name.
pub async fn complete(setup: &Setup, services: &Services, query: &str) -> Result<String, Error> {
    let id = id_in(query);
    let Waiting { person, server, fingerprint, sign_in } =
        opened(services, &id, shelf(services, "sign-in").take(&id).await)?;
    let finishing = async {
        let upstream = setup.upstream(&server).filter(|upstream| upstream.fingerprint == fingerprint);
        let upstream = upstream.ok_or_else(|| failed(format!("the settings of {server} have changed; start again")))?;
        required_account(upstream, setup, services, &person)?.finish(sign_in, query).await.map(drop)
    };
    let outcome = finishing.await;
    shelf(services, "sign-in-end").put(&id, &outcome.as_ref().map_err(Error::to_string)).await.map_err(failed)?;
    outcome.map(|()| server)
}

/// Answers a redirect to the public URL. Anyone could pass their own invitation to a colleague and so gain that
/// colleague's account, so nothing is stored before the browser's user has seen whose login it will be.
pub async fn confirm(setup: &Setup, services: &Services, query: &str, is_confirmed: bool) -> Response<Body> {
    if is_confirmed {
        return ending(complete(setup, services, query).await);
    }
    let id = id_in(query);
    match opened(services, &id, shelf(services, "sign-in").get(&id).await) {
        Ok(Waiting { person, server, .. }) => {
            let who = if person.is_empty() { "its owner" } else { &person };
            let text = format!(
                "This gateway will use your account at {server} for calls by {who}. \
                 If that is not you, or someone sent you this link, close this page."
            );
            page(StatusCode::OK, &text, "<form method=post><button>That is me</button></form>")
        }
        Err(error) => ending(Err(error)),
    }
}

fn ending(outcome: Result<String, Error>) -> Response<Body> {
    match outcome {
        Ok(server) => page(StatusCode::OK, &format!("You are signed in to {server}, and can close this page."), ""),
        Err(error) => page(StatusCode::BAD_REQUEST, &format!("You are not signed in: {error}"), ""),
    }
}

fn page(status: StatusCode, text: &str, form: &str) -> Response<Body> {
    let text = text.replace('&', "&amp;").replace('<', "&lt;");
    let html = format!("<!doctype html><html lang=en><title>Trunkline</title><p>{text}</p>{form}</html>");
    let response = Response::builder()
        .status(status)
        .header(header::CONTENT_TYPE, "text/html; charset=utf-8")
        .header(header::CONTENT_SECURITY_POLICY, "default-src 'none'; form-action 'self'; frame-ancestors 'none'")
        .header(header::CACHE_CONTROL, "no-store")
        .header(header::REFERRER_POLICY, "no-referrer");
    response.body(html.as_str().into()).expect("the headers are valid")
}
