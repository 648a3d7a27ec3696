//! The guard stops what it should, and stays out of the way of ordinary work.

mod approval;
mod attacks;
mod audit;
mod hooks;
mod pinning;
mod policy;
mod sandbox;
mod secrets;

use serde_json::Value;

use crate::support::{Mock, Workspace};

/// A workspace with these settings, whose only server is named `mock`.
fn guarded(settings: Value) -> (Workspace, Mock) {
    let (workspace, mock) = Workspace::with_mock();
    workspace.configure_with(serde_json::json!({ "mock": mock.entry() }), settings);
    (workspace, mock)
}

/// The id in a refusal that says how to approve the call.
fn pending_id(refusal: &str) -> String {
    let (_, rest) = refusal.split_once("trunkline approve ").unwrap_or_else(|| panic!("not pending: {refusal}"));
    rest.split('`').next().unwrap().to_owned()
}

/// Has a known format, and opens nothing.
fn fake_key() -> String {
    ["gh", "p_", &"Ab1".repeat(12)].concat()
}

fn audited(workspace: &Workspace, filters: &[&str]) -> Vec<Value> {
    let lines = workspace.cli(&[&["audit", "--json"], filters].concat()).success();
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}
