//! Requests to URLs that a server chose, which must not lead closer to us than the server itself is.

use std::io;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderValue, Request, Response, header};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use url::{Host, Url};

use super::{parse_url, refused, unavailable};
use crate::web::{self, Checked, Origin, Resolver};
use crate::{Body, BoxFuture, Error};

const REQUEST_TIME: Duration = Duration::from_secs(20);
const MOST_REDIRECTS: usize = 3;

/// How close to this machine an address is. A server may send us to its own zone, or further out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Zone {
    /// The internet.
    Public,
    /// A company's or a home's network.
    Private,
    /// This machine.
    Loopback,
    /// Link-local addresses, where clouds keep their credentials, and others that no server has.
    Reserved,
}

impl Zone {
    /// The zone of an address, also of an IPv4 address inside an IPv6 one.
    pub fn of(address: IpAddr) -> Zone {
        let embedded = |high: u16, low: u16| Zone::of(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into());
        match address {
            _ if address.is_loopback() => Zone::Loopback,
            IpAddr::V4(address) => match address.octets() {
                [0 | 224.., ..] | [169, 254, ..] | [192, 0, 0, _] => Zone::Reserved,
                [10, ..] | [172, 16..=31, ..] | [192, 168, ..] | [100, 64..=127, ..] | [198, 18 | 19, ..] => {
                    Zone::Private
                }
                _ => Zone::Public,
            },
            IpAddr::V6(address) => match address.segments() {
                [0, 0, 0, 0, 0, 0xffff, high, low]
                | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
                | [0x2002, high, low, ..] => embedded(high, low),
                [0x2000..=0x3fff, ..] => Zone::Public,
                [0xfc00..=0xfdff, ..] => Zone::Private,
                _ => Zone::Reserved,
            },
        }
    }
}

pub(super) struct Reach {
    /// The URL that the person configured.
    pub server: Url,
    pub names: Arc<Names>,
    allows_private: bool,
}

/// Looks names up for discovery and for the MCP connection alike, and remembers the furthest out that the server has
/// been found. A server controls its name's addresses: one that has answered from a public address must not pass
/// for private by giving a private one before or after.
pub(super) struct Names {
    resolver: Arc<dyn Resolver>,
    server: String,
    server_zone: Mutex<Option<Zone>>,
}

impl Names {
    fn note_server_at(&self, addresses: &[IpAddr]) -> Zone {
        let seen = addresses.iter().copied().map(Zone::of).min().unwrap_or(Zone::Public);
        let mut zone = self.server_zone.lock();
        let furthest = zone.unwrap_or(seen).min(seen);
        *zone.insert(furthest)
    }
}

impl Resolver for Names {
    fn resolve<'a>(&'a self, host: &'a str) -> BoxFuture<'a, io::Result<Vec<IpAddr>>> {
        Box::pin(async move {
            let addresses = self.resolver.resolve(host).await?;
            if host == self.server {
                self.note_server_at(&addresses);
            }
            Ok(addresses)
        })
    }
}

impl Reach {
    pub fn new(server: Url, resolver: Arc<dyn Resolver>, allows_private: bool) -> Reach {
        // Where a proxy finds the server's name cannot be known here.
        let is_proxied = server.domain().is_some() && Origin::of(&server).is_ok_and(|origin| origin.proxy().is_some());
        let (name, zone) = (server.host_str().unwrap_or_default().to_owned(), is_proxied.then_some(Zone::Public));
        Reach { server, names: Arc::new(Names { resolver, server: name, server_zone: zone.into() }), allows_private }
    }

    /// Empty for a name that only a proxy can look up.
    async fn addresses(&self, url: &Url) -> Result<Vec<IpAddr>, Error> {
        match url.host().ok_or_else(|| refused(format!("{url} has no host")))? {
            Host::Ipv4(address) => Ok(vec![address.into()]),
            Host::Ipv6(address) => Ok(vec![address.into()]),
            Host::Domain(name) => match self.names.resolve(name).await {
                Err(_) if Origin::of(url)?.proxy().is_some() => Ok(Vec::new()),
                found => found.map_err(|error| unavailable(format!("cannot find the host {name}: {error}"))),
            },
        }
    }

