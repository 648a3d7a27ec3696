use std::sync::Arc;

use trunkline_mcp::{Caller, Error, Outcome, Request};

use super::forward;
use crate::client::Client;
use crate::view::{Located, View};

pub async fn locate(client: &Client, uri: &str) -> Result<(Arc<View>, Located), Error> {
    let view = client.settled_view().await;
    let linker = || client.linker_of(uri).and_then(|name| view.index_of(&name));
    let unlisted =
        || Some(Located { server: linker().or_else(|| view.guess(uri))?, uri: uri.to_owned(), is_aliased: false });
    let located = view.locate(uri).or_else(unlisted).ok_or_else(|| Error::resource_not_found(uri))?;
    Ok((view, located))
}

/// `resources/read`, and the two requests of the Skills extension that name a URI.
pub async fn read(client: &Client, mut request: Request, caller: &Caller) -> Outcome {
    let (view, Located { server, uri, is_aliased }) = locate(client, &request.required("uri")?).await?;
    if is_aliased {
        request.params.set("uri", uri);
    }
    let mut result = forward::request(&view.servers[server].instance, request, caller, true).await?;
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
