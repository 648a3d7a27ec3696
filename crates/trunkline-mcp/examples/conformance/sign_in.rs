//! The account that the authorization scenarios expect.

use std::sync::Arc;

use serde_json::Value;
use trunkline_mcp::oauth::{Browser, Credentials, OAuth, Options};
use trunkline_mcp::{BoxFuture, Error, Remote};

pub fn account(url: &str, scenario: &str, context: &Value) -> Result<OAuth, Error> {
    let given = |name: &str| context[name].as_str().map(str::to_owned);
    let client = given("client_id").map(|id| Credentials {
        secret: given("client_secret"),
        private_key: given("private_key_pem"),
        ..Credentials::new(id)
    });
    let options = Options {
        client,
        client_metadata_url: Some("https://conformance-test.local/client-metadata.json".to_owned()),
        acts_for_itself: scenario.starts_with("auth/client-credentials"),
        browser: Some(Arc::new(Unattended)),
        ..Options::default()
    };
    OAuth::new(url, options)
}

/// The suite's authorization servers redirect at once, without a page.
struct Unattended;

impl Browser for Unattended {
    fn redirect_uri(&self) -> String {
        "http://127.0.0.1:3000/callback".to_owned()
    }

    fn visit<'a>(&'a self, url: &'a str) -> BoxFuture<'a, Result<String, Error>> {
        Box::pin(async move {
            let response = Remote::new(url)?.fetch(http::Method::GET, "").await?;
            let location = response.headers().get("location").and_then(|location| location.to_str().ok());
            location.map(str::to_owned).ok_or_else(|| Error::internal("the authorization server did not redirect"))
        })
    }
}
