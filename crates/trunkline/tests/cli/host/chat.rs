use serde_json::json;

use super::scripted::{Scripted, calls, response, says};
use crate::support::{Run, Workspace, assert_mentions};

fn chat(workspace: &Workspace, model: &Scripted, more: &[&str], input: &str) -> Run {
    workspace.cli_with_input(&[&["chat", "--model", "small", "--model-url", &model.url], more].concat(), input)
}

#[test]
fn calls_run_together_and_their_results_keep_their_order() {
    let workspace = Workspace::new();
    // The first call can only end once the second has made its file.
    let signal = workspace.path("signal");
    workspace.configure(json!({ "a": workspace.mock("a").entry(), "b": workspace.mock("b").entry() }));
    let both = [
        ("mcp__a__look", json!({ "until": signal, "text": "first" })),
        ("mcp__b__look", json!({ "crashOnce": signal, "text": "second" })),
        ("nothing", json!({})),
    ];
    let model = Scripted::new([calls(&both), says("Done.")]);
    let answer = chat(&workspace, &model, &["--json", "Go"], "").json();
    assert_eq!(answer, json!({ "text": "Done.", "steps": 2, "inputTokens": 20, "outputTokens": 4 }));
    let unknown = "Error: There is no function \"nothing\". Use one that was declared.";
    assert_eq!(model.heard(1, "tool"), ["first", "second", unknown]);
}

#[test]
fn a_write_waits_for_approval_even_when_it_is_called_by_name() {
    let (workspace, mock) = Workspace::with_mock();
    let write = || calls(&[("mcp__mock__write", json!({ "text": "written" }))]);
    let model = Scripted::new([write(), says("Approve it."), write(), says("Done.")]);
    chat(&workspace, &model, &["Write"], "").success();
    assert!(mock.calls().is_empty());
    let refusal = model.heard(1, "tool").remove(0);
    workspace.cli(&["approve", &refusal.split_once("trunkline approve ").unwrap().1[..8]]).success();
    assert_eq!(chat(&workspace, &model, &["Write"], "").success(), "Done.\n");
    assert_eq!(model.heard(3, "tool"), ["written"]);
}

#[test]
fn servers_get_the_folder_as_their_root_and_the_model_only_with_consent() {
    let (workspace, _mock) = Workspace::with_mock();
    let ask =
        || calls(&[("mcp__mock__look", json!({ "sample": "A word?" })), ("mcp__mock__look", json!({ "roots": true }))]);
    let model = Scripted::new([ask(), says("Refused."), ask(), says("Tern"), says("Done.")]);
    chat(&workspace, &model, &["Go"], "").success();
    let folder = workspace.path("").file_name().unwrap().to_str().unwrap().to_owned();
    assert_mentions(&model.heard(1, "tool").concat(), &["did not allow", "file://", &folder]);
    chat(&workspace, &model, &["--yes", "Go"], "").success();
    assert_eq!(model.heard(3, "user"), ["A word?"]);
    assert_mentions(&model.heard(4, "tool")[0], &["Tern"]);
}

#[test]
fn tools_are_deferred_and_long_results_shortened() {
    let (workspace, mock) = Workspace::with_mock();
    workspace.configure_with(json!({ "mock": mock.entry() }), json!({ "discovery": "deferred" }));
    let long = json!({ "name": "mock__look", "arguments": { "bytes": 500_000 } });
    let model = Scripted::new([calls(&[("call_read_tool", long)]), says("Long.")]);
    chat(&workspace, &model, &["Go"], "").success();
    assert_eq!(model.body(0)["tools"].as_array().unwrap().len(), 5);
    let result = model.heard(1, "tool").remove(0);
    assert!(result.len() <= 100_000 && result.contains("res_"));
}

