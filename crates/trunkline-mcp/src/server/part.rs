use std::sync::Arc;

use futures_util::FutureExt;
use serde::Serialize;
use trunkline_protocol::types::{Prompt, Resource, ResourceTemplate, Tool};
use trunkline_protocol::{UriTemplate, apps};

use super::output::{self, PromptOutput, ResourceOutput, ToolOutput};
use super::{Context, Failure};
use crate::{BoxFuture, Error, Object, object};

pub(super) type Handler = Arc<dyn Fn(Context) -> BoxFuture<'static, Result<Object, Failure>> + Send + Sync>;

/// A function that has one of this crate's attributes.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a tool, resource, prompt or completion",
    note = "put #[tool], #[resource(\"…\")], #[prompt] or #[completion(…)] on the function"
)]
pub trait Definition {
    /// The function's definition and handler.
    fn part() -> Part;
}

/// One thing that a server offers. The attributes make these from functions; the constructors here are for
/// definitions that are only known at run time.
#[derive(Clone)]
pub struct Part {
    pub(super) kind: Kind,
    /// The name or URI.
    pub(super) key: String,
    pub(super) definition: Object,
    pub(super) handler: Handler,
}

#[derive(Clone)]
pub(super) enum Kind {
    Tool,
    Prompt,
    Resource,
    Template(UriTemplate),
    Completion { argument: String },
}

impl Part {
    fn new<F>(
        kind: Kind,
        key: &str,
        definition: &impl Serialize,
        handler: impl Fn(Context) -> F + Send + Sync + 'static,
    ) -> Part
    where
        F: Future<Output = Result<Object, Failure>> + Send + 'static,
    {
        let definition = Object::of(definition).expect("definitions are objects");
        Part { kind, key: key.to_owned(), definition, handler: Arc::new(move |context| handler(context).boxed()) }
    }

    /// A tool. An output schema that the definition lacks is made from the handler's type.
    pub fn tool<F, T, Marker>(mut definition: Tool, handler: impl Fn(Context) -> F + Send + Sync + 'static) -> Part
    where
        F: Future<Output = Result<T, Failure>> + Send + 'static,
        T: ToolOutput<Marker>,
    {
        let (schema, is_wrapped) = T::schema().unzip();
        let is_wrapped = definition.output_schema.is_none() && is_wrapped == Some(true);
        definition.output_schema = definition.output_schema.or(schema);
        if definition.input_schema.is_null() {
            definition.input_schema = serde_json::json!({ "type": "object" });
        }
        Part::new(Kind::Tool, &definition.name, &definition, move |context| {
            handler(context).map(move |output| output?.into_result(is_wrapped))
        })
    }

    /// A resource. One whose URI starts with `ui://` is an MCP App.
    pub fn resource<F, T, Marker>(
        mut definition: Resource,
        handler: impl Fn(Context) -> F + Send + Sync + 'static,
    ) -> Part
    where
        F: Future<Output = Result<T, Failure>> + Send + 'static,
        T: ResourceOutput<Marker>,
    {
        if definition.uri.starts_with("ui://") {
            definition.mime_type.get_or_insert_with(|| apps::MIME_TYPE.to_owned());
        }
        Part::readable(Kind::Resource, &definition.uri, &definition, definition.mime_type.clone(), handler)
    }

    /// A family of resources. Fails if the template is not one by RFC 6570.
    pub fn template<F, T, Marker>(
        definition: ResourceTemplate,
        handler: impl Fn(Context) -> F + Send + Sync + 'static,
    ) -> Result<Part, Error>
    where
        F: Future<Output = Result<T, Failure>> + Send + 'static,
        T: ResourceOutput<Marker>,
    {
        let kind = Kind::Template(UriTemplate::parse(&definition.uri_template).map_err(Error::invalid_params)?);
        Ok(Part::readable(kind, &definition.uri_template, &definition, definition.mime_type.clone(), handler))
    }

    fn readable<F, T, Marker>(
        kind: Kind,
        key: &str,
        definition: &impl Serialize,
        mime_type: Option<String>,
        handler: impl Fn(Context) -> F + Send + Sync + 'static,
    ) -> Part
    where
        F: Future<Output = Result<T, Failure>> + Send + 'static,
        T: ResourceOutput<Marker>,
    {
        Part::new(kind, key, definition, move |context| {
            let (uri, mime_type) =
                (context.request().params.str("uri").unwrap_or_default().into_owned(), mime_type.clone());
            handler(context).map(move |output| match output?.into_contents(&uri, mime_type.as_deref())? {
                contents if contents.is_empty() => Err(Error::resource_not_found(&uri).into()),
                contents => Ok(object! { "contents" => crate::Json::of(&contents)? }),
            })
        })
    }

    /// A prompt.
    pub fn prompt<F, T>(definition: Prompt, handler: impl Fn(Context) -> F + Send + Sync + 'static) -> Part
    where
        F: Future<Output = Result<T, Failure>> + Send + 'static,
        T: PromptOutput,
    {
        Part::new(Kind::Prompt, &definition.name, &definition, move |context| {
            handler(context).map(|output| Ok(Object::of(&output?.into_prompt())?))
        })
    }

    /// Suggestions for an argument of the prompt or template named by `subject`.
    pub fn completion<F, T>(
        subject: &str,
        argument: &str,
        handler: impl Fn(Context) -> F + Send + Sync + 'static,
    ) -> Part
    where
        F: Future<Output = Result<T, Failure>> + Send + 'static,
        T: IntoIterator<Item: Into<String>>,
    {
        Part::new(Kind::Completion { argument: argument.to_owned() }, subject, &Object::new(), move |context| {
            handler(context).map(|values| Ok(output::completion(values?.into_iter().map(Into::into).collect())))
        })
    }
}
