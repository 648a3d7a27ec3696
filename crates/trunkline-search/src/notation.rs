//! A JSON Schema in TypeScript-like notation, at a chosen level of detail.

use serde_json::Value;

use crate::document::elements;
use crate::words::one_line;

/// References can branch without writing anything, so the work is bounded apart from the text.
const MAX_STEPS: usize = 20_000;
const MAX_NESTING: usize = 64;
const MAX_DEFAULT_BYTES: usize = 60;
const BOUNDS: [(&str, &str); 8] = [
    ("minimum", ">="),
    ("exclusiveMinimum", ">"),
    ("maximum", "<="),
    ("exclusiveMaximum", "<"),
    ("minLength", "length>="),
    ("maxLength", "length<="),
    ("minItems", "items>="),
    ("maxItems", "items<="),
];

/// How much of a schema to show.
#[derive(Clone, Copy)]
pub(crate) struct Detail {
    /// Levels of objects that show optional fields and descriptions.
    pub(crate) depth: usize,
    /// Levels of objects that show required fields.
    pub(crate) required_depth: usize,
    /// For each object.
    pub(crate) optional_fields: usize,
    /// For each enum or union.
    pub(crate) choices: usize,
    /// Bytes of a required field's description.
    pub(crate) required_note: usize,
    /// Bytes of an optional field's description.
    pub(crate) optional_note: usize,
}

pub(crate) struct Notation {
    pub(crate) text: String,
    pub(crate) is_complete: bool,
}

/// The schema of a tool's arguments, or `None` when it takes more than `max_bytes`.
pub(crate) fn write(schema: &Value, detail: Detail, max_bytes: usize) -> Option<Notation> {
    let mut writer = Writer { root: schema, detail, max_bytes, steps: 0, path: Vec::new(), is_complete: true };
    let text = writer.kind(schema, 0)?;
    let text = if matches!(text.as_str(), "any" | "object") { "{}".to_owned() } else { text };
    (text.len() <= max_bytes).then_some(Notation { text, is_complete: writer.is_complete })
}

/// Its methods give `None` as soon as the budget is known to be spent.
struct Writer<'a> {
    root: &'a Value,
    detail: Detail,
    max_bytes: usize,
    steps: usize,
    /// The schemas being written, outermost first.
    path: Vec<&'a Value>,
    is_complete: bool,
}

impl<'a> Writer<'a> {
    fn kind(&mut self, schema: &'a Value, depth: usize) -> Option<String> {
        self.steps += 1;
        if self.steps > MAX_STEPS {
            return None;
        }
        if self.path.len() > MAX_NESTING {
            return Some(self.left_out("…"));
        }
        self.path.push(schema);
        let mut parts = vec![self.own_kind(schema, depth)?];
        if let Some(reference) = schema["$ref"].as_str() {
            parts.push(self.referenced(reference, depth)?);
        }
        for part in elements(&schema["allOf"]) {
            parts.push(self.kind(part, depth)?);
        }
        for keyword in ["anyOf", "oneOf"] {
            parts.push(self.union(elements(&schema[keyword]), |writer, branch| writer.kind(branch, depth))?);
        }
        self.path.pop();
        Some(intersection(parts)).filter(|text| text.len() <= self.max_bytes)
    }

    fn referenced(&mut self, reference: &str, depth: usize) -> Option<String> {
        match self.resolve(reference) {
            Some(target) if !self.path.iter().any(|&outer| std::ptr::eq(outer, target)) => self.kind(target, depth),
            // Recursive or remote: its name is all that can be said.
            _ => Some(self.left_out(&format!("{}…", reference.rsplit(['/', '#']).next().unwrap_or_default()))),
        }
    }

