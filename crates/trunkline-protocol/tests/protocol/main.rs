//! The protocol core, as input and expected output.

mod adaptation;
mod frames;
mod headers;
mod payloads;
mod scanning;
mod templates;

use trunkline_protocol::{Json, Object};

fn json(text: &str) -> Json {
    Json::from_text(text).unwrap()
}

fn object(text: &str) -> Object {
    json(text).as_object().unwrap()
}
