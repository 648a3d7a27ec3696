use serde_json::{Value, json};
use trunkline_mcp::{ErrorKind, Json};

use crate::support::{Service, response};

fn things() -> Value {
    json!({ "/things/{id}": {
        "parameters": [{ "name": "id", "in": "path" }],
        "get": { "operationId": "get", "parameters": [
            { "name": "tag", "in": "query" },
            { "name": "ids", "in": "query", "explode": false },
            { "name": "filter", "in": "query", "style": "deepObject" },
            { "name": "where", "in": "query", "content": { "application/json": {} } },
            { "name": "X-Trace", "in": "header" },
            { "name": "theme", "in": "cookie" },
            { "name": "x-key", "in": "header", "required": true },
            { "name": "key", "in": "query", "required": true },
        ] },
        "put": { "operationId": "put", "requestBody": { "content": { "application/json": { "schema": { "properties": { "size": {} } } } } } },
        "post": { "operationId": "post", "requestBody": { "content": { "application/x-www-form-urlencoded": { "schema": { "properties": { "id": {} } } } } } },
    } })
}

#[tokio::test]
async fn arguments_are_escaped_into_their_places() {
    let cases = [
        ("get", r#"{"id":"a/b?c#é"}"#, "GET /v1/things/a%2Fb%3Fc%23%C3%A9?key=in-query "),
        ("get", r#"{"id":1,"tag":["a&b","c d"],"ids":[1,"2,3"]}"#, "?tag=a%26b&tag=c%20d&ids=1,2%2C3&key="),
        ("get", r#"{"id":1,"filter":{"a":{"b":1}},"tag":null}"#, "?filter%5Ba%5D%5Bb%5D=1&key="),
        ("get", r#"{"id":1,"where":{"a":1}}"#, "?where=%7B%22a%22%3A1%7D&key="),
        ("get", r#"{"id":1,"X-Trace":"a b"}"#, "x-trace: a b\r\n"),
        ("get", r#"{"id":1,"theme":"a; admin=1"}"#, "cookie: theme=a%3B%20admin%3D1\r\n"),
        ("put", r#"{"id":1,"size":123456789012345678901234567890}"#, "\n{\"size\":123456789012345678901234567890}"),
        ("post", r#"{"id":1,"body":{"id":"a=b"}}"#, "\nid=a%3Db"),
    ];
    let service = Service::answering(cases.map(|_| response("204 No Content", "")));
    let client = service.client(things()).await;
    for (tool, arguments, expected) in cases {
        let result = client.call(tool, Json::from_text(arguments).unwrap()).await.unwrap();
        assert_eq!(result.text(), "204 No Content");
        let request = service.requests().pop().unwrap();
        assert!(request.contains(expected) && request.contains("x-key: in-header"), "{request}");
    }
}

#[tokio::test]
async fn arguments_that_cannot_be_escaped_are_not_sent() {
    let service = Service::answering([response("200 OK", "")]);
    let client = service.client(things()).await;
    for (arguments, expected) in [
        (json!({ "id": ".." }), "must not be `.` or `..`"),
        (json!({ "id": "a/../b" }), "must not be `.` or `..`"),
        (json!({ "id": 1, "tag": { "ids": 2 } }), "`ids` is an argument of its own"),
        (json!({ "id": "" }), "`id` must not be empty"),
        (json!({}), "`id` is required"),
        (json!({ "id": 1, "X-Trace": "a\r\nb: c" }), "one line"),
        (json!({ "id": 1, "key": "mine" }), "no argument `key`"),
        (json!({ "id": 1, "tag": { "key": "mine" } }), "`key` is set by the configuration"),
    ] {
        let result = client.call("get", arguments).await.unwrap();
        assert!(result.is_error && result.text().contains(expected), "{result:?}");
    }
    assert!(service.requests().is_empty());
}

#[tokio::test]
async fn answers_say_what_to_do_next() {
    let cases = [
        ("get", "200 OK\r\nlink: </things?page=2&key=in-query>", "[]", "[]\nlink: </things?page=2&>"),
        ("put", "303 See Other\r\nlocation: /things/1", "", "location: /things/1"),
        ("put", "422 Unprocessable Entity", "too large", "too large\nCorrect the arguments and call again."),
        ("get", "429 Too Many Requests\r\nretry-after: 7", "", "(Retry-After: 7)."),
        ("get", "503 Service Unavailable", "", "safe to try again."),
        ("put", "504 Gateway Timeout", "", "Check whether it did before you repeat it."),
    ];
    let service = Service::answering(cases.map(|(_, head, body, _)| response(head, body)));
    let client = service.client(things()).await;
    for (tool, head, _, ending) in cases {
        let result = client.call(tool, json!({ "id": 1 })).await.unwrap();
        assert!(result.text().ends_with(ending) && result.is_error == (head > "4"), "{result:?}");
    }
}

#[tokio::test]
async fn redirects_are_followed_only_within_the_origin() {
    let elsewhere = Service::answering([response("200 OK", "")]);
    let leave = format!("307 Temporary Redirect\r\nlocation: {}/file", elsewhere.url);
    let service = Service::answering([response("302 Found\r\nlocation: /moved", ""), response(&leave, "")]);
    let result = service.client(things()).await.call("get", json!({ "id": 1 })).await.unwrap();
    assert!(result.is_error && result.text().contains(&elsewhere.url), "{result:?}");
    assert!(service.requests()[1].starts_with("GET /moved"));
    assert!(elsewhere.requests().is_empty());
}

#[tokio::test]
async fn a_request_without_an_answer_may_have_run() {
    let service = Service::answering([String::new(), response("200 OK", "")]);
    let error = service.client(things()).await.call("put", json!({ "id": 1 })).await.unwrap_err();
    assert_eq!((error.kind(), service.requests().len()), (ErrorKind::Lost, 1));
    assert!(!error.message().contains("in-query"));
}
