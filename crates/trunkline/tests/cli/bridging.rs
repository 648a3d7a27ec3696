//! A server behaves through the gateway as it does directly, in every pair of eras.

use std::sync::{Arc, Mutex};

use serde_json::json;
use trunkline_mcp::{Era, Json, Revision, object};

use crate::support::{ERAS, Mock, Person, Workspace, app, assert_mentions, eventually, report, success};

/// A workspace with a server of one era, for a client of each era.
fn pairs() -> impl Iterator<Item = (Workspace, Mock, Era, Era)> {
    ERAS.into_iter().flat_map(|client| ERAS.map(|server| (client, server))).map(|(client, server)| {
        let (workspace, mock) = Workspace::with_mock();
        mock.speak_only(server);
        (workspace, mock, client, server)
    })
}

#[tokio::test]
async fn each_side_speaks_its_own_era() {
    for (workspace, _, client_era, server_era) in pairs() {
        let client = workspace.connect(app(client_era)).await;
        assert_eq!(client.revision(), Revision::latest(client_era));
        assert_eq!(report(&client, "mock__look").await["revision"], Revision::latest(server_era).name());
    }
}

#[tokio::test]
async fn a_question_reaches_the_person_and_the_tool_runs_once() {
    for (workspace, mock, era, _) in pairs() {
        let person = Person::accepting(json!({ "answer": "blue" }));
        let client = workspace.connect(person.app(era)).await;
        assert_mentions(&success(&client, "mock__write", json!({ "elicit": "Which colour?" })).await, &["blue"]);
        assert_eq!(person.asked(), ["Which colour?"]);
        assert_eq!(mock.calls().len(), 1);
    }
}

#[tokio::test]
async fn progress_and_cancellation_pass() {
    for (workspace, mock, era, _) in pairs() {
        let (client, steps) = (workspace.connect(app(era)).await, Arc::new(Mutex::new(Vec::new())));
        let heard = steps.clone();
        let call = client.call("mock__write", json!({ "progress": 3, "until": "never" }));
        tokio::select! {
            outcome = call.on_progress(move |step| heard.lock().unwrap().push(step.progress)) => panic!("{outcome:?}"),
            () = eventually("all steps are heard", async || *steps.lock().unwrap() == [1.0, 2.0, 3.0]) => {}
        }
        eventually("the server hears of the cancellation", async || mock.log("cancelled").len() == 1).await;
    }
}

#[tokio::test]
async fn unknown_members_big_numbers_and_half_surrogates_survive() {
    const ODD: &str = r#"{"big":123456789012345678901234567890,"exact":1.10,"half":"\ud83d"}"#;
    for (workspace, _, era, _) in pairs() {
        let client = workspace.connect(app(era)).await;
        let result = Json::from_text(format!(r#"{{"content":[],"x-vendor":{ODD}}}"#)).unwrap();
        let params = object! { "name" => "mock__look", "arguments" => object! { "result" => result } };
        assert_eq!(client.request("tools/call", params).await.unwrap().get("x-vendor").unwrap().text(), ODD);
    }
}

#[tokio::test]
async fn a_servers_own_error_passes_unchanged() {
    for (workspace, _, era, _) in pairs() {
        let client = workspace.connect(app(era)).await;
        let sent = json!({ "code": 4711, "message": "out of paper", "data": { "tray": 2 } });
        let error = client.call("mock__look", json!({ "error": sent })).await.unwrap_err();
        assert_eq!(error.body().parse::<serde_json::Value>().unwrap(), sent);
    }
}

#[tokio::test]
async fn a_question_over_http_reaches_only_the_client_that_caused_it() {
    for era in ERAS {
        let (workspace, _) = Workspace::with_mock();
        let (gateway, asked, bystander) = (workspace.serve_http(&[]), Person::declining(), Person::declining());
        let idle = gateway.connect(bystander.app(era)).await;
        success(&idle, "mock__look", json!({})).await;
        let client = gateway.connect(asked.app(era)).await;
        assert_mentions(&success(&client, "mock__write", json!({ "elicit": "Sure?" })).await, &["decline"]);
        assert_eq!((asked.asked().len(), bystander.asked().len()), (1, 0));
    }
}
