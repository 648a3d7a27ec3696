//! What differs from one app to the next.

use std::time::Duration;

use trunkline_mcp::functions::Rules;

#[derive(Debug)]
pub struct App {
    /// What `--app` takes.
    pub name: &'static str,
    /// How its `clientInfo.name` begins, in lower case.
    introductions: &'static [&'static str],
    /// Whether it keeps a long list of tools out of the model's context by itself.
    pub searches_tools: bool,
    /// The most tools that it accepts.
    pub max_tools: usize,
    /// The longest result that it gives the model whole.
    pub max_result_chars: usize,
    /// What it, or the provider behind it, refuses in a schema.
    pub schema_rules: Rules,
    /// How long it waits for a call, in seconds.
    patience: Option<u64>,
}

const ANY: usize = usize::MAX;
/// What is assumed where a limit is unknown.
pub const USUAL_RESULT_CHARS: usize = 100_000;
const USUAL_PATIENCE: u64 = 60;

macro_rules! apps {
    ($($name:literal $introductions:tt $searches:literal $tools:tt $chars:tt $rules:ident $patience:expr;)*) => {
        &[$(App {
            name: $name,
            introductions: &$introductions,
            searches_tools: $searches,
            max_tools: $tools,
            max_result_chars: $chars,
            schema_rules: Rules::$rules,
            patience: $patience,
        }),*]
    };
}

pub const APPS: &[App] = apps! {
    "claude-desktop" ["claude-ai", "claude-desktop"]  false ANY USUAL_RESULT_CHARS ANTHROPIC Some(60);
    "claude-code"    ["claude-code"]                  true  ANY 50_000             ANTHROPIC None;
    "cursor"         ["cursor"]                       true  ANY USUAL_RESULT_CHARS ANY_MODEL Some(USUAL_PATIENCE);
    "vscode"         ["visual studio code", "vscode"] true  128 8_000              ANY_MODEL None;
    "windsurf"       ["windsurf", "devin"]            false 100 USUAL_RESULT_CHARS ANY_MODEL Some(USUAL_PATIENCE);
    "codex"          ["codex"]                        true  ANY 30_000             ANY_MODEL Some(300);
    "cline"          ["cline"]                        false ANY 8_000              ANY_MODEL Some(60);
    "gemini-cli"     ["gemini-cli"]                   false 512 40_000             ANY_MODEL Some(600);
    "zed"            ["zed"]                          false ANY USUAL_RESULT_CHARS ANY_MODEL Some(60);
    "cherry-studio"  ["cherry studio", "cherry-studio"] false ANY USUAL_RESULT_CHARS ANY_MODEL Some(60);
    "opencode"       ["opencode"]                     false ANY 50_000             ANY_MODEL Some(60);
};

impl App {
    pub fn named(name: &str) -> Option<&'static App> {
        APPS.iter().find(|app| app.name == name)
    }

    /// The app that a client says it is. Good for choosing sizes and formats, and never for permissions.
    pub fn introduced_as(agent: &str) -> Option<&'static App> {
        let agent = agent.to_lowercase();
        let begins_with =
            |start: &&str| agent.strip_prefix(start).is_some_and(|rest| !rest.starts_with(char::is_alphanumeric));
        APPS.iter().find(|app| app.introductions.iter().any(begins_with))
    }

    /// When a call should stop keeping the app waiting: a little before it would give up.
    pub fn long_call(app: Option<&App>) -> Option<Duration> {
        app.map_or(Some(USUAL_PATIENCE), |app| app.patience).map(|seconds| Duration::from_secs(seconds - 10))
    }
}
