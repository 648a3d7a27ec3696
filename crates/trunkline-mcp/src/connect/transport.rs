use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderMap, HeaderName, HeaderValue, header};
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use tokio::io::{AsyncRead, AsyncWrite};
use url::Url;

use super::Program;
use crate::lines::{Reader, Writer};
use crate::oauth::OAuth;
use crate::web::Origin;
use crate::{Body, Error};

/// The way to a server.
#[derive(Clone)]
pub struct Transport(pub(super) Way);

#[derive(Clone)]
pub(super) enum Way {
    Remote(Remote),
    Program(Program),
    Streams(Arc<Mutex<Option<(Reader, Writer)>>>),
}

impl Transport {
    /// A URL, or else a command line, split as a shell would split it.
    pub fn parse(target: &str) -> Result<Transport, Error> {
        if target.starts_with("http://") || target.starts_with("https://") {
            return Ok(Remote::new(target)?.into());
        }
        let words =
            shell_words::split(target).map_err(|error| Error::not_sent(format!("cannot read {target:?}: {error}")))?;
        let (command, arguments) =
            words.split_first().ok_or_else(|| Error::not_sent("give a server's URL or command"))?;
        Ok(Program::new(command).args(arguments).into())
    }

    /// Whether the server is at a URL.
    pub fn is_remote(&self) -> bool {
        matches!(self.0, Way::Remote(_))
    }

    /// A server at the other end of two byte streams, such as those of [`tokio::io::duplex`]. Good for one
    /// connection.
    pub fn streams(reader: impl AsyncRead + Send + 'static, writer: impl AsyncWrite + Send + 'static) -> Transport {
        Transport(Way::Streams(Arc::new(Mutex::new(Some((Box::pin(reader), Box::pin(writer)))))))
    }
}

impl From<Remote> for Transport {
    fn from(remote: Remote) -> Transport {
        Transport(Way::Remote(remote))
    }
}

impl From<Program> for Transport {
    fn from(program: Program) -> Transport {
        Transport(Way::Program(program))
    }
}

/// A server at a URL. Clones share their TCP connections. `HTTPS_PROXY` and `NO_PROXY` apply.
#[derive(Clone)]
pub struct Remote {
    pub(super) url: Url,
    pub(super) origin: Arc<Origin>,
    pub(super) headers: HeaderMap,
    pub(super) prefers_sse: bool,
    pub(super) oauth: Option<OAuth>,
}

impl Remote {
    /// A server that speaks Streamable HTTP or, failing that, HTTP+SSE. A name and password in the URL become Basic
    /// authentication.
    pub fn new(url: &str) -> Result<Remote, Error> {
        let url =
            Url::parse(url).map_err(|error| Error::not_sent(format!("the server's URL is not valid: {error}")))?;
        let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
        let remote =
            Remote { origin: Origin::of(&url)?, url, headers: HeaderMap::new(), prefers_sse: false, oauth: None };
        if login == ":" {
            return Ok(remote);
        }
        let login = BASE64_STANDARD.encode(percent_decode_str(&login).collect::<Vec<_>>());
        remote.header(header::AUTHORIZATION.as_str(), &format!("Basic {login}"))
    }

    /// Sends a header with every request.
    pub fn header(mut self, name: &str, value: &str) -> Result<Remote, Error> {
        let parsed =
            name.parse::<HeaderName>().map_err(|_| Error::not_sent(format!("{name:?} is not a header's name")))?;
        let mut value = HeaderValue::from_str(value.trim()).map_err(|_| {
            Error::not_sent(format!("the header {name} has a line break or control character in its value"))
        })?;
        value.set_sensitive(true);
        self.headers.insert(parsed, value);
        Ok(self)
    }

    /// Signs in with this account when the server asks for it, and keeps its token fresh.
    pub fn oauth(self, oauth: OAuth) -> Remote {
        Remote { origin: self.origin.found_by(oauth.resolver()), oauth: Some(oauth), ..self }
    }

    /// Sends one plain HTTP request to this URL, outside MCP and OAuth, and reads up to 1 MiB of its response.
    /// Redirects are not followed.
    pub async fn fetch(&self, method: http::Method, body: &str) -> Result<http::Response<bytes::Bytes>, Error> {
        let mut request = http::Request::new(Body::from(body));
        (*request.method_mut(), *request.headers_mut()) = (method, self.headers.clone());
        self.origin.fetch(&self.url, request).await
    }

    /// Tries HTTP+SSE first.
    pub fn prefer_sse(self) -> Remote {
        Remote { prefers_sse: true, ..self }
    }
}
