//! `run_script`: each call that a script makes takes the guard, and its result stays whole and out of the context.

use std::sync::Arc;

use tokio::sync::Semaphore;
use trunkline_mcp::protocol::names::method;
use trunkline_mcp::{BoxFuture, Call, Caller, Json, Outcome, Provider, Request, error_result, object, text_result};
use trunkline_script::{Limits, Reply};

use super::shorten::texts_of;
use crate::client::Client;
use crate::guard::Route;
use crate::routes::tools;

/// Each script has a thread and up to 128 MiB.
static ENGINES: Semaphore = Semaphore::const_new(8);

struct Tools(Arc<Client>);

impl Provider for Tools {
    fn call<'a>(&'a self, request: Request, caller: &'a Caller) -> BoxFuture<'a, Outcome> {
        Box::pin(tools::run(&self.0, request, caller, Route::Wrapped))
    }
}

/// `tools.chrome-devtools__click` is a subtraction, so a script may write `_` for `-` where that fits just one tool.
async fn as_listed(client: &Client, name: String) -> String {
    if client.view().tools.contains_key(&name) {
        return name;
    }
    let view = client.view_with(|view| view.tools.contains_key(&name)).await;
    let fits = |listed: &&String| listed.len() == name.len() && listed.replace('-', "_") == name;
    match view.tools.keys().filter(fits).collect::<Vec<_>>()[..] {
        [only] => only.clone(),
        _ => name,
    }
}

pub async fn run(client: Arc<Client>, code: &str, caller: Caller) -> Outcome {
    let (_engine, settings) = (ENGINES.acquire().await, &client.setup.settings);
    let limits = Limits {
        cpu: std::time::Duration::from_secs(settings.script_seconds),
        memory_bytes: settings.max_script_bytes,
        ..Limits::default()
    };
    let tools = Arc::new(Tools(client));
    let call = move |name: String, arguments: String| -> BoxFuture<'static, Result<Reply, String>> {
        let (tools, caller) = (tools.clone(), caller.clone());
        Box::pin(async move {
            let name = as_listed(&tools.0, name).await;
            let params = object! { "name" => name, "arguments" => Json::from_text(arguments).map_err(|error| error.to_string())? };
            let call = Call::to(tools, Request::new(method::CALL_TOOL, params), caller.nested());
            let result = call.relay(&caller).await.map_err(|error| error.to_string())?;
            let text = || texts_of(&result).iter().filter_map(Json::as_str).collect::<Vec<_>>().join("\n");
            match result.get("structuredContent").filter(|value| !value.is_null()) {
                _ if result.is_true("isError") => Err(text()),
                Some(structured) => Ok(Reply::Json(structured.to_string())),
                None => Ok(Reply::Text(text())),
            }
        })
    };
    let with_logs =
        |text: String, logs: &str| if logs.is_empty() { text } else { format!("{text}\n\nconsole:\n{logs}") };
    Ok(match trunkline_script::run(code, limits, call).await {
        Ok(output) if output.value == "null" && output.logs.is_empty() => {
            text_result("null (the script returned nothing; `code` is a function's body, so end it with `return`)")
        }
        Ok(output) => text_result(with_logs(output.value, &output.logs)),
        Err(failure) => error_result(with_logs(failure.to_string(), failure.logs())),
    })
}
