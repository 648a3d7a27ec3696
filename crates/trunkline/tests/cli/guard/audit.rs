use std::path::PathBuf;

use serde_json::json;
use trunkline_mcp::Era;

use super::{audited, guarded};
use crate::support::{Workspace, app, assert_mentions, eventually, failure, success};

fn files(workspace: &Workspace) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(workspace.path("trunkline/audit")).unwrap();
    let mut files: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    files.sort();
    files
}

async fn call_often(workspace: &Workspace, tool: &str, times: usize) {
    let client = workspace.connect(app(Era::Modern)).await;
    for number in 0..times {
        success(&client, tool, json!({ "number": number })).await;
    }
    client.close().await;
}

#[test]
fn every_call_is_on_record_with_its_decision() {
    let (workspace, _) = guarded(json!({ "policy": [{ "name": "no-writes", "tool": "write", "action": "deny" }] }));
    workspace.cli(&["call", "mock__look", "password=short", "text=hi"]).success();
    workspace.cli(&["call", "mock__look", "fail=no"]).failure(1);
    workspace.cli(&["call", "mock__write"]).failure(1);
    let calls = audited(&workspace, &[]);
    let facts: Vec<_> =
        calls.iter().map(|it| json!([it["client"], it["tool"], it["decision"], it["rule"], it["outcome"]])).collect();
    assert_eq!(
        facts,
        [
            json!(["cli", "mock__look", "allowed", null, "ok"]),
            json!(["cli", "mock__look", "allowed", null, "error"]),
            json!(["cli", "mock__write", "denied", "no-writes", "not run"]),
        ]
    );
    assert_eq!(calls[0]["arguments"], json!({ "password": "[secret]", "text": "hi" }));
    assert_eq!(audited(&workspace, &["--tool", "*look", "--limit", "1", "--since", "1h"]), [calls[1].clone()]);
    let summary = workspace.cli(&["audit", "--summary", "--json"]).json();
    assert_eq!([&summary["mock__look"]["failed"], &summary["mock__write"]["refused"]], [1, 1]);
    assert_eq!(audited(&workspace, &["--status", "failed"]), [calls[1].clone()]);
    assert_eq!(audited(&workspace, &["--status", "refused"]), [calls[2].clone()]);
    assert_mentions(&workspace.cli(&["audit", "--status", "deny"]).failure(2), &["denied"]);
}

#[test]
fn a_later_format_is_refused() {
    let (workspace, _) = Workspace::with_mock();
    workspace.cli(&["call", "mock__look"]).success();
    let file = files(&workspace).remove(0);
    std::fs::write(&file, std::fs::read_to_string(&file).unwrap().replace("\"format\":1", "\"format\":2")).unwrap();
    for option in ["--json", "--summary", "--verify"] {
        assert_mentions(&workspace.cli(&["audit", option]).failure(1), &["upgrade Trunkline"]);
    }
}

#[tokio::test]
async fn verify_finds_edits_removals_and_reordering() {
    let (workspace, _) = Workspace::with_mock();
    call_often(&workspace, "mock__look", 4).await;
    let file = files(&workspace).remove(0);
    let text = std::fs::read_to_string(&file).unwrap();
    let lines: Vec<_> = text.split_inclusive('\n').collect();
    let only = |kept: &[usize]| kept.iter().map(|index| lines[*index]).collect::<String>();
    for (tampered, finding) in [
        (text.replace("\"number\":1", "\"number\":7"), ":3: this record was edited"),
        (only(&[0, 1, 3, 4]), ":3: this record was edited"),
        (only(&[0, 2, 1, 3, 4]), ":2: this record was edited"),
        (only(&[1, 2, 3, 4]), "not the header"),
        (only(&[0, 1, 2, 3]), "removed from its end"),
    ] {
        std::fs::write(&file, tampered).unwrap();
        assert_mentions(&workspace.cli(&["audit", "--verify"]).failure(1), &[finding]);
    }
    std::fs::write(&file, &text).unwrap();
    assert_mentions(&workspace.cli(&["audit", "--verify"]).success(), &["4 records"]);
    std::fs::remove_file(&file).unwrap();
    assert_mentions(&workspace.cli(&["audit", "--verify"]).failure(1), &["is missing"]);
}

#[tokio::test]
async fn several_gateways_write_at_once() {
    let (workspace, _) = Workspace::with_mock();
    futures_util::future::join_all([(); 3].map(|()| call_often(&workspace, "mock__write", 20))).await;
    assert_eq!(audited(&workspace, &["--status", "ok"]).len(), 60);
    assert_eq!(audited(&workspace, &[]).len(), 60);
    assert_eq!(workspace.cli(&["audit", "--verify", "--json"]).json()["chains"], 3);
}

#[tokio::test]
async fn files_rotate_under_the_cap_and_still_verify() {
    let (workspace, _) = guarded(json!({ "maxAuditBytes": 16_000 }));
    call_often(&workspace, "mock__look", 200).await;
    let size = || files(&workspace).iter().filter_map(|file| Some(file.metadata().ok()?.len())).sum::<u64>();
    eventually("old files are removed", async || size() <= 16_000 + 2_500).await;
    workspace.cli(&["audit", "--verify"]).success();
    assert_eq!(audited(&workspace, &[]).last().unwrap()["arguments"]["number"], 199);
    std::fs::remove_file(&files(&workspace)[0]).unwrap();
    assert_mentions(&workspace.cli(&["audit", "--verify"]).failure(1), &["is missing"]);
}

#[tokio::test]
async fn without_a_log_only_reads_run() {
    let (workspace, mock) = Workspace::with_mock();
    workspace.write("trunkline/audit", "a file in the folder's place");
    let client = workspace.connect(app(Era::Modern)).await;
    assert_mentions(&failure(&client, "mock__write", json!({})).await, &["Not run", "recorded", "audit"]);
    assert!(mock.calls().is_empty());
    success(&client, "mock__look", json!({})).await;
    std::fs::remove_file(workspace.path("trunkline/audit")).unwrap();
    success(&client, "mock__write", json!({})).await;
    assert_eq!(audited(&workspace, &[]).len(), 1);
}
