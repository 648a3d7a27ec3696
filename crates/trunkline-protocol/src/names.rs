//! The names that the protocol fixes.

macro_rules! names {
    ($($name:ident = $text:literal,)*) => { $(#[doc = concat!("`", $text, "`")] pub const $name: &str = $text;)* };
}

/// Methods of requests, questions and notifications.
pub mod method {
    names! {
        INITIALIZE = "initialize",
        PING = "ping",
        DISCOVER = "server/discover",
        LISTEN = "subscriptions/listen",
        LIST_TOOLS = "tools/list",
        CALL_TOOL = "tools/call",
        LIST_PROMPTS = "prompts/list",
        GET_PROMPT = "prompts/get",
        LIST_RESOURCES = "resources/list",
        LIST_TEMPLATES = "resources/templates/list",
        READ_RESOURCE = "resources/read",
        SUBSCRIBE = "resources/subscribe",
        UNSUBSCRIBE = "resources/unsubscribe",
        READ_DIRECTORY = "resources/directory/read",
        COMPLETE = "completion/complete",
        SET_LOG_LEVEL = "logging/setLevel",
        LIST_ROOTS = "roots/list",
        SAMPLE = "sampling/createMessage",
        ELICIT = "elicitation/create",
        GET_TASK = "tasks/get",
        UPDATE_TASK = "tasks/update",
        CANCEL_TASK = "tasks/cancel",
        TASK_RESULT = "tasks/result",
        LIST_SKILLS = "skills/list",
        GET_SKILL = "skills/get",
        INITIALIZED = "notifications/initialized",
        CANCELLED = "notifications/cancelled",
        PROGRESS = "notifications/progress",
        LOG = "notifications/message",
        ACKNOWLEDGED = "notifications/subscriptions/acknowledged",
        TOOLS_CHANGED = "notifications/tools/list_changed",
        PROMPTS_CHANGED = "notifications/prompts/list_changed",
        RESOURCES_CHANGED = "notifications/resources/list_changed",
        RESOURCE_UPDATED = "notifications/resources/updated",
        ROOTS_CHANGED = "notifications/roots/list_changed",
        ELICITATION_COMPLETE = "notifications/elicitation/complete",
    }

    /// Whether a request may be answered with questions.
    pub fn carries_questions(method: &str) -> bool {
        matches!(method, CALL_TOOL | GET_PROMPT | READ_RESOURCE)
    }

    /// Whether a modern result must carry `ttlMs` and `cacheScope`.
    pub fn is_cacheable(method: &str) -> bool {
        matches!(method, DISCOVER | LIST_TOOLS | LIST_PROMPTS | LIST_RESOURCES | LIST_TEMPLATES | READ_RESOURCE)
            || matches!(method, LIST_SKILLS | GET_SKILL)
    }

    /// Whether the modern revision dropped the method.
    pub fn is_legacy_only(method: &str) -> bool {
        matches!(method, INITIALIZE | PING | SET_LOG_LEVEL | SUBSCRIBE | UNSUBSCRIBE)
    }

    /// The parameter that says what a request is about.
    pub fn subject(method: &str) -> Option<&'static str> {
        match method {
            CALL_TOOL | GET_PROMPT => Some("name"),
            READ_RESOURCE => Some("uri"),
            GET_TASK | UPDATE_TASK | CANCEL_TASK => Some("taskId"),
            _ => None,
        }
    }
}

/// Keys in `_meta`.
pub mod meta {
    names! {
        PROTOCOL_VERSION = "io.modelcontextprotocol/protocolVersion",
        CLIENT_CAPABILITIES = "io.modelcontextprotocol/clientCapabilities",
        CLIENT_INFO = "io.modelcontextprotocol/clientInfo",
        SERVER_INFO = "io.modelcontextprotocol/serverInfo",
        LOG_LEVEL = "io.modelcontextprotocol/logLevel",
        SUBSCRIPTION_ID = "io.modelcontextprotocol/subscriptionId",
        RELATED_TASK = "io.modelcontextprotocol/related-task",
        PROGRESS_TOKEN = "progressToken",
    }
}

/// Keys in `capabilities.extensions`.
pub mod extension {
    names! {
        TASKS = "io.modelcontextprotocol/tasks",
        APPS = "io.modelcontextprotocol/ui",
        SKILLS = "io.modelcontextprotocol/skills",
    }
}
