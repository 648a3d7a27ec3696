//! What differs between revisions, as functions from the one inner shape to what a given client expects.
//!
//! The inner shape is the newest revision's, with `resultType` and the caching hints optional.

use crate::names::{extension, meta, method};
use crate::{Error, Json, Object, Request, Revision, code, object};

/// Whether a result is the answer itself, and not a request for input or a task.
pub fn is_complete(result: &Object) -> bool {
    result.str("resultType").is_none_or(|kind| kind == "complete")
}

/// Whether a result asks for input and a retry.
pub fn is_input_required(result: &Object) -> bool {
    result.str("resultType").is_some_and(|kind| kind == "input_required")
}

/// Fits the result of `method` to a client. For `tools/list`, see also [`tool_list`].
pub fn result(method: &str, mut result: Object, revision: Revision) -> Object {
    if revision.is_modern() {
        result.set_default("resultType", Json::literal("\"complete\""));
        if method::is_cacheable(method) && is_complete(&result) {
            result.set_default("ttlMs", Json::literal("0"));
            result.set_default("cacheScope", Json::literal("\"private\""));
        }
        return result;
    }
    result.remove("resultType");
    if method::is_cacheable(method) {
        result.remove("ttlMs");
        result.remove("cacheScope");
    }
    let lacks_content_types = revision < Revision::V2025_06_18;
    match method {
        method::CALL_TOOL => {
            if let Some(value) = result.get("structuredContent").filter(|value| !value.is_object()).cloned() {
                result.set("structuredContent", object! { "result" => value });
            }
            if lacks_content_types {
                result.edit_each("content", |block| content(block, revision));
            }
        }
        method::GET_PROMPT if lacks_content_types => {
            result.edit_each("messages", |message| message.edit("content", |block| content(block, revision)));
        }
        _ => {}
    }
    result
}

fn content(block: &mut Object, revision: Revision) {
    let field = |name| block.str(name).unwrap_or_default();
    let text = match &*field("type") {
        "resource_link" => format!("Resource {}: {}", field("name"), field("uri")),
        "audio" if revision < Revision::V2025_03_26 => {
            let resource = object! { "uri" => "audio:inline" }
                .with_some("mimeType", block.get("mimeType"))
                .with_some("blob", block.get("data"));
            return *block = object! { "type" => "resource", "resource" => resource };
        }
        _ => return,
    };
    *block = object! { "type" => "text", "text" => text };
}

/// Fits an array of tools to a legacy client, which rejects the whole list over one output schema that does not
/// describe an object.
pub fn tool_list(tools: &Json) -> Json {
    let fit = |tool: Json| {
        let Some(mut definition) = tool.as_object() else { return tool };
        match definition.object("outputSchema") {
            Some(schema) if schema.str("type").as_deref() != Some("object") => definition.remove("outputSchema"),
            _ => return tool,
        };
        definition.into()
    };
    tools.as_array().map_or_else(|| tools.clone(), |tools| tools.into_iter().map(fit).collect())
}

/// Fits an error to a client.
pub fn error(error: Error, revision: Revision) -> Error {
    match error.code() {
        code::RESOURCE_NOT_FOUND if revision.is_modern() => error.with_code(code::INVALID_PARAMS),
        code::URL_ELICITATION_REQUIRED if revision.is_modern() => error.with_code(code::INTERNAL_ERROR),
        _ => error,
    }
}

/// Fits a question to a client. `key` is unique among the client's questions.
pub fn question(mut question: Request, key: &str, revision: Revision) -> Request {
    if question.method() == method::ELICIT && question.params.str("mode").as_deref() == Some("url") {
        if revision.is_modern() {
            question.params.remove("elicitationId");
        } else {
            question.params.set_default("elicitationId", key);
        }
    }
    question
}

/// Turns a `server/discover` result into the answer to `initialize`.
pub fn initialize_result(mut discovery: Object, revision: Revision) -> Object {
    let info = discovery.edit("_meta", |fields| fields.remove(meta::SERVER_INFO));
    discovery.edit("capabilities", |all| all.edit("extensions", |known| known.remove(extension::TASKS)));
    discovery.set_default("capabilities", Json::EMPTY_OBJECT);
    discovery.remove("supportedVersions");
    result(method::DISCOVER, discovery, revision)
        .with("protocolVersion", revision.name())
        .with("serverInfo", info.unwrap_or_else(|| object! { "name" => "unnamed", "version" => "0" }.into()))
}

/// Turns the answer to `initialize` into a `server/discover` result.
pub fn discovery(mut initialized: Object) -> Object {
    let versions: Json = initialized.remove("protocolVersion").into_iter().collect();
    if let Some(info) = initialized.remove("serverInfo") {
        initialized.edit("_meta", |fields| fields.set(meta::SERVER_INFO, info));
    }
    initialized.with("supportedVersions", versions)
}
