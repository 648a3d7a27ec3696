//! The person's own model: for `chat`, and for the sampling requests of servers whose client has none.

use std::sync::{Arc, OnceLock};

use schemars::JsonSchema;
use serde::Deserialize;
use trunkline_mcp::{BoxFuture, Call, Caller, Capabilities, Error, Json, Object, Outcome, Provider, Request};
use trunkline_model::{Choice, Model};

use crate::Setup;
use crate::config::Selection;
use crate::config::variables::Surroundings;
use crate::upstream::Upstream;

/// A language model.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct ModelSettings {
    /// `FORMAT:MODEL`, where the format is `openai`, `openai-responses`, `anthropic`, `gemini` or
    /// `gemini-interactions`. With a `url`, a name alone means `openai`.
    pub name: Option<String>,
    /// The API's base URL, in place of the provider's.
    pub url: Option<String>,
    /// The key, as `${VARIABLE}`. Without a `url` it is by default the provider's usual variable.
    pub api_key: Option<String>,
    /// The servers that may use the model, unasked, when their client has none: a list of patterns, or `true` for all.
    pub sampling: Selection,
    /// The most that the model writes for one sampling request.
    pub max_sampling_tokens: u32,
}

impl Default for ModelSettings {
    fn default() -> ModelSettings {
        ModelSettings {
            name: None,
            url: None,
            api_key: None,
            sampling: Selection::default(),
            max_sampling_tokens: 4096,
        }
    }
}

impl ModelSettings {
    pub(crate) fn is_locked(&self, surroundings: &Surroundings) -> bool {
        self.url.iter().chain(&self.api_key).any(|text| surroundings.is_locked(text))
    }

    pub fn open(&self, surroundings: &Surroundings) -> Result<Model, String> {
        let expand = |text: &Option<String>| text.as_ref().map(|text| surroundings.expand(text)).transpose();
        let name = expand(&self.name)?.ok_or("no model is chosen; set `trunkline.model.name` in the configuration")?;
        let choice = Choice { name, url: expand(&self.url)?, key: expand(&self.api_key)? };
        Model::new(choice, |name| surroundings.variables.get(name).filter(|key| !key.is_empty()).cloned())
    }
}

/// Answers one server's sampling requests.
struct Sampler {
    server: String,
    settings: ModelSettings,
    surroundings: Surroundings,
    /// Most servers never ask.
    model: OnceLock<Result<Model, String>>,
}

impl Sampler {
    async fn answer(self: Arc<Self>, question: Request) -> Outcome {
        let request = question.params.parse().map_err(Error::invalid_params)?;
        let model =
            self.model.get_or_init(|| self.settings.open(&self.surroundings)).as_ref().map_err(Error::internal)?;
        let (answer, usage) = model.sample(&request, self.settings.max_sampling_tokens).await?;
        tracing::info!("the server {} used the model: {} tokens in, {} out", self.server, usage.input, usage.output);
        Object::of(&answer).map_err(Error::internal)
    }
}

/// A server that is lent the model.
struct Lent {
    server: Arc<dyn Provider>,
    sampler: Arc<Sampler>,
}

impl Provider for Lent {
    fn call<'a>(&'a self, request: Request, caller: &'a Caller) -> BoxFuture<'a, Outcome> {
        if caller.capabilities().has(&["sampling"]) {
            return self.server.call(request, caller);
        }
        let sampler = self.sampler.clone();
        let sampling = caller.sampling_with(move |question| Box::pin(sampler.clone().answer(question)));
        Box::pin(Call::to(self.server.clone(), request, sampling).relay(caller))
    }
}

/// What a server is told that its client can do.
pub(crate) fn capabilities(own: &Capabilities, upstream: &Upstream, setup: &Setup) -> Capabilities {
    match setup.settings.model.sampling.has(&upstream.name) {
        true => own.edited(|all| all.set_default("sampling", Json::EMPTY_OBJECT)),
        false => own.clone(),
    }
}

/// The server, with the model at its disposal if the person has allowed that.
pub(crate) fn lend(server: Arc<dyn Provider>, upstream: &Upstream, setup: &Setup) -> Arc<dyn Provider> {
    if !setup.settings.model.sampling.has(&upstream.name) {
        return server;
    }
    let (settings, surroundings) = (setup.settings.model.clone(), setup.surroundings.clone());
    let sampler = Arc::new(Sampler { server: upstream.name.clone(), settings, surroundings, model: OnceLock::new() });
    Arc::new(Lent { server, sampler })
}
