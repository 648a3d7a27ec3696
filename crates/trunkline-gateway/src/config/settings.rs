use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use trunkline_mcp::Limits;

use super::{FixedArguments, Hook, Labelling, Rule};

/// What stands under `trunkline`.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Settings {
    /// Whether tools are listed, or found by searching.
    pub discovery: Discovery,
    /// Results past this many characters are stored, and the model gets a preview. 0 is never. By default it is the
    /// app's own limit.
    pub max_result_chars: Option<usize>,
    /// After this long, a call goes on as a task or behind a handle. 0 is never. By default it is shortly before the
    /// app would give up.
    pub long_call_seconds: Option<f64>,
    pub search: SearchSettings,
    /// The model for `chat`, and for servers whose client has none.
    pub model: crate::model::ModelSettings,
    /// A script's own running time.
    pub script_seconds: u64,
    /// A script's memory.
    pub max_script_bytes: usize,
    /// The size of all stored results together. The oldest are removed.
    pub max_stored_bytes: u64,
    /// What may be called. Deny beats ask, which beats allow, which beats the defaults.
    #[serde(deserialize_with = "Rule::all_with_effect")]
    pub policy: Vec<Rule>,
    /// Arguments that are filled in and hidden from the model.
    pub arguments: Vec<FixedArguments>,
    /// Commands to run before and after calls.
    pub hooks: Vec<Hook>,
    /// Which servers and tools are untrusted, private or outbound.
    pub labels: Vec<Labelling>,
    /// Named sets of servers and rules.
    pub profiles: indexmap::IndexMap<String, super::Profile>,
    /// Writes each server's requests and answers to its log, with secrets masked.
    pub trace: bool,
    /// The URL of the MCP Registry that `registry` and `add` use.
    pub registry: Option<String>,
    /// How long a server may take to start.
    pub start_seconds: u64,
    /// Host names, beside loopback ones, under which `serve --http` may be reached.
    pub allowed_hosts: Vec<String>,
    /// Origins whose pages may call `serve --http`.
    pub allowed_origins: Vec<String>,
    /// A `postgres://` URL, for replicas that share one store. By default the store is a SQLite file.
    pub store: Option<String>,
    /// The URL under which a team reaches `serve --http`, without `/mcp`.
    pub public_url: Option<String>,
    /// The provider whose access tokens `serve --http` takes.
    pub identity_provider: Option<super::IdentityProvider>,
    /// Serves Prometheus metrics at `/metrics`.
    pub metrics: bool,
    /// The URL of an OpenTelemetry collector that takes OTLP over HTTP.
    pub otlp_endpoint: Option<String>,
    /// How long calls may take to finish after SIGTERM. By default it is 2, and 25 with a `store`.
    pub drain_seconds: Option<u64>,
    /// The size of one message.
    pub max_message_bytes: usize,
    /// The calls that one client may have running.
    pub max_calls_in_flight: usize,
    /// The clients that `serve --http` keeps state for.
    pub max_clients: usize,
    /// The entries in one list of one server.
    pub max_tools_per_server: usize,
    /// How deep arguments may nest, up to 1,000.
    pub max_depth: usize,
    /// The size of all audit files together. The oldest are removed.
    pub max_audit_bytes: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Discovery {
    /// `full` for small catalogs and for apps that search tools themselves, else `deferred`.
    #[default]
    Auto,
    /// Every tool is listed.
    Full,
    /// Only the meta-tools are listed, and tools marked `alwaysLoad`.
    Deferred,
}

/// How tools are searched by meaning.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SearchSettings {
    /// `english`, `multilingual`, `none`, a model's name on its hub, or a folder.
    pub model: Option<String>,
    /// The URL of a mirror of the hub.
    pub mirror: Option<String>,
}

impl Default for Settings {
    fn default() -> Settings {
        let Limits { max_message_bytes, max_calls_in_flight, max_clients } = Limits::default();
        Settings {
            discovery: Discovery::Auto,
            max_result_chars: None,
            long_call_seconds: None,
            search: SearchSettings::default(),
            model: Default::default(),
            script_seconds: 30,
            max_script_bytes: 128 << 20,
            max_stored_bytes: 1 << 30,
            policy: Vec::new(),
            arguments: Vec::new(),
            hooks: Vec::new(),
            labels: Vec::new(),
            profiles: Default::default(),
            trace: false,
            registry: None,
            start_seconds: 60,
            allowed_hosts: Vec::new(),
            allowed_origins: Vec::new(),
            store: None,
            public_url: None,
            identity_provider: None,
            metrics: false,
            otlp_endpoint: None,
            drain_seconds: None,
            max_message_bytes,
            max_calls_in_flight,
            max_clients,
            max_tools_per_server: 10_000,
            max_depth: 128,
            max_audit_bytes: 1 << 30,
        }
    }
}

impl Settings {
    pub fn limits(&self) -> Limits {
        let Settings { max_message_bytes, max_calls_in_flight, max_clients, .. } = *self;
        Limits { max_message_bytes, max_calls_in_flight, max_clients }
    }
}
