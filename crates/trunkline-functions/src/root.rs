//! Making the root of a schema a plain list of properties.

use serde_json::{Value, json};

use crate::keywords::distinct;
use crate::walk::{Schema, add_note, each_schema};

pub(crate) const COMBINATORS: [&str; 6] = ["oneOf", "anyOf", "allOf", "enum", "not", "$ref"];
/// How many alternatives are looked into, since references can loop and multiply.
const MOST_BRANCHES: usize = 256;

/// What a schema says about an object's members, whichever of its alternatives holds.
#[derive(Default)]
struct Members {
    /// Each property's schemas.
    properties: Vec<(String, Vec<Value>)>,
    required: Vec<Value>,
}

impl Members {
    fn of(schema: &Value, root: &Value, budget: &mut usize, notes: &mut Vec<String>) -> Members {
        let mut members = Members::default();
        let Some(left) = budget.checked_sub(1) else { return members };
        *budget = left;
        let own = schema["properties"].as_object().into_iter().flatten();
        members.offer(own.map(|(name, property)| (name.clone(), vec![property.clone()])));
        members.required.extend(listed(&schema["required"]).cloned());
        let referred = schema["$ref"].as_str().and_then(|target| root.pointer(target.strip_prefix('#')?));
        for part in referred.into_iter().chain(listed(&schema["allOf"])) {
            let part = Members::of(part, root, budget, notes);
            members.offer(part.properties);
            members.required.extend(part.required);
        }
        for keyword in ["oneOf", "anyOf"] {
            members.choose(listed(&schema[keyword]).map(|it| Members::of(it, root, budget, notes)).collect(), notes);
        }
        members
    }

    fn offer(&mut self, properties: impl IntoIterator<Item = (String, Vec<Value>)>) {
        for (name, schemas) in properties {
            match self.properties.iter_mut().find(|(known, _)| *known == name) {
                Some((_, known)) => known.extend(schemas),
                None => self.properties.push((name, schemas)),
            }
        }
    }

    /// Requires what every alternative does, and tells the model of the rest.
    fn choose(&mut self, alternatives: Vec<Members>, notes: &mut Vec<String>) {
        let is_shared = |name: &&Value| alternatives.iter().all(|it| it.required.contains(name));
        self.required.extend(alternatives.iter().flat_map(|it| &it.required).filter(is_shared).cloned());
        let own = |it: &Members| {
            it.required
                .iter()
                .filter(|name| !is_shared(name))
                .filter_map(Value::as_str)
                .collect::<Vec<_>>()
                .join(" and ")
        };
        let choices: Vec<_> = alternatives.iter().map(own).collect();
        if !choices.is_empty() && !choices.iter().any(String::is_empty) {
            notes.push(format!("Give {}.", choices.join(", or ")));
        }
        alternatives.into_iter().for_each(|it| self.offer(it.properties));
    }
}

fn listed(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// Replaces the root's alternatives with one object that allows each of them.
pub(crate) fn flatten(schema: &mut Value) {
    let (mut budget, mut notes) = (MOST_BRANCHES, Vec::new());
    let members = Members::of(schema, schema, &mut budget, &mut notes);
    let Value::Object(root) = schema else { return };
    root.retain(|keyword, _| !COMBINATORS.contains(&keyword.as_str()) && keyword != "required");
    let merged = members.properties.into_iter().map(|(name, schemas)| {
        let mut schemas = distinct(schemas);
        (name, if schemas.len() == 1 { schemas.remove(0) } else { json!({ "anyOf": schemas }) })
    });
    root.insert("properties".into(), merged.collect());
    if !members.required.is_empty() {
        root.insert("required".into(), distinct(members.required).into());
    }
    notes.dedup();
    notes.iter().for_each(|note| add_note(root, note));
}

/// Points references at copies under `$defs`, so that they hold when the root is rearranged.
pub(crate) fn detach_references(schema: &mut Value) {
    let mut targets = Vec::new();
    each_schema(schema, &mut |inner, _| {
        let Some(Value::String(reference)) = inner.get_mut("$ref") else { return };
        let is_movable = |to: &&str| {
            (to.is_empty() || to.starts_with('/')) && !to.starts_with("/$defs/") && !to.starts_with("/definitions/")
        };
        let Some(target) = reference.strip_prefix('#').filter(is_movable) else { return };
        let index = targets.iter().position(|known| known == target).unwrap_or_else(|| {
            targets.push(target.to_owned());
            targets.len() - 1
        });
        *reference = format!("#/$defs/{}", copy_name(index));
    });
    let copy = |target: &String| {
        let mut copy: Schema = schema.pointer(target).and_then(Value::as_object).cloned().unwrap_or_default();
        copy.retain(|keyword, _| !["$defs", "definitions", "$schema", "$id"].contains(&keyword.as_str()));
        copy
    };
    for (index, copy) in targets.iter().map(copy).collect::<Vec<_>>().into_iter().enumerate() {
        if !schema["$defs"].is_object() {
            schema["$defs"] = json!({});
        }
        schema["$defs"][copy_name(index)] = copy.into();
    }
}

fn copy_name(index: usize) -> String {
    format!("referenced_{index}")
}
