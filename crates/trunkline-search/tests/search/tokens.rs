use trunkline_search::{count_tokens, estimate_tokens};

#[test]
fn tokens_are_counted() {
    assert_eq!(["", "hello world"].map(count_tokens), [0, 2]);
    assert!(count_tokens("<|endoftext|>") > 1, "a special token's spelling is ordinary text");
}

#[test]
fn short_texts_are_estimated_within_a_third() {
    let texts = [
        "Reads a stored result. Give the handle from an earlier answer, and an offset to continue where it stopped.",
        "根据会议编号查询参会人员名单，并按照加入时间排序。如果会议尚未开始，则返回空列表。",
        r#"{"name":"list_orders","description":"Lists a customer's orders","inputSchema":{"type":"object","properties":{"customerId":{"type":"string"},"limit":{"type":"integer","default":100}},"required":["customerId"]}}"#,
    ];
    for text in texts {
        let ratio = estimate_tokens(text) as f64 / count_tokens(text) as f64;
        assert!((0.7..1.3).contains(&ratio), "{ratio}: {text}");
    }
    assert_eq!(estimate_tokens(""), 0);
}
