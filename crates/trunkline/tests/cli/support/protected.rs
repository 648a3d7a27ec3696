//! A server with one tool, `whoami`, that is its own authorization server. Each sign-in is a new account, and a
//! refresh token is good once.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use http::{Request, Response};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use serde_json::{Value, json};
use trunkline_mcp::{Body, Caller, HttpEndpoint, Identity, Server, serve_http, tool, unguessable};

/// Name the account.
#[tool]
async fn whoami(caller: Caller) -> String {
    caller.subject().to_owned()
}

#[derive(Default)]
pub struct Books {
    /// By token or code: its account and its scopes.
    pub access: HashMap<String, (String, String)>,
    pub grants: HashMap<String, (String, String)>,
    pub sign_ins: usize,
    pub refreshes: usize,
    /// Of access tokens, in seconds. It is an hour unless it is set.
    pub lifetime: Option<u32>,
    pub is_token_endpoint_down: bool,
    pub needed_scope: &'static str,
    /// Every bearer token that has come to `/mcp`.
    pub seen: Vec<String>,
    /// What has been posted to `/v1/traces`, as to a collector.
    pub traces: Vec<Value>,
}

#[derive(Clone)]
pub struct Protected {
    pub origin: String,
    books: Arc<Mutex<Books>>,
    endpoint: HttpEndpoint,
}

fn reply(status: u16, header: Option<(&str, String)>, body: Value) -> Response<Body> {
    let response =
        header.into_iter().fold(Response::builder().status(status), |it, (name, value)| it.header(name, value));
    response.body(body.to_string().as_str().into()).unwrap()
}

impl Protected {
    /// It has a thread of its own, since tests block on commands.
    pub fn start() -> Protected {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let server = Protected {
            origin: format!("http://{}", listener.local_addr().unwrap()),
            books: Arc::new(Mutex::new(Books { needed_scope: "read", ..Books::default() })),
            endpoint: HttpEndpoint::new(Server::new("protected", "1").with::<whoami>()),
        };
        let serving = server.clone();
        std::thread::spawn(move || {
            tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
                let listener = tokio::net::TcpListener::from_std(listener).unwrap();
                serve_http(listener, move |request| serving.clone().answer(request), std::future::pending()).await;
            });
        });
        server
    }

    pub fn entry(&self) -> Value {
        json!({ "url": format!("{}/mcp", self.origin) })
    }

    pub fn books(&self) -> MutexGuard<'_, Books> {
        self.books.lock().unwrap()
    }

    async fn answer(self, mut request: Request<Incoming>) -> Response<Body> {
        if request.uri().path() == "/mcp" {
            let header = request.headers().get("authorization").map(|it| it.to_str().unwrap().replace("Bearer ", ""));
            self.books().seen.extend(header.clone());
            let needed = self.books().needed_scope;
            let challenge = |error| Some(("www-authenticate", format!("Bearer error={error}, scope=\"{needed}\"")));
            let account = header.and_then(|token| self.books().access.get(&token).cloned());
            match account {
                None => return reply(401, challenge("invalid_token"), json!({})),
                Some((_, scopes)) if !scopes.contains(needed) => {
                    return reply(403, challenge("insufficient_scope"), json!({}));
                }
                Some((name, _)) => request.extensions_mut().insert(Identity::new(name)),
            };
            return self.endpoint.handle(request).await;
        }
        let (head, body) = request.into_parts();
        let body = body.collect().await.unwrap().to_bytes();
        let fields =
            url::form_urlencoded::parse(head.uri.query().map_or(&body[..], str::as_bytes)).into_owned().collect();
        let response = self.authorize(head.uri.path(), &fields);
        match head.uri.path() {
            // Slow enough for a process to refresh as well, or to end, while the answer is on its way.
            "/token" => tokio::time::sleep(Duration::from_millis(200)).await,
            "/v1/traces" => self.books().traces.push(serde_json::from_slice(&body).unwrap()),
            _ => {}
        }
        response
    }

    fn authorize(&self, path: &str, fields: &HashMap<String, String>) -> Response<Body> {
        let (origin, mut books) = (&self.origin, self.books());
        let document = match path {
            "/.well-known/oauth-protected-resource/mcp" => {
                json!({ "resource": format!("{origin}/mcp"), "authorization_servers": [origin] })
            }
            "/.well-known/oauth-authorization-server" => json!({
                "issuer": origin,
                "authorization_endpoint": format!("{origin}/authorize"),
                "token_endpoint": format!("{origin}/token"),
                "registration_endpoint": format!("{origin}/register"),
                "revocation_endpoint": format!("{origin}/revoke"),
                "code_challenge_methods_supported": ["S256"],
            }),
            "/register" => json!({ "client_id": "registered" }),
            "/authorize" => {
                books.sign_ins += 1;
                let (code, account) = (unguessable(), format!("account-{}", books.sign_ins));
                books.grants.insert(code.clone(), (account, fields["scope"].clone()));
                let back = format!("{}?code={code}&state={}", fields["redirect_uri"], fields["state"]);
                return reply(302, Some(("location", back)), json!({}));
            }
            "/token" if books.is_token_endpoint_down => return reply(503, None, json!({ "error": "invalid_grant" })),
            "/token" => {
                books.refreshes += usize::from(fields.contains_key("refresh_token"));
                let grant = match fields.get("code").or(fields.get("refresh_token")) {
                    Some(proof) => books.grants.remove(proof),
                    None => Some(("machine".to_owned(), fields["scope"].clone())),
                };
                let Some(grant) = grant else { return reply(400, None, json!({ "error": "invalid_grant" })) };
                let (access, refresh, lifetime) = (unguessable(), unguessable(), books.lifetime.unwrap_or(3600));
                books.access.insert(access.clone(), grant.clone());
                books.grants.insert(refresh.clone(), grant);
                json!({ "access_token": access, "refresh_token": refresh, "token_type": "Bearer", "expires_in": lifetime })
            }
            "/revoke" => json!(books.grants.remove(&fields["token"]).is_some()),
            _ => json!({}),
        };
        reply(200, None, document)
    }
}
