use std::sync::Arc;

use trunkline_mcp::{Caller, Error, Json, Outcome, Request, object};

use super::{forward, resources};
use crate::client::Client;
use crate::view::View;

/// A prompt's server, and that server's name for it.
async fn locate(client: &Client, name: &str) -> Result<(Arc<View>, usize, String), Error> {
    let view = client.settled_view().await;
    let listed = view.prompts.get(name).map(|route| (route.server, route.to.0.clone()));
    let unlisted = || client.transparent_server().and(view.servers.first()).map(|_| (0, name.to_owned()));
    let (server, name) = listed.or_else(unlisted).ok_or_else(|| crate::unknown("prompt", name, view.prompts.keys()))?;
    Ok((view, server, name))
}

pub async fn get(client: &Client, mut request: Request, caller: &Caller) -> Outcome {
    let (view, server, name) = locate(client, &request.required("name")?).await?;
    request.params.set("name", name);
    let mut result = forward::request(&view.servers[server].instance, request, caller, true).await?;
    if forward::may_link(&result, "messages") {
        result.edit_each("messages", |message| {
            message.edit("content", |block| forward::adopt_links(client, &view, server, block))
        });
    }
    Ok(result)
}

pub async fn complete(client: &Client, mut request: Request, caller: &Caller) -> Outcome {
    let reference = request.params.object("ref").unwrap_or_default();
    let (view, server, key, own) = match (reference.str("name"), reference.str("uri")) {
        (Some(name), _) => locate(client, &name).await.map(|(view, server, name)| (view, server, "name", name))?,
        (_, Some(uri)) => {
            resources::locate(client, &uri).await.map(|(view, found)| (view, found.server, "uri", found.uri))?
        }
        _ => return Err(Error::invalid_params("completion/complete needs a `ref` with a `name` or a `uri`")),
    };
    request.params.set("ref", reference.clone().with(key, own));
    match forward::request(&view.servers[server].instance, request, caller, true).await {
        // The gateway has declared completions for all its servers.
        Err(error) if error.code() == trunkline_mcp::protocol::code::METHOD_NOT_FOUND => {
            Ok(object! { "completion" => object! { "values" => Json::from_iter::<[Json; 0]>([]) } })
        }
        outcome => outcome,
    }
}
