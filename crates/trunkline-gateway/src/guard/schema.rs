//! Checking a call's arguments against its tool's schema.

use std::sync::OnceLock;

use jsonschema::{Draft, Validator};
use serde_json::Value;
use trunkline_mcp::Json;
use trunkline_mcp::functions::{each_schema, resolve_nullable};

const MOST_FAULTS: usize = 10;

/// A tool's input schema, compiled when it is first needed.
pub struct Schema {
    text: Option<Json>,
    compiled: OnceLock<Result<Validator, String>>,
}

impl Schema {
    pub fn new(text: Option<Json>) -> Schema {
        Schema { text, compiled: OnceLock::new() }
    }

    /// Why the schema cannot be compiled, which leaves its tool unvalidated.
    pub fn fault(&self) -> Option<&str> {
        self.validator().as_ref().err().map(String::as_str)
    }

    fn validator(&self) -> &Result<Validator, String> {
        self.compiled.get_or_init(|| {
            let mut schema: Value =
                self.text.as_ref().unwrap_or(&Json::EMPTY_OBJECT).parse().map_err(|error| error.to_string())?;
            each_schema(&mut schema, &mut |schema, _| resolve_nullable(schema));
            // Formats are annotations: a server may well take what its schema calls an invalid URI.
            let options = || jsonschema::options().offline().should_validate_formats(false);
            options().build(&schema).or_else(|error| {
                // Many schemas use an older draft's keywords without saying so.
                schema.as_object_mut().and_then(|schema| schema.remove("$schema"));
                let mut others = [Draft::Draft202012, Draft::Draft7, Draft::Draft4].into_iter();
                others
                    .find_map(|draft| options().with_draft(draft).build(&schema).ok())
                    .ok_or_else(|| error.to_string())
            })
        })
    }

    /// Names each wrong field and what it should be. `tool` is only for the log.
    pub fn check(&self, arguments: &Value, tool: &str) -> Result<(), String> {
        if self.compiled.get().is_none() {
            self.fault()
                .inspect(|fault| tracing::warn!("calls to {tool} are not validated: its schema is not valid: {fault}"));
        }
        let Some(validator) = self.validator().as_ref().ok().filter(|validator| !validator.is_valid(arguments)) else {
            return Ok(());
        };
        let faults = validator.iter_errors(arguments).take(MOST_FAULTS).map(|fault| {
            let field = fault.instance_path().as_str().trim_start_matches('/').replace('/', ".");
            let line = if field.is_empty() {
                format!("\n- {}", describe(&fault))
            } else {
                format!("\n- {field}: {}", describe(&fault))
            };
            line[..line.floor_char_boundary(500)].to_owned()
        });
        Err(format!("its arguments do not fit its schema:{}", faults.collect::<String>()))
    }
}

/// "Not valid under any of the schemas" tells nobody what to send, so each alternative gives its own reason.
fn describe(fault: &jsonschema::ValidationError<'_>) -> String {
    use jsonschema::error::ValidationErrorKind::{AnyOf, Enum, OneOfNotValid};
    match fault.kind() {
        AnyOf { context } | OneOfNotValid { context } => {
            let reasons = context.iter().filter_map(|faults| faults.first()).map(|inner| {
                let below =
                    inner.instance_path().as_str().strip_prefix(fault.instance_path().as_str()).unwrap_or_default();
                format!("{} {}", below.trim_start_matches('/'), describe(inner)).trim_start().to_owned()
            });
            format!("it fits no allowed form: {}", reasons.collect::<Vec<_>>().join("; "))
        }
        Enum { options } => format!("it must be one of {options}"),
        _ => fault.masked_with("it").to_string(),
    }
}
