//! Where discovery may lead, and which tokens a server takes. The conformance suite covers signing in.

use std::net::IpAddr;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use serde_json::{Value, json};
use trunkline_mcp::oauth::{
    Credentials, Login, LoginStore, MemoryStore, OAuth, Options, Resolver, ResourceServer, Zone,
};
use trunkline_mcp::{Authenticator, Body, BoxFuture, Client, Remote, serve_http};

const RESOURCE: &str = "https://mcp.example/mcp";

/// Serves the members of a JSON object by path, on loopback. A string is a redirect, and a number a status.
#[derive(Clone, Default)]
struct Documents {
    origin: String,
    by_path: Arc<Mutex<Value>>,
    requests: Arc<Mutex<usize>>,
}

impl Documents {
    async fn serve(make: impl FnOnce(&str) -> Value) -> Documents {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        let documents = Documents { by_path: Arc::new(Mutex::new(make(&origin))), origin, ..Documents::default() };
        let served = documents.clone();
        let route = move |request: http::Request<_>| {
            *served.requests.lock().unwrap() += 1;
            let response = http::Response::builder();
            let response = match &served.by_path.lock().unwrap()[request.uri().path()] {
                Value::Null => response.status(404).body(Body::default()),
                Value::Number(status) => response.status(status.as_u64().unwrap() as u16).body(Body::default()),
                Value::String(target) => response.status(302).header("location", target).body(Body::default()),
                document => response.body(document.to_string().as_str().into()),
            };
            std::future::ready(response.unwrap())
        };
        tokio::spawn(serve_http(listener, route, std::future::pending()));
        documents
    }
}

/// Only the server's own name is public, and it is never connected to. All others lead to loopback.
struct Names;

impl Resolver for Names {
    fn resolve<'a>(&'a self, host: &'a str) -> BoxFuture<'a, std::io::Result<Vec<IpAddr>>> {
        Box::pin(async move { Ok(vec![if host == "mcp.example" { [203, 0, 113, 1] } else { [127, 0, 0, 1] }.into()]) })
    }
}

async fn begin(server: &str, metadata_url: &str) -> Result<String, String> {
    let options = Options { resolver: Arc::new(Names), allows_private_addresses: true, ..Options::default() };
    let challenge = format!("Bearer resource_metadata=\"{metadata_url}\"");
    let begun = OAuth::new(server, options).unwrap().begin("http://127.0.0.1/back", Some(&challenge)).await;
    begun.map(|sign_in| sign_in.url().to_owned()).map_err(|error| error.to_string())
}

#[test]
fn addresses_have_zones() {
    for (zone, addresses) in [
        (Zone::Public, "203.0.113.1 172.32.0.1 2001:db8::1 64:ff9b::cb00:7101"),
        (Zone::Private, "10.0.0.1 172.31.0.1 192.168.0.1 100.64.0.1 fd00::1 ::ffff:10.0.0.1 2002:a00:1::"),
        (Zone::Loopback, "127.0.0.2 ::1 ::ffff:127.0.0.1"),
        (Zone::Reserved, "0.0.0.0 169.254.0.1 224.0.0.1 255.255.255.255 :: fe80::1 64:ff9b::a9fe:1"),
    ] {
        addresses.split(' ').for_each(|address| assert_eq!(Zone::of(address.parse().unwrap()), zone, "{address}"));
    }
}

#[tokio::test]
async fn a_public_server_cannot_steer_discovery_to_this_machine() {
    let mock = Documents::serve(|_| json!({})).await;
    let port = mock.origin.rsplit(':').next().unwrap();
    for (target, why) in [
        (format!("https://127.0.0.1:{port}/"), "more private"),
        (format!("https://2130706433:{port}/"), "more private"),
        (format!("https://[::ffff:127.0.0.1]:{port}/"), "more private"),
        (format!("https://inward.localhost:{port}/"), "more private"),
        (format!("http://127.0.0.1:{port}/"), "not an https URL"),
        (format!("gopher://127.0.0.1:{port}/"), "not an https URL"),
    ] {
        let refusal = begin(RESOURCE, &target).await.unwrap_err();
        assert!(refusal.contains(why), "{target}: {refusal}");
    }
    assert_eq!(*mock.requests.lock().unwrap(), 0);
}

/// Gives loopback, and at one of its look-ups also a public address, which is never connected to.
struct Moving {
    public_at: usize,
    look_ups: AtomicUsize,
}

