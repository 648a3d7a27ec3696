use std::time::Duration;

use serde_json::json;
use trunkline_gateway::guard::flow::{Flow, destinations};
use trunkline_gateway::guard::labels::Labels;

const NONE: Labels = Labels { untrusted: false, private: false, outbound: false, publishes: false };
const WEB: Labels = Labels { untrusted: true, outbound: true, ..NONE };
const POST: Labels = Labels { outbound: true, publishes: true, ..NONE };

#[tokio::test(start_paused = true)]
async fn labels_lapse_after_thirty_idle_minutes() {
    let (mut flow, place) = (Flow::default(), ["team".to_owned()]);
    flow.note_call("fetch", "web", WEB, Vec::new(), false);
    for _ in 0..2 {
        tokio::time::advance(Duration::from_secs(30 * 60 - 1)).await;
        flow.note_call("clock", "time", NONE, Vec::new(), false);
    }
    assert!(flow.concern(POST, &place).is_some());
    tokio::time::advance(Duration::from_secs(30 * 60)).await;
    assert_eq!(flow.concern(POST, &place), None);
}

#[test]
fn destinations_are_hosts_or_recipients_or_the_server() {
    for (labels, arguments, expected) in [
        (WEB, json!({ "url": "https://a.example@b.example/x" }), &["b.example"][..]),
        (WEB, json!({ "urls": ["a.example/x"], "code": "go('https://b.example')" }), &["a.example", "b.example"]),
        (WEB, json!({ "url": "http://localhost:3000" }), &[]),
        (WEB, json!({ "button": "left" }), &["server"]),
        (POST, json!({ "channel": "team", "text": "see https://a.example" }), &["team on server"]),
    ] {
        assert_eq!(destinations("server", labels, &arguments), expected, "{arguments}");
    }
}
