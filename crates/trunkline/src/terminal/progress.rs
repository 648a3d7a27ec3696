use std::sync::LazyLock;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use trunkline_mcp::types::Progress;

use super::one_line;

/// All bars, so that they can be hidden while the person is asked something. They draw on stderr, if it is a terminal.
pub static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// A quick call shows nothing.
const QUIET_TIME: Duration = Duration::from_millis(400);
const STEPS: f64 = 1000.0;

/// A spinner that becomes a bar once the total is known, and is gone when dropped.
pub struct Bar {
    bar: ProgressBar,
    showing: tokio::task::JoinHandle<()>,
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the template is valid").progress_chars("━╸ ")
}

impl Bar {
    pub fn start(label: &str) -> Bar {
        let bar = ProgressBar::hidden()
            .with_style(style("{spinner} {prefix} {elapsed:.dim} {wide_msg}"))
            .with_prefix(one_line(label, 50));
        let shown = bar.clone();
        let showing = tokio::spawn(async move {
            tokio::time::sleep(QUIET_TIME).await;
            BARS.add(shown).enable_steady_tick(Duration::from_millis(100));
        });
        Bar { bar, showing }
    }

    /// Takes how much is done, and of how much.
    pub fn counter(&self) -> impl FnMut(f64, f64) + Send + use<> {
        let mut report = self.reporter();
        move |progress, total| report(Progress { progress, total: Some(total), message: None })
    }

    pub fn reporter(&self) -> impl FnMut(Progress) + Send + use<> {
        let bar = self.bar.clone();
        move |Progress { progress, total, message }| {
            if let Some(total) = total.filter(|total| *total > 0.0) {
                bar.set_style(style("{spinner} {prefix} {bar:30.cyan} {percent}% {elapsed:.dim} {wide_msg}"));
                bar.set_length(STEPS as u64);
                bar.set_position((progress / total * STEPS) as u64);
            }
            bar.set_message(one_line(&message.unwrap_or_default(), 200));
        }
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        self.showing.abort();
        self.bar.finish_and_clear();
    }
}
