use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use trunkline_mcp::{Caller, ErrorKind, Json, Object, Outcome, Request, error_result, rarely, text_block};

use super::forward;
use super::miss::Miss;
use crate::client::Client;
use crate::config::Class;
use crate::guard::subject::Kind;
use crate::guard::{Attempt, Refusal, Route};
use crate::upstream::Instance;
use crate::view::{Tool, View};

/// A tool, as its running server defines it.
pub struct Target {
    pub view: Arc<View>,
    pub server: usize,
    pub tool: Arc<Tool>,
}

impl Target {
    pub fn instance(&self) -> &Arc<Instance> {
        &self.view.servers[self.server].instance
    }

    pub fn find(client: &Client, name: &str) -> Option<Target> {
        let view = client.view();
        let route = view.tool(name, client.audience)?;
        Some(Target { server: route.server, tool: route.to.clone(), view })
    }

    /// Finds a tool, starting its server if need be.
    pub async fn named(client: &Client, name: &str) -> Result<Target, Miss> {
        match Target::find(client, name)
            .filter(|target| target.tool.change.is_none() && target.instance().running().is_some())
        {
            Some(target) => Ok(target),
            None => rarely(resolve(client, name)).await,
        }
    }

    fn reached_by(self, route: Route, name: &str) -> Result<Target, Miss> {
        match route {
            Route::Wrapped | Route::ReadOnly if self.tool.is_app_only => {
                Err(Miss::Unknown(crate::unknown("tool", name, [])))
            }
            Route::ReadOnly if self.tool.class != Class::Read => Err(Miss::Barred(Refusal::new(
                "denied",
                format!("{name} is not known to be read-only. Use call_tool for it."),
            ))),
            _ => Ok(self),
        }
    }

    pub fn attempt<'a>(&'a self, shown: &'a str, route: Route) -> Attempt<'a> {
        Attempt { kind: Kind::Tool, instance: self.instance(), tool: &self.tool, shown, route }
    }
}

/// What the gateway has to say about a call is said to the model. Only protocol faults and a server's own errors stay
/// errors.
pub fn as_result(outcome: Outcome) -> Outcome {
    match outcome {
        Err(failure) if !matches!(failure.kind(), ErrorKind::Answered | ErrorKind::Cancelled) => {
            Ok(error_result(failure))
        }
        outcome => outcome,
    }
}

/// The one way to a tool.
pub async fn run(client: &Client, mut request: Request, caller: &Caller, route: Route) -> Outcome {
    let sign_in = match crate::login::Attempted::before(client, caller, &mut request).await? {
        ControlFlow::Continue(sign_in) => sign_in,
        ControlFlow::Break(question) => return Ok(question),
    };
    match run_signed_in(client, request, caller, route).await {
        Err(error) => rarely(sign_in.after(client, caller, error)).await,
        result => result,
    }
}

async fn run_signed_in(client: &Client, request: Request, caller: &Caller, route: Route) -> Outcome {
    let named = request.params.get("name").cloned().unwrap_or(Json::NULL);
    let name = named.as_str().map_or_else(|| request.required("name").map(|name| name.into_owned().into()), Ok)?;
    let target = match Target::named(client, &name).await.and_then(|target| target.reached_by(route, &name)) {
        Ok(target) => target,
        Err(miss) => {
            let error = rarely(miss.record(client, caller, Kind::Tool, &name, &request)).await;
            // Inside a wrapper, a wrong name is a wrong argument, and the model's to mend.
            return Err(match error.kind() {
                ErrorKind::Answered if route != Route::Direct => error.with_kind(ErrorKind::NotSent),
                _ => error,
            });
        }
    };
    let instance = target.instance();
    if route == Route::Direct {
        caller.check_headers(&target.tool.mirrored, request.params.get("arguments"))?;
    }
    let mut result = target.attempt(&name, route).run(client, request, caller).await?;
    if forward::may_link(&result, "content") {
        result.edit_each("content", |block| forward::adopt_links(client, &target.view, target.server, block));
    }
    if client.has_lapsed.load(Ordering::Relaxed)
        && instance.upstream.process().is_some()
        && !instance.upstream.entry.shared
    {
        note_lapse(client, &mut result);
    }
    Ok(result)
}

/// Starts the server that has, or may have, a tool, and looks it up in the live catalog.
async fn resolve(client: &Client, name: &str) -> Result<Target, Miss> {
    let named = client.server_prefixing(name);
    match named {
        _ if Target::find(client, name).is_some() => {}
        Some(instance) => instance.settled().await,
        None => drop(client.settled_view().await),
    }
    let (known, lone) = (Target::find(client, name), client.instances.first().filter(|_| client.instances.len() == 1));
    if let Some(instance) = known.as_ref().map(Target::instance).or(named).or(lone) {
        instance.review_again().await;
        Miss::unless_barred(client, Kind::Tool, name)?;
        instance.ready().await.map_err(|error| Miss::Unavailable(forward::explain(instance, error, true)))?;
        if Target::find(client, name).is_none() {
            instance.refresh(Duration::from_millis(100)).await;
        }
    }
    Miss::unless_barred(client, Kind::Tool, name)?;
    let unlisted = || {
        let instance =
            client.transparent_server().filter(|only| only.upstream.entry.offers(name, &only.upstream.label))?;
        let tool = Tool::new(name.to_owned(), Object::new()).with_fixed_arguments(&instance.upstream, &client.setup);
        (!instance.offer()?.tools.contains_key(name)).then(|| Target {
            view: client.view(),
            server: 0,
            tool: Arc::new(tool),
        })
    };
    Target::find(client, name)
        .or_else(unlisted)
        .ok_or_else(|| Miss::Unknown(crate::unknown("tool", name, client.view().tools.keys())))
}

fn note_lapse(client: &Client, result: &mut Object) {
    const NOTE: &str =
        "Note: local servers were restarted after 30 idle minutes, so any state that they held was lost.";
    if let Some(blocks) = result.get("content").and_then(Json::as_array) {
        client.has_lapsed.store(false, Ordering::Relaxed);
        result.set("content", blocks.into_iter().chain([text_block(NOTE).into()]).collect::<Json>());
    }
}
