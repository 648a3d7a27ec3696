use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use trunkline_mcp::{Caller, Error, ErrorKind, Json, Object, Outcome, Request, error_result, text_block};

use super::forward;
use crate::client::Client;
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

    fn find(client: &Client, name: &str) -> Option<Target> {
        let view = client.view();
        let route = view.tool(name, client.audience)?;
        Some(Target { server: route.server, tool: route.to.clone(), view })
    }

    /// Finds a tool, starting its server if need be.
    pub async fn named(client: &Client, name: &str) -> Result<Target, Error> {
        match Target::find(client, name).filter(|target| target.instance().running().is_some()) {
            Some(target) => Ok(target),
            None => Box::pin(resolve(client, name)).await,
        }
    }

    fn is_unchanged(&self) -> bool {
        self.instance().offer().is_some_and(|now| {
            let find = |offer: &crate::view::Offer| {
                offer.tools.iter().find(|tool| tool.name == self.tool.name).map(|it| it.definition.clone())
            };
            let then = &self.view.servers[self.server].offer;
            Arc::ptr_eq(&now, then) || find(&now) == find(then)
        })
    }
}

pub async fn call(client: Arc<Client>, request: Request, caller: &Caller) -> Outcome {
    match run(&client, request, caller).await {
        Err(failure) if !matches!(failure.kind(), ErrorKind::Answered | ErrorKind::Cancelled) => {
            Ok(error_result(failure))
        }
        outcome => outcome,
    }
}

async fn run(client: &Client, mut request: Request, caller: &Caller) -> Outcome {
    let name = request.required("name")?;
    let target = Target::named(client, &name).await?;
    let (instance, tool) = (target.instance(), &target.tool);
    caller.check_headers(&tool.mirrored, request.params.get("arguments"))?;
    if name != tool.name {
        request.params.set("name", tool.name.as_str());
    }
    let sent = forward::send(instance, request, caller, tool.is_read_only, || target.is_unchanged()).await;
    let mut result = sent.map_err(|error| forward::explain(instance, error, tool.is_read_only))?;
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
async fn resolve(client: &Client, name: &str) -> Result<Target, Error> {
    let known = match Target::find(client, name) {
        None if !client.instances.iter().any(|instance| is_prefix(instance, name)) => {
            client.settled_view().await;
            Target::find(client, name)
        }
        known => known,
    };
    let named = || {
        client.instances.iter().filter(|instance| is_prefix(instance, name)).max_by_key(|it| it.upstream.label.len())
    };
    let lone = || client.instances.first().filter(|_| client.instances.len() == 1);
    if let Some(instance) = known.as_ref().map(Target::instance).or_else(named).or_else(lone) {
        instance.ready().await.map_err(|error| forward::explain(instance, error, true))?;
        if Target::find(client, name).is_none() {
            instance.refresh(Duration::from_millis(100)).await;
        }
    }
    let unlisted = || {
        let offer = client.transparent_server().filter(|only| only.upstream.entry.offers(name))?.offer()?;
        let is_hidden = offer.tools.iter().any(|tool| tool.name == name);
        (!is_hidden).then(|| Target {
            view: client.view(),
            server: 0,
            tool: Arc::new(Tool::new(name.to_owned(), Object::new())),
        })
    };
    Target::find(client, name).or_else(unlisted).ok_or_else(|| crate::unknown("tool", name, client.view().tools.keys()))
}

fn is_prefix(instance: &Instance, name: &str) -> bool {
    name.strip_prefix(&instance.upstream.label).is_some_and(|rest| rest.starts_with("__"))
}

fn note_lapse(client: &Client, result: &mut Object) {
    const NOTE: &str =
        "Note: local servers were restarted after 30 idle minutes, so any state that they held was lost.";
    if let Some(blocks) = result.get("content").and_then(Json::as_array) {
        client.has_lapsed.store(false, Ordering::Relaxed);
        result.set("content", blocks.into_iter().chain([text_block(NOTE).into()]).collect::<Json>());
    }
}