impl Resolver for Moving {
    fn resolve<'a>(&'a self, _: &'a str) -> BoxFuture<'a, std::io::Result<Vec<IpAddr>>> {
        let public = (self.look_ups.fetch_add(1, Ordering::Relaxed) == self.public_at).then_some([203, 0, 113, 1]);
        Box::pin(async move { Ok([[127, 0, 0, 1]].into_iter().chain(public).map(IpAddr::from).collect()) })
    }
}

fn for_itself() -> Options {
    let client = Credentials { secret: Some("made up".into()), ..Credentials::new("reports") };
    Options { client: Some(client), acts_for_itself: true, ..Options::default() }
}

#[tokio::test]
async fn a_server_that_is_public_at_its_challenge_or_after_it_counts_as_public() {
    for public_at in [0, 1] {
        let mock = Documents::serve(|_| json!({ "/": 401 })).await;
        let url = mock.origin.replace("127.0.0.1", "localhost");
        let resolver = Arc::new(Moving { public_at, look_ups: AtomicUsize::new(0) });
        let account = OAuth::new(&url, Options { resolver, ..for_itself() }).unwrap();
        let refusal = Client::connect(Remote::new(&url).unwrap().oauth(account)).await.err().unwrap();
        assert!(refusal.message().contains("more private"), "{refusal}");
        assert_eq!(*mock.requests.lock().unwrap(), 1);
    }
}

#[tokio::test]
async fn a_server_that_was_public_when_a_sign_in_began_is_so_when_it_ends() {
    let mock = Documents::serve(|origin| {
        let metadata = json!({
            "issuer": origin,
            "authorization_endpoint": format!("{origin}/authorize"),
            "token_endpoint": format!("{origin}/token"),
            "code_challenge_methods_supported": ["S256"],
        });
        json!({ "/.well-known/oauth-authorization-server": metadata, "/token": { "access_token": "made up" } })
    })
    .await;
    let account = || OAuth::new(&mock.origin, Options { client: Some(Credentials::new("app")), ..Options::default() });
    let mut sign_in = json!(account().unwrap().begin("http://127.0.0.1/back", None).await.unwrap());
    let redirect = format!("?code=1&state={}", sign_in["state"].as_str().unwrap());
    assert_eq!(sign_in["terms"]["authority"]["server_zone"], "Loopback");
    for (zone, is_refused) in [("Loopback", false), ("Public", true)] {
        sign_in["terms"]["authority"]["server_zone"] = zone.into();
        let ended = account().unwrap().finish(serde_json::from_value(sign_in.clone()).unwrap(), &redirect).await;
        assert_eq!(ended.is_err_and(|error| error.message().contains("more private")), is_refused, "{zone}");
    }
}

/// Takes no writes while it is down.
#[derive(Default)]
struct Flaky {
    logins: MemoryStore,
    is_down: AtomicBool,
}

impl LoginStore for Flaky {
    fn load(&self) -> BoxFuture<'_, std::io::Result<Option<Login>>> {
        self.logins.load()
    }

    fn save<'a>(&'a self, login: Option<&'a Login>) -> BoxFuture<'a, std::io::Result<()>> {
        match self.is_down.load(Ordering::Relaxed) {
            true => Box::pin(async { Err(std::io::Error::other("it is down")) }),
            false => self.logins.save(login),
        }
    }

    fn lock(&self) -> BoxFuture<'_, std::io::Result<()>> {
        self.logins.lock()
    }

    fn unlock(&self) -> BoxFuture<'_, ()> {
        self.logins.unlock()
    }
}

#[tokio::test(start_paused = true)]
async fn a_new_refresh_token_outlasts_an_outage_of_the_store() {
    let login = |token: &str| -> Login {
        let terms = json!({ "authority": { "issuer": "https://id.example" }, "resource": RESOURCE, "scopes": [] });
        let (client, none) = (Credentials::new("app"), json!([]));
        let login = json!({
            "terms": terms, "client": client, "access_token": token, "refresh_token": token, "missing_scopes": none,
        });
        serde_json::from_value(login).unwrap()
    };
    let store = Arc::new(Flaky::default());
    let account = OAuth::new(RESOURCE, Options { store: store.clone(), ..Options::default() }).unwrap();
    account.keep(login("spent")).await.unwrap();
    store.is_down.store(true, Ordering::Relaxed);
    assert!(account.keep(login("new")).await.is_err());
    tokio::time::sleep(Duration::from_secs(600)).await;
    store.is_down.store(false, Ordering::Relaxed);
    tokio::time::sleep(Duration::from_secs(3)).await;
    assert_eq!(json!(store.load().await.unwrap())["refresh_token"], "new");
}

