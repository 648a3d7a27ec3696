//! Tools, resources and prompts that answer at once.

use std::time::Duration;

use serde_json::json;
use trunkline_mcp::types::{Content, Level, Prompt, PromptMessage, ResourceContents, Tool};
use trunkline_mcp::{Caller, Part, Server, completion, prompt, resource, tool};

/// The suite checks types and encodings, so a file's signature is picture and sound enough.
const PNG: &[u8] = b"\x89PNG\r\n\x1a\n";
const WAV: &[u8] = b"RIFF\x04\0\0\0WAVE";
const PAUSE: Duration = Duration::from_millis(50);

pub fn offer(server: Server) -> Server {
    let address = json!({ "$anchor": "addressDef", "type": "object", "properties": { "street": { "type": "string" }, "city": { "type": "string" } } });
    server.add(plain_tool(
        "json_schema_2020_12_tool",
        json!({
            "$schema": "https://json-schema.org/draft/2020-12/schema",
            "type": "object",
            "$defs": { "address": address },
            "properties": {
                "name": { "type": "string" },
                "address": { "$ref": "#/$defs/address" },
                "contactMethod": { "type": "string", "enum": ["phone", "email"] },
                "phone": { "type": "string" },
                "email": { "type": "string" },
            },
            "allOf": [{ "anyOf": [{ "required": ["phone"] }, { "required": ["email"] }] }],
            "if": { "properties": { "contactMethod": { "const": "phone" } }, "required": ["contactMethod"] },
            "then": { "required": ["phone"] },
            "else": { "required": ["email"] },
            "additionalProperties": false,
        }),
    ));
    server
        .with::<test_simple_text>()
        .with::<test_image_content>()
        .with::<test_audio_content>()
        .with::<test_embedded_resource>()
        .with::<test_multiple_content_types>()
        .with::<test_error_handling>()
        .with::<test_tool_with_progress>()
        .with::<test_tool_with_logging>()
        .with::<test_logging_tool>()
        .with::<test_reconnection>()
        .with::<test_mirrored_argument>()
        .with::<test_trigger_tool_change>()
        .with::<test_trigger_prompt_change>()
        .with::<static_text>()
        .with::<static_binary>()
        .with::<watched>()
        .with::<data>()
        .with::<test_simple_prompt>()
        .with::<test_prompt_with_arguments>()
        .with::<test_prompt_with_embedded_resource>()
        .with::<test_prompt_with_image>()
        .with::<cities>()
}

fn plain_tool(name: &str, input_schema: serde_json::Value) -> Part {
    let description = Some("Take the arguments and say so.".to_owned());
    Part::tool(Tool { name: name.to_owned(), description, input_schema, ..Tool::default() }, async |_| Ok("Taken."))
}

/// Return text.
#[tool]
async fn test_simple_text() -> &'static str {
    "This is a simple text response for testing."
}

/// Return a picture.
#[tool]
async fn test_image_content() -> Content {
    Content::image(PNG, "image/png")
}

/// Return a sound.
#[tool]
async fn test_audio_content() -> Content {
    Content::audio(WAV, "audio/wav")
}

/// Return an embedded resource.
#[tool]
async fn test_embedded_resource() -> Content {
    Content::resource(ResourceContents::text("test://embedded-resource", "Embedded.").with_mime_type("text/plain"))
}

/// Return text, a picture and a resource.
#[tool]
async fn test_multiple_content_types() -> Vec<Content> {
    vec!["Three kinds:".into(), test_image_content().await, test_embedded_resource().await]
}

/// Fail.
#[tool]
async fn test_error_handling() -> Result<(), &'static str> {
    Err("This tool always fails.")
}

/// Report progress three times.
#[tool]
async fn test_tool_with_progress(caller: Caller) -> &'static str {
    for done in [0.0, 50.0, 100.0] {
        caller.progress(done, 100.0, "");
        tokio::time::sleep(PAUSE).await;
    }
    "Done."
}

/// Log three messages.
#[tool]
async fn test_tool_with_logging(caller: Caller) -> &'static str {
    for message in ["Tool execution started", "Tool processing data", "Tool execution completed"] {
        caller.log(Level::Info, message);
        tokio::time::sleep(PAUSE).await;
    }
    "Done."
}

/// Log one message.
#[tool]
async fn test_logging_tool(caller: Caller) -> &'static str {
    caller.log(Level::Info, "Only for those who asked.");
    "Done."
}

/// Take long enough for the answer to come on a stream that can be resumed.
#[tool]
async fn test_reconnection() -> &'static str {
    tokio::time::sleep(15 * PAUSE).await;
    "Done."
}

/// Repeat an argument that is also a header.
#[tool]
async fn test_mirrored_argument(#[schemars(extend("x-mcp-header" = "Region"))] region: String) -> String {
    region
}

/// Add a tool, or remove it again.
#[tool]
async fn test_trigger_tool_change(server: Server) {
    if !server.remove("passing_tool") {
        server.add(plain_tool("passing_tool", json!({ "type": "object" })));
    }
}

/// Add a prompt, or remove it again.
#[tool]
async fn test_trigger_prompt_change(server: Server) {
    let name = "passing_prompt".to_owned();
    if !server.remove(&name) {
        let definition = Prompt { name, description: Some("Come and go.".to_owned()), ..Prompt::default() };
        server.add(Part::prompt(definition, async |_| Ok("Hello.")));
    }
}

/// Text that never changes.
#[resource("test://static-text", mime_type = "text/plain")]
async fn static_text() -> &'static str {
    "This is the content of the static text resource."
}

/// Bytes that never change.
#[resource("test://static-binary", mime_type = "image/png")]
async fn static_binary() -> Vec<u8> {
    PNG.to_vec()
}

/// Text to subscribe to.
#[resource("test://watched-resource")]
async fn watched() -> &'static str {
    "Watched."
}

/// The record with an id.
#[resource("test://template/{id}/data")]
async fn data(id: String) -> serde_json::Value {
    json!({ "id": id, "templateTest": true })
}

/// One message.
#[prompt]
async fn test_simple_prompt() -> &'static str {
    "This is a simple prompt for testing."
}

/// One message with two arguments in it.
#[prompt]
async fn test_prompt_with_arguments(arg1: String, arg2: String) -> String {
    format!("Prompt with arguments: arg1='{arg1}', arg2='{arg2}'")
}

/// A resource, and what to do with it.
#[prompt]
async fn test_prompt_with_embedded_resource(#[serde(rename = "resourceUri")] uri: String) -> Vec<PromptMessage> {
    let embedded = Content::resource(ResourceContents::text(uri, "Embedded.").with_mime_type("text/plain"));
    vec![PromptMessage::user(embedded), PromptMessage::user("Summarise it.")]
}

/// A picture, and what to do with it.
#[prompt]
async fn test_prompt_with_image() -> Vec<PromptMessage> {
    vec![PromptMessage::user(test_image_content().await), PromptMessage::user("Describe it.")]
}

#[completion(prompt = "test_prompt_with_arguments", argument = "arg1")]
async fn cities(value: String) -> Vec<&'static str> {
    ["paris", "parma", "perth"].into_iter().filter(|city| city.starts_with(&value)).collect()
}
