//! Kept-alive HTTP/1.1 connections to one origin.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderValue, Uri, header};
use hyper::body::Incoming;
use hyper::client::conn::http1::{self, SendRequest};
use hyper_rustls::{ConfigBuilderExt, HttpsConnector};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use parking_lot::Mutex;
use tokio::time::Instant;
use tower_service::Service;
use url::{Position, Url};

use super::BodyError;
use super::resolver::{LookUp, Resolver, SystemResolver};
use crate::support::with_causes;
use crate::{Body, Error, ErrorKind, rarely};

type BoxError = Box<dyn std::error::Error + Send + Sync>;

const CONNECT_TIME: Duration = Duration::from_secs(15);
/// Routers forget quiet connections without a word, and a request sent into one would have an unknown outcome.
const IDLE_TIME: Duration = Duration::from_secs(50);
const LARGEST_DOCUMENT: usize = 1 << 20;

pub(crate) struct Origin {
    /// The scheme, host and port.
    uri: Uri,
    host: HeaderValue,
    resolver: Arc<dyn Resolver>,
    idle: Mutex<Vec<(SendRequest<Body>, Instant)>>,
}

/// A response. Its connection is used again once this is dropped, if the body was read to its end.
pub(crate) struct Reply {
    pub head: http::response::Parts,
    pub body: Incoming,
    pub lease: Lease,
}

pub(crate) struct Lease(Arc<Origin>, Option<SendRequest<Body>>);

impl Drop for Lease {
    fn drop(&mut self) {
        self.0.idle.lock().extend(self.1.take().map(|sender| (sender, Instant::now())));
    }
}

impl Origin {
    pub fn of(url: &Url) -> Result<Arc<Origin>, Error> {
        let invalid = || Error::not_sent("a server's URL must start with http:// or https://");
        let uri = url.origin().ascii_serialization().parse::<Uri>().ok();
        let uri = uri.filter(|uri| matches!(uri.scheme_str(), Some("http" | "https"))).ok_or_else(invalid)?;
        let host = url[Position::BeforeHost..Position::AfterPort].parse().map_err(|_| invalid())?;
        Ok(Arc::new(Origin { uri, host, resolver: Arc::new(SystemResolver), idle: Mutex::default() }))
    }

    /// The same origin, at the addresses that `resolver` gives.
    pub fn found_by(&self, resolver: Arc<dyn Resolver>) -> Arc<Origin> {
        Arc::new(Origin { uri: self.uri.clone(), host: self.host.clone(), resolver, idle: Mutex::default() })
    }

    /// The origin, for messages. The rest of a URL may hold a key.
    pub fn name(&self) -> &str {
        self.host.to_str().unwrap_or_default()
    }

    pub fn proxy(&self) -> Option<Intercept> {
        Matcher::from_env().intercept(&self.uri).filter(|_| !self.uri.host().is_some_and(super::is_loopback))
    }

    /// Sends a request to `url`, and reads a short response whole.
    pub async fn fetch(
        self: &Arc<Self>,
        url: &Url,
        mut request: http::Request<Body>,
    ) -> Result<http::Response<Bytes>, Error> {
        *request.uri_mut() = super::path_of(url).unwrap_or_default();
        request.headers_mut().entry(header::USER_AGENT).or_insert(super::USER_AGENT);
        let Reply { head, body, lease: _lease } = self.send(request).await?;
        let body = super::read_body(body, LARGEST_DOCUMENT).await.map_err(|error| match error {
            BodyError::TooLarge(_) => "it is larger than 1 MiB".to_owned(),
            BodyError::Broken(reason) => reason,
        });
        let unusable = |why| Error::local(ErrorKind::Lost, format!("the answer of {} is unusable: {why}", self.name()));
        Ok(http::Response::from_parts(head, body.map_err(unusable)?))
    }

    /// Sends a request whose URI is a path.
    pub async fn send(self: &Arc<Self>, mut request: http::Request<Body>) -> Result<Reply, Error> {
        request.headers_mut().entry(header::HOST).or_insert_with(|| self.host.clone());
        loop {
            let idle = self.idle.lock().pop();
            let is_fresh = idle.is_none();
            let mut sender = match idle {
                Some((_, since)) if since.elapsed() > IDLE_TIME => continue,
                Some((sender, _)) => sender,
                None => rarely(self.connect()).await?,
            };
            if sender.ready().await.is_err() && !is_fresh {
                continue;
            }
            let mut failure = match sender.try_send_request(request).await {
                Ok(response) => {
                    let (head, body) = response.into_parts();
                    return Ok(Reply { head, body, lease: Lease(self.clone(), Some(sender)) });
                }
                Err(failure) => failure,
            };
            let kind = match failure.take_message() {
                Some(unsent) if !is_fresh => {
                    request = unsent;
                    continue;
                }
                Some(_) => ErrorKind::NotSent,
                None => ErrorKind::Lost,
            };
            let cause = with_causes(failure.error());
            return Err(Error::local(kind, format!("the connection to {} broke: {cause}", self.name())));
        }
    }

    async fn connect(&self) -> Result<SendRequest<Body>, Error> {
        let proxy = self.proxy();
        let resolver = if proxy.is_some() { Arc::new(SystemResolver) } else { self.resolver.clone() };
        let mut tcp = HttpConnector::new_with_resolver(LookUp(resolver));
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(Duration::from_secs(30)));
        let connecting = async {
            let Some(proxy) = proxy else { return self.connect_by(tcp).await };
            let tunnel = Tunnel::new(proxy.uri().clone(), tcp);
            self.connect_by(proxy.basic_auth().cloned().into_iter().fold(tunnel, Tunnel::with_auth)).await
        };
        let connected = tokio::time::timeout(CONNECT_TIME, connecting).await.unwrap_or_else(|late| Err(late.into()));
        connected
            .map_err(|error| Error::not_sent(format!("cannot connect to {}: {}", self.name(), with_causes(&*error))))
    }

    async fn connect_by<C>(&self, mut connector: C) -> Result<SendRequest<Body>, BoxError>
    where
        C: Service<Uri, Future: Send + 'static, Error: Into<BoxError>>,
        C::Response: hyper_util::client::legacy::connect::Connection,
        C::Response: hyper::rt::Read + hyper::rt::Write + Send + Unpin + 'static,
    {
        static TLS: LazyLock<Result<Arc<rustls::ClientConfig>, String>> = LazyLock::new(|| {
            let builder =
                rustls::ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
            let builder = builder.with_safe_default_protocol_versions().map_err(|error| error.to_string())?;
            Ok(builder.with_native_roots().map_err(|error| error.to_string())?.with_no_client_auth().into())
        });
        let stream = match self.uri.scheme_str() {
            Some("https") => HttpsConnector::from((connector, TLS.clone()?)).call(self.uri.clone()).await?,
            _ => connector.call(self.uri.clone()).await.map_err(Into::into)?.into(),
        };
        let (sender, connection) = http1::handshake(stream).await?;
        tokio::spawn(connection);
        Ok(sender)
    }
}
