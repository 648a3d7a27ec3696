//! A model or an API on loopback that gives its responses in turn.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

pub struct Scripted {
    pub url: String,
    requests: Arc<Mutex<Vec<(String, String)>>>,
}

impl Scripted {
    /// For an empty response it hangs up.
    pub fn new(responses: impl Into<Vec<String>>) -> Scripted {
        let (listener, responses) = (TcpListener::bind("127.0.0.1:0").unwrap(), responses.into());
        let scripted = Scripted { url: format!("http://{}", listener.local_addr().unwrap()), requests: Arc::default() };
        let requests = scripted.requests.clone();
        std::thread::spawn(move || {
            for (response, stream) in responses.into_iter().zip(listener.incoming()) {
                let (mut stream, mut head, mut body) = (BufReader::new(stream.unwrap()), String::new(), String::new());
                while !head.ends_with("\r\n\r\n") && stream.read_line(&mut head).unwrap() > 0 {}
                let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
                stream.by_ref().take(length.unwrap_or(0)).read_to_string(&mut body).unwrap();
                requests.lock().unwrap().push((head, body));
                stream.get_mut().write_all(response.as_bytes()).unwrap();
            }
        });
        scripted
    }

    pub fn heads(&self) -> Vec<String> {
        self.requests.lock().unwrap().iter().map(|(head, _)| head.clone()).collect()
    }

    pub fn body(&self, index: usize) -> Value {
        serde_json::from_str(&self.requests.lock().unwrap()[index].1).unwrap()
    }

    /// The messages of one role in a request to the model.
    pub fn heard(&self, index: usize, role: &str) -> Vec<String> {
        let body = self.body(index);
        let messages = body["messages"].as_array().unwrap().iter().filter(|message| message["role"] == role);
        messages.map(|message| message["content"].as_str().unwrap().to_owned()).collect()
    }
}

pub fn response(status: &str, media_type: &str, body: &str) -> String {
    format!("HTTP/1.1 {status}\r\nconnection: close\r\ncontent-type: {media_type}\r\n\r\n{body}")
}

fn streams(delta: Value, reason: &str) -> String {
    let start = json!({ "choices": [{ "delta": delta }] });
    let end = json!({ "choices": [{ "delta": {}, "finish_reason": reason }] });
    let usage = json!({ "choices": [], "usage": { "prompt_tokens": 10, "completion_tokens": 2 } });
    response(
        "200 OK",
        "text/event-stream",
        &format!("data: {start}\n\ndata: {end}\n\ndata: {usage}\n\ndata: [DONE]\n\n"),
    )
}

/// A reply in the format of Chat Completions.
pub fn says(text: &str) -> String {
    streams(json!({ "content": text }), "stop")
}

pub fn calls(calls: &[(&str, Value)]) -> String {
    let calls = calls.iter().enumerate().map(|(index, (name, arguments))| {
        json!({ "index": index, "id": format!("c{index}"), "function": { "name": name, "arguments": arguments.to_string() } })
    });
    streams(json!({ "tool_calls": calls.collect::<Value>() }), "tool_calls")
}
