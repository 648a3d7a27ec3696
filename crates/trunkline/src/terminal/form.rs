//! Elicitation, answered at the terminal.

use dialoguer::{Confirm, Input, MultiSelect, Select};
use indicatif::ProgressDrawTarget;
use serde_json::{Value, json};
use trunkline_mcp::types::{Elicitation, Elicited, Extra};

use super::progress::BARS;
use super::{note, one_line};

/// What is being called, so that the person knows which server a question comes from.
static OCCASION: std::sync::Mutex<String> = std::sync::Mutex::new(String::new());

pub fn set_occasion(called: &str) {
    OCCASION.lock().into_iter().for_each(|mut occasion| *occasion = one_line(called, 100));
}

pub async fn ask(question: Elicitation) -> Elicited {
    at_terminal(move || converse(&question)).await.unwrap_or(Elicited::Cancel)
}

/// Runs one dialogue at a time, with the progress bars out of its way. `None` if it was broken off.
pub async fn at_terminal<T: Send + 'static>(
    dialogue: impl FnOnce() -> dialoguer::Result<T> + Send + 'static,
) -> Option<T> {
    static TERMINAL: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
    // Waiting here, and not on the other thread, lets a question be withdrawn until its turn comes.
    let turn = TERMINAL.lock().await;
    let asking = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        let _ = BARS.clear();
        BARS.set_draw_target(ProgressDrawTarget::hidden());
        let answer = dialogue();
        let _ = console::Term::stderr().show_cursor();
        BARS.set_draw_target(ProgressDrawTarget::stderr());
        answer.ok()
    });
    asking.await.ok().flatten()
}

pub fn note_occasion() {
    OCCASION
        .lock()
        .iter()
        .filter(|called| !called.is_empty())
        .for_each(|called| note(format_args!("A question, during {called}:")));
}

fn converse(question: &Elicitation) -> dialoguer::Result<Elicited> {
    note_occasion();
    note(&question.message);
    let schema = question.requested_schema.as_ref().unwrap_or(&Value::Null);
    let prompt = match &question.url {
        Some(url) => {
            note(format_args!("The page is {url}"));
            "Will you open it?"
        }
        None => "Go on?",
    };
    let fields = schema["properties"].as_object().filter(|fields| !fields.is_empty());
    if !Confirm::new().with_prompt(prompt).interact()? {
        return Ok(Elicited::Decline);
    }
    let mut content = Extra::new();
    for (name, field) in fields.into_iter().flatten() {
        let is_required = schema["required"].as_array().is_some_and(|required| required.contains(&json!(name)));
        content.extend(ask_field(name, field, is_required)?.map(|value| (name.clone(), value)));
    }
    Ok(Elicited::Accept(content))
}

fn ask_field(name: &str, field: &Value, is_required: bool) -> dialoguer::Result<Option<Value>> {
    let title = field["title"].as_str().unwrap_or(name);
    let prompt =
        one_line(&field["description"].as_str().map_or(title.to_owned(), |more| format!("{title} ({more})")), 200);
    let (values, labels) = choices(field.get("items").unwrap_or(field));
    let default = &field["default"];
    Ok(Some(match field["type"].as_str() {
        Some("boolean") => Confirm::new().with_prompt(prompt).default(*default == true).interact()?.into(),
        Some("array") => {
            let ticked: Vec<bool> =
                values.iter().map(|value| default.as_array().is_some_and(|all| all.contains(value))).collect();
            let chosen = MultiSelect::new().with_prompt(prompt).items(&labels).defaults(&ticked).interact()?;
            chosen.into_iter().map(|index| values[index].clone()).collect()
        }
        _ if !values.is_empty() => {
            let first = values.iter().position(|value| *value == default).unwrap_or(0);
            values[Select::new().with_prompt(prompt).items(&labels).default(first).interact()?].clone()
        }
        _ => {
            let mut input = Input::<String>::new().with_prompt(prompt).allow_empty(!is_required);
            if !default.is_null() {
                input =
                    input.default(one_line(&default.as_str().map_or_else(|| default.to_string(), str::to_owned), 2000));
            }
            let text = input
                .validate_with(|text: &String| if text.is_empty() { Ok(()) } else { typed(text, field).map(drop) });
            return Ok(Some(text.interact_text()?)
                .filter(|text| !text.is_empty())
                .and_then(|text| typed(&text, field).ok()));
        }
    }))
}

/// A field's values, and what to show for each.
fn choices(field: &Value) -> (Vec<&Value>, Vec<String>) {
    let plain = field["enum"]
        .as_array()
        .into_iter()
        .flatten()
        .enumerate()
        .map(|(index, value)| (value, &field["enumNames"][index]));
    let titled = ["oneOf", "anyOf"].into_iter().filter_map(|keyword| field[keyword].as_array()).flatten();
    let all = plain.chain(titled.map(|choice| (&choice["const"], &choice["title"])));
    all.map(|(value, title)| (value, one_line(title.as_str().or(value.as_str()).unwrap_or_default(), 200))).unzip()
}

fn typed(text: &str, field: &Value) -> Result<Value, String> {
    let within = |size: f64, least: &str, most: &str, unit: &str| match (field[least].as_f64(), field[most].as_f64()) {
        (Some(least), _) if size < least => Err(format!("at least {least}{unit}")),
        (_, Some(most)) if size > most => Err(format!("at most {most}{unit}")),
        _ => Ok(()),
    };
    let number = match field["type"].as_str() {
        Some("integer") => json!(text.trim().parse::<i64>().map_err(|_| "a whole number, please")?),
        Some("number") => Value::Number(text.trim().parse().map_err(|_| "a number, please")?),
        _ if field["format"] == "email" && !text.contains('@') => return Err("an email address, please".to_owned()),
        _ if field["format"] == "uri" && url::Url::parse(text).is_err() => return Err("a URL, please".to_owned()),
        _ if field["format"] == "date" && text.parse::<jiff::civil::Date>().is_err() => {
            return Err("a date as 2027-01-31, please".to_owned());
        }
        _ => return within(text.chars().count() as f64, "minLength", "maxLength", " characters").map(|()| text.into()),
    };
    within(number.as_f64().unwrap_or_default(), "minimum", "maximum", "").map(|()| number)
}
