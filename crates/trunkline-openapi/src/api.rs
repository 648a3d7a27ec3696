//! The provider.

use std::time::Duration;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::json;
use trunkline_mcp::functions::fit_name;
use trunkline_mcp::protocol::names::{meta, method};
use trunkline_mcp::types::Filter;
use trunkline_mcp::{
    BoxFuture, Caller, Error, Events, Json, Limits, Object, Outcome, Provider, Request, error_result, object, only_page,
};

use crate::document::Document;
use crate::operation::Operation;
use crate::routes::Routes;
use crate::web::Endpoint;
use crate::{Source, request, response};

const SKIPPED: &str = "trunkline/skippedOperations";
const LONGEST_NAME: usize = 128;

/// How to reach an API.
#[derive(Clone)]
pub struct Options {
    /// The base URL, in place of the description's first server. Its query, such as a key, goes with every request.
    pub url: Option<String>,
    /// Headers for every request. They go to the base URL's origin and nowhere else.
    pub headers: Vec<(String, String)>,
    /// How long a request may take; five minutes by default.
    pub timeout: Duration,
    /// The size of a response, and of a description that is fetched.
    pub max_bytes: usize,
}

impl Default for Options {
    fn default() -> Options {
        let (timeout, max_bytes) = (Duration::from_secs(300), Limits::default().max_message_bytes);
        Options { url: None, headers: Vec::new(), timeout, max_bytes }
    }
}

/// An operation that could not be made a tool.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Skipped {
    /// Its method and path.
    pub operation: String,
    /// Why.
    pub reason: String,
}

impl Skipped {
    /// Those that an [`Api`] names in its answer to `server/discover`.
    pub fn listed_in(discovery: &Object) -> Vec<Skipped> {
        discovery.at(&["_meta", SKIPPED]).and_then(|all| all.parse().ok()).unwrap_or_default()
    }
}

impl std::fmt::Display for Skipped {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} is left out: {}", self.operation, self.reason)
    }
}

/// An HTTP API as a [`Provider`] of tools.
///
/// Whatever the API answers is a tool result. Without an answer the call is an [`Error`], whose kind says whether the
/// request may have arrived.
pub struct Api {
    endpoint: Endpoint,
    operations: IndexMap<String, Operation>,
    routes: Routes,
    tools: Json,
    skipped: Vec<Skipped>,
    info: Json,
    events: Events,
}

impl Api {
    /// Reads a description. Nothing that it refers to is fetched.
    pub async fn load(source: &Source, options: &Options) -> Result<Api, Error> {
        let load = async {
            let fetched = source.fetch(options).await?;
            let (source, options) = (source.clone(), options.clone());
            // A large description takes long enough to hold up other calls.
            let read = move || Api::of(&Document::parse(&source.bytes(fetched)?)?, &source, &options);
            tokio::task::spawn_blocking(read).await.map_err(|error| error.to_string())?
        };
        load.await.map_err(|why: String| Error::not_sent(why))
    }

    fn of(document: &Document, source: &Source, options: &Options) -> Result<Api, String> {
        let endpoint = Endpoint::new(source.base_url(document, options)?, options)?;
        let (mut operations, mut tools, mut skipped) = (IndexMap::<String, _>::new(), Vec::new(), Vec::new());
        for (label, described) in document.operations() {
            match described.and_then(|described| Operation::of(described, document, &endpoint)) {
                Ok((operation, mut tool)) => {
                    tool.name = fit_name(&tool.name, LONGEST_NAME, |name| operations.contains_key(name));
                    tools.push(Json::from(json!(tool)));
                    operations.insert(tool.name, operation);
                }
                Err(reason) => skipped.push(Skipped { operation: label, reason }),
            }
        }
        let about = |member: &str| document.root["info"][member].as_str().unwrap_or_default();
        let info = json!({ "name": about("title"), "version": about("version") }).into();
        let (routes, tools) = (Routes::of(document), tools.into_iter().collect());
        Ok(Api { endpoint, operations, routes, tools, skipped, info, events: Events::default() })
    }

    /// The operations that are not tools.
    pub fn skipped(&self) -> &[Skipped] {
        &self.skipped
    }

    async fn call_tool(&self, call: &Request) -> Outcome {
        let name = call.required("name")?;
        let operation =
            self.operations.get(&*name).ok_or_else(|| Error::invalid_params(format!("there is no tool {name:?}")))?;
        let arguments = call.params.object("arguments").unwrap_or_default();
        match request::build(operation, &arguments, &self.routes, &self.endpoint) {
            Ok(request) => Ok(response::result(operation, &self.endpoint.send(request).await?, &self.endpoint)),
            Err(why) => Ok(error_result(format_args!("Not sent: {why}. Correct the arguments and call again."))),
        }
    }
}

impl Provider for Api {
    fn call<'a>(&'a self, request: Request, caller: &'a Caller) -> BoxFuture<'a, Outcome> {
        Box::pin(async move {
            match request.method() {
                method::CALL_TOOL => self.call_tool(&request).await,
                method::LIST_TOOLS => only_page(&request, object! { "tools" => &self.tools }),
                // The list never changes, and saying that a change would be announced keeps clients from polling.
                method::DISCOVER => Ok(object! {
                    "capabilities" => json!({ "tools": { "listChanged": true } }),
                    "_meta" => object! { meta::SERVER_INFO => &self.info, SKIPPED => json!(self.skipped) },
                }),
                method::LISTEN => self.events.listen(Filter::of(&request)?, caller).await,
                method::ROOTS_CHANGED => Ok(Object::new()),
                other => Err(Error::method_not_found(other)),
            }
        })
    }
}