    fn resolve(&self, reference: &str) -> Option<&'a Value> {
        self.root.pointer(reference.strip_prefix('#')?)
    }

    /// What the schema says by itself, apart from the schemas that it combines.
    fn own_kind(&mut self, schema: &'a Value, depth: usize) -> Option<String> {
        if let Some(constant) = schema.get("const") {
            return Some(constant.to_string());
        }
        if let Some(choices) = schema["enum"].as_array() {
            return self.union(choices.iter(), |_, choice| Some(choice.to_string()));
        }
        match &schema["type"] {
            Value::String(name) => self.named_kind(name, schema, depth),
            Value::Array(names) => self
                .union(names.iter().filter_map(Value::as_str), |writer, name| writer.named_kind(name, schema, depth)),
            _ if schema.get("properties").or(schema.get("required")).is_some() => self.object(schema, depth),
            _ if schema.get("items").is_some() => self.array(schema, depth),
            _ => Some(if *schema == false { "never" } else { "any" }.to_owned()),
        }
    }

    fn named_kind(&mut self, name: &str, schema: &'a Value, depth: usize) -> Option<String> {
        match name {
            "object" => self.object(schema, depth),
            "array" => self.array(schema, depth),
            _ => Some(name.to_owned()),
        }
    }

    fn union<T>(
        &mut self,
        choices: impl Iterator<Item = T>,
        write: impl Fn(&mut Self, T) -> Option<String>,
    ) -> Option<String> {
        let mut choices = choices.fuse();
        let (mut shown, mut bytes) = (Vec::new(), 0);
        for choice in choices.by_ref().take(self.detail.choices) {
            let choice = write(self, choice)?;
            if !shown.contains(&choice) {
                bytes += choice.len();
                shown.push(choice);
            }
            if bytes > self.max_bytes {
                return None;
            }
        }
        shown.extend(self.more(choices.count()));
        Some(shown.join("|"))
    }

    fn array(&mut self, schema: &'a Value, depth: usize) -> Option<String> {
        if let Some(tuple) = schema["prefixItems"].as_array().or(schema["items"].as_array()) {
            let kinds: Option<Vec<_>> = tuple.iter().map(|item| self.kind(item, depth)).collect();
            return Some(format!("[{}]", kinds?.join(", ")));
        }
        Some(grouped(self.kind(&schema["items"], depth)?) + "[]")
    }

    fn object(&mut self, schema: &'a Value, depth: usize) -> Option<String> {
        let properties = &schema["properties"];
        let required: Vec<_> = elements(&schema["required"]).filter_map(Value::as_str).collect();
        let optional: Vec<_> = properties
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(name, _)| !required.contains(&name.as_str()))
            .collect();
        let others =
            schema.get("additionalProperties").filter(|others| others.as_object().is_some_and(|o| !o.is_empty()));
        if required.is_empty() && optional.is_empty() && others.is_none() {
            return Some("object".to_owned());
        }
        let shown_optional = if depth < self.detail.depth { self.detail.optional_fields } else { 0 };
        if depth >= self.detail.required_depth || (required.is_empty() && shown_optional == 0) {
            return Some(self.left_out("{…}"));
        }

        let mut fields = Vec::new();
        for name in required {
            fields.push(self.field(name, &properties[name], true, depth)?);
        }
        for (name, property) in optional.iter().take(shown_optional) {
            fields.push(self.field(name, property, false, depth)?);
        }
        if let Some(others) = others {
            fields.push(format!("[key: string]: {}", self.kind(others, depth + 1)?));
        }
        fields.extend(self.more(optional.len().saturating_sub(shown_optional)));
        Some(format!("{{{}}}", fields.join(", ")))
    }

    fn field(&mut self, name: &str, schema: &'a Value, is_required: bool, depth: usize) -> Option<String> {
        let is_plain = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '$');
        let name = if is_plain { name.to_owned() } else { Value::from(name).to_string() };
        let mut text = format!("{name}{}: {}", if is_required { "" } else { "?" }, self.kind(schema, depth + 1)?);
        if let Some(default) = self.keyword(schema, "default") {
            let default = self.clipped(&default.to_string(), MAX_DEFAULT_BYTES);
            text += &format!(" = {default}");
        }
        let note_bytes = match is_required {
            _ if depth >= self.detail.depth => 0,
            true => self.detail.required_note,
            false => self.detail.optional_note,
        };
        let note = self.clipped(&self.note(schema), note_bytes);
        if !note.is_empty() {
            text += &format!(" /* {note} */");
        }
        Some(text)
    }

    /// A field's constraints, which are short and so come first, and its description.
    fn note(&self, schema: &'a Value) -> String {
        let text = |keyword| self.keyword(schema, keyword).and_then(Value::as_str);
        // Schema generators bound every integer by what a double can hold, which says nothing.
        let bound =
            |keyword| self.keyword(schema, keyword).filter(|bound| bound.as_f64().is_some_and(|n| n.abs() < 9e15));
        let mut parts: Vec<_> =
            BOUNDS.iter().filter_map(|(keyword, sign)| Some(format!("{sign}{}", bound(keyword)?))).collect();
        parts.extend(text("format").map(str::to_owned).or_else(|| Some(format!("/{}/", text("pattern")?))));
        parts.extend(text("description").map(one_line));
        parts.join(", ")
    }

    /// A keyword of the schema, or of the one that it refers to.
    fn keyword(&self, schema: &'a Value, keyword: &str) -> Option<&'a Value> {
        let inherited = || self.resolve(schema["$ref"].as_str()?)?.get(keyword);
        schema.get(keyword).or_else(inherited).filter(|value| !value.is_null())
    }

    fn clipped(&mut self, text: &str, max_bytes: usize) -> String {
        self.is_complete &= text.len() <= max_bytes;
        clip(text, max_bytes)
    }

    fn more(&mut self, count: usize) -> Option<String> {
        (count > 0).then(|| self.left_out(&format!("…{count} more")))
    }

    fn left_out(&mut self, mark: &str) -> String {
        self.is_complete = false;
        mark.to_owned()
    }
}

fn intersection(mut parts: Vec<String>) -> String {
    parts.retain(|part| !part.is_empty() && part != "any");
    if parts.len() > 1 && parts[0] == "object" {
        parts.remove(0);
    }
    match parts.len() {
        0 => "any".to_owned(),
        1 => parts.remove(0),
        _ => parts.into_iter().map(grouped).collect::<Vec<_>>().join(" & "),
    }
}

/// In parentheses if it may be a union or an intersection.
fn grouped(kind: String) -> String {
    let mut nesting = 0;
    let is_compound = kind.chars().any(|c| {
        nesting += i32::from("{[(".contains(c)) - i32::from("}])".contains(c));
        nesting <= 0 && "|&".contains(c)
    });
    if is_compound { format!("({kind})") } else { kind }
}

/// The text within `max_bytes`, ending in an ellipsis if it was cut.
pub(crate) fn clip(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        return text.to_owned();
    }
    let Some(room) = max_bytes.checked_sub('…'.len_utf8()) else { return String::new() };
    let kept = &text[..text.floor_char_boundary(room)];
    // Half a word misleads, but text without spaces has to be cut somewhere.
    let end = kept.rfind(' ').filter(|&space| space > room * 2 / 3).unwrap_or(kept.len());
    format!("{}…", &kept[..end])
}
