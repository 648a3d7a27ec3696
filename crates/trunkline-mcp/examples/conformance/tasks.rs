//! Tools that continue as tasks.

use std::time::Duration;

use trunkline_mcp::protocol::names::extension;
use trunkline_mcp::{Caller, Error, Failure, Round, Server, tool};

use crate::questions::{Anything, test_input_required_result_elicitation};

pub fn offer(server: Server) -> Server {
    server
        .with::<greet>()
        .with::<slow_compute>()
        .with::<failing_job>()
        .with::<protocol_error_job>()
        .with::<confirm_delete>()
        .with::<multi_input>()
        .with::<test_tool_with_task>()
}

/// Greet at once.
#[tool]
async fn greet(name: String) -> String {
    format!("Hello, {name}!")
}

/// Wait, then answer.
#[tool(task)]
async fn slow_compute(seconds: f64, label: Option<String>) -> Result<String, Failure> {
    tokio::time::sleep(Duration::try_from_secs_f64(seconds)?).await;
    Ok(format!("Computed {}.", label.unwrap_or_default()))
}

/// Fail, and only as a task.
#[tool]
async fn failing_job(caller: Caller) -> Result<(), Failure> {
    if !caller.continue_as_task() {
        return Err(Error::missing_capability(&["extensions", extension::TASKS]).into());
    }
    tokio::time::sleep(Duration::from_millis(200)).await;
    Err(Failure::new("The job failed"))
}

/// Fail with a protocol error.
#[tool(task)]
async fn protocol_error_job() -> Result<(), Failure> {
    Err(Failure::protocol(Error::internal("the job broke")))
}

/// Ask once from within a task.
#[tool(task)]
async fn confirm_delete(caller: Caller, filename: Option<String>) -> Result<String, Error> {
    let is_confirmed = caller.confirm(format!("Delete {}?", filename.unwrap_or_default())).await?;
    Ok(if is_confirmed { "Deleted." } else { "Kept." }.to_owned())
}

/// Ask twice at once from within a task.
#[tool(task)]
async fn multi_input(caller: Caller) -> Result<String, Error> {
    tokio::try_join!(caller.elicit::<Anything>("First?"), caller.elicit::<Anything>("Second?"))?;
    Ok("Both were answered.".to_owned())
}

/// Ask for a name, then become a task.
#[tool]
async fn test_tool_with_task(round: Round, caller: Caller) -> Result<String, Failure> {
    let greeting = test_input_required_result_elicitation(round).await?;
    caller.continue_as_task();
    Ok(greeting)
}
