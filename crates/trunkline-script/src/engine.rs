//! The script's thread: QuickJS, and the loop that trades calls for answers.

use std::io;
use std::sync::{Arc, mpsc};

use rquickjs::context::{EvalOptions, intrinsic};
use rquickjs::promise::PromiseState;
use rquickjs::{Context, Ctx, Function, Object, Promise, Runtime};
use tokio::sync::mpsc::UnboundedSender;

use crate::Reply;
use crate::failure::{Cause, Fault};
use crate::rejections::Rejections;
use crate::thrown::{self, SCRIPT_NAME};
use crate::watch::Watch;

const SCRIPT_STACK_BYTES: usize = 4 << 20;
/// Well above the script's, since the engine overshoots between checks. Only what is touched takes memory.
const THREAD_STACK_BYTES: usize = 4 * SCRIPT_STACK_BYTES;
const MAX_INTERRUPTS: usize = 1000;

/// The language, and none of the engine's extras.
type Builtins = (
    intrinsic::Date,
    intrinsic::Eval,
    intrinsic::RegExpCompiler,
    intrinsic::RegExp,
    intrinsic::Json,
    intrinsic::Proxy,
    intrinsic::MapSet,
    intrinsic::TypedArrays,
    intrinsic::Promise,
);

pub(crate) enum Event {
    Call { tool: String, arguments: String },
    Finished(Result<String, Fault>),
}

pub(crate) struct Answer {
    /// Calls are numbered from 0 in the order of their events.
    pub(crate) id: usize,
    pub(crate) reply: Result<Reply, String>,
}

pub(crate) fn spawn(
    code: String,
    watch: Arc<Watch>,
    events: UnboundedSender<Event>,
    answers: mpsc::Receiver<Answer>,
) -> io::Result<()> {
    let engine = Engine { watch, events, answers };
    let thread = std::thread::Builder::new().name("script".to_owned()).stack_size(THREAD_STACK_BYTES);
    thread.spawn(move || engine.tell(Event::Finished(engine.run(&code)))).map(drop)
}

struct Engine {
    watch: Arc<Watch>,
    events: UnboundedSender<Event>,
    answers: mpsc::Receiver<Answer>,
}

impl Engine {
    fn tell(&self, event: Event) {
        // A host that has gone has also halted the script.
        let _ = self.events.send(event);
    }

    fn run(&self, code: &str) -> Result<String, Fault> {
        let unavailable = |why: rquickjs::Error| Cause::Engine(why.to_string());
        let runtime = Runtime::new().map_err(unavailable)?;
        let context = Context::custom::<Builtins>(&runtime).map_err(unavailable)?;
        // To QuickJS, zero means no limit.
        runtime.set_memory_limit(self.watch.limits.memory_bytes.max(1));
        runtime.set_max_stack_size(SCRIPT_STACK_BYTES);
        runtime.set_interrupt_handler(Some(Box::new(interrupter(self.watch.clone()))));
        let rejections = Rejections::track(&runtime);

        let value = context.with(|ctx| {
            self.converse(&ctx, code).map_err(|error| {
                // Reading what was thrown can run the script's getters.
                let mut fault = self.watch.timed(|| thrown::fault(&ctx, error, &self.watch.limits));
                fault.cause = self.watch.halted().unwrap_or(fault.cause);
                // An unclosed bracket is noticed on the line that closes the wrapper.
                fault.line = fault.line.map(|line| line.min(code.lines().count()));
                fault
            })
        })??;
        rejections.report(&mut self.watch.logs.lock());
        Ok(value)
    }

    /// Runs the script to its end. The outer error is an exception, still to be read from the context.
    fn converse<'js>(&self, ctx: &Ctx<'js>, code: &str) -> rquickjs::Result<Result<String, Cause>> {
        let limits = &self.watch.limits;
        let bridge = self.bridge(ctx)?;
        let [start, next_call, settle] = ["start", "nextCall", "settle"].map(|name| bridge.get::<_, Function>(name));
        let (start, next_call, settle) = (start?, next_call?, settle?);
        let result: Promise = self.step(ctx, || start.call((compile(ctx, code)?,)))?;

        let mut running = 0;
        loop {
            if result.state() == PromiseState::Rejected {
                result.result::<()>().transpose()?;
            }
            if let Some(cause) = self.watch.halted() {
                return Ok(Err(cause));
            }
            while running < limits.parallel_calls.max(1)
                && let Some(call) = self.watch.timed(|| next_call.call::<_, Option<Object>>(()))?
            {
                self.tell(Event::Call { tool: call.get("tool")?, arguments: call.get("json")? });
                running += 1;
            }
            if running == 0 {
                return Ok(match result.result::<String>().transpose()? {
                    Some(value) if value.len() > limits.output_bytes => Err(Cause::Output(limits.output_bytes)),
                    Some(value) => Ok(value),
                    None => Err(Cause::NeverSettles),
                });
            }
            let Ok(Answer { id, reply }) = self.answers.recv() else { return Ok(Err(Cause::Abandoned)) };
            running -= 1;
            let (kind, text) = match reply {
                Ok(Reply::Json(text)) => ("json", text),
                Ok(Reply::Text(text)) => ("text", text),
                Err(text) => ("error", text),
            };
            self.step(ctx, || settle.call::<_, ()>((id, kind, text)))?;
        }
    }

    /// Enters the script, and lets it go on until it can only wait.
    fn step<T>(&self, ctx: &Ctx<'_>, enter: impl FnOnce() -> rquickjs::Result<T>) -> rquickjs::Result<T> {
        self.watch.timed(|| {
            let value = enter()?;
            ctx.drain_jobs()
                .map_err(|job| job.into_value(ctx).map_or(rquickjs::Error::Unknown, |thrown| ctx.throw(thrown)))?;
            Ok(value)
        })
    }

    /// Installs `tools` and `console`, and gives the functions that drive them.
    fn bridge<'js>(&self, ctx: &Ctx<'js>) -> rquickjs::Result<Object<'js>> {
        let watch = self.watch.clone();
        let log = Function::new(ctx.clone(), move |line: String| watch.logs.lock().push(&line))?;
        let watch = self.watch.clone();
        let is_halted = Function::new(ctx.clone(), move || watch.halted().is_some())?;
        let watch = self.watch.clone();
        let refuse_call = Function::new(ctx.clone(), move || watch.halt(Cause::Calls(watch.limits.calls)))?;
        let prelude: Function = ctx.eval(include_str!("prelude.js"))?;
        prelude.call((log, is_halted, refuse_call, self.watch.limits.calls as f64))
    }
}

/// Tells the engine, whenever it asks, whether to stop.
fn interrupter(watch: Arc<Watch>) -> impl FnMut() -> bool {
    let mut interrupts = 0;
    move || {
        let is_halted = watch.halted().is_some();
        interrupts += usize::from(is_halted);
        if interrupts > MAX_INTERRUPTS {
            // A few built-ins swallow interrupts, and a thread cannot be killed. Better to lose its memory than a core.
            loop {
                std::thread::park();
            }
        }
        is_halted
    }
}

fn compile<'js>(ctx: &Ctx<'js>, code: &str) -> rquickjs::Result<Function<'js>> {
    let mut options = EvalOptions::default();
    options.strict = false;
    options.filename = Some(SCRIPT_NAME.to_owned());
    // The code starts on the wrapper's line, so that line numbers are its own.
    ctx.eval_with_options(format!("(async function () {{ {code}\n}})"), options)
}
