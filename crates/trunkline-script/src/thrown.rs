//! Reading an exception. It is done from outside, because a script that is out of memory or time can run nothing.

use rquickjs::{Coerced, Ctx, Error, Value};

use crate::Limits;
use crate::failure::{Cause, Fault};
use crate::logs::excerpt;

/// The file name that marks the script's own frames in a stack trace.
pub(crate) const SCRIPT_NAME: &str = "<script>";
const MESSAGE_BYTES: usize = 4000;

pub(crate) fn fault(ctx: &Ctx<'_>, error: Error, limits: &Limits) -> Fault {
    let out_of_memory = Cause::Memory(limits.memory_bytes);
    let thrown = match error {
        Error::Exception => ctx.catch(),
        Error::Allocation => return out_of_memory.into(),
        other => return Cause::Engine(other.to_string()).into(),
    };
    let message = property(&thrown, "message").unwrap_or_default();
    let cause = match message.as_str() {
        // With no room left even for an error, QuickJS throws null.
        _ if thrown.is_null() => out_of_memory,
        "out of memory" | "out of memory in regexp execution" | "string too long" => out_of_memory,
        "Maximum call stack size exceeded" => Cause::Stack,
        _ => Cause::Thrown(describe(&thrown)),
    };
    Fault { cause, line: property(&thrown, "stack").and_then(|stack| line(&stack)) }
}

pub(crate) fn describe(thrown: &Value<'_>) -> String {
    let as_json = || thrown.ctx().json_stringify(thrown).ok()??.to_string().ok();
    let as_text = || Some(thrown.get::<Coerced<String>>().ok()?.0);
    let text =
        if thrown.is_error() || thrown.is_string() { as_text().or_else(as_json) } else { as_json().or_else(as_text) };
    excerpt(text.as_deref().unwrap_or("an exception that cannot be shown"), MESSAGE_BYTES)
}

fn property(value: &Value<'_>, name: &str) -> Option<String> {
    value.as_object()?.get(name).ok()
}

/// The line of the innermost frame that is the script's own.
fn line(stack: &str) -> Option<usize> {
    let (_, position) = stack.split_once(&format!("{SCRIPT_NAME}:"))?;
    position.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}
