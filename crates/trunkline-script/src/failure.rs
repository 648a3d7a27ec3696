use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use crate::limits::size;
use crate::logs::excerpt;

/// Earlier calls are only counted, so that a long loop's failure stays readable.
const LISTED_CALLS: usize = 20;
const EXCERPT_BYTES: usize = 100;

/// A script did not finish. Displays as why, where, and which calls it had made.
#[derive(Clone, Debug)]
pub struct Failure {
    pub(crate) fault: Fault,
    pub(crate) calls: Vec<CallRecord>,
    pub(crate) logs: String,
}

impl Failure {
    /// What the script printed before it failed.
    pub fn logs(&self) -> &str {
        &self.logs
    }
}

/// A failure as far as the engine knows it.
#[derive(Clone, Debug)]
pub(crate) struct Fault {
    pub(crate) cause: Cause,
    pub(crate) line: Option<usize>,
}

impl From<Cause> for Fault {
    fn from(cause: Cause) -> Fault {
        Fault { cause, line: None }
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Cause {
    Thrown(String),
    Time(Duration),
    Memory(usize),
    Stack,
    Calls(usize),
    Output(usize),
    NeverSettles,
    Abandoned,
    Engine(String),
}

#[derive(Clone, Debug)]
pub(crate) struct CallRecord {
    tool: String,
    arguments: String,
    pub(crate) state: CallState,
}

impl CallRecord {
    pub(crate) fn started(tool: &str, arguments: &str) -> CallRecord {
        let [tool, arguments] = [tool, arguments].map(|text| excerpt(text, EXCERPT_BYTES));
        CallRecord { tool, arguments, state: CallState::Running }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum CallState {
    Succeeded,
    Failed,
    Running,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(line) = self.fault.line {
            write!(f, "line {line}: ")?;
        }
        writeln!(f, "{}", self.fault.cause)?;
        if self.calls.is_empty() {
            return f.write_str("No tool was called.");
        }
        f.write_str("Calls that already ran:")?;
        let first_listed = self.calls.len().saturating_sub(LISTED_CALLS);
        let (listed, counted): (Vec<_>, Vec<_>) = self
            .calls
            .iter()
            .enumerate()
            .partition(|&(at, call)| at >= first_listed || call.state == CallState::Running);
        let mut counts = BTreeMap::<_, usize>::new();
        for (_, call) in counted {
            *counts.entry((&call.tool, call.state)).or_default() += 1;
        }
        for ((tool, state), count) in counts {
            write!(f, "\n{count} earlier to {tool}: {state}")?;
        }
        listed
            .iter()
            .try_for_each(|(at, call)| write!(f, "\n{}. {}({}): {}", at + 1, call.tool, call.arguments, call.state))
    }
}

impl std::error::Error for Failure {}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Cause::Thrown(message) => f.write_str(message),
            Cause::Time(limit) => {
                write!(
                    f,
                    "the script passed its CPU time limit of {limit:?} (scriptSeconds); look for an endless loop or a slow regex"
                )
            }
            Cause::Memory(limit) => {
                write!(
                    f,
                    "the script passed its memory limit of {} (maxScriptBytes); keep less data at once",
                    size(*limit)
                )
            }
            Cause::Stack => f.write_str("the script passed its stack limit; look for endless recursion, or use a loop"),
            Cause::Calls(limit) => write!(f, "the script passed its limit of {limit} tool calls; split up the work"),
            Cause::Output(limit) => {
                write!(f, "the returned value passed the output limit of {}; return less", size(*limit))
            }
            Cause::NeverSettles => f.write_str(
                "the script awaits a promise that can never settle: no call is running, and there are no timers",
            ),
            Cause::Abandoned => f.write_str("the script was cancelled"),
            Cause::Engine(why) => write!(f, "the script could not be run: {why}"),
        }
    }
}

impl fmt::Display for CallState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            CallState::Succeeded => "succeeded",
            CallState::Failed => "failed",
            CallState::Running => "still running, outcome unknown",
        })
    }
}
