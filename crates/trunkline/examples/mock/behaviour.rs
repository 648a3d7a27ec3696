//! What any tool does, by its arguments. First, in this order:
//!
//! | Argument | Effect |
//! |---|---|
//! | `progress: N` | Reports N steps |
//! | `sleep: MILLISECONDS` | Waits |
//! | `until: PATH` | Waits for that file to exist |
//! | `touch: URI` | Announces that the resource has changed |
//! | `linger: true` | Stays alive after stdin has ended |
//! | `crash: true`, `crashOnce: PATH` | Exits with status 9; the latter only if it can create that file |
//!
//! Then the first of these gives the answer, and without any the arguments come back as JSON text:
//!
//! | Argument | Answer |
//! |---|---|
//! | `result: OBJECT`, `error: OBJECT` | That result, or that JSON-RPC error |
//! | `text: TEXT`, `fail: TEXT` | That text, as a success or a failure |
//! | `bytes: N` | N bytes of text, in numbered lines |
//! | `elicit: MESSAGE` | The person's answer to a form with one field, `answer` |
//! | `readFile: PATH`, `writeFile: PATH`, `listFolder: PATH`, `connect: ADDRESS` | The file's text or `done`, or the system's refusal |
//! | `sample: TEXT`, `roots: true` | The client's answer to that sampling request, or its roots |
//! | `report: true` | Structured content: `pid`, `folder`, `env`, `tool`, `revision`, and `calls` to this process |

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use serde_json::json;
use tokio::time::sleep;
use trunkline_mcp::protocol::names::method;
use trunkline_mcp::types::{Event, Sampling};
use trunkline_mcp::{
    Caller, Error, Events, Json, Object, Outcome, Request, error_result, object, text_block, text_result,
};

static CALLS: AtomicU64 = AtomicU64::new(0);
static LINGERS: AtomicBool = AtomicBool::new(false);

pub async fn act(request: &Request, caller: &Caller, events: &Events) -> Outcome {
    CALLS.fetch_add(1, Ordering::Relaxed);
    let arguments = request.params.object("arguments").unwrap_or_default();
    prepare(&arguments, caller, events).await;
    if let Some(result) = arguments.object("result") {
        Ok(result)
    } else if let Some(error) = arguments.object("error") {
        Err(error.into())
    } else if let Some(text) = arguments.get("text") {
        Ok(object! { "content" => Json::from_iter([text_block(text)]) })
    } else if let Some(text) = arguments.str("fail") {
        Ok(error_result(text))
    } else if let Some(bytes) = arguments.get("bytes").and_then(Json::as_u64) {
        let lines = (1u64..).flat_map(|number| format!("line {number}\n").into_bytes());
        Ok(text_result(lines.take(bytes as usize).map(char::from).collect::<String>()))
    } else if let Some(message) = arguments.get("elicit") {
        let form = json!({ "type": "object", "properties": { "answer": { "type": "string" } } });
        let question = Request::new(method::ELICIT, object! { "message" => message, "requestedSchema" => form });
        Ok(text_result(caller.ask(question).await?.to_string()))
    } else if let Some(outcome) = reach_out(&arguments) {
        Ok(outcome.map_or_else(|error| error_result(error.to_string()), text_result))
    } else if let Some(text) = arguments.str("sample") {
        let params = Object::of(&Sampling::new(text, 100)).map_err(Error::internal)?;
        Ok(text_result(caller.ask(Request::new(method::SAMPLE, params)).await?.to_string()))
    } else if arguments.is_true("roots") {
        Ok(text_result(json!(caller.roots().await?).to_string()))
    } else if arguments.is_true("report") {
        let report = json!({
            "pid": std::process::id(),
            "folder": std::env::current_dir().ok(),
            "env": std::env::vars().collect::<BTreeMap<_, _>>(),
            "tool": request.params.str("name"),
            "revision": caller.revision().name(),
            "calls": CALLS.load(Ordering::Relaxed),
        });
        Ok(text_result(report.to_string()).with("structuredContent", report))
    } else {
        Ok(text_result(arguments.to_string()))
    }
}

fn reach_out(arguments: &Object) -> Option<std::io::Result<String>> {
    let done = || "done".to_owned();
    let read = arguments.str("readFile").map(|path| std::fs::read_to_string(&*path));
    read.or_else(|| Some(std::fs::write(&*arguments.str("writeFile")?, "written").map(|()| done())))
        .or_else(|| Some(std::fs::read_dir(&*arguments.str("listFolder")?).map(|_| done())))
        .or_else(|| Some(std::net::TcpStream::connect(&*arguments.str("connect")?).map(|_| done())))
}

async fn prepare(arguments: &Object, caller: &Caller, events: &Events) {
    let number = |name| arguments.get(name).and_then(Json::as_u64);
    let steps = number("progress").unwrap_or(0);
    (1..=steps).for_each(|step| caller.progress(step as f64, steps as f64, "working"));
    if let Some(milliseconds) = number("sleep") {
        sleep(Duration::from_millis(milliseconds)).await;
    }
    while arguments.str("until").is_some_and(|path| !std::path::Path::new(&*path).exists()) {
        sleep(Duration::from_millis(10)).await;
    }
    if let Some(uri) = arguments.str("touch") {
        events.emit(&Event::ResourceUpdated(uri.into_owned()));
    }
    LINGERS.fetch_or(arguments.is_true("linger"), Ordering::Relaxed);
    let is_first_time = arguments.str("crashOnce").is_some_and(|path| std::fs::File::create_new(&*path).is_ok());
    if arguments.is_true("crash") || is_first_time {
        eprintln!("crashing on request");
        std::process::exit(9);
    }
}

pub async fn linger_if_asked() {
    if LINGERS.load(Ordering::Relaxed) {
        std::future::pending().await
    }
}