#[test]
fn lines_attach_resources_run_prompts_and_share_a_history() {
    let (workspace, mock) = Workspace::with_mock();
    mock.set("resources", json!([{ "uri": "note://a", "name": "a", "text": "The note." }]));
    mock.set("prompts", json!([{ "name": "greet" }]));
    let model = Scripted::new([says("One."), says("Two."), says("Three.")]);
    let lines =
        "/attach note://a\nRead it\n/mock__greet who='Ann B'\n/clear\n/etc/hosts is what?\n/tokens\n/quit\nUnheard\n";
    assert_eq!(chat(&workspace, &model, &[], lines).success(), "One.\nTwo.\nThree.\n30 tokens in, 6 out\n");
    assert_mentions(&model.heard(1, "user").concat(), &["The note.", "Read it", r#"greet {"who":"Ann B"}"#]);
    assert_eq!(model.heard(1, "assistant"), ["One."]);
    assert_eq!(model.heard(2, "user"), ["/etc/hosts is what?"]);
}

#[test]
fn the_step_limit_ends_a_model_that_never_answers() {
    let (workspace, mock) = Workspace::with_mock();
    let model = Scripted::new(vec![calls(&[("mcp__mock__look", json!({}))]); 3]);
    assert_mentions(&chat(&workspace, &model, &["--max-steps", "2", "Go"], "").failure(1), &["after 2 steps"]);
    assert_eq!((model.heads().len(), mock.calls().len()), (2, 1));
}

#[test]
fn a_key_goes_to_another_url_only_when_named_and_is_never_shown() {
    let workspace = Workspace::new().env("OPENAI_API_KEY", "made-up-for-this-test");
    let model =
        Scripted::new([says("Hello."), response("401 Unauthorized", "text/plain", "made-up-for-this-test is wrong")]);
    chat(&workspace, &model, &["Hi"], "").success();
    let output = chat(&workspace, &model, &["--key-variable", "OPENAI_API_KEY", "Hi"], "").failure(1);
    assert_mentions(&output, &["401", "[key] is wrong", "Check the API key."]);
    assert_eq!(model.heads().iter().map(|head| head.contains("made-up")).collect::<Vec<_>>(), [false, true]);
}

#[test]
fn a_missing_or_unclear_model_is_wrong_use() {
    let workspace = Workspace::new();
    assert_mentions(&workspace.cli(&["chat", "Hi"]).failure(2), &["--model"]);
    assert_mentions(&workspace.cli(&["chat", "--model", "small", "Hi"]).failure(2), &["FORMAT:MODEL"]);
}

#[test]
fn a_model_that_gives_no_reply_is_explained() {
    let workspace = Workspace::new();
    for (status, media_type, body, advice) in [
        ("200 OK", "application/json", r#"{"choices":[{"message":{"content":"Hi"}}]}"#, "no stream of events"),
        ("200 OK", "text/event-stream", "data: {\"choices\":[{\"delta\":{\"content\":\"H\"}}]}\n\n", "broke off"),
        ("404 Not Found", "text/plain", "", "/chat/completions"),
        ("401 Unauthorized", "text/plain", "", "--key-variable"),
    ] {
        let model = Scripted::new([response(status, media_type, body)]);
        assert_mentions(&chat(&workspace, &model, &["Hi"], "").failure(1), &[advice]);
    }
    let model = Scripted::new([]);
    assert_mentions(&chat(&workspace, &model, &["--key-variable", "NOPE", "Hi"], "").failure(2), &["NOPE", "export"]);
    assert_eq!(chat(&workspace, &model, &[], "/exit\nUnheard\n").success(), "");
}

#[cfg(target_os = "linux")]
#[test]
fn the_key_may_be_in_the_keychain() {
    let model = Scripted::new([says("Hello.")]);
    let settings = json!({ "model": { "name": "small", "url": model.url, "apiKey": "${secret:key}" } });
    crate::commands::with_keychain(json!({ "trunkline": settings }), "made-up-key").cli(&["chat", "Hi"]).success();
    assert_mentions(&model.heads()[0], &["Bearer made-up-key"]);
}
