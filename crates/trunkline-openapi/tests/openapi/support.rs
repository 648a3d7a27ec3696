use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use trunkline_mcp::{Client, Error};
use trunkline_openapi::{Api, Options, Source};

/// An HTTP server on loopback that gives its responses in turn. For an empty one it hangs up.
pub struct Service {
    pub url: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Service {
    pub fn answering(responses: impl Into<Vec<String>>) -> Service {
        let (listener, responses) = (TcpListener::bind("127.0.0.1:0").unwrap(), responses.into());
        let service = Service { url: format!("http://{}", listener.local_addr().unwrap()), requests: Arc::default() };
        let requests = service.requests.clone();
        std::thread::spawn(move || {
            for (response, stream) in responses.into_iter().zip(listener.incoming()) {
                let (mut stream, mut request) = (BufReader::new(stream.unwrap()), String::new());
                while !request.ends_with("\r\n\r\n") && stream.read_line(&mut request).unwrap() > 0 {}
                let length = request.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
                stream.by_ref().take(length.unwrap_or(0)).read_to_string(&mut request).unwrap();
                requests.lock().unwrap().push(request);
                stream.get_mut().write_all(response.as_bytes()).unwrap();
            }
        });
        service
    }

    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }

    /// A client of these `paths`, with a key in a header and another in the query.
    pub async fn client(&self, paths: Value) -> Client {
        let options = with_key(Some(format!("{}/v1?key=in-query", self.url)));
        Client::connect(load(&description(paths).to_string(), &options).await.unwrap()).await.unwrap()
    }
}

pub fn with_key(url: Option<String>) -> Options {
    Options { url, headers: vec![("X-Key".into(), "in-header".into())], ..Options::default() }
}

/// `head` is the status and any headers.
pub fn response(head: &str, body: &str) -> String {
    format!("HTTP/1.1 {head}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len())
}

pub fn description(paths: Value) -> Value {
    json!({ "openapi": "3.1.0", "paths": paths })
}

pub async fn load(text: &str, options: &Options) -> Result<Api, Error> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    Api::load(&Source::File(file.path().into()), options).await
}
