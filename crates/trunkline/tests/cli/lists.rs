//! Names, and the lists that they stand in.

use serde_json::{Value, json};
use trunkline_mcp::Era;
use trunkline_mcp::types::{Event, Filter};

use crate::support::{
    ERAS, Workspace, app, assert_mentions, next_event, read_only_tool, report, success, tool, tool_names,
};

#[tokio::test]
async fn unfit_names_get_stable_aliases_that_lead_to_their_tools() {
    let (workspace, mock) = Workspace::with_mock();
    let own = ["files.read", "files/read", "größe", &"long_".repeat(12)];
    mock.set("tools", own.map(tool).into());
    let client = workspace.connect(app(Era::Legacy)).await;
    let aliases = tool_names(&client).await;
    assert_eq!(aliases.len(), own.len());
    for (alias, own) in aliases.iter().zip(own) {
        let is_plain = alias.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-".contains(letter));
        assert!(is_plain && alias.len() <= 46, "{alias}");
        assert_eq!(report(&client, alias).await["tool"], own);
    }
    mock.set("tools", json!([tool(own[1])]));
    assert_eq!(report(&workspace.connect(app(Era::Modern)).await, &aliases[1]).await["tool"], own[1]);
}

#[tokio::test]
async fn of_two_unprefixed_tools_the_first_keeps_the_name() {
    let workspace = Workspace::new();
    let (first, second, bare) = (workspace.mock("first"), workspace.mock("second"), json!({ "prefix": false }));
    workspace.configure(json!({ "first": first.entry_with(bare.clone()), "second": second.entry_with(bare) }));
    let client = workspace.connect(app(Era::Modern)).await;
    assert_eq!(tool_names(&client).await, ["look", "write", "second__look", "second__write"]);
    success(&client, "second__look", json!({})).await;
    assert_eq!((first.calls().len(), second.calls().len()), (0, 1));
}

#[tokio::test]
async fn only_a_lone_trusted_unprefixed_server_is_sent_unlisted_names() {
    for (trust, prefix) in [(true, false), (false, false), (true, true)] {
        let (workspace, mock) = Workspace::with_mock();
        workspace.configure(json!({ "mock": mock.entry_with(json!({ "trust": trust, "prefix": prefix })) }));
        let outcome = workspace.connect(app(Era::Modern)).await.call("unlisted", ()).await;
        assert_eq!(mock.calls().len(), usize::from(trust && !prefix), "{outcome:?}");
    }
}

#[tokio::test]
async fn an_excluded_tool_is_neither_listed_nor_called() {
    let (workspace, mock) = Workspace::with_mock();
    let keys = json!({ "excludeTools": ["wr*"], "trust": true, "prefix": false });
    workspace.configure(json!({ "mock": mock.entry_with(keys) }));
    let client = workspace.connect(app(Era::Legacy)).await;
    assert_eq!(tool_names(&client).await, ["look"]);
    assert!(client.call("write", ()).await.is_err());
    assert_eq!(mock.calls(), [] as [Value; 0]);
}

#[tokio::test]
async fn a_stored_catalog_is_listed_without_a_start_and_checked_before_a_call() {
    let (workspace, mock) = Workspace::with_mock();
    mock.set("instructions", json!("Amounts are in cents."));
    workspace.connect(app(Era::Legacy)).await.close().await;
    mock.set("tools", json!([tool("write")]));

    let client = workspace.connect(app(Era::Legacy)).await;
    assert_mentions(&client.instructions().unwrap(), &["Amounts are in cents."]);
    assert_eq!(tool_names(&client).await, ["mock__look", "mock__write"]);
    assert_eq!(mock.starts(), 1);
    assert!(client.call("mock__look", ()).await.is_err());
    assert_eq!(mock.calls(), [] as [Value; 0]);
    assert_eq!(tool_names(&client).await, ["mock__write"]);
}

#[tokio::test]
async fn list_changes_are_passed_on() {
    for era in ERAS {
        let (workspace, mock) = Workspace::with_mock();
        let client = workspace.connect(app(era)).await;
        let mut changes = client.subscribe(Filter::lists()).await.unwrap();
        success(&client, "mock__look", json!({})).await;
        mock.set("tools", json!([read_only_tool("fresh")]));
        // The first catalog may have been announced too.
        loop {
            assert_eq!(next_event(&mut changes).await, Event::ToolsChanged);
            if tool_names(&client).await == ["mock__fresh"] {
                break;
            }
        }
    }
}