    pub async fn server_zone(&self) -> Result<Zone, Error> {
        let known = *self.names.server_zone.lock();
        match known {
            Some(zone) => Ok(zone),
            None => Ok(self.names.note_server_at(&self.addresses(&self.server).await?)),
        }
    }

    /// The addresses of a URL that the server may lead to.
    async fn admit(&self, url: &Url, earlier: Option<Zone>) -> Result<Checked, Error> {
        let addresses = self.addresses(url).await?;
        let zone = self.server_zone().await?.min(earlier.unwrap_or(Zone::Reserved));
        let closest = closest(zone, url.origin() == self.server.origin(), self.allows_private);
        match addresses.iter().find(|address| Zone::of(**address) > closest) {
            Some(address) => Err(refused(format!(
                "signing in leads to {url} at {address}, which is more private than the server's own address; \
                 if that is your authorization server, allow private addresses"
            ))),
            None => Ok(Checked(addresses)),
        }
    }

    /// A URL that is fit for secrets, and for a browser.
    pub fn secure(&self, text: &str) -> Result<Url, Error> {
        let (url, is_local) = (parse_url(text)?, |url: &Url| url.host_str().is_some_and(web::is_loopback));
        match url.scheme() {
            "https" => Ok(url),
            "http" if url.origin() == self.server.origin() || (is_local(&url) && is_local(&self.server)) => Ok(url),
            _ => Err(refused(format!("signing in leads to {url}, which is not an https URL"))),
        }
    }

    pub async fn send(&self, url: &str, request: Request<Body>) -> Result<Response<Bytes>, Error> {
        self.send_later(url, request, None).await
    }

    /// For a URL that the server chose when it was in the zone `earlier`, perhaps in another process.
    pub async fn send_later(
        &self,
        url: &str,
        mut request: Request<Body>,
        earlier: Option<Zone>,
    ) -> Result<Response<Bytes>, Error> {
        let url = self.secure(url)?;
        let exchange = async {
            let origin = Origin::of(&url)?.found_by(Arc::new(self.admit(&url, earlier).await?));
            request.headers_mut().entry(header::ACCEPT).or_insert(HeaderValue::from_static("application/json"));
            origin.fetch(&url, request).await.map_err(unavailable)
        };
        let late = |_| unavailable(format!("{url} did not answer within {} s", REQUEST_TIME.as_secs()));
        tokio::time::timeout(REQUEST_TIME, exchange).await.map_err(late)?
    }

    /// The first of `urls` that has such a document.
    pub async fn document<T: DeserializeOwned>(&self, urls: &[String]) -> Result<Option<T>, Error> {
        let mut outage = None;
        for mut url in urls.iter().cloned() {
            for _ in 0..=MOST_REDIRECTS {
                let response = self.send(&url, Request::default()).await?;
                let status = response.status();
                if let Some(next) = web::text(response.headers(), &header::LOCATION).filter(|_| status.is_redirection())
                {
                    url = parse_url(&url)?.join(next).map_err(refused)?.into();
                    continue;
                }
                match serde_json::from_slice(response.body()) {
                    Ok(document) if status.is_success() => return Ok(Some(document)),
                    _ if status.is_server_error() => {
                        outage = Some(unavailable(format!("{url} answered HTTP {status}")))
                    }
                    _ => {}
                }
                break;
            }
        }
        outage.map_or(Ok(None), Err)
    }
}

/// How close a server in `zone` may lead. One at an address such as 0.0.0.0 opens no other reserved address.
fn closest(zone: Zone, is_own_origin: bool, allows_private: bool) -> Zone {
    let own = if is_own_origin { zone } else { zone.min(Zone::Loopback) };
    own.max(if allows_private { Zone::Private } else { Zone::Public })
}

pub(super) fn post(media_type: &'static str, body: &str) -> Request<Body> {
    let request = Request::post("/").header(header::CONTENT_TYPE, media_type);
    request.body(body.into()).expect("the path and the header are valid")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reserved_address_is_reached_only_as_the_server_itself() {
        assert_eq!(closest(Zone::Reserved, true, false), Zone::Reserved);
        assert_eq!(closest(Zone::Reserved, false, true), Zone::Loopback);
    }
}
