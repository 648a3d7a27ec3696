//! A project's file in `review`, `approve` and `reject`.

use std::path::Path;

use anyhow::Result;
use console::style;
use trunkline_gateway::config::project::{FILE, Project};
use trunkline_gateway::review::Verdict;
use trunkline_gateway::text::harmless;
use trunkline_gateway::{Gateway, Home};

use crate::{Misuse, terminal};

pub fn waiting(gateway: &Gateway) -> Option<Project> {
    gateway.setup().config.project.clone().filter(|project| !project.is_approved)
}

pub fn show(project: &Project) -> std::io::Result<()> {
    let heading = format!("{} is not used until you approve exactly this:", project.file.display());
    terminal::print_styled(style(harmless(&heading)).bold())?;
    terminal::print_styled(harmless(&project.text))?;
    terminal::print_styled(style(format!("trunkline approve {FILE}\n")).dim())
}

/// Says what came of a verdict, if `name` is that of a project's file.
pub fn judge(name: &str, verdict: Verdict) -> Result<Option<String>> {
    if !Path::new(name).ends_with(FILE) {
        return Ok(None);
    }
    let folder = std::path::absolute(name)?.with_file_name("").canonicalize()?;
    let project = Project::find(&Home::find()?, &folder);
    let project = project.ok_or_else(|| Misuse(format!("there is no {FILE} in {} or above", folder.display())))?;
    let file = project.file.display();
    Ok(Some(if verdict == Verdict::Reject {
        project.reject()?;
        format!("{file} is not used.")
    } else {
        project.approve()?;
        format!("Approved {file} as it is now:\n{}", harmless(&project.text))
    }))
}
