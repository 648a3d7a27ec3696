//! From what the person wrote to a provider's endpoint.

use genai::adapter::AdapterKind;
use genai::resolver::{AuthData, Endpoint};
use genai::{ModelIden, ServiceTarget};
use trunkline_functions::Format;
use url::Url;

/// Which model, and where.
#[derive(Clone, Default)]
pub struct Choice {
    /// `FORMAT:MODEL`. With a `url` the format may be left out, and is then `openai`.
    pub name: String,
    /// The API's base URL, in place of the provider's.
    pub url: Option<String>,
    /// The API key.
    pub key: Option<String>,
}

pub(crate) struct Target {
    pub format: Format,
    pub name: String,
    pub url: Url,
    pub key: Option<String>,
    adapter: AdapterKind,
}

impl Target {
    pub fn of(choice: Choice, variable: impl Fn(&str) -> Option<String>) -> Result<Target, String> {
        let prefixed = choice.name.split_once(':').and_then(|(format, name)| Some((Format::named(format)?, name)));
        let (format, name) =
            prefixed.or(choice.url.is_some().then_some((Format::OpenAi, &choice.name))).ok_or_else(|| {
                let formats = Format::ALL.map(Format::name).join(", ");
                format!("{:?} names no provider; write FORMAT:MODEL with one of {formats}, or give a URL", choice.name)
            })?;
        let openai = ("https://api.openai.com/v1", "OPENAI_API_KEY");
        let gemini = ("https://generativelanguage.googleapis.com/v1beta", "GEMINI_API_KEY");
        let (adapter, (usual_url, key_variable)) = match format {
            Format::OpenAi => (AdapterKind::OpenAI, openai),
            Format::OpenAiResponses => (AdapterKind::OpenAIResp, openai),
            Format::Anthropic => (AdapterKind::Anthropic, ("https://api.anthropic.com/v1", "ANTHROPIC_API_KEY")),
            Format::Gemini => (AdapterKind::Gemini, gemini),
            Format::GeminiInteractions => (AdapterKind::GeminiIx, gemini),
        };
        let key = match (choice.key, &choice.url) {
            // A provider's key goes to that provider alone, unless the person says otherwise.
            (None, None) => {
                Some(variable(key_variable).ok_or_else(|| format!("{} needs a key; set {key_variable}", choice.name))?)
            }
            (key, _) => key,
        };
        let url = Url::parse(&format!("{}/", choice.url.as_deref().unwrap_or(usual_url).trim_end_matches('/')));
        let url = url.ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or("a model's URL must begin with http:// or https://, as in http://127.0.0.1:8080/v1")?;
        Ok(Target { format, name: name.to_owned(), url, key: key.filter(|key| !key.is_empty()), adapter })
    }

    pub fn service(&self) -> ServiceTarget {
        ServiceTarget {
            endpoint: Endpoint::from_owned(self.url.as_str()),
            // The library insists on a key, and local servers ignore it.
            auth: AuthData::from_single(self.key.as_deref().unwrap_or("none")),
            model: ModelIden::new(self.adapter, self.name.clone()),
        }
    }

    pub fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    /// Where requests go, without the URL's password and query. The library does not tell.
    pub fn endpoint(&self) -> String {
        let path = match self.format {
            Format::OpenAi => "chat/completions",
            Format::OpenAiResponses => "responses",
            Format::Anthropic => "messages",
            Format::Gemini => &format!("models/{}:streamGenerateContent", self.name),
            Format::GeminiInteractions => "interactions",
        };
        format!("{}{}{path}", self.origin(), self.url.path())
    }

    pub fn is_local(&self) -> bool {
        self.url.host_str().is_some_and(trunkline_protocol::headers::is_loopback)
    }
}
