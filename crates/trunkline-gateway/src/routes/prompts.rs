use std::sync::Arc;

use trunkline_mcp::{Caller, Error, Json, Outcome, Request, object};

use super::{Miss, forward, resources};
use crate::client::Client;
use crate::guard::subject::Kind;
use crate::guard::{Attempt, Route};
use crate::view::{Tool, View};

/// A prompt's server, and that server's name for it.
async fn locate(client: &Client, name: &str) -> Result<(Arc<View>, usize, String), Miss> {
    let mut view = client.view_with(|view| view.prompts.contains_key(name)).await;
    if let Some(instance) = client.server_prefixing(name).filter(|_| !view.prompts.contains_key(name)) {
        Miss::unless_barred(client, Kind::Prompt, name)?;
        instance.ready().await.map_err(|error| Miss::Unavailable(forward::explain(instance, error, true)))?;
        view = client.view();
    }
    Miss::unless_barred(client, Kind::Prompt, name)?;
    let listed = view.prompts.get(name).map(|route| (route.server, route.to.0.clone()));
    let unlisted = || client.transparent_server().and(view.servers.first()).map(|_| (0, name.to_owned()));
    let (server, name) =
        listed.or_else(unlisted).ok_or_else(|| Miss::Unknown(crate::unknown("prompt", name, view.prompts.keys())))?;
    Ok((view, server, name))
}

pub async fn get(client: &Client, request: Request, caller: &Caller) -> Outcome {
    let shown = request.required("name")?.into_owned();
    let (view, server, name) = match locate(client, &shown).await {
        Ok(found) => found,
        Err(miss) => return Err(miss.record(client, caller, Kind::Prompt, &shown, &request).await),
    };
    let (instance, tool) = (&view.servers[server].instance, &Tool::reading(&name));
    let attempt = Attempt { kind: Kind::Prompt, instance, tool, shown: &shown, route: Route::Direct };
    let mut result = attempt.run(client, request, caller).await?;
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
        (_, Some(uri)) => resources::locate_permitted(client, &uri, caller)
            .await
            .map(|(view, found)| (view, found.server, "uri", found.uri))?,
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
