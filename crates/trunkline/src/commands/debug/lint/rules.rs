//! What `lint` looks for. An error breaks some app or provider; a warning costs a model accuracy or context.

use std::collections::HashSet;

use serde_json::Value;
use trunkline_gateway::context::costs::as_shown;
use trunkline_gateway::guard::schema::Schema;
use trunkline_gateway::text::words;
use trunkline_mcp::Object;
use trunkline_mcp::functions::Rules;
use trunkline_search::{Document, Index, count_tokens};

use crate::commands::debug::finding::{Level, Report, some_of};

pub const NAMES: [&str; 7] = ["description", "parameters", "hints", "confusable", "name", "schema", "tokens"];

const LONGEST_NAME: usize = 64;
/// A name of more words than this is a description in itself.
const SHORT_NAME: usize = 3;
/// Claude Code cuts a description here.
const LONGEST_DESCRIPTION: usize = 2048;
const COSTLY_TOOL: usize = 1500;
const COSTLY_SERVER: usize = 10_000;
/// Words that say nothing about what a tool does.
const FILLERS: [&str; 12] = ["a", "an", "the", "this", "tool", "to", "for", "of", "is", "used", "function", "does"];

fn name_of(tool: &Value) -> &str {
    tool["name"].as_str().unwrap_or_default()
}

fn description_of(described: &Value) -> &str {
    described["description"].as_str().unwrap_or_default().trim()
}

pub fn check(server: &str, tools: &[Value]) -> Report {
    let (mut report, mut names) = (Report::on(server), HashSet::new());
    for tool in tools {
        check_name(name_of(tool), names.insert(name_of(tool)), &mut report);
        check_description(tool, &mut report);
        check_schema(tool, &mut report);
    }
    let bare: Vec<String> = tools.iter().flat_map(undescribed).collect();
    if !bare.is_empty() {
        let message = format!("parameters without a description: {}", some_of(&bare));
        report.add(Level::Warning, "parameters", message, "say what each takes, with its format or an example");
    }
    let unhinted: Vec<&str> = tools.iter().filter(|tool| !has_hint(tool)).map(name_of).collect();
    if !unhinted.is_empty() {
        let message = format!("tools that do not say whether they change anything: {}", some_of(&unhinted));
        report.add(
            Level::Warning,
            "hints",
            message,
            "set annotations.readOnlyHint, so that apps need not ask before a read",
        );
    }
    check_confusion(tools, &mut report);
    check_cost(tools, &mut report);
    report
}

fn has_hint(tool: &Value) -> bool {
    ["readOnlyHint", "destructiveHint"].iter().any(|hint| tool["annotations"][hint].is_boolean())
}

fn check_name(name: &str, is_first: bool, report: &mut Report) {
    let is_portable = |letter: char| letter.is_ascii_alphanumeric() || matches!(letter, '_' | '-');
    if !is_first {
        report.add(Level::Error, "name", format!("two tools are called {name}"), "rename one");
    } else if name.is_empty() || name.len() > LONGEST_NAME || !name.chars().all(is_portable) {
        let fix =
            format!("use at most {LONGEST_NAME} letters, digits, `_` and `-`, and leave room for an app's prefix");
        report.add(Level::Error, "name", format!("providers refuse the name {name:?}"), fix);
    }
}

fn check_description(tool: &Value, report: &mut Report) {
    let (name, description) = (name_of(tool), description_of(tool));
    let stem = |word: &str| word.trim_end_matches('s').to_owned();
    let named: Vec<String> = words(name).iter().map(|word| stem(word)).collect();
    let adds = |word: &String| !FILLERS.contains(&word.as_str()) && !named.contains(&stem(word));
    let advice = "say what it does, when to use it, and what it returns";
    if description.is_empty() {
        report.add(Level::Error, "description", format!("{name} has no description"), advice);
    } else if named.len() <= SHORT_NAME && description.is_ascii() && !words(description).iter().any(adds) {
        report.add(Level::Warning, "description", format!("{name} only repeats its name: {description:?}"), advice);
    } else if description.chars().count() > LONGEST_DESCRIPTION {
        let message = format!("{name}'s description is over {LONGEST_DESCRIPTION} characters, where some apps cut it");
        report.add(Level::Warning, "description", message, "put what matters first, and the rest in a resource");
    }
}

