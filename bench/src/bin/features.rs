//! How long each feature keeps its user waiting: `features GATEWAY CATALOGS`, with the real catalogs behind it.

use std::{
    env,
    path::Path,
    process::{Command, Stdio},
    time::{Instant, SystemTime, UNIX_EPOCH},
};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use trunkline_bench::catalogs::{self, Configured};
use trunkline_mcp::{Client, Object, Remote};

const RUNS: usize = 15;

/// Prints the median time of `work`, whose output must hold `expected`.
async fn time(name: &str, expected: &str, mut work: impl AsyncFnMut() -> Result<String>) -> Result<()> {
    let mut times = Vec::new();
    for _ in 0..RUNS {
        let start = Instant::now();
        let output = work().await.context(name.to_owned())?;
        times.push(start.elapsed());
        ensure!(output.contains(expected), "{name} gave {output:.300}");
    }
    times.sort();
    println!("| {name} | {:.1?} |", times[RUNS / 2]);
    Ok(())
}

async fn over_stdio(client: &Client) -> Result<()> {
    let call = async |tool, arguments| Ok(client.call(tool, arguments).await?.text());
    let issues = json!({ "name": "github__list_issues", "arguments": { "owner": "o", "repo": "r" } });
    let handle = call("call_read_tool", issues.clone()).await?;
    let handle = handle.split('"').find(|word| word.starts_with("res_")).context("the result has a handle")?;
    let file = json!({ "name": "filesystem__read_text_file", "arguments": { "path": "/a" } });
    let script = "let n = 0; for (let i = 0; i < 100; i++) n += (await tools.filesystem__read_text_file({path: '/a'})).length; return n";
    let cases = [
        ("`search_tools`", "search_tools", json!({ "query": "open a pull request" }), "pull_request"),
        ("`call_read_tool`", "call_read_tool", file, "train"),
        ("`call_read_tool`, storing 50 kB", "call_read_tool", issues, "Shortened"),
        ("`read_result`, a page", "read_result", json!({ "handle": handle, "offset": 9000 }), "Read on"),
        ("`read_result`, grep", "read_result", json!({ "handle": handle, "grep": ":99," }), "@"),
        ("`read_result`, jq", "read_result", json!({ "handle": handle, "jq": "length" }), "100"),
        ("`run_script`, no call", "run_script", json!({ "code": "return 6 * 7" }), "42"),
        ("`run_script`, 100 calls", "run_script", json!({ "code": script }), "40000"),
    ];
    for (name, tool, arguments, expected) in cases {
        time(name, expected, async || call(tool, arguments.clone()).await).await?;
    }
    Ok(())
}

/// The requests that the console's pages wait for.
async fn in_the_console(gateway: &str, home: &Path) -> Result<()> {
    let mut console = tokio::process::Command::new(gateway);
    console.args(["console", "--json", "--port", "0"]).env("TRUNKLINE_HOME", home).stdout(Stdio::piped());
    let mut console = console.kill_on_drop(true).spawn()?;
    let mut lines = BufReader::new(console.stdout.take().context("a pipe")?).lines();
    let link: Value = serde_json::from_str(&lines.next_line().await?.context("the console's link")?)?;
    let (page, token) = link["url"].as_str().and_then(|url| url.split_once("#token=")).context("a token")?;
    let remote = Remote::new(&format!("{page}mcp"))?.header("authorization", &format!("Bearer {token}"))?;
    let client = Client::connect(remote).await?;

    let hour = 3_600_000;
    let since = SystemTime::now().duration_since(UNIX_EPOCH)?.as_millis() as u64 - hour;
    let cases = [
        ("Console, Servers", "console/servers", json!({}), "github"),
        ("Console, Catalog", "console/catalog", json!({}), "github__get_me"),
        ("Console, a search", "console/search", json!({ "query": "open a pull request" }), "pull_request"),
        (
            "Console, Activity",
            "console/activity",
            json!({ "since": since, "step": hour, "periods": 2, "limit": 100 }),
            "read_text_file",
        ),
    ];
    for (name, method, params, expected) in cases {
        let request = async || Ok(client.request(method, Object::of(&params)?).await?.to_string());
        time(name, expected, request).await?;
    }
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let [gateway, folder] = &env::args().skip(1).collect::<Vec<_>>()[..] else {
        bail!("usage: features GATEWAY CATALOGS")
    };
    if gateway == catalogs::SERVE {
        return catalogs::serve(folder).await;
    }
    let configured = Configured::new(gateway, Path::new(folder), &[], json!({ "maxResultChars": 10_000 }))?;
    println!("| Feature | Median time |\n|---|--:|");
    over_stdio(&configured.connect().await?).await?;
    time("`serve`, from its start to the tool list", "search_tools", async || {
        Ok(configured.connect().await?.tools().await?.remove(0).name)
    })
    .await?;
    let commands: [(&[&str], &str); 7] = [
        (&["--version"], "trunkline"),
        (&["list"], "github__get_me"),
        (&["list", "--tokens"], "Deferring saves"),
        (&["search", "pull request"], "pull_request"),
        (&["call", "filesystem__read_text_file", "path=/a"], "train"),
        (&["review"], "Nothing waits"),
        (&["audit", "--verify"], "intact"),
    ];
    for (words, expected) in commands {
        let run = async || {
            Ok(String::from_utf8(
                Command::new(gateway).args(words).env("TRUNKLINE_HOME", configured.home.path()).output()?.stdout,
            )?)
        };
        time(&format!("`trunkline {}`", words.join(" ")), expected, run).await?;
    }
    in_the_console(gateway, configured.home.path()).await
}
