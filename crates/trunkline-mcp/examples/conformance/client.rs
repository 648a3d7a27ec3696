//! A client that does what the scenario in its environment expects.

use std::error::Error;

use serde_json::{Value, json};
use trunkline_mcp::types::{Elicited, Extra, Sampled};
use trunkline_mcp::{Client, Remote, Revision};

pub async fn run(url: &str) -> Result<(), Box<dyn Error>> {
    let variable = |name: &str| std::env::var(format!("MCP_CONFORMANCE_{name}")).unwrap_or_default();
    let (scenario, context) = (variable("SCENARIO"), serde_json::from_str(&variable("CONTEXT")).unwrap_or(Value::Null));
    let revision = Revision::named(&variable("PROTOCOL_VERSION")).unwrap_or(Revision::V2026_07_28);
    let client = Client::builder()
        .prefer(revision.era())
        .roots([])
        .on_elicitation(async |_| Elicited::Accept(Extra::new()))
        .on_sampling(async |_| Ok(Sampled::new("fixture", "Hello.")))
        .connect(Remote::new(url)?.oauth(crate::sign_in::account(url, &scenario, &context)?))
        .await?;
    match scenario.as_str() {
        "sep-2640-client-no-prefetch" => drop(client.skills().await?),
        name if name.starts_with("sep-2640-") => load_skills(&client).await?,
        _ => use_everything(&client, &context).await?,
    }
    client.close().await;
    Ok(())
}

async fn use_everything(client: &Client, context: &Value) -> Result<(), Box<dyn Error>> {
    let tools = client.tools().await?;
    if let Some(calls) = context["toolCalls"].as_array() {
        for call in calls {
            client.call(call["name"].as_str().unwrap_or_default(), &call["arguments"]).await?;
        }
        return Ok(());
    }
    for tool in &tools {
        let arguments = match tool.name.as_str() {
            "add_numbers" => json!({ "a": 2, "b": 3 }),
            "json_schema_echo" => json!({ "schema": tools[0].input_schema }),
            // Some tools are only there to be listed.
            name if name.starts_with("json_schema") || tool.input_schema.to_string().contains("$ref") => continue,
            _ => json!({}),
        };
        client.call(&tool.name, arguments).await?;
    }
    if client.capabilities().has(&["resources"]) {
        for resource in client.resources().await? {
            client.read(&resource.uri).await?;
        }
    }
    if client.capabilities().has(&["prompts"]) {
        for prompt in client.prompts().await? {
            client.prompt(&prompt.name, ()).await?;
        }
    }
    Ok(())
}

/// Reads each skill's other files only if its `SKILL.md` is what the manifest promised.
async fn load_skills(client: &Client) -> Result<(), Box<dyn Error>> {
    for skill in client.skills().await? {
        if let Err(refusal) = client.read_skill_file(&skill, &skill.uri).await {
            eprintln!("{refusal}");
            continue;
        }
        for file in skill.resources.iter().filter(|file| file.uri != skill.uri) {
            client.read_skill_file(&skill, &file.uri).await?;
        }
    }
    Ok(())
}
