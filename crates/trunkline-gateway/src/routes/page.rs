//! Requests from an App's page, which knows only its own server, by that server's own names.

use trunkline_mcp::protocol::names::method;
use trunkline_mcp::{Caller, Error, Outcome, Request};

use super::{Miss, resources, tools};
use crate::client::Client;
use crate::guard::Route;
use crate::guard::subject::Kind;
use crate::view::{Located, Tool};

/// A tool that names no audience is for all.
fn is_for_apps(tool: &Tool) -> bool {
    let audiences = tool.definition.at(&["_meta", "ui", "visibility"]).and_then(|audiences| audiences.as_array());
    audiences.is_none_or(|audiences| audiences.iter().any(|audience| audience.as_str().as_deref() == Some("app")))
}

impl Client {
    /// Answers an App of `server`.
    pub async fn answer_page(&self, server: &str, mut request: Request, caller: &Caller) -> Outcome {
        let view = self.view_with(|view| view.index_of(server).is_some()).await;
        let index = view.index_of(server).ok_or_else(|| crate::unknown("server", server, []))?;
        match request.method() {
            method::READ_RESOURCE => {
                let located = Located { server: index, uri: request.required("uri")?.into_owned(), is_aliased: false };
                resources::read_at(self, &view, located, request, caller).await
            }
            method::CALL_TOOL => {
                let own = request.required("name")?.into_owned();
                let mut tools = view.tools.iter().filter(|(_, route)| route.server == index);
                let Some((name, _)) = tools.find(|(_, route)| route.to.name == own && is_for_apps(&route.to)) else {
                    let miss = Miss::Unknown(Error::invalid_params(format!(
                        "{server} offers no tool {own:?} to Apps; an App can call only its own server's tools"
                    )));
                    return Err(miss.record(self, caller, Kind::Tool, &own, &request).await);
                };
                request.params.set("name", name.as_str());
                tools::as_result(tools::run(self, request, caller, Route::Page).await)
            }
            other => Err(Error::method_not_found(other)),
        }
    }
}
