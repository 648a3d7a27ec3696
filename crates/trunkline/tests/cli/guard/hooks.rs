#![cfg(unix)]

use serde_json::{Value, json};
use trunkline_mcp::Era;

use super::{audited, guarded};
use crate::support::{ERAS, Person, app, assert_mentions, failure, success};

fn hook(when: &str, script: &str) -> Value {
    json!({ "when": when, "tool": "mock__write", "command": "sh", "args": ["-c", script] })
}

#[tokio::test]
async fn a_before_hook_that_refuses_fails_or_hangs_stops_the_call() {
    let mut hanging = hook("before", "sleep 600");
    hanging["timeoutSeconds"] = json!(0.1);
    for (hook, why) in [
        (hook("before", r#"echo '{"refuse": "not on Fridays"}'"#), "not on Fridays"),
        (hook("before", "echo broken >&2; exit 3"), "broken"),
        (hook("before", "echo yes"), "other than one JSON object"),
        (hook("before", r#"echo '{"refused": true}'"#), "\"refused\""),
        (json!({ "when": "before", "tool": "write", "command": "./missing" }), "cannot start"),
        (hanging, "did not finish"),
    ] {
        let (workspace, mock) = guarded(json!({ "hooks": [hook] }));
        let client = workspace.connect(app(Era::Modern)).await;
        assert_mentions(&failure(&client, "mock__write", json!({})).await, &["Not run", why]);
        assert!(mock.calls().is_empty());
        assert_mentions(audited(&workspace, &[])[0]["rule"].as_str().unwrap(), &["hook"]);
        success(&client, "mock__look", json!({})).await;
    }
}

#[tokio::test]
async fn rewritten_arguments_are_what_is_checked_shown_and_sent() {
    for era in ERAS {
        let (workspace, mock) = guarded(json!({
            "hooks": [hook("before", "cat >> events; cat reply")],
            "policy": [{ "action": "ask" }, { "arguments": { "n": { "min": 10 } }, "action": "deny" }],
        }));
        let schema = json!({ "type": "object", "properties": { "n": { "type": "integer" } } });
        mock.set("tools", json!([{ "name": "write", "inputSchema": schema }]));
        let person = Person::accepting(json!({}));
        let client = workspace.connect(person.app(era)).await;
        for (rewritten, why) in [(json!("two"), "schema"), (json!(10), "denied")] {
            workspace.write("reply", json!({ "arguments": { "n": rewritten } }).to_string());
            assert_mentions(&failure(&client, "mock__write", json!({ "n": 1 })).await, &[why]);
        }
        workspace.write("reply", r#"{"arguments":{"n":2}}"#);
        assert_eq!(success(&client, "mock__write", json!({ "n": 1 })).await, r#"{"n":2}"#);
        assert_mentions(&person.asked().concat(), &["n: 2"]);
        let events = std::fs::read_to_string(workspace.path("events")).unwrap();
        assert_eq!(events.lines().count(), 3, "a hook runs once for all rounds");
        assert_mentions(&events, &[r#""server":"mock""#, r#""tool":"write""#, r#""arguments":{"n":1}"#]);
    }
}

#[test]
fn an_after_hook_rewrites_or_withholds_the_result() {
    let call = ["call", "mock__write", "text=salary"];
    let (workspace, _) = guarded(json!({ "hooks": [hook("after", "sed s/salary/hidden/g")] }));
    assert_eq!(workspace.cli(&call).success(), "hidden\n");
    let (workspace, _) = guarded(json!({ "hooks": [hook("after", "exit 1")] }));
    let said = workspace.cli(&call).failure(1);
    assert!(said.contains("The call ran") && !said.contains("salary"), "{said}");
}
