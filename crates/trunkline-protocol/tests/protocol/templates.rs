use trunkline_protocol::UriTemplate;

#[test]
fn expansions_give_their_values_back() {
    for (template, uri, expected) in [
        ("a://{id}", "a://x%20y", Some("id=x y")),
        ("a://{id}", "a://x/y", None),
        ("a://{id}", "a://", None),
        ("a.b://{id}", "axb://1", None),
        ("file:///{+path}", "file:///x/y.txt", Some("path=x/y.txt")),
        ("a://r{/one,two}", "a://r/1/2", Some("one=1 two=2")),
        ("a://{name}{.kind}", "a://x.md", Some("name=x kind=md")),
        ("a://r{;x,y}", "a://r;y=2", Some("y=2")),
        ("a://{id}{?q,n}", "a://1?n=2&other=3&q=%26", Some("id=1 n=2 q=&")),
        ("a://r{?q}", "a://r", Some("")),
        ("a://r{#part}", "a://r#x/y", Some("part=x/y")),
    ] {
        let template = UriTemplate::parse(template).unwrap();
        let values = template
            .matches(uri)
            .map(|values| values.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" "));
        assert_eq!(values.as_deref(), expected, "{uri}");
    }
}

#[test]
fn broken_templates_are_refused() {
    assert!(UriTemplate::parse("a://{id").unwrap_err().contains("unclosed"));
    assert!(UriTemplate::parse("a://{}").unwrap_err().contains("without a name"));
}
