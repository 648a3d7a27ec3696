//! Applying edits to a gateway that is running.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tokio::time::sleep;

use crate::config::{Config, Source};
use crate::{Gateway, Setup};

/// A few `stat` calls this often cost nothing measurable, and work on every file system.
const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// Editors save in steps, and a file is read only once it has been still for this long.
const SETTLE_TIME: Duration = Duration::from_millis(50);

fn stamps(files: &[PathBuf]) -> Vec<Option<(SystemTime, u64)>> {
    let stamp = |file: &PathBuf| file.metadata().and_then(|about| Ok((about.modified()?, about.len()))).ok();
    files.iter().map(stamp).collect()
}

impl Gateway {
    /// Keeps the gateway in step with its configuration's files, until it closes.
    pub fn follow_edits(&self, source: Source) {
        // A pipe can be read only once.
        if matches!(&source, Source::File(path) if !path.is_file()) {
            return;
        }
        let gateway = self.clone();
        let following = async move {
            // Nothing is known at first, so an edit between the start and the first look is not missed.
            let mut known = Vec::new();
            loop {
                sleep(POLL_INTERVAL).await;
                let setup = gateway.setup();
                let seen = stamps(&setup.config.watched);
                if seen == known {
                    continue;
                }
                sleep(SETTLE_TIME).await;
                if seen == stamps(&setup.config.watched) {
                    gateway.reload(&source, known.is_empty());
                    known = seen;
                }
            }
        };
        tokio::spawn(self.services().stopping.clone().run_until_cancelled_owned(following));
    }

    fn reload(&self, source: &Source, only_if_different: bool) {
        let setup = self.setup();
        match Config::load_in(&self.services().home, source, &setup.surroundings.folder) {
            Ok(config) if only_if_different && config.says_the_same_as(&setup.config) => {}
            Ok(config) => {
                tracing::info!("the configuration has changed, and is applied");
                self.apply(Arc::new(Setup::new(config, setup.surroundings.clone())));
            }
            Err(error) => {
                let error = error.to_string();
                tracing::error!("the last good configuration stays in use: {}", crate::text::harmless(&error));
            }
        }
    }
}
