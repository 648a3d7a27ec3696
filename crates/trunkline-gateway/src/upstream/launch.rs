//! Starting or reaching one server.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use trunkline_mcp::protocol::names::method;
use trunkline_mcp::{
    Caller, Capabilities, ConnectOptions, Connection, Error, Json, Object, Program, Provider, Remote, Request,
    Transport, object,
};

use super::log::ServerLog;
use super::{Process, Upstream, Way, environment};
use crate::sandbox::{self, Plan};
use crate::{Services, Setup};

/// A server that can be called.
pub struct Running {
    pub provider: Arc<dyn Provider>,
    /// `None` for a built-in server.
    pub connection: Option<Arc<Connection>>,
    pub discovery: Object,
    /// The roots that its sandbox was made for.
    pub roots: Vec<PathBuf>,
}

impl Running {
    /// `caller` is the client that the server is started for.
    pub async fn start(
        upstream: &Upstream,
        setup: &Setup,
        services: &Services,
        caller: &Caller,
        roots: &[PathBuf],
    ) -> Result<Running, Error> {
        let way = upstream.way.as_ref().map_err(Error::not_sent)?;
        let transport: Transport = match way {
            Way::Docs(folder) => return Running::built_in(crate::docs::server(folder.clone()).await?, caller).await,
            Way::OpenApi(api) => return Running::built_in(api.load(upstream, setup, services).await?, caller).await,
            Way::Process(process) => {
                program(upstream, process, setup, services, roots).map_err(Error::not_sent)?.into()
            }
            Way::Remote { url, headers, prefers_sse } => {
                let remote =
                    headers.iter().try_fold(Remote::new(url)?, |remote, (name, value)| remote.header(name, value))?;
                let account = crate::login::account(upstream, setup, services, caller.subject())?;
                let remote = account.into_iter().fold(remote, Remote::oauth);
                if *prefers_sse { remote.prefer_sse() } else { remote }.into()
            }
        };
        let mut options = ConnectOptions {
            // A server that has both eras behaves most like itself in the client's own.
            era: caller.revision().era(),
            capabilities: crate::model::capabilities(caller.capabilities(), upstream, setup),
            owner: Some(caller.peer().clone()),
            start_time: Duration::from_secs(upstream.start_seconds(&setup.settings)),
            limits: setup.settings.limits(),
            ..ConnectOptions::default()
        };
        if upstream.entry.shared {
            // Servers keep roots, so a shared one is offered none: it would apply one client's to all.
            let both = object! { "form" => Json::EMPTY_OBJECT, "url" => Json::EMPTY_OBJECT };
            options.capabilities =
                Capabilities(object! { "elicitation" => both, "sampling" => Json::EMPTY_OBJECT }.into());
            options.owner = None;
        } else if let Some(info) = caller.client_info() {
            options.client_info = serde_json::json!(info).into();
        }
        let connection = Arc::new(Connection::open(&transport, &options).await?);
        Ok(Running {
            discovery: connection.discovery().clone(),
            provider: crate::model::lend(connection.clone(), upstream, setup),
            connection: Some(connection),
            roots: roots.to_vec(),
        })
    }

    async fn built_in(provider: impl Provider, caller: &Caller) -> Result<Running, Error> {
        let discovery = provider.call(Request::new(method::DISCOVER, Object::new()), caller).await?;
        Ok(Running { provider: Arc::new(provider), connection: None, discovery, roots: Vec::new() })
    }

    pub fn is_closed(&self) -> bool {
        self.connection.as_ref().is_some_and(|connection| connection.is_closed())
    }

    pub async fn closed(&self) -> Error {
        match &self.connection {
            Some(connection) => connection.closed().await,
            None => std::future::pending().await,
        }
    }

    pub async fn close(&self) {
        if let Some(connection) = &self.connection {
            connection.close().await;
        }
    }
}

fn program(
    upstream: &Upstream,
    process: &Process,
    setup: &Setup,
    services: &Services,
    roots: &[PathBuf],
) -> Result<Program, String> {
    let mut variables = environment::for_process(upstream, process, setup);
    let program = match &process.sandbox {
        None => Program::new(&process.command),
        Some(allowed) => {
            sandbox::check_support(allowed.network)?;
            let allowed = Plan { write: [&allowed.write[..], roots].concat(), ..allowed.clone() };
            let plan = sandbox::plan(&allowed, process, &upstream.label, &services.home, &mut variables)
                .map_err(|error| error.to_string())?;
            let this = services.program.as_ref().ok_or("a sandbox needs the trunkline program")?;
            let label = shell_words::join([&process.command].into_iter().chain(&process.args));
            let words = [sandbox::COMMAND, &serde_json::json!(plan).to_string(), "--", &process.command];
            Program::new(this).args(words).label(format!("{label} (sandboxed)"))
        }
    };
    let (log, watchdog) =
        (ServerLog::open(&services.home, &upstream.label, setup.secrets.clone()), services.watchdog.clone());
    let program = program.args(&process.args).env_clear().envs(variables).current_dir(&process.folder);
    Ok(program.on_stderr(move |line| log.write(line)).on_start(move |group| watchdog.watch(group)))
}
