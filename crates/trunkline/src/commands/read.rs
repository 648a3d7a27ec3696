use std::io::{IsTerminal, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use trunkline_gateway::Local;
use trunkline_mcp::object;
use trunkline_mcp::protocol::names::method;
use trunkline_mcp::types::ResourceContents;

use super::content;
use crate::session::{self, BareServer, Global};
use crate::{Misuse, terminal};

/// Read a resource. Into a file or pipe go its exact bytes
#[derive(Args)]
#[command(after_help = "Examples:\n  trunkline read docs://configuration\n  trunkline read photos://cat.png > cat.png")]
pub struct Read {
    /// The resource's URI
    #[arg(required = true, value_name = "URI", num_args = 1..=2)]
    words: Vec<String>,
    #[command(flatten)]
    bare: BareServer,
}

impl Read {
    pub async fn run(mut self, global: &Global) -> Result<ExitCode> {
        if self.words.len() > 1 {
            self.bare.take_url(&mut self.words);
        }
        let [uri] = &self.words[..] else { return Err(Misuse("give one URI to read".to_owned()).into()) };
        let read = async |local: &Local| {
            let result = session::request(local, method::READ_RESOURCE, object! { "uri" => uri.as_str() }, uri).await;
            let result = result.map_err(|error| with_nearest(error, local, uri))?;
            if global.json {
                terminal::print(&result)?;
                return Ok(ExitCode::SUCCESS);
            }
            let parts = result.objects("contents");
            let only = parts.first().filter(|_| parts.len() == 1 && !std::io::stdout().is_terminal());
            match only.and_then(|only| only.parse::<ResourceContents>().ok()?.bytes()) {
                Some(bytes) => std::io::stdout().write_all(&bytes).and_then(|()| std::io::stdout().flush())?,
                None => parts.iter().try_for_each(|part| terminal::print(content::describe(part)))?,
            }
            Ok(ExitCode::SUCCESS)
        };
        global.as_client(&self.bare, read).await
    }
}

/// Adds the listed URI that an unlisted one may have been meant for.
fn with_nearest(error: anyhow::Error, local: &Local, uri: &str) -> anyhow::Error {
    // A shared scheme would make any two short URIs alike.
    fn path(uri: &str) -> &str {
        uri.split_once("://").map_or(uri, |(_, path)| path)
    }
    let view = &*local.state().view();
    let of_server =
        |server| view.permitted(server, |offer| &offer.resources).map(move |(uri, _)| view.outward(server, uri));
    let listed: Vec<String> = (0..view.servers.len()).flat_map(of_server).collect();
    let near = trunkline_gateway::nearest(path(uri), listed.iter().map(|it| path(it)), 1);
    match listed.iter().find(|it| near.contains(&path(it))).filter(|near| *near != uri && !view.lists(uri)) {
        Some(near) if error.is::<Misuse>() => Misuse(format!("{error}\nDid you mean {near}?")).into(),
        _ => error,
    }
}
