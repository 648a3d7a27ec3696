//! A model's jq filter may loop or grow without end, so it runs in a process of its own, with nothing to reach.

use std::io::{self, Read, Write};
use std::process::Stdio;
use std::time::Duration;

use jaq_core::load::{Arena, File, Loader};
use jaq_core::{Compiler, Ctx, Vars, data};
use jaq_json::Val;
use tokio::io::AsyncWriteExt;

use crate::client::Client;

/// The hidden command under which the program calls [`run_here`].
pub const COMMAND: &str = "jq";
const TIME: Duration = Duration::from_secs(20);
const MEMORY_BYTES: u64 = 2 << 30;
const OUTPUT_BYTES: usize = 64 << 20;
/// The usual ways to make rows short, which jaq's own library leaves out.
const ROW_FORMATS: &str = r#"
    def @csv: map(if type == "string" then "\"" + (split("\"") | join("\"\"")) + "\"" elif . == null then "" else tostring end) | join(",");
    def @tsv: map(if . == null then "" else tostring | split("\\") | join("\\\\") | split("\t") | join("\\t") | split("\n") | join("\\n") end) | join("\t");
"#;

pub async fn run_apart(filter: &str, input: String, client: &Client) -> Result<String, String> {
    let mut command =
        tokio::process::Command::new(client.services.program.as_ref().ok_or("jq needs the trunkline program")?);
    command.args([COMMAND, "--", filter]).env_clear().kill_on_drop(true);
    let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = spawned.map_err(|error| format!("jq cannot start: {error}"))?;
    let mut stdin = child.stdin.take().expect("it was piped");
    let running =
        async { tokio::join!(async move { stdin.write_all(input.as_bytes()).await }, child.wait_with_output()).1 };
    let too_slow = |_| format!("The jq filter did not finish within {TIME:?}. Try a simpler one.");
    let output = tokio::time::timeout(TIME, running).await.map_err(too_slow)?.map_err(|error| error.to_string())?;
    match output.status.code() {
        Some(0) if output.stdout.is_empty() => Ok("The filter gave no output.".to_owned()),
        Some(0) => Ok(String::from_utf8_lossy(output.stdout.trim_ascii_end()).into_owned()),
        Some(_) => Err(String::from_utf8_lossy(&output.stderr).trim().chars().take(1000).collect()),
        None => Err("The jq filter ran out of memory or stack. Try a simpler one.".to_owned()),
    }
}

/// Filters each JSON value on stdin to stdout.
pub fn run_here(filter: &str) -> Result<(), String> {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, setrlimit};
        for (resource, most) in [(Resource::As, MEMORY_BYTES), (Resource::Cpu, TIME.as_secs()), (Resource::Core, 0)] {
            let _ = setrlimit(resource, Rlimit { current: Some(most), maximum: Some(most) });
        }
    }
    let code = format!("{ROW_FORMATS}{filter}");
    let (arena, program) = (Arena::default(), File { code: code.as_str(), path: () });
    let loader = Loader::new(jaq_core::defs().chain(jaq_std::defs()).chain(jaq_json::defs()));
    let modules = loader
        .load(&arena, program)
        .map_err(|_| "The filter is not valid jq. Check its brackets, quotes and pipes.")?;
    let compiler = Compiler::default().with_funs(jaq_core::funs().chain(jaq_std::funs()).chain(jaq_json::funs()));
    let filter = compiler.compile(modules).map_err(|faults| {
        let names: Vec<_> = faults.into_iter().flat_map(|(_, undefined)| undefined).map(|(name, _)| name).collect();
        format!("The jq filter uses {}, which is not defined.", names.join(", "))
    })?;
    let (mut input, mut output) = (Vec::new(), Vec::new());
    io::stdin().read_to_end(&mut input).map_err(|error| error.to_string())?;
    for value in jaq_json::read::parse_many(&input) {
        let value = value.map_err(|_| "This result is not JSON, so jq cannot read it. Use grep or offset.")?;
        for filtered in filter.id.run((Ctx::<data::JustLut<Val>>::new(&filter.lut, Vars::new([])), value)) {
            let filtered = filtered.map_err(|stop| {
                stop.get_err()
                    .map_or("The jq filter halted.".to_owned(), |error| format!("The jq filter failed: {error}"))
            })?;
            let _ = writeln!(output, "{filtered}");
            if output.len() > OUTPUT_BYTES {
                return Err(format!("The jq filter gave over {OUTPUT_BYTES} bytes. Select less."));
            }
        }
    }
    io::stdout().write_all(&output).map_err(|error| error.to_string())
}
