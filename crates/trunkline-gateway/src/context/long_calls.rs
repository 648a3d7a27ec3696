//! Calls that take longer than an app will wait.

use std::sync::Arc;
use std::time::Duration;

use trunkline_mcp::protocol::adapt;
use trunkline_mcp::{BoxFuture, Caller, Object, Outcome, error_result, object, text_result};

use super::Budget;
use super::results::{Results, State, new_handle};
use super::shorten::shorten;
use crate::client::Client;

/// Runs a call within a budget: past its time it goes on as a task or behind a handle, and past its size it is stored.
pub async fn within(
    budget: Budget,
    client: &Arc<Client>,
    caller: &Caller,
    mut work: BoxFuture<'static, Outcome>,
) -> Outcome {
    let result = match budget.long_call {
        None => work.await?,
        Some(time) => match tokio::time::timeout(time, &mut work).await {
            Ok(outcome) => outcome?,
            Err(_) if caller.continue_as_task() => work.await?,
            Err(_) => {
                let handle = new_handle();
                match Results::of(client, caller).begin(&handle).await {
                    Ok(()) => return Ok(detach(handle, time, budget, client.clone(), caller.clone(), work)),
                    // With nowhere to keep the result, waiting is all that loses nothing.
                    Err(_) => work.await?,
                }
            }
        },
    };
    Ok(shorten(result, budget.result_chars, None, &Results::of(client, caller)).await)
}

fn detach(
    handle: String,
    time: Duration,
    budget: Budget,
    client: Arc<Client>,
    caller: Caller,
    work: BoxFuture<'static, Outcome>,
) -> Object {
    let answer = unfinished(&handle, &format!("It has taken over {time:?}, and goes on running."));
    client.services.clone().tasks.spawn(async move {
        let results = Results::of(&client, &caller);
        let finishing = async {
            let result = match work.await {
                Ok(result) if adapt::is_complete(&result) => result,
                Ok(_) => error_result(
                    "The server wanted the user's input after the app had stopped waiting, so the call did not finish.",
                ),
                Err(error) => error_result(format!("The call failed: {error} (error {})", error.code())),
            };
            let limit = budget.result_chars.or(client.context.wrapped.result_chars);
            State::Finished(shorten(result, limit, Some(&handle), &results).await)
        };
        let state = tokio::select! {
            state = finishing => state,
            () = results.keep_alive(&handle) => State::Abandoned,
            () = client.services.stopping.cancelled() => State::Abandoned,
        };
        let _ = results
            .end(&handle, state)
            .await
            .inspect_err(|error| tracing::warn!("a long call's result is lost: {error}"));
    });
    answer
}

pub fn unfinished(handle: &str, why: &str) -> Object {
    let text = format!(
        "The call is not finished. {why} Do not repeat it: get its result with read_result, handle \"{handle}\"."
    );
    text_result(text.as_str())
        .with("structuredContent", object! { "finished" => false, "handle" => handle, "note" => text })
}
