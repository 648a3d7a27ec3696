//! Reading a call's arguments strictly.

use std::fmt;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};
use trunkline_mcp::Json;
use trunkline_mcp::protocol::without_place;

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
        .map_err(|error| without_place(&error.to_string()).to_owned())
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
