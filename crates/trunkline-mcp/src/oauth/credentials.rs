//! Who the client is to an authorization server, and how it proves that.

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::form_urlencoded;

use super::discovery::{Authority, lists};
use super::reach::post;
use super::{Account, jwt, now, parse_url, refused, unavailable};
use crate::{Error, unguessable, web};

const BASIC: &str = "client_secret_basic";
const IN_BODY: &str = "client_secret_post";
const PUBLIC: &str = "none";

/// A registered client.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Credentials {
    /// Its id.
    #[serde(rename = "client_id")]
    pub id: String,
    /// Its secret, if it has one.
    #[serde(rename = "client_secret")]
    pub secret: Option<String>,
    /// A P-256 or RSA key as PKCS #8 in PEM, with which it signs assertions in place of sending a secret.
    #[serde(skip)]
    pub private_key: Option<String>,
    /// The `token_endpoint_auth_method`. It is chosen from the authorization server's when not given.
    #[serde(rename = "token_endpoint_auth_method")]
    pub method: Option<String>,
}

impl Credentials {
    /// A client that has only an id.
    pub fn new(id: impl Into<String>) -> Credentials {
        Credentials { id: id.into(), ..Credentials::default() }
    }
}

impl Account {
    /// The configured client, else a metadata document, else a new registration.
    pub(super) async fn identify(&self, authority: &Authority, redirect_uri: &str) -> Result<Credentials, Error> {
        let document = self.options.client_metadata_url.as_ref();
        let document = document.filter(|_| authority.client_id_metadata_document_supported == Some(true));
        if let Some(known) = self.options.client.as_ref().map(|client| &client.id).or(document) {
            return Ok(Credentials::new(known));
        }
        let issuer = &authority.issuer;
        let endpoint = authority.registration_endpoint.as_ref().ok_or_else(|| {
            refused(format!("{issuer} lets no client register itself; register one there and configure its client id"))
        })?;
        let offered = &authority.token_endpoint_auth_methods_supported;
        let method = [PUBLIC, BASIC, IN_BODY].into_iter().find(|method| lists(offered, method)).unwrap_or(PUBLIC);
        let is_native = parse_url(redirect_uri)?.host_str().is_none_or(web::is_loopback);
        let description = json!({
            "client_name": self.options.client_name,
            "application_type": if is_native { "native" } else { "web" },
            "redirect_uris": [redirect_uri],
            "grant_types": ["authorization_code", "refresh_token"],
            "response_types": ["code"],
            "token_endpoint_auth_method": method,
        });
        answer(issuer, &self.reach.send(endpoint, post("application/json", &description.to_string())).await?)
    }

    /// Posts a form as the client. A configured client's secrets come from the options, and are never stored.
    pub(super) async fn post_form(
        &self,
        endpoint: &str,
        authority: &Authority,
        client: &Credentials,
        fields: &[(&str, &str)],
    ) -> Result<http::Response<Bytes>, Error> {
        let client = self.options.client.as_ref().filter(|configured| configured.id == client.id).unwrap_or(client);
        let offered = &authority.token_endpoint_auth_methods_supported;
        let usual = if lists(offered, IN_BODY) && !lists(offered, BASIC) { IN_BODY } else { BASIC };
        let (mut fields, mut basic, assertion) = (fields.to_vec(), None, client.assertion(authority)?);
        match (&assertion, &client.secret, client.method.as_deref().unwrap_or(usual)) {
            (Some(assertion), ..) => fields.extend([
                ("client_id", client.id.as_str()),
                ("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"),
                ("client_assertion", assertion),
            ]),
            (_, Some(secret), BASIC) => {
                let encoded = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
                basic = Some(BASE64_STANDARD.encode(format!("{}:{}", encoded(&client.id), encoded(secret))));
            }
            (_, Some(secret), IN_BODY) => fields.extend([("client_id", client.id.as_str()), ("client_secret", secret)]),
            _ => fields.push(("client_id", &client.id)),
        }
        let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        let mut request = post("application/x-www-form-urlencoded", &form);
        if let Some(basic) = basic {
            request
                .headers_mut()
                .insert(http::header::AUTHORIZATION, format!("Basic {basic}").parse().map_err(refused)?);
        }
        self.reach.send_later(endpoint, request, authority.server_zone).await
    }
}

impl Credentials {
    fn assertion(&self, authority: &Authority) -> Result<Option<String>, Error> {
        let Some(key) = &self.private_key else { return Ok(None) };
        let (id, audience, time) = (&self.id, &authority.issuer, now());
        let claims =
            json!({ "iss": id, "sub": id, "aud": audience, "iat": time, "exp": time + 60, "jti": unguessable() });
        let unusable = || refused("the client's key is not a P-256 or RSA key that starts with BEGIN PRIVATE KEY");
        jwt::sign(&claims, key).map(Some).ok_or_else(unusable)
    }
}

/// Reads an authorization server's answer. Only an OAuth error is final; whatever else goes wrong may pass.
pub(super) fn answer<T: DeserializeOwned>(issuer: &str, response: &http::Response<Bytes>) -> Result<T, Error> {
    let (status, body) = (response.status(), serde_json::from_slice::<Value>(response.body()).unwrap_or_default());
    let may_pass = status.is_server_error() || matches!(status.as_u16(), 408 | 429);
    match body["error"].as_str() {
        Some(error) if !may_pass && !matches!(error, "server_error" | "temporarily_unavailable" | "slow_down") => {
            let detail = body["error_description"].as_str().unwrap_or_default();
            Err(refused(format!("{issuer} refused: {error} {detail:.200}").trim_end()))
        }
        _ => T::deserialize(&body).ok().filter(|_| status.is_success()).ok_or_else(|| {
            unavailable(format!("the authorization server {issuer} gave no usable answer (HTTP {status})"))
        }),
    }
}
