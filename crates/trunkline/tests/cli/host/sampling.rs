use serde_json::json;
use trunkline_mcp::types::Sampled;

use super::scripted::{Scripted, says};
use crate::support::{ERAS, Person, Workspace, app, assert_mentions, report, success};

#[tokio::test]
async fn the_gateway_lends_its_model_to_the_servers_that_are_named() {
    for (client_era, server_era) in ERAS.into_iter().flat_map(|client| ERAS.map(|server| (client, server))) {
        let (workspace, model) = (Workspace::new(), Scripted::new([says("Tern")]));
        let mock = workspace.mock("mock");
        let settings = json!({ "name": "small", "url": model.url, "sampling": ["named"], "maxSamplingTokens": 50 });
        let entry = mock.speak_only(server_era).entry();
        workspace.configure_with(json!({ "named": entry, "other": entry }), json!({ "model": settings }));
        let client = workspace.connect(Person::accepting(json!({ "answer": "mine" })).app(client_era)).await;

        assert_mentions(&success(&client, "named__look", json!({ "sample": "A word?" })).await, &["Tern", "small"]);
        assert_eq!((model.heard(0, "user"), &model.body(0)["max_tokens"]), (vec!["A word?".to_owned()], &json!(50)));
        assert_mentions(&success(&client, "named__look", json!({ "elicit": "Yours?" })).await, &["mine"]);
        let refused = client.call("other__look", json!({ "sample": "A word?" })).await.unwrap_err();
        assert_mentions(&refused.to_string(), &["sampling"]);
    }
}

#[tokio::test]
async fn the_models_key_is_kept_from_servers() {
    let workspace = Workspace::new().env("PLAIN_NAME", "made-up-for-this-test");
    let settings = json!({ "model": { "apiKey": "${PLAIN_NAME}" } });
    workspace.configure_with(json!({ "mock": workspace.mock("mock").entry() }), settings);
    let client = workspace.connect(app(ERAS[1])).await;
    assert_eq!(report(&client, "mock__look").await["env"].get("PLAIN_NAME"), None);
}

#[tokio::test]
async fn a_client_with_a_model_answers_for_itself() {
    let ((workspace, mock), model) = (Workspace::with_mock(), Scripted::new([says("Tern")]));
    let settings = json!({ "model": { "name": "small", "url": model.url, "sampling": true } });
    workspace.configure_with(json!({ "mock": mock.entry() }), settings);
    let client = workspace.connect(app(ERAS[0]).on_sampling(async |_| Ok(Sampled::new("own", "Gull")))).await;
    assert_mentions(&success(&client, "mock__look", json!({ "sample": "A word?" })).await, &["Gull"]);
    assert!(model.heads().is_empty());
}
