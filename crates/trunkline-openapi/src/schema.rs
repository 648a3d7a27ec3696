//! OpenAPI's schemas as JSON Schemas that stand alone.

use serde_json::{Map, Value, json};
use trunkline_mcp::functions::{Flaw, Rules, each_schema};

use crate::document::Document;

/// In some descriptions everything refers to everything. References are followed less deep until a schema fits.
const DEPTHS: [usize; 5] = [8, 4, 3, 2, 1];
const MOST_PARTS: usize = 1500;
/// `not` would refuse too much once what it holds has been cut short.
const DROPPED: [&str; 8] = ["discriminator", "example", "examples", "externalDocs", "xml", "$id", "$schema", "not"];

/// The schema with its references written out. Where it is cut short it allows more, and the API has the last word.
pub fn standalone(schema: &Value, document: &Document) -> Result<Value, String> {
    let mut expanded = json!({});
    for depth in DEPTHS {
        let mut expansion = Expansion { document, depth, open: Vec::new(), parts: 0, failure: None };
        expanded = if schema.is_object() { schema.clone() } else { json!({}) };
        each_schema(&mut expanded, &mut |part, pointer| expansion.visit(part, pointer));
        match expansion.failure {
            Some(why) => return Err(why),
            None if expansion.parts <= MOST_PARTS => break,
            None => {}
        }
    }
    // OpenAPI 3.0 writes some keywords as draft 4 did.
    Ok(Rules::NONE.and(Flaw::InvalidKeyword).repair(expanded).schema)
}

struct Expansion<'a> {
    document: &'a Document,
    depth: usize,
    /// The references being written out, outermost first, each after the place where it stood.
    open: Vec<(String, String)>,
    parts: usize,
    failure: Option<String>,
}

impl Expansion<'_> {
    fn visit(&mut self, schema: &mut Map<String, Value>, pointer: &str) {
        self.parts += 1;
        self.open.retain(|(place, _)| pointer.strip_prefix(place).is_some_and(|rest| rest.starts_with('/')));
        while let Some(Value::String(reference)) = schema.shift_remove("$ref") {
            let target = self.document.target(&reference).map_err(|why| self.failure = Some(why));
            let is_cut = self.open.len() >= self.depth
                || self.parts > MOST_PARTS
                || self.open.iter().any(|(_, open)| *open == reference);
            for (keyword, value) in target.ok().and_then(Value::as_object).into_iter().flatten() {
                if !is_cut || ["type", "nullable", "description"].contains(&keyword.as_str()) {
                    schema.entry(keyword).or_insert_with(|| value.clone());
                }
            }
            self.open.push((pointer.to_owned(), reference));
        }
        schema.retain(|keyword, _| !keyword.starts_with("x-") && !DROPPED.contains(&keyword.as_str()));
        // The alternatives of a `oneOf` often overlap, and rely on a discriminator that validators do not read.
        if !schema.contains_key("anyOf")
            && let Some(alternatives) = schema.shift_remove("oneOf")
        {
            schema.insert("anyOf".into(), alternatives);
        }
        self.drop_read_only(schema);
        trunkline_mcp::functions::resolve_nullable(schema);
    }

    /// They belong to responses, even where they are required.
    fn drop_read_only(&self, schema: &mut Map<String, Value>) {
        let Some(Value::Object(properties)) = schema.get_mut("properties") else { return };
        let is_read_only = |property: &Value| {
            property["readOnly"] == true || self.document.resolve(property).is_ok_and(|it| it["readOnly"] == true)
        };
        let names: Vec<_> = properties.iter().filter(|it| is_read_only(it.1)).map(|it| it.0.clone()).collect();
        properties.retain(|name, _| !names.contains(name));
        if let Some(Value::Array(required)) = schema.get_mut("required") {
            required.retain(|required| names.iter().all(|name| required != name));
        }
    }
}
