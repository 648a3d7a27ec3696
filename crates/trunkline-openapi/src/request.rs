//! A tool's call as an HTTP request.

use reqwest::Request;
use reqwest::header::{HeaderName, HeaderValue};
use trunkline_mcp::{Json, Object};

use crate::operation::Operation;
use crate::parameter::{Parameter, Place, escaped};
use crate::routes::Routes;
use crate::web::Endpoint;

/// The request, or what is wrong with the arguments.
pub fn build(
    operation: &Operation,
    arguments: &Object,
    routes: &Routes,
    endpoint: &Endpoint,
) -> Result<Request, String> {
    check(operation, arguments)?;
    let (mut path, mut query, mut cookies, mut headers) = (operation.path.clone(), Vec::new(), Vec::new(), Vec::new());
    for parameter in &operation.parameters {
        let (name, style) = (&parameter.name, parameter.style);
        let value = arguments.get(&parameter.argument).filter(|value| !value.is_null());
        match (parameter.place, value) {
            (Place::Path, _) => {
                let text = value.map(|value| style.text(value, escaped)).filter(|text| !text.is_empty());
                let text = text.ok_or_else(|| format!("`{}` must not be empty", parameter.argument))?;
                path = path.replace(&format!("{{{name}}}"), &text);
            }
            (_, None) => {}
            (Place::Query, Some(value)) => query.extend(pairs(operation, parameter, value)?),
            (Place::Cookie, Some(value)) => cookies.extend(pairs(operation, parameter, value)?),
            (Place::Header, Some(value)) => headers.push((name.as_str(), style.text(value, str::to_owned))),
        }
    }
    routes.check(operation, &path)?;
    let mut request = Request::new(operation.method.clone(), endpoint.url(&path, query)?);
    headers.extend((!cookies.is_empty()).then(|| ("cookie", cookies.join("; "))));
    if let Some((body, text)) = operation.body.as_ref().and_then(|body| Some((body, body.write(arguments)?))) {
        headers.push(("content-type", body.media_type.clone()));
        *request.body_mut() = Some(text.into());
    } else if !operation.method.is_safe() {
        // Some servers answer 411 to a write that does not say its length.
        headers.push(("content-length", "0".to_owned()));
    }
    for (name, value) in headers {
        let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
        let (name, value) = header.ok_or_else(|| format!("`{name}` is a header, and must be one line of text"))?;
        request.headers_mut().insert(name, value);
    }
    Ok(request)
}

/// An object's members become pairs of their own. None may pose as another argument, which a rule may be about.
fn pairs(operation: &Operation, own: &Parameter, value: &Json) -> Result<Vec<String>, String> {
    let pairs = own.style.pairs(&own.name, value);
    let mut others = operation.parameters.iter().filter(|other| other.place == own.place && other.name != own.name);
    let is_set = |name: &str| pairs.iter().any(|pair| pair.split('=').next() == Some(name));
    match others.find(|other| is_set(&escaped(&other.name))) {
        Some(other) => {
            Err(format!("`{}` is an argument of its own, and no member of `{}`", other.argument, own.argument))
        }
        None => Ok(pairs),
    }
}

/// Only what would otherwise be lost without a word. The API judges the values.
fn check(operation: &Operation, arguments: &Object) -> Result<(), String> {
    let is_known = |name: &str| {
        operation.parameters.iter().any(|it| it.argument == name) || operation.body.iter().any(|it| it.takes(name))
    };
    if let Some((name, _)) = arguments.iter().find(|(name, _)| !is_known(name)) {
        return Err(format!("there is no argument `{name}`"));
    }
    match operation.required.iter().find(|name| arguments.get(name).is_none()) {
        Some(name) => Err(format!("`{name}` is required")),
        None => Ok(()),
    }
}
