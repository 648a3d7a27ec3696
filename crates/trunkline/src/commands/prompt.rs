use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use trunkline_mcp::protocol::names::method;
use trunkline_mcp::{Object, object};

use super::content;
use crate::session::{self, BareServer, Global};
use crate::terminal;

/// Show a prompt, filled in
#[derive(Args)]
#[command(after_help = "Example:\n  trunkline prompt docs__analyse name=configuration")]
pub struct Prompt {
    /// The prompt, then its arguments as KEY=VALUE
    #[arg(required = true, value_name = "NAME [KEY=VALUE]")]
    words: Vec<String>,
    #[command(flatten)]
    bare: BareServer,
}

impl Prompt {
    pub async fn run(mut self, global: &Global) -> Result<ExitCode> {
        self.bare.take_url(&mut self.words);
        let (name, pairs) = session::name_and_pairs(&self.words)?;
        let params = object! { "name" => name, "arguments" => pairs.into_iter().collect::<Object>() };
        let show = async |local: &_| {
            let result = session::request(local, method::GET_PROMPT, params, name).await?;
            if global.json {
                terminal::print(&result)?;
            }
            for message in result.objects("messages").iter().filter(|_| !global.json) {
                let (role, block) =
                    (message.str("role").unwrap_or_default(), message.object("content").unwrap_or_default());
                terminal::print(format_args!("{role}: {}\n\n", content::describe(&block).trim_end()))?;
            }
            Ok(ExitCode::SUCCESS)
        };
        global.as_client(&self.bare, show).await
    }
}
