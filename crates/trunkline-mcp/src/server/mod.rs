//! Servers made of functions.

mod context;
mod failure;
#[doc(hidden)]
pub mod macro_support;
mod output;
mod part;
mod questions;
mod registry;
mod round;
mod schema;
mod skills;

use std::io;
use std::sync::Arc;

use parking_lot::RwLock;
use trunkline_protocol::names::{extension, meta, method};
use trunkline_protocol::types::{Event, Filter, Implementation};

pub use self::context::{Context, Provided, State};
pub use self::failure::Failure;
pub use self::output::{PromptOutput, ResourceOutput, ToolOutput};
pub use self::part::{Definition, Part};
pub use self::questions::Question;
use self::registry::Registry;
pub use self::round::{NeedInput, Round};
pub use self::schema::schema_of;
pub(crate) use self::skills::front_matter;
use crate::{
    BoxFuture, Caller, Capabilities, Error, Events, HttpEndpoint, Json, Limits, Object, Outcome, Provider, Request,
    Seal, object,
};

/// An MCP server: tools, resources and prompts, for clients of every revision. Clones are handles to the same
/// server, so one can be kept to change it while it runs.
#[derive(Clone)]
pub struct Server(Arc<Inner>);

struct Inner {
    registry: RwLock<Registry>,
    settings: RwLock<Settings>,
    events: Events,
}

struct Settings {
    info: Implementation,
    instructions: Option<String>,
    state: http::Extensions,
    seal: Arc<Seal>,
    limits: Limits,
    skills: Option<Arc<skills::Skills>>,
}

impl Server {
    /// A server that offers nothing yet.
    pub fn new(name: impl Into<String>, version: impl Into<String>) -> Server {
        let settings = Settings {
            info: Implementation::new(name, version),
            instructions: None,
            state: http::Extensions::new(),
            seal: Arc::new(Seal::new(crate::random::<32>())),
            limits: Limits::default(),
            skills: None,
        };
        Server(Arc::new(Inner {
            registry: RwLock::default(),
            settings: RwLock::new(settings),
            events: Events::default(),
        }))
    }

    fn set(self, change: impl FnOnce(&mut Settings)) -> Server {
        change(&mut self.0.settings.write());
        self
    }

    /// Offers a function that has one of this crate's attributes.
    pub fn with<D: Definition>(self) -> Server {
        self.add(D::part());
        self
    }

    /// Tells the model how to use the server as a whole.
    pub fn instructions(self, instructions: impl Into<String>) -> Server {
        self.set(|settings| settings.instructions = Some(instructions.into()))
    }

    /// Shares a value with each handler that takes a [`State`] of its type.
    pub fn state<T: Send + Sync + 'static>(self, value: T) -> Server {
        self.set(|settings| drop(settings.state.insert(State(Arc::new(value)))))
    }

    /// Seals each [`Round`]'s state with this secret of 32 random bytes or more, so that any replica that has it can
    /// go on with a call. Without one, only this process can.
    pub fn secret(self, secret: impl AsRef<[u8]>) -> Server {
        self.set(|settings| settings.seal = Arc::new(Seal::new(secret)))
    }

    /// Replaces the default limits.
    pub fn limits(self, limits: Limits) -> Server {
        self.set(|settings| settings.limits = limits)
    }

    /// Offers the skills under `folder`: each folder that has a `SKILL.md`. They are read now, so what is served
    /// always matches its manifest. The error names the skill at fault.
    pub fn skills(self, folder: impl AsRef<std::path::Path>) -> io::Result<Server> {
        let skills = Arc::new(skills::Skills::read(folder.as_ref())?);
        Ok(self.set(|settings| settings.skills = Some(skills)))
    }

    /// Offers something more, in place of anything of the same name, and tells the clients.
    pub fn add(&self, part: Part) {
        let event = self.0.registry.write().add(part);
        event.inspect(|event| self.0.events.emit(event));
    }

    /// Withdraws the tool or prompt with this name, or the resource or template with this URI, and tells the
    /// clients. Gives `false` if there was none.
    pub fn remove(&self, name: &str) -> bool {
        let events = self.0.registry.write().remove(name);
        events.iter().for_each(|event| self.0.events.emit(event));
        !events.is_empty()
    }

    /// Tells those who have subscribed to a resource that it has changed.
    pub fn resource_updated(&self, uri: impl Into<String>) {
        self.0.events.emit(&Event::ResourceUpdated(uri.into()));
    }

    /// Serves the client on stdin and stdout, until stdin ends. Write logs to stderr only.
    pub async fn serve_stdio(self) -> io::Result<()> {
        let limits = self.0.settings.read().limits;
        crate::serve_stdio(self, limits).await
    }

    /// Serves at `http://ADDRESS/mcp`, with no authentication. For more, see [`Server::into_http`].
    pub async fn serve_http(self, address: impl tokio::net::ToSocketAddrs) -> io::Result<()> {
        self.into_http().serve(address).await
    }

    /// The server as an HTTP endpoint, to configure or to mount in an axum router.
    pub fn into_http(self) -> HttpEndpoint {
        let limits = self.0.settings.read().limits;
        HttpEndpoint::with_limits(self, limits)
    }

    fn discovery(&self) -> Object {
        let settings = self.0.settings.read();
        let extensions = object! { extension::TASKS => Json::EMPTY_OBJECT }
            .with_some(extension::APPS, self.0.registry.read().has_apps().then_some(Json::EMPTY_OBJECT))
            .with_some(extension::SKILLS, settings.skills.as_ref().map(|_| object! { "directoryRead" => true }));
        let Capabilities(capabilities) = Capabilities::of_changing_server(extensions);
        object! { "capabilities" => capabilities, "_meta" => object! { meta::SERVER_INFO => serde_json::json!(settings.info) } }
            .with_some("instructions", settings.instructions.as_deref())
    }

    async fn answer(&self, request: Request, caller: &Caller) -> Outcome {
        let name = request.method();
        if name != method::CALL_TOOL {
            let skills = self.0.settings.read().skills.clone();
            if let Some(outcome) = skills.as_ref().and_then(|skills| skills.answer(&request)) {
                return outcome;
            }
            match name {
                method::DISCOVER => return Ok(self.discovery()),
                method::LISTEN => return self.0.events.listen(Filter::of(&request)?, caller).await,
                _ if name.ends_with("/list") => {
                    return self.0.registry.read().list(
                        &request,
                        caller,
                        skills.iter().flat_map(|skills| skills.resources()),
                    );
                }
                _ => {}
            }
        }
        let Some((handler, arguments)) = self.0.registry.read().route(&request, caller)? else {
            return Ok(output::completion(Vec::new()));
        };
        let is_tool = name == method::CALL_TOOL;
        match handler(Context::new(self.clone(), caller.clone(), request, arguments)?).await {
            Ok(result) => Ok(result),
            Err(failure) => failure.into_outcome(is_tool),
        }
    }

    fn seal(&self) -> Arc<Seal> {
        self.0.settings.read().seal.clone()
    }

    fn shared<T: Send + Sync + 'static>(&self) -> Result<State<T>, Error> {
        self.0.settings.read().state.get().cloned().ok_or_else(|| {
            let name = std::any::type_name::<T>();
            Error::internal(format!(
                "the server has no state of type {name}; its author must pass one to Server::state"
            ))
        })
    }
}

impl Provider for Server {
    fn call<'a>(&'a self, request: Request, caller: &'a Caller) -> BoxFuture<'a, Outcome> {
        Box::pin(self.answer(request, caller))
    }
}
