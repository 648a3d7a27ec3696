//! Runs Trunkline beside its peers, checks every response, and prints a Markdown table of what each call cost.

mod cases;
mod link;
mod process;
mod report;
mod subject;
mod work;

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use tokio::time::timeout;

use crate::{
    cases::{CASES, Case, Group},
    report::Figures,
    subject::{Programs, Running, Subject},
};

const GATEWAY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../target/release/trunkline");

/// A subject that takes this long over one round has hung.
const PATIENCE: Duration = Duration::from_secs(120);

/// Measures CPU per call side by side. Figures compare only within one run.
#[derive(Parser)]
struct Cli {
    /// The groups to run; all of them when none is named.
    groups: Vec<Group>,
    /// Run fewer and shorter rounds, and leave out the peers in other languages.
    #[arg(long)]
    quick: bool,
    /// The gateway to measure.
    #[arg(long, value_name = "PATH", default_value = GATEWAY)]
    gateway: PathBuf,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let cli = Cli::parse();
    let programs = Programs::locate(cli.gateway.clone())?;
    report::print_header();
    for case in CASES.iter().filter(|case| cli.groups.is_empty() || cli.groups.contains(&case.route.group())) {
        let figures = compare(case, &programs, &cli).await.with_context(|| case.to_string())?;
        report::print_case(case, &figures);
    }
    Ok(())
}

/// Starts every subject of a case, then measures them in turns, shuffled so that drift favours none.
async fn compare(case: &Case, programs: &Programs, cli: &Cli) -> Result<Vec<Figures>> {
    let (rounds, calls) = if cli.quick { (3, case.work.calls() / 5) } else { (5, case.work.calls()) };
    let mut entrants = Vec::new();
    for subject in case.route.subjects().filter(|subject| !cli.quick || subject.slowness() == 1) {
        let program = programs.of(subject, case.route);
        if !program.is_file() {
            ensure!(subject > Subject::Rmcp, "{} is missing; run `cargo build --release`", program.display());
            eprintln!("note: skipping {subject} in \"{case}\": {} is missing", program.display());
            continue;
        }
        let running = Running::start(subject, case, programs).await.with_context(|| format!("starting {subject}"))?;
        entrants.push((running, Figures::new(subject)));
    }
    // Round 0 warms up connections, caches and lazily started servers.
    for round in 0..=rounds {
        fastrand::shuffle(&mut entrants);
        for (running, figures) in &mut entrants {
            let before = running.cpu()?;
            let latencies = timeout(PATIENCE, running.link.run(case, calls.div_ceil(figures.subject.slowness())))
                .await
                .context("no answer")
                .flatten();
            let latencies = latencies.with_context(|| format!("calling {}", figures.subject))?;
            if round > 0 {
                figures.record(running.cpu()? - before, latencies, running.peak_memory()?);
            }
        }
    }
    entrants.sort_by_key(|(_, figures)| figures.subject);
    Ok(entrants.into_iter().map(|(_, figures)| figures).collect())
}
