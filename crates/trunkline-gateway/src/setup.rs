use std::collections::HashSet;
use std::sync::Arc;

use crate::config::variables::Surroundings;
use crate::config::{Config, Settings};
use crate::guard::policy::Policy;
use crate::secrets::{Secrets, secrets_in};
use crate::upstream::Upstream;
use crate::view::names;

/// A configuration, resolved: variables expanded, secrets known, names settled.
pub struct Setup {
    pub settings: Settings,
    pub upstreams: Vec<Arc<Upstream>>,
    pub policy: Policy,
    pub secrets: Arc<Secrets>,
    pub surroundings: Surroundings,
    /// The configuration's file.
    pub file: std::path::PathBuf,
}

impl Setup {
    pub fn new(config: Config, surroundings: Surroundings) -> Setup {
        let (mut upstreams, mut secrets, mut labels) = (Vec::new(), Secrets::default(), HashSet::new());
        // A name that is fit to be a prefix keeps it, wherever it stands in the file.
        labels.extend(config.servers.keys().filter(|name| names::is_safe(name)).cloned());
        for (name, entry) in config.servers {
            let label = if names::is_safe(&name) { name.clone() } else { names::server_label(&name, &mut labels) };
            let upstream = Upstream::new(name, label, entry, &surroundings);
            upstream.secrets.iter().for_each(|secret| secrets.add(secret, &upstream.name));
            if upstream.launches_gateway_on(&config.file, &surroundings) {
                tracing::info!("the server {} is this gateway, and is skipped", upstream.name);
            } else if !upstream.entry.disabled {
                upstreams.push(Arc::new(upstream));
            }
        }
        for (name, value) in config.settings.arguments.iter().flat_map(|fixed| &fixed.set) {
            let mut note = |name: &str, value: &str| {
                secrets_in(name, value).into_iter().for_each(|secret| secrets.add_for_masking(secret))
            };
            value.as_str().and_then(|text| surroundings.expand(text, &mut note).ok()).inspect(|text| note(name, text));
        }
        for name in ["TRUNKLINE_TOKEN", "TRUNKLINE_KEY"] {
            surroundings.variables.get(name).inspect(|secret| secrets.add(secret, "trunkline"));
        }
        let model_key = config.settings.model.api_key.as_ref().map(|key| surroundings.expand(key, &mut |_, _| {}));
        let model_key = model_key.and_then(Result::ok).unwrap_or_default();
        secrets_in("apiKey", &model_key).into_iter().for_each(|key| secrets.add(key, "trunkline"));
        let policy = Policy::new(&config.settings.policy, &surroundings);
        Setup {
            settings: config.settings,
            upstreams,
            policy,
            secrets: Arc::new(secrets),
            surroundings,
            file: config.file,
        }
    }

    /// Whether a variable is one of the gateway's own secrets, whatever its name. With the store's URL, a server could
    /// act as an administrator.
    pub(crate) fn is_own_secret(&self, name: &str, value: &str) -> bool {
        let Settings { model, store, identity_provider, .. } = &self.settings;
        let introspection = identity_provider.as_ref().and_then(|provider| provider.introspection.as_ref());
        let mut own = model.api_key.iter().chain(store).chain(introspection.map(|client| &client.client_secret));
        own.any(|setting| setting == value || setting.contains(&format!("${{{name}}}")))
    }

    pub fn upstream(&self, name: &str) -> Option<&Arc<Upstream>> {
        self.upstreams.iter().find(|upstream| upstream.name == name || upstream.label == name)
    }
}
