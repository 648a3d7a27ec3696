//! Takes each request to where it is answered.

mod discovery;
pub(crate) mod forward;
mod listen;
mod miss;
mod page;
mod prompts;
mod resources;
pub(crate) mod tools;

use std::sync::Arc;
use std::time::Duration;

use trunkline_mcp::protocol::names::method;
use trunkline_mcp::{BoxFuture, Caller, Error, Object, Outcome, Request, object, only_page};

pub use self::miss::Miss;
pub use self::tools::Target;
use crate::client::Client;
use crate::context;
use crate::view::List;

/// A running server that does not announce changes to its tools is listed again after this long.
const TOOLS_FRESH: Duration = Duration::from_secs(30);
/// How long a list of prompts or resources waits for such servers, whose entries often come and go.
const RELIST_TIME: Duration = Duration::from_secs(1);

pub fn answer(client: Arc<Client>, request: Request, caller: &Caller) -> BoxFuture<'_, Outcome> {
    match request.method() {
        method::CALL_TOOL => Box::pin(context::call(client, request, caller)),
        method::LISTEN => Box::pin(async move { listen::listen(client, &request, caller).await }),
        _ => Box::pin(async move { answer_other(&client, request, caller).await }),
    }
}

async fn answer_other(client: &Client, request: Request, caller: &Caller) -> Outcome {
    if let Some(wanted) = List::ALL.into_iter().find(|list| list.terms().0 == request.method()) {
        return list(client, wanted, &request).await;
    }
    match request.method() {
        method::DISCOVER => Ok(discovery::describe(&*client.settled_view().await)),
        method::GET_PROMPT => prompts::get(client, request, caller).await,
        method::READ_RESOURCE => {
            let uri = request.required("uri")?.into_owned();
            match context::read_as_resource(client, caller, &uri).await {
                Some(stored) => stored,
                None => {
                    Ok(context::shorten_resource(client, caller, &uri, resources::read(client, request, caller).await?)
                        .await)
                }
            }
        }
        method::READ_DIRECTORY | method::GET_SKILL => resources::read(client, request, caller).await,
        method::COMPLETE => prompts::complete(client, request, caller).await,
        method::ROOTS_CHANGED => {
            client.instances.iter().for_each(|instance| instance.roots_changed());
            for running in client.instances.iter().filter(|it| !it.upstream.entry.shared).filter_map(|it| it.running())
            {
                running.provider.call(request.clone(), caller).await?;
            }
            Ok(Object::new())
        }
        unknown => match client.transparent_server() {
            Some(instance) => forward::request(instance, request, caller, false).await,
            None => Err(Error::method_not_found(unknown)),
        },
    }
}

async fn list(client: &Client, list: List, request: &Request) -> Outcome {
    let ((_, member, capability, _), view) = (list.terms(), client.settled_view().await);
    let silent = view.servers.iter().filter(|served| {
        let declared = &served.offer.capabilities;
        served.instance.running().is_some()
            && declared.has(&[capability])
            && !declared.has(&[capability, "listChanged"])
    });
    let max_age = if list == List::Tools { TOOLS_FRESH } else { Duration::ZERO };
    let refreshes = silent
        .map(|served| served.instance.clone())
        .map(|instance| tokio::spawn(async move { instance.refresh(max_age).await }));
    let refreshes: Vec<_> = refreshes.collect();
    if !refreshes.is_empty() {
        let _ = tokio::time::timeout(RELIST_TIME, futures_util::future::join_all(refreshes)).await;
    }
    only_page(request, object! { member => client.list(&client.view(), list) })
}
