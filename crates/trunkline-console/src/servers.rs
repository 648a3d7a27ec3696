//! The Servers page.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use trunkline_gateway::Gateway;
use trunkline_gateway::client::Client;
use trunkline_gateway::context::costs::Costs;
use trunkline_gateway::login::Invitation;
use trunkline_gateway::upstream::{Health, Instance, Way, log};
use trunkline_mcp::{Error, ErrorKind};

use crate::api::{Answer, blocking};

const LOG_LINES: usize = 500;

pub fn named(client: &Client, name: &str) -> Result<Arc<Instance>, Error> {
    let found = client.instances.iter().find(|instance| instance.upstream.name == name);
    found.cloned().ok_or_else(|| trunkline_gateway::unknown("server", name, []))
}

pub fn list(client: &Client) -> Value {
    client.instances.iter().for_each(Instance::load);
    json!({ "servers": client.instances.iter().map(|instance| describe(instance)).collect::<Vec<_>>() })
}

fn describe(instance: &Instance) -> Value {
    let (state, revision, failure) = match instance.health() {
        Health::Idle => ("idle", None, None),
        Health::Starting => ("starting", None, None),
        Health::Running(revision) => ("running", revision, None),
        Health::Failed(error) if error.kind() == ErrorKind::Unauthorized => ("needs login", None, Some(error)),
        Health::Failed(error) => ("failed", None, Some(error)),
    };
    let offer = instance.offer();
    json!({
        "name": instance.upstream.name,
        "transport": match &instance.upstream.way {
            Ok(Way::Process(_)) => "stdio",
            Ok(Way::Remote { .. }) => "http",
            Ok(Way::OpenApi(_)) => "OpenAPI",
            Ok(Way::Docs(_)) => "built in",
            Err(_) => "misconfigured",
        },
        "state": state,
        "revision": revision.map(|revision| revision.name()),
        "era": revision.map(|revision| if revision.is_modern() { "modern" } else { "legacy" }),
        "failure": failure.map(|error| error.message().into_owned()),
        "offers": offer.map(|offer| json!({
            "tools": offer.tools.len(),
            "prompts": offer.prompts.len(),
            "resources": offer.resources.len() + offer.templates.len(),
        })),
    })
}

pub async fn costs(client: Arc<Client>) -> Answer {
    blocking(move || json!(Costs::of(&client))).await
}

pub async fn logs(instance: &Instance) -> Answer {
    let mut tail = log::Tail::from_start(&instance.services().home, &instance.upstream.label);
    blocking(move || {
        let lines = tail.new_lines();
        json!({ "lines": lines[lines.len().saturating_sub(LOG_LINES)..] })
    })
    .await
}

/// A start that fails is an answer too: the server's state says why.
pub async fn restart(instance: &Arc<Instance>) -> Answer {
    if let Some(running) = instance.running() {
        running.close().await;
    }
    let _ = instance.ready().await;
    Ok(describe(instance))
}

/// Begins a sign-in, and gives the page for it.
pub async fn login(gateway: &Gateway, instance: &Instance) -> Answer {
    let setup = gateway.unlock().await;
    // The instance keeps the settings that it was made with, in which names stand for keys.
    let upstream = setup.upstream(&instance.upstream.name).unwrap_or(&instance.upstream);
    let invitation = Invitation::local(upstream, &setup, gateway.services(), "").await;
    let Invitation { id, url } = invitation.map_err(|error| instance.masked(error))?;
    Ok(json!({ "id": id, "url": url }))
}

pub async fn login_outcome(gateway: &Gateway, id: &str) -> Answer {
    Invitation::outcome(gateway.services(), id, Duration::MAX).await.map(|()| json!({}))
}
