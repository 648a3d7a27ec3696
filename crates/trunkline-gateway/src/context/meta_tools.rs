//! The five tools through which a model reaches all others.

use std::sync::Arc;

use serde::Deserialize;
use serde::de::{DeserializeOwned, Deserializer, Error as _};
use trunkline_mcp::{BoxFuture, Caller, Error, Json, Outcome, Request};

use super::{is_meta_tool, long_calls, reading, scripts, search};
use crate::client::Client;
use crate::guard::subject::Kind;
use crate::guard::{Route, arguments_of};
use crate::routes::tools;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Wrapped {
    name: String,
    arguments: Option<Json>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Script {
    code: String,
}

/// Reads a count, which models also write as `"3"` and `3.0`.
pub fn count<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<usize>, D::Error> {
    let read = |given: serde_json::Value| {
        let number = given.as_f64().or_else(|| given.as_str()?.trim().parse().ok());
        let whole = number.filter(|number| *number >= 0.0 && number.fract() == 0.0);
        whole
            .map(|whole| whole as usize)
            .ok_or_else(|| D::Error::custom(format!("{given} is not a whole number from 0 up")))
    };
    Option::deserialize(deserializer)?.map(read).transpose()
}

fn arguments<T: DeserializeOwned>(request: &Request) -> Result<T, Error> {
    arguments_of(Kind::Tool, request).parse().map_err(|error| {
        let why = error.to_string();
        Error::not_sent(format!(
            "The arguments are wrong: {}. Correct them and call again.",
            trunkline_mcp::protocol::without_place(&why)
        ))
    })
}

pub async fn call(client: Arc<Client>, request: Request, caller: &Caller) -> Outcome {
    let name = request.required("name")?.into_owned();
    let (budget, owned_client, owned_caller) = (client.context.wrapped, client.clone(), caller.clone());
    let work: BoxFuture<'static, Outcome> = match name.as_str() {
        "call_tool" => Box::pin(async move { unwrap(&owned_client, request, &owned_caller, Route::Wrapped).await }),
        "call_read_tool" => {
            Box::pin(async move { unwrap(&owned_client, request, &owned_caller, Route::ReadOnly).await })
        }
        // These give out no state, so this is a stale retry, and would run a script twice.
        _ if request.params.get("requestState").is_some() => {
            return Err(Error::invalid_params("this requestState has expired"));
        }
        "run_script" => {
            Box::pin(
                async move { scripts::run(owned_client, &arguments::<Script>(&request)?.code, owned_caller).await },
            )
        }
        "search_tools" => {
            Box::pin(async move { search::answer(&owned_client, arguments(&request)?, &owned_caller).await })
        }
        _ => return tools::as_result(async { reading::read(&client, arguments(&request)?, caller).await }.await),
    };
    long_calls::within(budget, &client, caller, Box::pin(async { tools::as_result(work.await) })).await
}

/// Makes the inner call in the outer one's place, so that its rounds, progress and cancellation are the same.
async fn unwrap(client: &Client, mut request: Request, caller: &Caller, route: Route) -> Outcome {
    let Wrapped { name, arguments } = arguments(&request)?;
    if is_meta_tool(client, &name) {
        return Err(Error::not_sent(format!("{name} is in your list of tools. Call it directly.")));
    }
    // Models often write an object as a string when its schema names no properties.
    let arguments =
        arguments.map(|given| given.as_str().and_then(|text| Json::from_text(&*text).ok()).unwrap_or(given.clone()));
    request.params = request.params.with("name", name).with("arguments", arguments.unwrap_or(Json::EMPTY_OBJECT));
    tools::run(client, request, caller, route).await
}