#[tokio::test]
async fn a_sign_in_needs_pkce_and_web_addresses_throughout() {
    const METADATA: &str = "/.well-known/oauth-authorization-server";
    let mock = Documents::serve(|origin| {
        json!({
            "/moved": "/described",
            "/odd": "ftp://127.0.0.1/",
            "/described": { "resource": origin, "authorization_servers": [origin] },
            "/register": { "client_id": "new" },
            METADATA: {
                "issuer": origin,
                "authorization_endpoint": format!("{origin}/authorize"),
                "registration_endpoint": format!("{origin}/register"),
                "code_challenge_methods_supported": ["S256"],
            },
        })
    })
    .await;
    let by = async |path: &str| begin(&mock.origin, &format!("{}{path}", mock.origin)).await;
    assert!(by("/moved").await.unwrap().contains("/authorize?response_type=code&client_id=new&"));
    assert!(by("/odd").await.unwrap_err().contains("not an https URL"));
    for (member, value, why) in [
        ("authorization_endpoint", json!("javascript:0"), "not an https URL"),
        ("code_challenge_methods_supported", Value::Null, "PKCE"),
    ] {
        mock.by_path.lock().unwrap()[METADATA][member] = value;
        assert!(by("/described").await.unwrap_err().contains(why), "{member}");
    }
}

fn key_set(key: &Ed25519KeyPair) -> Value {
    json!({ "keys": [{ "kty": "OKP", "crv": "Ed25519", "x": BASE64.encode(key.public_key()) }] })
}

fn token(key: &Ed25519KeyPair, algorithm: &str, issuer: &str, changes: Value) -> String {
    let expires = jiff::Timestamp::now().as_second() + 600;
    let mut claims = json!({ "iss": issuer, "aud": RESOURCE, "sub": "ada", "scope": "mcp", "exp": expires });
    claims.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    let signed = [json!({ "alg": algorithm }), claims].map(|part| BASE64.encode(part.to_string())).join(".");
    format!("{signed}.{}", BASE64.encode(key.sign(signed.as_bytes())))
}

#[tokio::test]
async fn tokens_are_checked_and_keys_rotate() {
    let [key, next] = [1, 2].map(|seed| Ed25519KeyPair::from_seed_unchecked(&[seed; 32]).unwrap());
    let metadata = |origin: &str| json!({ "issuer": origin, "jwks_uri": format!("{origin}/keys") });
    let issuer = Documents::serve(
        |origin| json!({ "/.well-known/openid-configuration": metadata(origin), "/keys": key_set(&key) }),
    )
    .await;
    let server = ResourceServer::new(RESOURCE, &issuer.origin).unwrap().require_scopes(["mcp"]);
    let check = async |key, algorithm, changes| {
        let verdict = server.authenticate(Some(&token(key, algorithm, &issuer.origin, changes))).await;
        verdict.map_err(|refusal| http::Response::<Body>::from(refusal).status().as_u16())
    };
    let identity =
        check(&key, "EdDSA", json!({ "aud": ["other", RESOURCE], "groups": ["ops"], "trunkline/app": "cli" }))
            .await
            .unwrap();
    assert_eq!((&*identity.subject, &identity.claims["groups"]), ("ada", &json!(["ops"])));
    assert!(!identity.claims.contains_key("trunkline/app"));
    for (changes, status) in [
        (json!({ "exp": 1 }), 401),
        (json!({ "exp": null }), 401),
        (json!({ "nbf": 9_999_999_999_u64 }), 401),
        (json!({ "aud": "https://other.example/mcp" }), 401),
        (json!({ "iss": "https://other.example" }), 401),
        (json!({ "sub": "" }), 401),
        (json!({ "scope": "mcp-lite other" }), 403),
    ] {
        assert_eq!(check(&key, "EdDSA", changes.clone()).await, Err(status), "{changes}");
    }
    for (key, algorithm) in [(&key, "none"), (&key, "HS256"), (&next, "EdDSA")] {
        assert_eq!(check(key, algorithm, json!({})).await, Err(401), "{algorithm}");
    }

    issuer.by_path.lock().unwrap()["/keys"] = key_set(&next);
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(3)).await;
    tokio::time::resume();
    assert!(check(&next, "EdDSA", json!({})).await.is_ok());
    assert_eq!(check(&key, "EdDSA", json!({})).await, Err(401));

    // A token with an unknown key starts a fetch, which a good token does not wait for.
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(3)).await;
    tokio::time::resume();
    tokio::select! {
        biased;
        _ = check(&key, "EdDSA", json!({})) => panic!("the good token waited"),
        verdict = check(&next, "EdDSA", json!({ "sub": "bob" })) => assert!(verdict.is_ok()),
    }
}
