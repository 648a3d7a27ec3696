use serde_json::Value;

use crate::words::{one_line, spaced, split_between};

/// How much a term counts in each field, in the order of [`Document::fields`].
pub(crate) const FIELD_WEIGHTS: [f32; 5] = [3.0, 1.0, 0.5, 0.5, 0.25];

/// A model reads only the start of a passage, so more would cost memory for nothing.
const PASSAGE_CHARS: usize = 1000;

/// A tool's summary ends with the sentence that takes it past this.
const SUMMARY_CHARS: usize = 120;

/// Parameters further down describe the data, and no longer the tool.
const PARAMETER_DEPTH: usize = 4;

/// Something to be found: a tool or a page.
#[derive(Clone, Debug, Default)]
pub struct Document {
    name: String,
    description: String,
    server: String,
    parameter_names: String,
    parameter_prose: String,
    passage: String,
}

impl Document {
    /// A tool, from its entry in `tools/list`. `name` is the server's own name for it.
    pub fn tool(server: &str, name: &str, definition: &Value) -> Document {
        let title = definition["title"].as_str().or(definition["annotations"]["title"].as_str()).unwrap_or_default();
        let description = definition["description"].as_str().unwrap_or_default();
        let mut document = Document {
            name: format!("{name} {title}"),
            description: description.to_owned(),
            server: server.to_owned(),
            passage: passage(&format!("{} {}", spaced(server), spaced(name)), &summary(description)),
            ..Document::default()
        };
        document.add_parameters(&definition["inputSchema"], PARAMETER_DEPTH);
        document
    }

    /// A page, or a section of one.
    pub fn text(title: &str, body: &str) -> Document {
        Document {
            name: title.to_owned(),
            description: body.to_owned(),
            passage: passage(title, body),
            ..Document::default()
        }
    }

    /// The text to embed. Equal passages have equal vectors under one model, so it can key a store of them.
    pub fn passage(&self) -> &str {
        &self.passage
    }

    pub(crate) fn fields(&self) -> [&str; FIELD_WEIGHTS.len()] {
        [&self.name, &self.description, &self.server, &self.parameter_names, &self.parameter_prose]
    }

    fn add_parameters(&mut self, schema: &Value, depth: usize) {
        if depth == 0 || !schema.is_object() {
            return;
        }
        append(&mut self.parameter_prose, schema["description"].as_str());
        append(
            &mut self.parameter_names,
            elements(&schema["enum"]).chain([&schema["const"]]).filter_map(Value::as_str),
        );
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            append(&mut self.parameter_names, [name.as_str()]);
            self.add_parameters(property, depth - 1);
        }
        let branches = ["anyOf", "oneOf", "allOf"].into_iter().flat_map(|keyword| elements(&schema[keyword]));
        for inner in branches.chain([&schema["items"]]) {
            self.add_parameters(inner, depth - 1);
        }
    }
}

/// The elements of an array, and none of anything else.
pub(crate) fn elements(value: &Value) -> std::slice::Iter<'_, Value> {
    value.as_array().map_or(&[][..], Vec::as_slice).iter()
}

fn append<'a>(field: &mut String, texts: impl IntoIterator<Item = &'a str>) {
    field.extend(texts.into_iter().flat_map(|text| [text, " "]));
}

/// The opening sentences, which say what a tool is for. The advice on usage that follows them blurs its vector.
fn summary(description: &str) -> String {
    let paragraph: Vec<_> = description.trim().lines().take_while(|line| !line.trim().is_empty()).collect();
    let paragraph = one_line(&paragraph.join(" "));
    let is_sentence_end =
        |before, after, _: &str| "。！？".contains(before) || (".!?".contains(before) && after == ' ');
    let mut chars = 0;
    split_between(&paragraph, is_sentence_end)
        .take_while(|sentence| {
            let has_room = chars < SUMMARY_CHARS;
            chars += sentence.chars().count();
            has_room
        })
        .collect()
}

fn passage(heading: &str, body: &str) -> String {
    heading.chars().chain(": ".chars()).chain(body.chars()).take(PASSAGE_CHARS).collect()
}
