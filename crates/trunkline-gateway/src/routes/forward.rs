//! Sending a request on to its server, and saying what became of one that failed on the way.

use std::sync::Arc;

use trunkline_mcp::protocol::names::meta;
use trunkline_mcp::{Caller, Error, ErrorKind, Object, Outcome, Request, rarely};

use crate::client::Client;
use crate::login;
use crate::upstream::Instance;
use crate::view::View;

/// Sends a request once more if it is known not to have run, or if running it twice does no harm.
pub async fn request(instance: &Arc<Instance>, request: Request, caller: &Caller, is_repeatable: bool) -> Outcome {
    send(instance, request, caller, is_repeatable, || true)
        .await
        .map_err(|error| explain(instance, error, is_repeatable))
}

/// `is_unchanged` says whether what was checked about the request still holds for a server that has restarted.
pub async fn send(
    instance: &Arc<Instance>,
    request: Request,
    caller: &Caller,
    is_repeatable: bool,
    is_unchanged: impl Fn() -> bool,
) -> Outcome {
    let mut failure: Option<Error> = None;
    instance.follow_roots(caller).await;
    let services = instance.services();
    if !is_repeatable && services.store.is_shared() {
        // The replica may be lost with its disk while the call runs.
        let unrecorded = |error| Error::not_sent(format!("the call cannot be put on record: {error}"));
        rarely(services.audit.ship()).await.map_err(unrecorded)?;
    }
    loop {
        let running = instance
            .ready()
            .await
            .map_err(|error| failure.clone().filter(|it| it.kind() == ErrorKind::Lost).unwrap_or(error))?;
        if !is_unchanged() {
            return Err(Error::not_sent("it has changed this tool's definition since the call was checked"));
        }
        match running.provider.call(request.clone(), caller).await {
            Ok(mut result) => {
                // The result is the gateway's now, and must not carry another server's name.
                if result.get("_meta").is_some() {
                    result.edit("_meta", |fields| fields.remove(meta::SERVER_INFO));
                }
                return Ok(result);
            }
            Err(error) => {
                let is_safe = error.kind() == ErrorKind::NotSent || (error.kind() == ErrorKind::Lost && is_repeatable);
                let is_worth_it = running.is_closed() || instance.upstream.process().is_none();
                if !(is_safe && is_worth_it) || failure.replace(error.clone()).is_some() {
                    return Err(error);
                }
            }
        }
    }
}

/// Leaves a server's own errors alone, and says of all others what happened, why, and what to try.
pub fn explain(instance: &Instance, error: Error, is_repeatable: bool) -> Error {
    let (name, why) = (&instance.upstream.name, instance.masked(error.clone()));
    let text = match error.kind() {
        ErrorKind::Answered | ErrorKind::Cancelled => return error,
        ErrorKind::NotSent => format!(
            "Not run: the server {name} is not available: {why}\nTry again later. If it goes on, ask the user to run `trunkline doctor`, which shows what is wrong."
        ),
        ErrorKind::Unauthorized => {
            format!("Not run: the server {name} refused the credentials: {why}\n{}", login::advice(&instance.upstream))
        }
        _ if is_repeatable => format!(
            "The server {name} gave no usable answer: {why}\nThe call changes nothing, so it is safe to try again."
        ),
        _ => format!(
            "The outcome is unknown: the server {name} gave no usable answer: {why}\n\
             The call may have taken effect, and was not sent again. Check whether it did before you repeat it."
        ),
    };
    login::needing_login(Error::local(error.kind(), text), &instance.upstream)
}

/// Makes the resources that a block of content points to reachable through the gateway.
pub fn adopt_links(client: &Client, view: &View, server: usize, block: &mut Object) {
    let adopt = |holder: &mut Object| match holder.str("uri").map(String::from) {
        Some(uri) if view.is_contested(server, &uri) => view.alias_member(server, holder, "uri"),
        Some(uri) => client.note_link(uri, &view.servers[server].instance.upstream.name),
        None => {}
    };
    match block.str("type").as_deref() {
        Some("resource_link") => adopt(block),
        Some("resource") => block.edit("resource", adopt),
        _ => {}
    }
}

/// Whether a member may hold such blocks. Most results do not, and stay unread.
pub fn may_link(result: &Object, member: &str) -> bool {
    static URI: std::sync::LazyLock<memchr::memmem::Finder> =
        std::sync::LazyLock::new(|| memchr::memmem::Finder::new("\"uri\""));
    result.get(member).is_some_and(|blocks| URI.find(blocks.text().as_bytes()).is_some())
}
