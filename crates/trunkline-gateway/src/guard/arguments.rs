//! Reading a call's arguments, and checking them against the tool's schema.

use std::fmt;
use std::sync::{LazyLock, OnceLock};

use jsonschema::{Draft, Validator};
use regex::{Captures, Regex};
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};
use trunkline_mcp::Json;

const MOST_FAULTS: usize = 10;

/// Reads arguments as every server would. All valid JSON can be read, so that no oddity gets a call past the checks.
pub fn read(arguments: &Json, max_depth: usize) -> Result<Value, String> {
    if !arguments.is_object() {
        return Err("the arguments must be a JSON object, with each under its name".to_owned());
    }
    let parse = |text: &str| {
        let mut parser = serde_json::Deserializer::from_str(text);
        parser.disable_recursion_limit();
        Strict { levels: max_depth, max_depth }.deserialize(&mut parser)
    };
    parse(arguments.text())
        .or_else(|_| parse(&with_finite_numbers(&arguments.readable())))
        .map_err(|error| error.to_string().split(" at line ").next().unwrap_or_default().to_owned())
}

/// A number that is too large for any float is judged as a very large one.
fn with_finite_numbers(json: &str) -> String {
    static STRING_OR_NUMBER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*"|[0-9][0-9.eE+-]*"#).expect("the pattern is valid"));
    let finite = |found: &Captures<'_>| {
        if found[0].parse().is_ok_and(|number: f64| number > 1e308) { "1e308" } else { &found[0] }.to_owned()
    };
    STRING_OR_NUMBER.replace_all(json, finite).into_owned()
}

/// Refuses a repeated key, where the guard and the server might each read another value.
#[derive(Clone, Copy)]
struct Strict {
    levels: usize,
    max_depth: usize,
}

impl Strict {
    fn deeper<E: Error>(self) -> Result<Strict, E> {
        let too_deep = || {
            E::custom(format!(
                "the arguments nest deeper than {} levels, which is the limit (maxDepth)",
                self.max_depth
            ))
        };
        Ok(Strict { levels: self.levels.checked_sub(1).ok_or_else(too_deep)?, ..self })
    }
}

impl<'de> DeserializeSeed<'de> for Strict {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! plain_values {
    ($($visit:ident: $kind:ty),*) => { $(fn $visit<E>(self, value: $kind) -> Result<Value, E> { Ok(value.into()) })* };
}

impl<'de> Visitor<'de> for Strict {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("JSON")
    }

    plain_values!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut elements: A) -> Result<Value, A::Error> {
        let inner = self.deeper()?;
        std::iter::from_fn(|| elements.next_element_seed(inner).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Value, A::Error> {
        let (inner, mut object) = (self.deeper()?, Map::new());
        while let Some(key) = members.next_key::<String>()? {
            match object.entry(key) {
                serde_json::map::Entry::Vacant(place) => place.insert(members.next_value_seed(inner)?),
                taken => {
                    return Err(A::Error::custom(format!(
                        "the arguments have the key {:?} twice; give it once",
                        taken.key()
                    )));
                }
            };
        }
        Ok(object.into())
    }
}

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
            admit_nullable(&mut schema);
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

/// Schemas made from OpenAPI 3.0 allow null with a keyword that JSON Schema lacks.
fn admit_nullable(schema: &mut Value) {
    match schema {
        Value::Array(schemas) => schemas.iter_mut().for_each(admit_nullable),
        Value::Object(keywords) => {
            keywords.values_mut().for_each(admit_nullable);
            if keywords.get("nullable") == Some(&Value::Bool(true)) {
                keywords
                    .get_mut("type")
                    .filter(|kind| kind.is_string())
                    .into_iter()
                    .for_each(|kind| *kind = serde_json::json!([kind, "null"]));
                keywords
                    .get_mut("enum")
                    .and_then(Value::as_array_mut)
                    .into_iter()
                    .for_each(|values| values.push(Value::Null));
            }
        }
        _ => {}
    }
}
