use serde_json::{Map, Value, json};
use trunkline_search::{count_tokens, signature};

#[test]
fn schemas_become_signatures() {
    let field = |schema: Value| json!({"type": "object", "properties": {"a": schema}, "required": ["a"]});
    let cases = [
        (json!(null), "t({})"),
        (json!({"type": "object"}), "t({})"),
        (
            json!({"properties": {"x-y": {"enum": ["on", 2], "default": "on"}, "b": {"type": "string"}}, "required": ["b"]}),
            r#"t({b: string, "x-y"?: "on"|2 = "on"})"#,
        ),
        (
            field(json!({"type": "integer", "minimum": 1, "description": "A\n page"})),
            "t({a: integer /* >=1, A page */})",
        ),
        (field(json!({"type": "array", "items": {"type": ["string", "null"]}})), "t({a: (string|null)[]})"),
        (field(json!({"type": "array", "prefixItems": [{"const": 1}, true]})), "t({a: [1, any]})"),
        (field(json!({"anyOf": [{"type": "number"}, field(json!({}))]})), "t({a: number|{a: any}})"),
        (
            field(json!({"type": "object", "additionalProperties": {"type": "number"}})),
            "t({a: {[key: string]: number}})",
        ),
        (json!({"allOf": [{"required": ["a"]}, {"required": ["b"]}]}), "t({a: any} & {b: any})"),
        (
            json!({"properties": {"a": {"$ref": "#/$defs/Id"}}, "$defs": {"Id": {"type": "string", "format": "uuid"}}}),
            "t({a?: string /* uuid */})",
        ),
        (
            json!({"$ref": "#/$defs/Node", "$defs": {"Node": {"properties": {"next": {"$ref": "#/$defs/Node"}}}}}),
            "t({next?: Node…})\n(some details left out)",
        ),
    ];
    for (schema, expected) in cases {
        assert_eq!(signature("t", &json!({"inputSchema": schema}), 1000), expected);
    }
    assert_eq!(signature("t", &json!({"description": "Does\n\nthings."}), 1000), "t({})\nDoes things.");
}

#[test]
fn a_huge_schema_fits_any_budget_and_keeps_what_is_required() {
    let fields = |schema: Value| (0..40).map(|n| (format!("field_{n}"), schema.clone())).collect::<Map<_, _>>();
    let prose = "在指定文件夹中创建一个多维表格，包含一个空白的数据表。".repeat(30);
    let mut properties = fields(json!({"properties": fields(json!({"type": "string", "description": prose}))}));
    properties.insert("id".to_owned(), json!({"type": "string"}));
    let tool = json!({"description": prose, "inputSchema": {"properties": properties, "required": ["id"]}});

    for budget in (0..100).chain([300, 1100, 5000]) {
        let signature = signature("create", &tool, budget);
        assert!(signature.len() <= budget, "{budget}: {signature}");
        if budget >= 80 {
            assert!(signature.starts_with("create({id: string") && signature.ends_with("left out)"), "{signature}");
        }
    }
    assert!(count_tokens(&signature("create", &tool, 1100)) < 400);
}

#[test]
fn references_that_multiply_are_cut_off() {
    let next = |n: usize| json!({"$ref": format!("#/$defs/{}", n + 1)});
    let definitions: Map<_, _> = (0..200).map(|n| (n.to_string(), json!({"anyOf": [next(n), next(n)]}))).collect();
    let tool = json!({"inputSchema": {"$ref": "#/$defs/0", "$defs": definitions}});
    assert_eq!(signature("t", &tool, 1000), "t({…})\n(some details left out)");
}
