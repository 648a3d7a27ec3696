use serde_json::json;
use trunkline_search::{Document, Index, Meaning};

fn catalog() -> Index {
    let state = json!({"properties": {"state": {"enum": ["reopened"]}}});
    Index::new(&[
        Document::tool("forge", "listPullRequests", &json!({"description": "Shows what waits on GitHub."})),
        Document::tool("forge", "update_issue", &json!({"description": "Also a pull request.", "inputSchema": state})),
        Document::tool("chat", "im_create", &json!({"description": "向群聊发送消息"})),
        Document::tool("chat", "cal_create", &json!({"description": "创建日程，并送出邀请，发起API调用"})),
        Document::text("Café", "Parses URLs."),
        Document::tool("odd", "shapeless", &json!({"description": 7, "inputSchema": {"properties": [true]}})),
    ])
}

fn found(query: &str, meaning: Option<Meaning<'_>>) -> Vec<usize> {
    catalog().search(query, meaning, 5, |_| true).iter().map(|hit| hit.index).collect()
}

#[test]
fn words_find_documents() {
    let cases: &[(&str, &[usize])] = &[
        ("pulling a request", &[0, 1]),
        ("github", &[0]),
        ("reopen", &[1]),
        ("发送消息", &[2, 3]),
        ("群", &[2]),
        ("ＡＰＩ", &[3]),
        ("cafe", &[4]),
        ("url", &[4]),
        ("shapeless", &[5]),
        ("what on the", &[]),
        ("", &[]),
    ];
    for (query, expected) in cases {
        assert_eq!(found(query, None), *expected, "{query}");
    }
}

#[test]
fn the_limit_counts_admitted_documents() {
    let hits = catalog().search("pull request", None, 1, |index| index != 0);
    assert_eq!((hits.len(), hits[0].index), (1, 1));
    assert_eq!(catalog().search("pull request", None, 0, |_| true), []);
    assert_eq!(Index::new(&[]).search("pull", None, 5, |_| true), []);
}

#[test]
fn meaning_finds_what_words_miss_and_buries_nothing_unembedded() {
    let documents = [vec![0.6, 0.8], vec![0.0, 1.0], vec![0.8, 0.6], vec![]];
    let meaning = Some(Meaning { query: &[1.0, 0.0], documents: &documents });
    assert_eq!(found("notify", meaning), [2, 0]);
    assert_eq!(found("日程", meaning), [3, 2, 0]);
    assert_eq!(found("cafe", meaning), [4, 2, 0]);
}

#[test]
fn a_tool_passage_is_its_name_and_opening_sentences() {
    let long = format!("Lists {}files.", "v1.2 ".repeat(30));
    let cases = [
        ("\n  Lists\n  files. Fast.\n \n  Args: path".to_owned(), "Lists files. Fast."),
        (format!("{long} Prefer search."), &long),
    ];
    for (description, summary) in cases {
        let document = Document::tool("my-disk", "listURLs_v2", &json!({"description": description}));
        assert_eq!(document.passage(), format!("my disk list URLs v2: {summary}"));
    }
}
