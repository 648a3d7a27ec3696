use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{Seek, Write};
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;
use trunkline_mcp::{Client, ClientBuilder, Program};

use super::mock::merged;
use super::{Listening, Mock, Run};

const TRUNKLINE: &str = env!("CARGO_BIN_EXE_trunkline");
/// What `TRUNKLINE_TOKEN` is set to.
pub const TOKEN: &str = "a-token-that-only-tests-use";

/// A scratch folder, which is the working folder and holds both homes. Processes see none of the tester's variables
/// but those that the platform needs to run a program.
pub struct Workspace {
    folder: TempDir,
    variables: BTreeMap<&'static str, OsString>,
}

impl Workspace {
    pub fn new() -> Workspace {
        let needed = ["PATH", "SystemRoot", "LLVM_PROFILE_FILE"];
        let variables = needed.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))).collect();
        let workspace = Workspace { folder: tempfile::tempdir().unwrap(), variables };
        let [home, own, mocks] = ["home", "trunkline", "mocks"].map(|name| workspace.path(name));
        [&home, &own, &mocks].into_iter().for_each(|folder| std::fs::create_dir(folder).unwrap());
        workspace
            .env("HOME", &home)
            .env("USERPROFILE", &home)
            .env("TRUNKLINE_HOME", own)
            .env("TRUNKLINE_OFFLINE", "1")
            .env("TRUNKLINE_TOKEN", TOKEN)
    }

    /// A workspace whose only server is a mock named `mock`, with the tools `mock__look` and `mock__write`.
    pub fn with_mock() -> (Workspace, Mock) {
        let workspace = Workspace::new();
        let mock = workspace.mock("mock");
        workspace.configure(json!({ "mock": mock.entry() }));
        (workspace, mock)
    }

    /// Sets a variable for each `trunkline` that starts from now on.
    pub fn env(mut self, name: &'static str, value: impl Into<OsString>) -> Workspace {
        self.variables.insert(name, value.into());
        self
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.folder.path().join(relative)
    }

    pub fn write(&self, relative: &str, contents: impl AsRef<[u8]>) {
        let path = self.path(relative);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, contents).unwrap();
    }

    /// A server with the read-only tool `look` and the tool `write`. It is in no configuration yet.
    pub fn mock(&self, name: &str) -> Mock {
        Mock::new(self.path(&format!("mocks/{name}.json")))
    }

    /// Writes the person's configuration, with these `mcpServers` and full discovery.
    pub fn configure(&self, servers: Value) {
        self.configure_with(servers, json!({}));
    }

    /// The same, with more settings under `trunkline`.
    pub fn configure_with(&self, servers: Value, settings: Value) {
        let settings = merged(json!({ "discovery": "full" }), settings);
        self.write("trunkline/config.json", format!("{:#}", json!({ "mcpServers": servers, "trunkline": settings })));
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(TRUNKLINE);
        command.args(arguments).env_clear().envs(&self.variables).current_dir(self.folder.path());
        command
    }

    /// Runs a command to its end, without a terminal.
    pub fn cli(&self, arguments: &[&str]) -> Run {
        self.cli_with_input(arguments, "")
    }

    pub fn cli_with_input(&self, arguments: &[&str], input: impl AsRef<[u8]>) -> Run {
        let mut stdin = tempfile::tempfile().unwrap();
        stdin.write_all(input.as_ref()).and_then(|()| stdin.rewind()).unwrap();
        self.command(arguments).stdin(stdin).output().unwrap().into()
    }

    /// Starts `trunkline serve` for one client.
    pub async fn connect(&self, app: ClientBuilder) -> Client {
        self.connect_with(app, &[]).await
    }

    pub async fn connect_with(&self, app: ClientBuilder, options: &[&str]) -> Client {
        let program = Program::new(TRUNKLINE).args(["serve"]).args(options).env_clear().envs(self.variables.clone());
        app.connect(program.current_dir(self.folder.path()).on_stderr(|line| eprintln!("{line}"))).await.unwrap()
    }

    /// Starts `trunkline serve --http` on a free port.
    pub fn serve_http(&self, options: &[&str]) -> Listening {
        Listening::start(self.command(&["serve", "--http", "127.0.0.1:0"]).args(options))
    }
}
