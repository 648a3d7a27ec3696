//! What the attributes' code calls. Not for other use.

use schemars::JsonSchema;
use serde_json::json;
use trunkline_protocol::types::{Extra, PromptArgument};

use super::{Failure, schema_of};

/// A handler's return value. For a `Result` the inherent method is chosen, and for all else the trait's.
pub struct Returned<T>(pub T);

impl<T, E: Into<Failure>> Returned<Result<T, E>> {
    pub fn into_result(self) -> Result<T, Failure> {
        self.0.map_err(Into::into)
    }
}

pub trait Infallible<T> {
    fn into_result(self) -> Result<T, Failure>;
}

impl<T> Infallible<T> for Returned<T> {
    fn into_result(self) -> Result<T, Failure> {
        Ok(self.0)
    }
}

/// A plain function may block, so it gets a thread that may.
pub async fn blocking<T: Send + 'static>(function: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(function).await.map_err(|error| error.try_into_panic()) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        Err(Err(_shutting_down)) => std::future::pending().await,
    }
}

pub fn app(uri: Option<String>, is_app_only: bool) -> Extra {
    let members = uri.map(|uri| ("resourceUri", json!(uri))).into_iter();
    let members = members.chain(is_app_only.then(|| ("visibility", json!(["app"]))));
    let ui: Extra = members.map(|(name, value)| (name.to_owned(), value)).collect();
    (!ui.is_empty()).then(|| ("_meta".to_owned(), json!({ "ui": ui }))).into_iter().collect()
}

pub fn prompt_arguments<T: JsonSchema>() -> Vec<PromptArgument> {
    let schema = schema_of::<T>();
    let arguments = schema["properties"].as_object().into_iter().flatten().map(|(name, property)| PromptArgument {
        name: name.clone(),
        description: property["description"].as_str().map(str::to_owned),
        required: schema["required"].as_array().is_some_and(|required| required.contains(&json!(name))),
        ..PromptArgument::default()
    });
    arguments.collect()
}
