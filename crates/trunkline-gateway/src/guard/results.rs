//! What happens to an answer on its way back.

use trunkline_mcp::{Caller, Error, Json, Object, Outcome, error_result, rarely};

use super::{Attempt, hooks};
use crate::client::Client;
use crate::config::Moment;
use crate::text::reveal_tags;

impl Attempt<'_> {
    pub(super) async fn after(&self, client: &Client, caller: &Caller, arguments: &Json, outcome: Outcome) -> Outcome {
        let mut result = match outcome {
            Ok(result) => self.inspected(client, result),
            Err(error) => return Err(Error::from(self.inspected(client, error.body().clone())).with_kind(error.kind())),
        };
        for hook in hooks::applying(&client.setup, Moment::After, self.subject()) {
            let event =
                hooks::event(Moment::After, self.subject(), client.name(caller), arguments).with("result", &result);
            result = match rarely(hooks::run(hook, &event, "result", &client.setup)).await {
                Ok(replacement) => replacement.unwrap_or(result),
                // The hook may have been there to take something out.
                Err(why) => {
                    return Ok(error_result(format!(
                        "The call ran, so do not repeat it, but its result is withheld: {why}"
                    )));
                }
            };
        }
        Ok(result)
    }

    fn inspected(&self, client: &Client, mut body: Object) -> Object {
        // With one server there is no other for a credential to be carried to.
        if client.instances.len() > 1 {
            let (mut flow, labels) = (client.flow.lock(), self.tool.labels(self.subject(), &client.setup));
            body.iter().for_each(|(_, value)| flow.note_result(&self.instance.upstream.name, labels, value.text()));
        }
        let revealed: Vec<_> = body
            .iter()
            .filter_map(|(name, value)| reveal_tags(value).map(|value| (name.into_owned(), value)))
            .collect();
        revealed.into_iter().for_each(|(name, value)| body.set(name, value));
        body
    }
}
