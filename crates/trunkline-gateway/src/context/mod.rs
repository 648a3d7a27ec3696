//! Keeping definitions and big results out of the model's context.

pub mod costs;
mod images;
pub mod jq;
mod listing;
mod long_calls;
mod meanings;
mod meta_tools;
mod parts;
mod preview;
mod reading;
mod repairs;
mod results;
mod scripts;
pub mod search;
mod shorten;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use trunkline_mcp::{Caller, Json, Outcome, Request};

pub use self::listing::{NAMES as META_TOOLS, is_meta_tool, tool_list};
pub use self::meanings::Meanings;
pub use self::reading::read_as_resource;
pub use self::shorten::shorten_resource;
use crate::apps::{App, USUAL_RESULT_CHARS};
use crate::client::Client;
use crate::config::Settings;
use crate::guard::Route;
use crate::routes::tools;

/// How much a model is given at once, and how long its app is kept waiting. `None` is no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Budget {
    pub result_chars: Option<usize>,
    pub long_call: Option<Duration>,
}

/// How one client's context is spared. It is decided once, so that the client's prompt cache holds.
#[derive(Default)]
pub struct Context {
    pub app: Option<&'static App>,
    /// For tools that are called by name, where only a known app or a setting shows that a model is reading.
    pub direct: Budget,
    /// For meta-tools, which only models call.
    pub wrapped: Budget,
    /// The person gets everything whole, and may read any handle of theirs.
    pub is_person: bool,
    /// In `chat` no app confirms calls, so all of them count as wrapped.
    is_chat: bool,
    /// The meta-tools as they were first listed, or `None` where all tools are listed.
    deferred: OnceLock<Option<Vec<Json>>>,
}

impl Context {
    pub fn new(settings: &Settings, app: Option<&str>, agent: &str, is_person: bool) -> Context {
        if is_person {
            return Context { is_person, deferred: None.into(), ..Context::default() };
        }
        let app = app.and_then(App::named).or_else(|| App::introduced_as(agent));
        let (chars, seconds) = (settings.max_result_chars, settings.long_call_seconds);
        let budget = |is_for_model: bool| Budget {
            result_chars: chars
                .or(is_for_model.then(|| app.map_or(USUAL_RESULT_CHARS, |app| app.max_result_chars)))
                .filter(|chars| *chars > 0),
            long_call: match seconds {
                Some(seconds) => Duration::try_from_secs_f64(seconds).ok().filter(|time| !time.is_zero()),
                None => App::long_call(app).filter(|_| is_for_model),
            },
        };
        Context { app, direct: budget(app.is_some()), wrapped: budget(true), is_person, ..Context::default() }
    }

    /// A model reads the results, and the person can interrupt a call that takes too long.
    pub fn for_chat(settings: &Settings) -> Context {
        let budget = Budget { long_call: None, ..Context::new(settings, None, "", false).wrapped };
        Context { direct: budget, wrapped: budget, is_chat: true, ..Context::default() }
    }
}

/// Answers `tools/call`.
pub async fn call(client: Arc<Client>, mut request: Request, caller: &Caller) -> Outcome {
    let is_meta = request.params.str("name").is_some_and(|name| is_meta_tool(&client, &name));
    if is_meta {
        return Box::pin(meta_tools::call(client, request, caller)).await;
    }
    if repairs::may_rename(&client) {
        repairs::undo(&client, &mut request).await;
    }
    let route = if client.context.is_chat { Route::Wrapped } else { Route::Direct };
    if client.context.direct == Budget::default() {
        return tools::as_result(tools::run(&client, request, caller, route).await);
    }
    Box::pin(async {
        // An App's page is no model: it needs its result whole, and cannot read a handle.
        let target = request
            .params
            .str("name")
            .and_then(|name| crate::Target::find(&client, &name))
            .filter(|_| client.audience.shows_apps);
        let is_for_page = target.is_some_and(|target| target.tool.is_app_only || target.tool.page().is_some());
        let budget = if is_for_page { Budget::default() } else { client.context.direct };
        let (owned_client, owned_caller) = (client.clone(), caller.clone());
        let work = async move { tools::as_result(tools::run(&owned_client, request, &owned_caller, route).await) };
        long_calls::within(budget, &client, caller, Box::pin(work)).await
    })
    .await
}
