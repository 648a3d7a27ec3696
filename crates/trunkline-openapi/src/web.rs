//! The one origin that an API's requests and credentials go to.

use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Request, StatusCode, redirect};
use trunkline_mcp::{Error, ErrorKind, is_loopback, with_causes};
use url::Url;

use crate::Options;
use crate::parameter::{Parameter, Place};

const MOST_REDIRECTS: usize = 5;
const SHORTEST_KEY: usize = 16;
const CONNECT_TIME: std::time::Duration = std::time::Duration::from_secs(15);
/// Headers that are never a model's to choose.
const OWN_HEADERS: [&str; 7] =
    ["accept", "authorization", "connection", "content-length", "content-type", "host", "transfer-encoding"];

pub struct Endpoint {
    base: Url,
    headers: HeaderMap,
    client: Client,
    max_bytes: usize,
}

pub struct Answer {
    pub url: Url,
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Answer {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn redirection(&self) -> Option<Url> {
        self.url.join(self.header("location").filter(|_| self.status.is_redirection())?).ok()
    }
}

impl Endpoint {
    pub fn new(base: Url, options: &Options) -> Result<Endpoint, String> {
        if !matches!(base.scheme(), "http" | "https") {
            return Err("its URL must begin with http:// or https://".to_owned());
        }
        if !base.username().is_empty() || base.password().is_some() {
            return Err("its URL holds a user name; give an Authorization header in its place".to_owned());
        }
        let mut headers = HeaderMap::new();
        for (name, value) in &options.headers {
            let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
            let (name, mut value) = header.ok_or_else(|| format!("its header {name} must be one line of text"))?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        headers.entry(header::ACCEPT).or_insert(HeaderValue::from_static("application/json, */*;q=0.8"));
        let mut client = Client::builder()
            .user_agent(concat!("trunkline/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_TIME)
            .timeout(options.timeout);
        if base.host_str().is_some_and(is_loopback) {
            client = client.no_proxy();
        }
        let client = client.build().map_err(|error| with_causes(&error))?;
        Ok(Endpoint { base, headers, client, max_bytes: options.max_bytes })
    }

    /// Whether a parameter's value comes from the configuration, and so is no argument.
    pub fn supplies(&self, Parameter { name, place, .. }: &Parameter) -> bool {
        match place {
            Place::Path => false,
            Place::Query => self.has_in_query(name),
            Place::Cookie => self.headers.contains_key(header::COOKIE),
            Place::Header => OWN_HEADERS.contains(&&*name.to_lowercase()) || self.headers.contains_key(name),
        }
    }

    fn has_in_query(&self, name: &str) -> bool {
        self.base.query_pairs().any(|(configured, _)| configured == name)
    }

    /// `path` and the pairs of `query` are escaped already.
    pub fn url(&self, path: &str, mut query: Vec<String>) -> Result<Url, String> {
        // An object's members become pairs under names that the model chose.
        let mut names = query.iter().flat_map(|pair| url::form_urlencoded::parse(pair.as_bytes())).map(|it| it.0);
        if let Some(name) = names.find(|name| self.has_in_query(name)) {
            return Err(format!("`{name}` is set by the configuration"));
        }
        let mut url = self.base.clone();
        url.set_path(&format!("{}{path}", self.base.path().trim_end_matches('/')));
        query.extend(self.base.query().map(str::to_owned));
        url.set_query(Some(query.join("&")).filter(|query| !query.is_empty()).as_deref());
        Ok(url)
    }

    /// A text without the configured query, which APIs repeat in the links that they give.
    pub fn without_query(&self, text: &str) -> String {
        self.configured_pairs().fold(text.to_owned(), |text, pair| text.replace(pair, ""))
    }

    /// The same for data, where a short pair such as `v=2` is no key and may well be meant.
    pub fn without_keys(&self, text: &str) -> String {
        let is_key = |pair: &&str| pair.split_once('=').is_some_and(|(_, value)| value.len() >= SHORTEST_KEY);
        self.configured_pairs().filter(is_key).fold(text.to_owned(), |text, pair| text.replace(pair, ""))
    }

    fn configured_pairs(&self) -> impl Iterator<Item = &str> {
        self.base.query().into_iter().flat_map(|query| query.split('&')).filter(|pair| !pair.is_empty())
    }

    /// Sends a request, and follows redirects that stay within the origin and keep the method.
    pub async fn send(&self, mut request: Request) -> Result<Answer, Error> {
        request.headers_mut().extend(self.headers.clone());
        let mut redirects = 0;
        loop {
            let again = request.try_clone();
            let answer = self.exchange(request).await?;
            let next = answer.redirection().filter(|next| next.origin() == self.base.origin());
            let again = again.filter(|again| again.method().is_safe() || matches!(answer.status.as_u16(), 307 | 308));
            let Some((again, next)) = again.zip(next).filter(|_| redirects < MOST_REDIRECTS) else { return Ok(answer) };
            (request, redirects) = (again, redirects + 1);
            *request.url_mut() = next;
        }
    }

    async fn exchange(&self, request: Request) -> Result<Answer, Error> {
        let origin = || self.base.origin().ascii_serialization();
        let failure = |error: reqwest::Error| {
            let kind = match &error {
                error if error.is_connect() => ErrorKind::NotSent,
                error if error.is_timeout() => ErrorKind::TimedOut,
                _ => ErrorKind::Lost,
            };
            // The rest of the URL may hold a key.
            Error::local(kind, format!("the request to {} failed: {}", origin(), with_causes(&error.without_url())))
        };
        let mut response = self.client.execute(request).await.map_err(failure)?;
        let (url, status, headers) = (response.url().clone(), response.status(), response.headers().clone());
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(failure)? {
            if body.len() + chunk.len() > self.max_bytes {
                let text = format!("{} answered {status} with more than {} bytes, the limit", origin(), self.max_bytes);
                return Err(Error::local(ErrorKind::Lost, text));
            }
            body.extend_from_slice(&chunk);
        }
        Ok(Answer { url, status, headers, body })
    }
}
