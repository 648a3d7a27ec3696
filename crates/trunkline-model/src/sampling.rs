//! A server's sampling request, answered by the model.

use genai::chat::ChatOptions;
use trunkline_protocol::Error;
use trunkline_protocol::types::{Sampled, Sampling};

use crate::{Conversation, Model, Usage};

impl Model {
    /// Answers in at most `most_tokens`, or fewer if the server asks. The model sees the server's messages and nothing
    /// else, and has no tools.
    pub async fn sample(&self, request: &Sampling, most_tokens: u32) -> Result<(Sampled, Usage), Error> {
        let mut conversation = Conversation::new(request.system_prompt.clone());
        for message in &request.messages {
            message.content.iter().for_each(|block| conversation.say(message.role, block));
        }
        let stops = request.extra.get("stopSequences").and_then(|stops| stops.as_array()).into_iter().flatten();
        let mut options = ChatOptions::default()
            .with_max_tokens(u32::try_from(request.max_tokens).unwrap_or(u32::MAX).min(most_tokens))
            .with_stop_sequences(stops.filter_map(|stop| Some(stop.as_str()?.to_owned())).collect());
        options.temperature = request.extra.get("temperature").and_then(|temperature| temperature.as_f64());
        let reply = self
            .reply_with(&mut conversation, &[], options, &self.target.origin(), |_| {})
            .await
            .map_err(Error::internal)?;
        let stop_reason = Some(if reply.is_cut_off { "maxTokens" } else { "endTurn" }.to_owned());
        Ok((Sampled { stop_reason, ..Sampled::new(self.name(), reply.text) }, reply.usage))
    }
}
