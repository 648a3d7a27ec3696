use std::sync::Arc;

use trunkline_mcp::{Caller, Error, Object, Outcome, Request};

use super::Miss;
use crate::client::Client;
use crate::guard::subject::{Kind, Subject};
use crate::guard::{Attempt, Refusal, Route};
use crate::view::{Located, Tool, View};

async fn locate(client: &Client, uri: &str) -> Result<(Arc<View>, Located), Error> {
    let view = client.view_with(|view| view.lists(uri)).await;
    let linker = || client.linker_of(uri).and_then(|name| view.index_of(&name));
    let unlisted =
        || Some(Located { server: linker().or_else(|| view.guess(uri))?, uri: uri.to_owned(), is_aliased: false });
    // A link says whose a URI is more surely than another server's template does.
    let located = view
        .locate(uri)
        .filter(|_| view.lists(uri) || linker().is_none())
        .or_else(unlisted)
        .ok_or_else(|| Error::resource_not_found(uri))?;
    Ok((view, located))
}

/// For requests that only watch or complete a URI. They are no calls, but what is denied stays out of reach.
pub async fn locate_permitted(client: &Client, uri: &str, caller: &Caller) -> Result<(Arc<View>, Located), Error> {
    let (view, located) = locate(client, uri).await?;
    let subject = Subject::reading(Kind::Resource, &view.servers[located.server].instance.upstream, &located.uri, uri);
    match client.setup.policy.denial(subject, client.who(caller)) {
        Some(rule) => Err(Refusal::denied(uri, &rule.name).into()),
        None => Ok((view, located)),
    }
}

/// `resources/read`, and the two requests of the Skills extension that name a URI.
pub async fn read(client: &Client, request: Request, caller: &Caller) -> Outcome {
    let shown = request.required("uri")?.into_owned();
    match locate(client, &shown).await {
        Ok((view, located)) => read_at(client, &view, located, request, caller).await,
        Err(error) => Err(Miss::Unknown(error).record(client, caller, Kind::Resource, &shown, &request).await),
    }
}

pub async fn read_at(client: &Client, view: &View, located: Located, request: Request, caller: &Caller) -> Outcome {
    let (Located { server, uri, is_aliased }, shown) = (located, request.required("uri")?.into_owned());
    let (served, tool) = (&view.servers[server], &Tool::reading(&uri));
    let is_listed = |skills: &[(String, Object)]| skills.iter().any(|(skill, _)| *skill == uri);
    let was_listed = || served.offer.catalog.skills.iter().any(|skill| skill.at(&["uri"]) == Some(uri.as_str().into()));
    if !is_listed(&served.offer.skills) && was_listed() {
        let refusal =
            Refusal::new("held", format!("the skill {shown} has changed. Ask the user to run `trunkline review`."));
        return Err(Miss::Barred(refusal).record(client, caller, Kind::Resource, &shown, &request).await);
    }
    let attempt =
        Attempt { kind: Kind::Resource, instance: &served.instance, tool, shown: &shown, route: Route::Direct };
    let mut result = attempt.run(client, request, caller).await?;
    if is_aliased {
        for member in ["contents", "resources"] {
            result.edit_each(member, |entry| view.alias_member(server, entry, "uri"));
        }
        let skill = result.object("skill").map(|skill| view.listed_skill(server, skill, true));
        result = result.with_some("skill", skill);
    }
    // What one person's gateway may read, another's may not.
    result.remove("cacheScope");
    Ok(result)
}
