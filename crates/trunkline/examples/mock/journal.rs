//! What a test can learn about the server from the outside.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use trunkline_mcp::Object;

pub struct Journal {
    log: File,
    /// Locked for as long as this process lives, which a test can see on any platform.
    _life: File,
}

impl Journal {
    pub fn begin(catalog: &Path) -> io::Result<Journal> {
        let life = File::create(catalog.with_extension(std::process::id().to_string()))?;
        life.lock()?;
        let log = File::options().create(true).append(true).open(catalog.with_extension("log"))?;
        let journal = Journal { log, _life: life };
        journal.note("start", Object::new());
        Ok(journal)
    }

    /// One write for each line, since several processes may share the log.
    pub fn note(&self, event: &str, details: Object) {
        let line = details.with("event", event).with("pid", u64::from(std::process::id())).to_string();
        let _ = (&self.log).write_all(format!("{}\n", line.replace('\n', " ")).as_bytes());
    }
}
