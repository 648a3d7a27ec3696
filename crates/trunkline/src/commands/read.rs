use std::io::{IsTerminal, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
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
        let read = async |local: &_| {
            let result = session::request(local, method::READ_RESOURCE, object! { "uri" => uri.as_str() }, uri).await?;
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
