//! What becomes of a call that needs a login.

use std::time::Duration;

use trunkline_mcp::protocol::names::method;
use trunkline_mcp::{Caller, Error, ErrorKind, Outcome, Request, object};

use super::{Invitation, is_unattended, terms};
use crate::client::Client;
use crate::upstream::Upstream;

/// An invitation's key among `inputRequests`, before its id. It is all the state there is, so any replica can go on.
const KEY: &str = "trunkline/login/";
/// The member of an error's data that names the server.
const MARK: &str = "trunkline/login";
/// Accepting means only that the person has opened the page. Apps wait for about a minute.
const PATIENCE: Duration = Duration::from_secs(45);

/// What to do about a server's refusal of the credentials.
pub fn advice(upstream: &Upstream) -> String {
    match terms(upstream) {
        None => "Ask the user to check its headers.".to_owned(),
        Some(_) if is_unattended(upstream) => "Ask the user to check its oauth settings.".to_owned(),
        Some(_) => format!(
            "It needs a login. Ask the user to run `trunkline login {}`, or on a team's gateway to get a sign-in link \
             from /servers/{}/login. Then repeat the call.",
            shell_words::quote(&upstream.name),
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
    /// Takes the answer to an invitation out of a retry, and waits for that sign-in.
    pub async fn before(client: &Client, request: &mut Request) -> Result<Attempted, Error> {
        let Some(answers) = request.params.object("inputResponses") else { return Ok(Attempted(false)) };
        let invited =
            answers.iter().find_map(|(key, answer)| Some((key.strip_prefix(KEY)?.to_owned(), answer.clone())));
        let Some((id, answer)) = invited else { return Ok(Attempted(false)) };
        request.params.remove("inputResponses");
        if answer.at(&["action"]).is_some_and(|action| action.as_str().as_deref() == Some("accept")) {
            let unfinished = |why| {
                Error::local(
                    ErrorKind::NotSent,
                    format!("Not run: {why}. Repeat the call once the user has signed in."),
                )
            };
            Box::pin(Invitation::outcome(&client.services, &id, PATIENCE)).await.map_err(unfinished)?;
        }
        Ok(Attempted(true))
    }

    /// Turns a failure for want of a login into an invitation, where the client can open pages.
    pub async fn after(self, client: &Client, caller: &Caller, error: Error) -> Outcome {
        let may_invite =
            !self.0 && error.kind() == ErrorKind::Unauthorized && caller.capabilities().has(&["elicitation", "url"]);
        let server = error.data().filter(|_| may_invite).and_then(|data| data.at(&[MARK]));
        let Some(upstream) = server.and_then(|name| client.setup.upstream(&name.as_str()?)) else { return Err(error) };
        let (setup, services, person) = (&client.setup, &client.services, caller.subject());
        let invitation = match person.is_empty() && setup.settings.public_url.is_none() {
            true => Invitation::local(upstream, setup, services, person).await,
            false => Invitation::public(upstream, setup, services, person).await,
        };
        let Invitation { id, url } = invitation.map_err(|why| {
            let why = why.to_string();
            Error::local(error.kind(), format!("{error}\nA sign-in could not be started: {}", setup.secrets.mask(&why)))
        })?;
        let message = format!("Trunkline: sign in to the server {} to go on.", upstream.name);
        let question = Request::new(method::ELICIT, object! { "mode" => "url", "message" => message, "url" => url });
        Ok(
            object! { "resultType" => "input_required", "inputRequests" => object! { format!("{KEY}{id}") => &question } },
        )
    }
}
