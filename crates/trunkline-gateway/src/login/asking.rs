//! What becomes of a call that needs a login.

use std::ops::ControlFlow;
use std::time::Duration;

use serde_json::json;
use trunkline_mcp::protocol::names::method;
use trunkline_mcp::{Caller, Error, ErrorKind, Object, Outcome, Request, object, rarely};

use super::{Invitation, claim, is_unattended, terms};
use crate::client::Client;
use crate::upstream::Upstream;

/// A question's key among `inputRequests`, before its step. It is all the state there is, so any replica can go on.
const KEY: &str = "trunkline/login/";
/// The two steps of a sign-in at the public URL. The one step of a local sign-in is named by its invitation's id.
const PAGE: &str = "page";
const CODE: &str = "code";
/// The member of an error's data that names the server.
const MARK: &str = "trunkline/login";
/// Accepting means only that the person has opened the page. Apps wait for about a minute.
const PATIENCE: Duration = Duration::from_secs(45);

/// What a person runs to sign in to a server.
pub fn commands(upstream: &Upstream) -> String {
    match upstream.entry.is_bare {
        true => "`trunkline add NAME URL` and then `trunkline login NAME`".to_owned(),
        false => format!("`trunkline login {}`", shell_words::quote(&upstream.name)),
    }
}

/// What to do about a server's refusal of the credentials.
pub fn advice(upstream: &Upstream) -> String {
    match terms(upstream) {
        None => "Ask the user to check its headers.".to_owned(),
        Some(_) if is_unattended(upstream) => "Ask the user to check its oauth settings.".to_owned(),
        Some(_) if upstream.entry.is_bare => format!("It needs a login. Ask the user to run {}.", commands(upstream)),
        Some(_) => format!(
            "It needs a login. Ask the user to run {}, or on a team's gateway to get a sign-in link \
             from /servers/{}/login. Then repeat the call.",
            commands(upstream),
            upstream.label
        ),
    }
}

/// Marks an error as one that signing in to `upstream` may mend.
pub fn needing_login(error: Error, upstream: &Upstream) -> Error {
    match error.kind() == ErrorKind::Unauthorized && terms(upstream).is_some() && !is_unattended(upstream) {
        true => error.with_data(object! { MARK => upstream.name.as_str() }),
        false => error,
    }
}

/// Whether a call has already been through a sign-in, and so is not offered another.
pub struct Attempted(bool);

impl Attempted {
    /// Takes an answer about a sign-in out of a retry, and ends that sign-in or breaks off with its next question.
    pub async fn before(
        client: &Client,
        caller: &Caller,
        request: &mut Request,
    ) -> Result<ControlFlow<Object, Attempted>, Error> {
        let answered = request.params.object("inputResponses").and_then(|answers| {
            answers.iter().find_map(|(key, answer)| Some((key.strip_prefix(KEY)?.to_owned(), answer.clone())))
        });
        let Some((step, answer)) = answered else { return Ok(ControlFlow::Continue(Attempted(false))) };
        request.params.remove("inputResponses");
        let text = |path: &[&str]| answer.at(path).and_then(|it| it.as_str().map(String::from)).unwrap_or_default();
        let ended = match step.as_str() {
            _ if text(&["action"]) != "accept" => Ok(()),
            PAGE if caller.capabilities().shows_forms() => return Ok(ControlFlow::Break(asking_for_code())),
            PAGE => Err(Error::not_sent("the sign-in ends with a command that its last page shows")),
            CODE => {
                let code = text(&["content", CODE]);
                rarely(claim(&client.setup, &client.services, caller.subject(), &code)).await.map(drop)
            }
            id => rarely(Invitation::outcome(&client.services, id, PATIENCE)).await,
        };
        ended
            .map(|()| ControlFlow::Continue(Attempted(true)))
            .map_err(|why| Error::not_sent(format!("Not run: {why}. Repeat the call once the user has signed in.")))
    }

    /// Turns a failure for want of a login into an invitation, where the client can open pages.
    pub async fn after(self, client: &Client, caller: &Caller, error: Error) -> Outcome {
        let may_invite =
            !self.0 && error.kind() == ErrorKind::Unauthorized && caller.capabilities().has(&["elicitation", "url"]);
        let server = error.data().filter(|_| may_invite).and_then(|data| data.at(&[MARK]));
        let Some(upstream) = server.and_then(|name| client.setup.upstream(&name.as_str()?)) else { return Err(error) };
        let (setup, services, person) = (&client.setup, &client.services, caller.subject());
        let is_local = person.is_empty() && setup.settings.public_url.is_none();
        let invitation = match is_local {
            true => Invitation::local(upstream, setup, services, person).await,
            false => Invitation::public(upstream, setup, services, person).await,
        };
        let Invitation { id, url } = invitation.map_err(|why| {
            let why = why.to_string();
            Error::local(error.kind(), format!("{error}\nA sign-in could not be started: {}", setup.secrets.mask(&why)))
        })?;
        let message = format!("Trunkline: sign in to the server {} to go on.", upstream.name);
        let step = if is_local { &id } else { PAGE };
        Ok(asking(step, object! { "mode" => "url", "message" => message, "url" => url }))
    }
}

fn asking_for_code() -> Object {
    let message = "Trunkline: sign in, then enter the code that the last page shows.";
    let field = json!({ "type": "string", "title": "Code" });
    let form = json!({ "type": "object", "properties": { CODE: field }, "required": [CODE] });
    asking(CODE, object! { "message" => message, "requestedSchema" => form })
}

fn asking(step: &str, params: Object) -> Object {
    let question = Request::new(method::ELICIT, params);
    object! { "resultType" => "input_required", "inputRequests" => object! { format!("{KEY}{step}") => &question } }
}
