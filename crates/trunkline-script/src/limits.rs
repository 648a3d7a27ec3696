use std::time::Duration;

/// What one script may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The script's own running time; waiting for tools is not counted. 30 seconds by default.
    pub cpu: Duration,
    /// The engine's heap, which also holds replies and the arguments of unanswered calls. 128 MiB by default.
    pub memory_bytes: usize,
    /// Tool calls in all. Asking for one more ends the script. 1,000 by default.
    pub calls: usize,
    /// Tool calls at once; the others wait their turn. 16 by default.
    pub parallel_calls: usize,
    /// The size of the returned value, past which the script fails, and of the logs, past which they are cut.
    /// 16 MiB by default.
    pub output_bytes: usize,
}

impl Default for Limits {
    fn default() -> Limits {
        Limits {
            cpu: Duration::from_secs(30),
            memory_bytes: 128 << 20,
            calls: 1000,
            parallel_calls: 16,
            output_bytes: 16 << 20,
        }
    }
}

/// A size as a person would set it.
pub(crate) fn size(bytes: usize) -> String {
    if bytes.is_multiple_of(1 << 20) { format!("{} MiB", bytes >> 20) } else { format!("{bytes} bytes") }
}
