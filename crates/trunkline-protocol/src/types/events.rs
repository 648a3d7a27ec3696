use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::names::method;
use crate::{Object, Request, object};

/// How far a call has come.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Progress {
    /// The work done. It rises with each report.
    pub progress: f64,
    /// The work there is, if known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total: Option<f64>,
    /// What is going on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

/// How much a log message matters. Graver levels compare greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// Detail for developers.
    Debug,
    /// Ordinary work.
    Info,
    /// Ordinary, but worth a look.
    Notice,
    /// Something may be wrong.
    Warning,
    /// Something failed.
    Error,
    /// A part has failed.
    Critical,
    /// Someone has to act now.
    Alert,
    /// Nothing works.
    Emergency,
}

/// A server's log message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LogMessage {
    /// How much it matters.
    pub level: Level,
    /// Which part wrote it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub logger: Option<String>,
    /// The message: text, or any JSON.
    #[serde(default)]
    pub data: Value,
}

/// A change that a server announces between calls.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// The list of tools changed.
    ToolsChanged,
    /// The list of prompts changed.
    PromptsChanged,
    /// The list of resources or of their templates changed.
    ResourcesChanged,
    /// The resource with this URI changed.
    ResourceUpdated(String),
}

impl Event {
    /// The event that a notification announces, if any.
    pub fn of(notification: &Request) -> Option<Event> {
        Some(match notification.method() {
            method::TOOLS_CHANGED => Event::ToolsChanged,
            method::PROMPTS_CHANGED => Event::PromptsChanged,
            method::RESOURCES_CHANGED => Event::ResourcesChanged,
            method::RESOURCE_UPDATED => Event::ResourceUpdated(notification.params.str("uri")?.into_owned()),
            _ => return None,
        })
    }

    /// The notification that announces this event.
    pub fn notification(&self) -> Request {
        match self {
            Event::ToolsChanged => Request::new(method::TOOLS_CHANGED, Object::new()),
            Event::PromptsChanged => Request::new(method::PROMPTS_CHANGED, Object::new()),
            Event::ResourcesChanged => Request::new(method::RESOURCES_CHANGED, Object::new()),
            Event::ResourceUpdated(uri) => Request::new(method::RESOURCE_UPDATED, object! { "uri" => uri.as_str() }),
        }
    }
}

/// Which events a subscriber wants.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Filter {
    /// [`Event::ToolsChanged`]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub tools_list_changed: bool,
    /// [`Event::PromptsChanged`]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub prompts_list_changed: bool,
    /// [`Event::ResourcesChanged`]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub resources_list_changed: bool,
    /// [`Event::ResourceUpdated`], for these URIs and those below them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub resource_subscriptions: Vec<String>,
}

impl Filter {
    /// Changes to any of the lists.
    pub fn lists() -> Filter {
        Filter {
            tools_list_changed: true,
            prompts_list_changed: true,
            resources_list_changed: true,
            ..Filter::default()
        }
    }

    /// Changes to one resource.
    pub fn resource(uri: impl Into<String>) -> Filter {
        Filter { resource_subscriptions: vec![uri.into()], ..Filter::default() }
    }

    /// The filter of a `subscriptions/listen` request.
    pub fn of(listen: &Request) -> Result<Filter, crate::Error> {
        let filter = listen.params.get("notifications").and_then(|filter| filter.parse().ok());
        filter.ok_or_else(|| crate::Error::invalid_params("subscriptions/listen needs a filter in `notifications`"))
    }

    /// The request that subscribes with this filter.
    pub fn request(&self) -> Request {
        Request::new(method::LISTEN, self.params())
    }

    /// The notification that grants this filter.
    pub fn acknowledgement(&self) -> Request {
        Request::new(method::ACKNOWLEDGED, self.params())
    }

    fn params(&self) -> Object {
        object! { "notifications" => serde_json::json!(self) }
    }

    /// Whether the subscriber wants this event.
    pub fn admits(&self, event: &Event) -> bool {
        match event {
            Event::ToolsChanged => self.tools_list_changed,
            Event::PromptsChanged => self.prompts_list_changed,
            Event::ResourcesChanged => self.resources_list_changed,
            Event::ResourceUpdated(uri) => self.resource_subscriptions.iter().any(|watched| {
                let below = uri.strip_prefix(watched.as_str());
                below.is_some_and(|rest| rest.is_empty() || watched.ends_with('/') || rest.starts_with(['/', '#', '?']))
            }),
        }
    }
}
