//! What a connection must remember from tool lists to call those tools correctly.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};

use http::HeaderName;
use parking_lot::Mutex;
use trunkline_protocol::headers::MirroredArguments;
use trunkline_protocol::names::method;

use super::Connection;
use super::http::{Headers, header_value};
use crate::{Caller, Capabilities, Error, Json, Outcome, Request, Revision};

pub(super) struct ToolFacts {
    mirrors_arguments: bool,
    /// Set until the list of a server with legacy tasks has been read. Its refusal of a plain call has no fixed form.
    may_need_tasks: AtomicBool,
    /// Only tools that need something special are here.
    special: Mutex<HashMap<String, Need>>,
}

enum Need {
    Headers(MirroredArguments),
    /// A task in the form of 2025-11-25.
    Task,
}

impl ToolFacts {
    pub fn new(revision: Revision, is_http: bool, capabilities: &Capabilities) -> ToolFacts {
        let has_tasks = !revision.is_modern() && capabilities.has(&["tasks", "requests", "tools", "call"]);
        ToolFacts {
            may_need_tasks: has_tasks.into(),
            mirrors_arguments: is_http && revision.is_modern(),
            special: Mutex::default(),
        }
    }

    /// Gives the definition as callers should see it, or `None` for a tool that cannot be called.
    fn learn(&self, tool: Json) -> Option<Json> {
        let Some(mut definition) = tool.as_object() else { return Some(tool) };
        let name = definition.str("name").unwrap_or_default().into_owned();
        self.special.lock().remove(&name);
        if definition.at(&["execution", "taskSupport"]).is_some_and(|support| support.text() == "\"required\"") {
            self.special.lock().insert(name, Need::Task);
            // We run the task, and a client that read this would refuse to make a plain call.
            definition.edit("execution", |execution| execution.remove("taskSupport"));
            return Some(definition.into());
        }
        match definition.get("inputSchema").filter(|_| self.mirrors_arguments).map(MirroredArguments::of) {
            Some(Err(reason)) => {
                tracing::warn!("the tool {name:?} is left out: {reason}");
                return None;
            }
            Some(Ok(mirrored)) if !mirrored.is_empty() => {
                drop(self.special.lock().insert(name, Need::Headers(mirrored)))
            }
            _ => {}
        }
        Some(tool)
    }

    pub fn must_list_first(&self) -> bool {
        self.may_need_tasks.load(Ordering::Relaxed)
    }

    pub fn needs_task(&self, call: &Request) -> bool {
        let special = self.special.lock();
        !special.is_empty() && matches!(call.params.str("name").and_then(|name| special.get(&*name)), Some(Need::Task))
    }

    /// The `Mcp-Param-*` headers for a call: those that its tool asks for, and the caller's others.
    pub fn param_headers(&self, request: &Request, caller: &Caller) -> Headers {
        let mut headers = Headers::new();
        if !self.mirrors_arguments || request.method() != method::CALL_TOOL {
            return headers;
        }
        for (name, value) in caller.profile().param_headers.iter().flatten() {
            headers.extend(name.parse::<HeaderName>().ok().zip(value.parse().ok()));
        }
        let special = self.special.lock();
        if let Some(Need::Headers(mirrored)) = request.params.str("name").and_then(|name| special.get(&*name)) {
            for (name, value) in mirrored.values(request.params.get("arguments")) {
                headers.retain(|(other, _)| other != name);
                headers.extend(name.parse::<HeaderName>().ok().zip(value.as_deref().map(header_value)));
            }
        }
        headers
    }
}

impl Connection {
    pub(super) async fn list_tools(&self, request: Request, caller: &Caller) -> Outcome {
        let page = self.exchange(request, caller, caller.capabilities()).await?;
        let tools = page.get("tools").and_then(Json::as_array);
        let tools = tools.map(|tools| tools.into_iter().filter_map(|tool| self.tools.learn(tool)).collect::<Json>());
        if page.get("nextCursor").is_none_or(Json::is_null) {
            self.tools.may_need_tasks.store(false, Ordering::Relaxed);
        }
        Ok(page.with_some("tools", tools))
    }

    /// Reads the whole list for what it says about calling its tools.
    pub(super) async fn learn_tools(&self, caller: &Caller) -> Result<(), Error> {
        let listing = crate::list_all(self, method::LIST_TOOLS, "tools", &caller.aside(), usize::MAX).await;
        self.tools.may_need_tasks.store(false, Ordering::Relaxed);
        listing.map(drop)
    }
}
