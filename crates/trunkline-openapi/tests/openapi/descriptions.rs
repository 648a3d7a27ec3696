use serde_json::json;
use trunkline_mcp::Client;
use trunkline_openapi::{Api, Options, Source};

use crate::support::{Service, description, load, response, with_key};

const YAML: &str = r##"
openapi: 3.0.3
servers: [{ url: "http://127.0.0.1:{port}", variables: { port: { default: "1" } } }]
paths:
  /nodes:
    post:
      summary: Add a node
      requestBody: { required: true, content: { application/json: { schema: { $ref: "#/components/schemas/Node" } } } }
      responses: { 201: { description: Added } }
    delete: {}
    get: {}
components:
  schemas:
    Node:
      type: object
      required: [id, size]
      properties:
        id: { type: string, readOnly: true }
        size: { type: number, minimum: 0, exclusiveMinimum: true, nullable: true, example: 3 }
        parent: { $ref: "#/components/schemas/Node" }
"##;

#[tokio::test]
async fn operations_become_tools_with_hints_and_plain_schemas() {
    let client = Client::connect(load(YAML, &Options::default()).await.unwrap()).await.unwrap();
    let tools = json!(client.tools().await.unwrap());
    assert_eq!((&tools[0]["name"], &tools[0]["annotations"]["readOnlyHint"]), (&json!("get_nodes"), &json!(true)));
    assert_eq!(
        tools[2]["annotations"],
        json!({ "readOnlyHint": false, "destructiveHint": true, "idempotentHint": true })
    );
    assert_eq!(tools[1]["description"], "Add a node\n\nPOST /nodes");
    let properties =
        json!({ "size": { "type": ["number", "null"], "exclusiveMinimum": 0 }, "parent": { "type": "object" } });
    let schema =
        json!({ "type": "object", "properties": properties, "required": ["size"], "additionalProperties": false });
    assert_eq!(tools[1]["inputSchema"], schema);
}

#[tokio::test]
async fn what_cannot_be_expressed_is_reported_and_nothing_is_fetched() {
    let service = Service::answering([response("200 OK", "{}")]);
    let paths = json!({
        "/remote": { "get": { "parameters": [{ "name": "a", "in": "query", "schema": { "$ref": service.url } }] } },
        "/upload": { "post": { "requestBody": { "content": { "multipart/form-data": {} } } } },
        "/{gap}": { "get": {} },
        "/loop": { "$ref": "#/paths/~1loop" },
        "/fine": { "get": {} },
    });
    let api = load(&description(paths).to_string(), &with_key(Some(service.url.clone()))).await.unwrap();
    let reasons = ["never read", "multipart/form-data", "no parameter describes", "circle"];
    assert_eq!(api.skipped().len(), reasons.len());
    assert!(api.skipped().iter().zip(reasons).all(|(it, why)| it.reason.contains(why)), "{:?}", api.skipped());
    assert_eq!(Client::connect(api).await.unwrap().tools().await.unwrap().len(), 1);
    assert!(service.requests().is_empty());
}

#[tokio::test]
async fn schemas_that_all_refer_to_each_other_stay_small() {
    let members = json!(
        (0..30)
            .map(|to| (format!("p{to}"), json!({ "$ref": format!("#/all/{to}") })))
            .collect::<serde_json::Map<_, _>>()
    );
    let body = json!({ "content": { "application/json": { "schema": { "$ref": "#/all/0" } } } });
    let mut document = description(json!({ "/": { "post": { "requestBody": body } } }));
    document["all"] = vec![json!({ "type": "object", "properties": members }); 30].into();
    let api = load(&document.to_string(), &with_key(Some("http://127.0.0.1:1".into()))).await.unwrap();
    let schema = Client::connect(api).await.unwrap().tools().await.unwrap().remove(0).input_schema;
    assert_eq!(schema["properties"]["p29"]["properties"]["p1"], json!({ "type": "object" }));
}

#[tokio::test]
async fn a_fetched_description_gets_credentials_only_at_the_apis_origin() {
    let mirror = Service::answering([response("200 OK", YAML), response("200 OK", YAML)]);
    let api = Service::answering([response(&format!("302 Found\r\nlocation: {}", mirror.url), "")]);
    Api::load(&Source::Url(api.url.clone()), &with_key(Some(api.url.clone()))).await.unwrap();
    assert!(api.requests()[0].contains("in-header"));

    let error = Api::load(&Source::Url(mirror.url.clone()), &with_key(None)).await.err().unwrap();
    assert!(error.message().contains("would send the headers to http://127.0.0.1:1/"), "{error}");
    assert!(mirror.requests().iter().all(|request| !request.contains("in-header")));
}

#[tokio::test]
async fn an_unusable_description_says_why() {
    for (text, why) in
        [("{", "not JSON"), ("swagger: '2.0'", "Swagger 2"), ("<html>", "no `openapi"), ("openapi: 3.1", "set `url`")]
    {
        let error = load(text, &Options::default()).await.err().unwrap();
        assert!(error.message().contains(why), "{error}");
    }
}
