//! The page's files. They hold nothing private, so they need no token.

use std::net::SocketAddr;

use http::{Method, Request, Response, StatusCode, header};
use include_dir::{Dir, include_dir};
use trunkline_mcp::{Body, Refusal};

static WEB: Dir = include_dir!("$CARGO_MANIFEST_DIR/web");

/// The two names by which a browser reaches a listener.
pub fn authorities(address: SocketAddr) -> [String; 2] {
    [address.to_string(), format!("localhost:{}", address.port())]
}

pub fn page<B>(request: &Request<B>, own: SocketAddr, sandbox: SocketAddr) -> Response<Body> {
    let is_own = |origin: &http::HeaderValue| authorities(own).iter().any(|known| *origin == format!("http://{known}"));
    if !request.headers().get_all(header::ORIGIN).iter().all(is_own) {
        return Refusal::new(StatusCode::FORBIDDEN, "the console answers no other site; open its link").into();
    }
    // Trusted Types with no policy make every way of turning text into markup throw.
    let policy = format!(
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' data:; \
         media-src data:; frame-src http://{sandbox}; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
         require-trusted-types-for 'script'; trusted-types 'none'"
    );
    respond(request, own, "page", &policy)
}

/// Answers with a file from one of the folders in `web`.
pub fn respond<B>(request: &Request<B>, own: SocketAddr, folder: &str, policy: &str) -> Response<Body> {
    let host = request.headers().get(header::HOST);
    if !authorities(own).iter().any(|known| host.is_some_and(|host| host == known)) {
        return Refusal::new(StatusCode::FORBIDDEN, format!("the console answers only at http://{own}")).into();
    }
    let path = Some(request.uri().path()).filter(|path| *path != "/").unwrap_or("/index.html");
    let file = WEB.get_file(format!("{folder}{path}")).filter(|_| request.method() == Method::GET);
    let Some(text) = file.and_then(|file| file.contents_utf8()) else {
        return Refusal::new(StatusCode::NOT_FOUND, "nothing is served here; open the console's link").into();
    };
    let media_type = match path.rsplit('.').next() {
        Some("html") => "text/html",
        Some("css") => "text/css",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript",
    };
    Response::builder()
        .header(header::CONTENT_TYPE, format!("{media_type}; charset=utf-8"))
        .header(header::CONTENT_SECURITY_POLICY, policy)
        .header(header::X_CONTENT_TYPE_OPTIONS, "nosniff")
        .header(header::REFERRER_POLICY, "no-referrer")
        .header(header::CACHE_CONTROL, "no-cache")
        .header("cross-origin-opener-policy", "same-origin")
        .body(text.into())
        .unwrap_or_else(|error| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, error).into())
}
