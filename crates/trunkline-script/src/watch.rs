//! What the engine's thread and its host both see: the clock, the logs, and whether to stop.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::Limits;
use crate::failure::Cause;
use crate::logs::Logs;

pub(crate) struct Watch {
    pub(crate) limits: Limits,
    pub(crate) logs: Mutex<Logs>,
    clock: Mutex<Clock>,
    halt: OnceLock<Cause>,
}

#[derive(Default)]
struct Clock {
    spent: Duration,
    running_since: Option<Instant>,
}

impl Watch {
    pub(crate) fn new(limits: Limits) -> Watch {
        Watch {
            limits,
            logs: Mutex::new(Logs::new(limits.output_bytes)),
            clock: Mutex::default(),
            halt: OnceLock::new(),
        }
    }

    /// Counts the time that `work` takes as the script's own.
    pub(crate) fn timed<T>(&self, work: impl FnOnce() -> T) -> T {
        let started = Instant::now();
        self.clock.lock().running_since = Some(started);
        let result = work();
        let mut clock = self.clock.lock();
        *clock = Clock { spent: clock.spent + started.elapsed(), running_since: None };
        result
    }

    /// Whether the script has run for more than `grace` past its limit.
    pub(crate) fn is_overdue(&self, grace: Duration) -> bool {
        let clock = self.clock.lock();
        let spent = clock.spent + clock.running_since.map_or(Duration::ZERO, |since| since.elapsed());
        spent.saturating_sub(grace) > self.limits.cpu
    }

    /// Ends the script, whatever it catches. The first cause stands.
    pub(crate) fn halt(&self, cause: Cause) {
        self.halt.get_or_init(|| cause);
    }

    /// Why the script must stop, if it must.
    pub(crate) fn halted(&self) -> Option<Cause> {
        if self.is_overdue(Duration::ZERO) {
            self.halt(Cause::Time(self.limits.cpu));
        }
        self.halt.get().cloned()
    }
}
