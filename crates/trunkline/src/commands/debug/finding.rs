//! What `doctor` and `lint` report.

use std::io;
use std::process::ExitCode;

use console::style;
use serde::Serialize;
use trunkline_gateway::text::harmless;

use crate::terminal::{self, one_line};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Note,
    Warning,
    Error,
}

#[derive(Serialize)]
pub struct Finding {
    pub level: Level,
    /// The stage or the rule.
    pub check: &'static str,
    pub message: String,
    pub fix: String,
}

/// What was found about one server, or one file.
#[derive(Default, Serialize)]
pub struct Report {
    pub name: String,
    pub summary: String,
    pub findings: Vec<Finding>,
}

impl Report {
    pub fn on(name: impl Into<String>) -> Report {
        Report { name: name.into(), ..Report::default() }
    }

    pub fn add(&mut self, level: Level, check: &'static str, message: impl Into<String>, fix: impl Into<String>) {
        self.findings.push(Finding { level, check, message: message.into(), fix: fix.into() });
    }

    pub fn reaches(&self, level: Level) -> bool {
        self.findings.iter().any(|finding| finding.level >= level)
    }

    fn print(&self) -> io::Result<()> {
        let state = if self.reaches(Level::Error) { "failed" } else { "ok" };
        let heading = [state, &self.summary].join(if self.summary.is_empty() { "" } else { ", " });
        terminal::print_styled(format_args!(
            "{}: {}",
            style(one_line(&self.name, 200)).bold(),
            one_line(&heading, 300)
        ))?;
        let indented = |text: &str| harmless(text).replace('\n', "\n      ");
        for Finding { level, check, message, fix } in &self.findings {
            let level = match level {
                Level::Note => style("note").dim(),
                Level::Warning => style("warning").yellow(),
                Level::Error => style("error").red(),
            };
            terminal::print_styled(format_args!(
                "  {level} [{check}] {}\n    fix: {}",
                indented(message),
                indented(fix)
            ))?;
        }
        Ok(())
    }
}

/// Prints the reports, and fails if a finding reaches `failing`.
pub fn conclude(reports: &[Report], as_json: bool, failing: Level) -> io::Result<ExitCode> {
    match as_json {
        true => terminal::print(serde_json::json!(reports))?,
        false => reports.iter().try_for_each(Report::print)?,
    }
    Ok(ExitCode::from(u8::from(reports.iter().any(|report| report.reaches(failing)))))
}

/// The first few names, and a count of the rest.
pub fn some_of(names: &[impl AsRef<str>]) -> String {
    const SHOWN: usize = 5;
    let shown: Vec<&str> = names.iter().take(SHOWN).map(AsRef::as_ref).collect();
    let rest = if names.len() > SHOWN { format!(" and {} more", names.len() - SHOWN) } else { String::new() };
    shown.join(", ") + &rest
}
