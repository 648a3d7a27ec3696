//! Lists any server's tools, or calls one: `client [--call TOOL JSON] URL-OR-COMMAND…`.

use std::process::ExitCode;

use trunkline_mcp::{Client, Json, Program};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<ExitCode, Box<dyn std::error::Error>> {
    let words: Vec<String> = std::env::args().skip(1).collect();
    let (call, target) = match &words[..] {
        [flag, tool, arguments, target @ ..] if flag == "--call" => (Some((tool, arguments)), target),
        target => (None, target),
    };
    let client = match target {
        [] => return Err("usage: client [--call TOOL JSON] URL-OR-COMMAND…".into()),
        [url_or_command] => Client::connect(url_or_command).await?,
        [command, arguments @ ..] => Client::connect(Program::new(command).args(arguments)).await?,
    };
    let mut status = ExitCode::SUCCESS;
    if let Some((tool, arguments)) = call {
        let pending = client.call(tool, Json::from_text(arguments.as_str())?);
        let result = pending.on_progress(|step| eprintln!("progress: {}", step.progress)).await?;
        println!("{}", result.text());
        status = ExitCode::from(u8::from(result.is_error));
    } else {
        client.tools().await?.iter().for_each(|tool| println!("{}", tool.name));
    }
    client.close().await;
    Ok(status)
}
