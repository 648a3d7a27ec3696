//! From a server to its authorization server: RFC 9728, RFC 8414 and OpenID discovery.

use serde::{Deserialize, Serialize};
use url::{Position, Url};

use super::{Account, Challenge, Reach, Zone, refused};
use crate::Error;

/// An authorization server's metadata.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Authority {
    pub issuer: String,
    pub authorization_endpoint: Option<String>,
    pub token_endpoint: Option<String>,
    pub registration_endpoint: Option<String>,
    pub revocation_endpoint: Option<String>,
    pub introspection_endpoint: Option<String>,
    pub jwks_uri: Option<String>,
    pub scopes_supported: Option<Vec<String>>,
    pub code_challenge_methods_supported: Option<Vec<String>>,
    pub token_endpoint_auth_methods_supported: Option<Vec<String>>,
    pub client_id_metadata_document_supported: Option<bool>,
    pub authorization_response_iss_parameter_supported: Option<bool>,
    /// Where the MCP server was when it named this authority. It is ours, and no part of the metadata.
    pub server_zone: Option<Zone>,
}

#[derive(Deserialize)]
struct ProtectedResource {
    resource: String,
    authorization_servers: Vec<String>,
    scopes_supported: Option<Vec<String>>,
}

/// Where tokens for a server come from, and what to ask for there.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Terms {
    pub authority: Authority,
    pub resource: String,
    pub scopes: Vec<String>,
}

pub(super) fn lists(list: &Option<Vec<String>>, wanted: &str) -> bool {
    list.iter().flatten().any(|entry| entry == wanted)
}

/// A well-known name goes between the host and the path.
pub(super) fn well_known(url: &Url, name: &str, path: &str) -> String {
    format!("{}/.well-known/{name}{}", url.origin().ascii_serialization(), path.trim_end_matches('/'))
}

fn is_same_issuer(one: &str, other: &str) -> bool {
    one.trim_end_matches('/') == other.trim_end_matches('/')
}

impl Authority {
    pub async fn find(reach: &Reach, issuer: &str) -> Result<Authority, Error> {
        let url = reach.secure(issuer)?;
        let mut places = vec![
            well_known(&url, "oauth-authorization-server", url.path()),
            well_known(&url, "openid-configuration", url.path()),
            format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/')),
        ];
        places.dedup();
        match reach.document::<Authority>(&places).await? {
            Some(found) if is_same_issuer(&found.issuer, issuer) => Ok(found),
            Some(found) => {
                Err(refused(format!("the metadata of {issuer} is that of another issuer, {}", found.issuer)))
            }
            None => {
                Err(refused(format!("{issuer} publishes no OAuth metadata; it may want a key in a header instead")))
            }
        }
    }
}

impl Account {
    /// `earlier` are scopes that a new token must not lose.
    pub(super) async fn discover(&self, challenge: &Challenge, earlier: &[String]) -> Result<Terms, Error> {
        let (server, origin) = (&self.reach.server, self.reach.server.origin().ascii_serialization());
        let usual = || [server.path(), ""].map(|path| well_known(server, "oauth-protected-resource", path)).to_vec();
        let mut places = challenge.metadata_url.clone().map_or_else(usual, |url| vec![url]);
        places.dedup();
        let described = match self.reach.document(&places).await? {
            Some(described) => described,
            None if challenge.metadata_url.is_some() => {
                return Err(refused(format!("the server's OAuth metadata is not at {}, where it says", places[0])));
            }
            // Servers of 2025-03-26 are their own authorization servers.
            None => ProtectedResource {
                resource: format!("{origin}{}", &server[Position::BeforePath..Position::AfterPath]),
                authorization_servers: vec![origin],
                scopes_supported: None,
            },
        };
        let ProtectedResource { resource, authorization_servers: issuers, scopes_supported } = described;
        if !Url::parse(&resource).is_ok_and(|resource| covers(&resource, server)) {
            return Err(refused(format!("the server asks for a token for {resource}, which is not its own URL")));
        }
        let wanted = self.options.issuer.as_ref();
        let issuer = issuers.iter().find(|issuer| wanted.is_none_or(|wanted| is_same_issuer(wanted, issuer)));
        let none = || refused(format!("the server names no authorization server that may be used, only {issuers:?}"));
        let mut authority = Authority::find(&self.reach, issuer.ok_or_else(none)?).await?;
        authority.server_zone = Some(self.reach.server_zone().await?);

        let mut scopes = [&self.options.scopes[..], &challenge.scopes].concat();
        if scopes.is_empty() {
            scopes = scopes_supported.unwrap_or_default();
        }
        scopes.extend_from_slice(earlier);
        scopes.sort();
        scopes.dedup();
        Ok(Terms { authority, resource, scopes })
    }
}

fn covers(resource: &Url, server: &Url) -> bool {
    let below = server.path().strip_prefix(resource.path().trim_end_matches('/'));
    resource.origin() == server.origin() && below.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}
