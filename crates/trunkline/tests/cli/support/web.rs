//! Plain HTTP, as a browser or `curl` speaks it.

use http::Method;
use trunkline_mcp::Remote;

/// The status and the body, or for a redirect its target.
pub async fn fetch(method: Method, url: &str, token: Option<&str>) -> (u16, String) {
    let bearer = |remote: Remote, token| remote.header("Authorization", &format!("Bearer {token}")).unwrap();
    let response = token.into_iter().fold(Remote::new(url).unwrap(), bearer).fetch(method, "").await.unwrap();
    let shown = response.headers().get("location").map_or(&response.body()[..], |location| location.as_bytes());
    (response.status().as_u16(), String::from_utf8_lossy(shown).into_owned())
}

pub async fn get(url: &str) -> (u16, String) {
    fetch(Method::GET, url, None).await
}
