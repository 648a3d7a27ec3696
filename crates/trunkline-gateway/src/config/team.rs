//! Signing in to servers, and letting a team in.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::Setup;

/// An OpenID or OAuth provider whose access tokens `serve --http` takes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct IdentityProvider {
    /// Its URL, as tokens have it in `iss`.
    pub issuer: String,
    /// What tokens must have in `aud`. By default it is the endpoint's URL under `publicUrl`.
    pub audience: Option<String>,
    /// Scopes that every token must have.
    #[serde(default)]
    pub scopes: Vec<String>,
    /// A client with which to ask the provider about each token, for opaque tokens and to notice revocations.
    pub introspection: Option<Introspection>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Introspection {
    pub client_id: String,
    pub client_secret: String,
}

/// `false`, or how to sign in. Most servers need neither.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected false, or settings such as clientId and scopes")]
pub enum OAuthChoice {
    Switch(bool),
    Settings(Box<OAuthSettings>),
}

/// How to sign in to a server.
// Unknown keys are let pass here, since apps' own files have an `oauth` too. `Document::servers` finds the slips.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct OAuthSettings {
    /// A client that was registered beforehand.
    pub client_id: Option<String>,
    /// Its secret.
    pub client_secret: Option<String>,
    /// Its P-256 or RSA key as PKCS #8 in PEM, in place of a secret.
    pub private_key_file: Option<String>,
    /// The URL of a client metadata document, to use as the client's id.
    pub client_metadata_url: Option<String>,
    /// The only authorization server to use.
    pub issuer: Option<String>,
    /// The scopes to ask for, in place of all that the server lists.
    #[serde(alias = "scope")]
    pub scopes: Option<Scopes>,
    /// Whether a person signs in, or the client alone.
    pub grant: Grant,
    /// The port of `http://127.0.0.1:PORT/callback`, for a provider that wants it fixed.
    pub callback_port: Option<u16>,
    /// Lets a public server name an authorization server on a private network.
    pub allow_private_addresses: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Scopes {
    Words(String),
    List(Vec<String>),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Grant {
    #[default]
    AuthorizationCode,
    ClientCredentials,
}

impl OAuthChoice {
    pub fn settings(&self) -> Option<OAuthSettings> {
        match self {
            OAuthChoice::Switch(is_on) => is_on.then(OAuthSettings::default),
            OAuthChoice::Settings(settings) => Some((**settings).clone()),
        }
    }
}

impl OAuthSettings {
    /// Each key, with the value that it has when it is left out.
    pub(super) fn defaults() -> Map<String, Value> {
        json!(OAuthSettings::default()).as_object().cloned().unwrap_or_default()
    }
}

impl Scopes {
    pub fn to_vec(&self) -> Vec<String> {
        match self {
            Scopes::Words(words) => words.split_whitespace().map(str::to_owned).collect(),
            Scopes::List(list) => list.clone(),
        }
    }
}

impl Setup {
    /// `publicUrl`, ready for a path to be added.
    pub fn public_base(&self) -> Result<String, String> {
        let missing = "the gateway has no publicUrl; set it to the URL under which people reach the gateway";
        let url = self.surroundings.expand(self.settings.public_url.as_deref().ok_or(missing)?)?;
        match url::Url::parse(&url).is_ok_and(|url| matches!(url.scheme(), "http" | "https")) {
            true => Ok(url.trim_end_matches('/').to_owned()),
            false => Err(format!("publicUrl is {url:?}; write it as https://mcp.example.com")),
        }
    }
}