/// A switch, a choice or an id explains itself, and a reference may be described where it leads.
fn undescribed(tool: &Value) -> Vec<String> {
    let is_bare = |schema: &Value| {
        let alternatives = ["anyOf", "oneOf", "allOf"].iter().filter_map(|key| schema[key].as_array()).flatten();
        let is_clear = |it: &Value| {
            !description_of(it).is_empty() || ["enum", "const", "$ref"].iter().any(|key| it.get(key).is_some())
        };
        schema["type"] != "boolean" && !alternatives.chain([schema, &schema["items"]]).any(is_clear)
    };
    let parameters = tool["inputSchema"]["properties"].as_object().into_iter().flatten();
    let is_id = |name: &str| words(name).last().is_some_and(|word| word == "id");
    let bare =
        parameters.filter(|(name, schema)| is_bare(schema) && !is_id(name) && !description_of(tool).contains(*name));
    bare.map(|(name, _)| format!("{}.{name}", name_of(tool))).collect()
}

fn check_schema(tool: &Value, report: &mut Report) {
    let (name, schema) = (name_of(tool), &tool["inputSchema"]);
    if let Some(fault) = Schema::new(Some(schema.into())).fault() {
        return report.add(Level::Error, "schema", format!("{name}: {fault}"), "make it valid JSON Schema 2020-12");
    }
    let mut problems = Rules::ANY_MODEL.problems(schema);
    problems.dedup_by_key(|problem| problem.flaw);
    for problem in problems {
        let message =
            format!("a provider refuses {name} at inputSchema{}, and the whole request with it", problem.pointer);
        report.add(Level::Error, "schema", message, problem.flaw.to_string());
    }
}

/// A tool is confusable if it has another's description, or if a search for its own words finds another first.
fn check_confusion(tools: &[Value], report: &mut Report) {
    let documents: Vec<_> = tools.iter().map(|tool| Document::tool("", name_of(tool), tool)).collect();
    let (index, mut pairs) = (Index::new(&documents), HashSet::new());
    for (own, tool) in tools.iter().enumerate().filter(|(_, tool)| !description_of(tool).is_empty()) {
        let query = format!("{} {}", words(name_of(tool)).join(" "), description_of(tool));
        let twin = tools[..own].iter().position(|other| description_of(other) == description_of(tool));
        let other = twin.or_else(|| index.search(&query, None, 1, |_| true).first().map(|hit| hit.index));
        if let Some(other) = other.filter(|other| *other != own && pairs.insert((own.min(*other), own.max(*other)))) {
            let message = format!("a search cannot tell {} from {}", name_of(tool), name_of(&tools[other]));
            report.add(
                Level::Warning,
                "confusable",
                message,
                "say in each description what sets it apart, or merge them",
            );
        }
    }
}

fn check_cost(tools: &[Value], report: &mut Report) {
    let cost = |tool: &Value| count_tokens(as_shown(&Object::of(tool).unwrap_or_default()).text());
    let mut costs: Vec<(usize, &str)> = tools.iter().map(|tool| (cost(tool), name_of(tool))).collect();
    costs.sort_by(|one, other| other.cmp(one));
    let total: usize = costs.iter().map(|(cost, _)| cost).sum();
    report.summary = format!("{} tools, {total} tokens", tools.len());
    let costly = costs.iter().filter(|(cost, _)| *cost > COSTLY_TOOL);
    let costly: Vec<String> = costly.map(|(cost, name)| format!("{name} ({cost})")).collect();
    if !costly.is_empty() {
        let message = format!("tools of over {COSTLY_TOOL} tokens each: {}", some_of(&costly));
        report.add(Level::Warning, "tokens", message, "shorten descriptions, and drop rare options and unused $defs");
    }
    if total > COSTLY_SERVER {
        let message = format!("its definitions take {total} tokens of every request in an app that does not search");
        report.add(Level::Warning, "tokens", message, "merge similar tools, or let people choose sets of them");
    }
}
