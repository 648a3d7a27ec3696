//! What the person types: a message, or a command that begins with `/`.

use anyhow::Result;
use trunkline_mcp::Object;
use trunkline_mcp::types::{Content, Role};

use super::Host;
use crate::{Misuse, session, terminal};

const HELP: [(&str, &str); 8] = [
    ("/attach URI", "Give the model a resource with your next message"),
    ("/PROMPT [KEY=VALUE…]", "Run a server's prompt"),
    ("/resources", "List the resources"),
    ("/prompts", "List the prompts"),
    ("/tools", "List the tools that the model is given"),
    ("/tokens", "Count the tokens used so far"),
    ("/clear", "Start a new conversation"),
    ("/quit, /exit", "End"),
];

impl Host {
    pub(super) async fn take(&mut self, line: &str) -> Result<()> {
        let (first, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        match first {
            "" => {}
            "/help" => show(HELP.map(|(command, about)| (command.to_owned(), Some(about.to_owned()))))?,
            "/attach" if rest.is_empty() => Err(Misuse("give a URI; /resources lists them".to_owned()))?,
            "/attach" => self.attach(rest.trim()).await?,
            "/resources" => show(self.client.resources().await?.into_iter().map(|it| (it.uri, it.description)))?,
            "/tools" => show(self.client.tools().await?.into_iter().map(|it| (it.name, it.description)))?,
            "/prompts" => show(self.client.prompts().await?.into_iter().map(|prompt| {
                let arguments: String = prompt.arguments.iter().flat_map(|it| [" ", &it.name, "=…"]).collect();
                (format!("/{}{arguments}", prompt.name), prompt.description)
            }))?,
            "/tokens" => terminal::print(super::turn::tokens(self.meter.total()))?,
            "/clear" => self.conversation.clear(),
            // A path such as /etc/hosts is no command.
            _ if first.rfind('/') == Some(0) => self.run_prompt(&line[1..]).await?,
            _ => {
                self.conversation.say(Role::User, &Content::text(line));
                self.turn().await?;
            }
        }
        Ok(())
    }

    pub(super) async fn attach(&mut self, uri: &str) -> Result<()> {
        let contents =
            self.client.read(uri).await.map_err(|error| Misuse(format!("{uri} is not attached: {error}")))?;
        contents.into_iter().for_each(|part| self.conversation.say(Role::User, &Content::resource(part)));
        terminal::note(format_args!("Attached {uri}"));
        Ok(())
    }

    async fn run_prompt(&mut self, line: &str) -> Result<()> {
        let words = shell_words::split(line).map_err(|error| Misuse(format!("the command cannot be read: {error}")))?;
        let (name, pairs) = session::name_and_pairs(&words)?;
        let prompt = self.client.prompt(name, pairs.into_iter().collect::<Object>()).await;
        let prompt = prompt.map_err(|error| Misuse(format!("{error}\n/help and /prompts list the commands.")))?;
        prompt.messages.iter().for_each(|message| self.conversation.say(message.role, &message.content));
        // A prompt that ends with the model's words waits for the person's.
        if prompt.messages.last().is_some_and(|last| last.role == Role::User) { self.turn().await } else { Ok(()) }
    }
}

fn show(rows: impl IntoIterator<Item = (String, Option<String>)>) -> std::io::Result<()> {
    let rows: Vec<_> = rows.into_iter().map(|(name, about)| vec![name, about.unwrap_or_default()]).collect();
    if rows.is_empty() { terminal::print("There are none.") } else { terminal::print_table(0, &rows) }
}
