//! From one message to the model's answer, through as many calls as it takes.

use std::io::{self, IsTerminal, Write};

use anyhow::{Result, anyhow, bail};
use futures_util::{StreamExt, stream};
use serde_json::json;
use trunkline_gateway::text::harmless;
use trunkline_mcp::functions::Call;
use trunkline_model::{Reply, Usage};

use super::Host;
use super::toolbox::{Toolbox, failure};
use crate::terminal::{self, progress::Bar};

const CALLS_AT_ONCE: usize = 8;

pub fn tokens(Usage { input, output }: Usage) -> String {
    format!("{input} tokens in, {output} out")
}

impl Host {
    pub(super) async fn turn(&mut self) -> Result<()> {
        let before = self.meter.total();
        for step in 1..=self.max_steps {
            // Servers may change their tools at any time.
            let toolbox = Toolbox::of(&self.client, self.model.format()).await?;
            let reply = self.reply(&toolbox).await?;
            if reply.calls.is_empty() {
                return Ok(self.conclude(&reply, step, before)?);
            } else if step < self.max_steps {
                self.run_calls(&toolbox, &reply.calls).await;
            } else {
                let refusal = failure("Not run: the limit of steps for one message is reached.");
                (0..reply.calls.len()).for_each(|index| self.conversation.answer(index, &refusal));
            }
        }
        bail!("the model had no answer after {} steps; tell it to go on, or raise --max-steps", self.max_steps)
    }

    async fn reply(&mut self, toolbox: &Toolbox) -> Result<Reply> {
        let (mut waiting, mut is_mid_line, mut written) = (Some(Bar::start(self.model.name())), false, Ok(()));
        let hear = |text: &str| {
            if !self.as_json && !text.is_empty() && written.is_ok() {
                waiting.take();
                (written, is_mid_line) = (print_piece(text), !text.ends_with('\n'));
            }
        };
        let reply = self.model.reply(&mut self.conversation, toolbox.functions(), hear).await;
        written.and_then(|()| print_piece(if is_mid_line { "\n" } else { "" }))?;
        let reply = reply.map_err(|why| anyhow!(why))?;
        self.meter.add(reply.usage);
        Ok(reply)
    }

    /// Each result is noted as it comes, so that an interruption loses none.
    async fn run_calls(&mut self, toolbox: &Toolbox, calls: &[Call]) {
        let client = &self.client;
        terminal::form::set_occasion(&calls.iter().map(|call| toolbox.label(call)).collect::<Vec<_>>().join(" and "));
        let running = calls.iter().enumerate().map(async |(index, call)| (index, toolbox.run(client, call).await));
        let mut results = stream::iter(running).buffer_unordered(CALLS_AT_ONCE);
        while let Some((index, result)) = results.next().await {
            self.conversation.answer(index, &result);
        }
    }

    fn conclude(&self, reply: &Reply, steps: u32, before: Usage) -> io::Result<()> {
        let total = self.meter.total();
        let (input, output) = (total.input - before.input, total.output - before.output);
        if reply.is_cut_off {
            terminal::note("The answer was cut off at the model's limit of tokens.");
        }
        if self.as_json {
            let text = &reply.text;
            return terminal::print(
                json!({ "text": text, "steps": steps, "inputTokens": input, "outputTokens": output }),
            );
        }
        terminal::note(format_args!("({})", tokens(Usage { input, output })));
        Ok(())
    }
}

fn print_piece(text: &str) -> io::Result<()> {
    let mut out = io::stdout().lock();
    let shown = if out.is_terminal() { harmless(text) } else { text.into() };
    out.write_all(shown.as_bytes()).and_then(|()| out.flush())
}
