use serde_json::json;

use super::scripted::{Scripted, response};
use crate::support::{Workspace, assert_mentions};

const DESCRIPTION: &str = "
openapi: 3.1.0
paths:
  /pets:
    get: { operationId: listPets, parameters: [{ name: limit, in: query, schema: { type: integer } }] }
    post: { operationId: addPet }
  /photos:
    post: { requestBody: { content: { image/png: {} } } }
";

fn with_api(description: &str, api: &Scripted) -> Workspace {
    let workspace = Workspace::new().env("PETS_TOKEN", "a-token-for-the-pets-api");
    let headers = json!({ "Authorization": "Bearer ${PETS_TOKEN}" });
    workspace.configure(json!({ "pets": { "openapi": description, "url": api.url, "headers": headers } }));
    workspace.write("pets.yaml", DESCRIPTION);
    workspace
}

#[test]
fn operations_are_called_with_the_configured_credentials() {
    let api = Scripted::new([response("200 OK", "application/json", "[]")]);
    let workspace = with_api("pets.yaml", &api);
    assert_mentions(&workspace.cli(&["call", "pets__listPets", "limit=few"]).failure(1), &["integer"]);
    assert_eq!(workspace.cli(&["call", "pets__listPets", "limit=2"]).success(), "[]\n");
    assert_mentions(&api.heads()[0], &["GET /pets?limit=2 ", "authorization: Bearer a-token-for-the-pets-api"]);
}

#[test]
fn a_write_without_an_answer_is_unknown_and_not_repeated() {
    let api = Scripted::new([String::new(), response("200 OK", "text/plain", "again")]);
    assert_mentions(&with_api("pets.yaml", &api).cli(&["call", "pets__addPet"]).failure(1), &["outcome is unknown"]);
    assert_eq!(api.heads().len(), 1);
}

#[test]
fn a_warm_start_lists_tools_and_omissions_without_reading_the_description() {
    let api = Scripted::new(vec![response("200 OK", "application/yaml", DESCRIPTION); 2]);
    let workspace = with_api(&format!("{}/openapi.yaml", api.url), &api);
    for _ in 0..2 {
        assert_mentions(
            &workspace.cli(&["list"]).success(),
            &["pets__addPet", "POST /photos is left out", "image/png"],
        );
    }
    assert_eq!(api.heads().len(), 1);
}

#[test]
fn an_edited_description_is_read_again() {
    let workspace = with_api("pets.yaml", &Scripted::new([]));
    workspace.cli(&["list"]).success();
    workspace.write("pets.yaml", DESCRIPTION.replace("addPet", "adoptPet"));
    assert_mentions(&workspace.cli(&["list"]).success(), &["pets__adoptPet"]);
}

const USERS: &str = "
openapi: 3.1.0
paths:
  /users: { get: { operationId: admin_all } }
  /users/export: { get: { operationId: admin_export } }
  /users/{id}/keys: { get: { operationId: admin_keys, parameters: [{ name: id, in: path }] } }
  /users/{id}:
    get:
      operationId: user
      parameters: [{ name: id, in: path }, { name: tenant, in: query }, { name: filter, in: query }]
";

#[test]
fn arguments_reach_no_other_operation_and_results_show_no_key() {
    const KEY: &str = "key=a-key-for-the-users-api";
    let api = Scripted::new([response("200 OK", "application/json", &format!(r#"{{"next":"/users?{KEY}"}}"#))]);
    let (workspace, url) = (Workspace::new(), format!("{}?{KEY}", api.url));
    workspace.configure(json!({ "api": { "openapi": "users.yaml", "url": url, "excludeTools": ["admin_*"] } }));
    workspace.write("users.yaml", USERS);
    let call = |arguments: serde_json::Value| workspace.cli(&["call", "api__user", "--args", &arguments.to_string()]);
    for (arguments, why) in [
        (json!({ "id": "1/keys" }), "another operation, GET /users/{id}/keys"),
        (json!({ "id": "export" }), "another operation, GET /users/export"),
        (json!({ "id": "/" }), "another operation, GET /users"),
        (json!({ "id": "../admin" }), "`..`"),
        (json!({ "id": "1", "filter": { "tenant": "other" } }), "`tenant` is an argument of its own"),
    ] {
        assert_mentions(&call(arguments).failure(1), &[why]);
    }
    let shown = call(json!({ "id": "group/ada" })).success();
    assert!(shown.contains("/users?") && !shown.contains(KEY), "{shown}");
    assert_mentions(&api.heads()[0], &["GET /users/group%2Fada?key="]);
}
