//! Processes that have ended, and processes that listen.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Output, Stdio};

use serde_json::Value;
use trunkline_mcp::{Client, ClientBuilder, Remote};

use super::{PATIENCE, TOKEN};

/// A command that has ended.
#[derive(Debug)]
pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Run {
    fn from(output: Output) -> Run {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Run { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

impl Run {
    /// The stdout of a command that must have succeeded.
    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!(self.code, Some(0), "{self:#?}");
        self.stdout
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.success()).unwrap()
    }

    /// All that was printed by a command that must have ended with `code`.
    #[track_caller]
    pub fn failure(self, code: i32) -> String {
        assert_eq!(self.code, Some(code), "{self:#?}");
        self.stdout + &self.stderr
    }
}

/// A gateway or mock that serves HTTP on loopback. Dropping it kills it without warning.
pub struct Listening {
    child: Child,
    pub address: String,
}

impl Listening {
    pub(super) fn start(command: &mut Command) -> Listening {
        let mut child = command.stdin(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stderr.take().unwrap()).lines();
        let (found, address) = std::sync::mpsc::channel();
        std::thread::spawn(move || {
            for line in lines.map_while(Result::ok) {
                eprintln!("{line}");
                if let Some((address, _)) = line.split_once("http://").and_then(|(_, rest)| rest.split_once("/mcp")) {
                    let _ = found.send(address.to_owned());
                }
            }
        });
        let mut listening = Listening { child, address: String::new() };
        listening.address = address.recv_timeout(PATIENCE).expect("the process did not say where it listens");
        listening
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    /// The way to an endpoint, with the token.
    pub fn remote(&self, path: &str) -> Remote {
        Remote::new(&self.url(path)).unwrap().header("Authorization", &format!("Bearer {TOKEN}")).unwrap()
    }

    /// Connects to `/mcp`.
    pub async fn connect(&self, app: ClientBuilder) -> Client {
        app.connect(self.remote("/mcp")).await.unwrap()
    }

    /// Sends JSON with just these headers besides those that every request needs, and gives the status and the
    /// whole response.
    pub fn post(&self, path: &str, headers: &[(&str, &str)], body: &str) -> (u16, String) {
        let length = body.len().to_string();
        let usual = [
            ("Host", self.address.as_str()),
            ("Connection", "close"),
            ("Content-Type", "application/json"),
            ("Content-Length", &length),
            ("Accept", "application/json, text/event-stream"),
        ];
        let all = usual.iter().filter(|(name, _)| headers.iter().all(|(given, _)| given != name)).chain(headers);
        let head: String = all.flat_map(|(name, value)| [name, ": ", value, "\r\n"]).collect();
        let (mut stream, mut response) = (TcpStream::connect(&self.address).unwrap(), String::new());
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.write_all(format!("POST {path} HTTP/1.1\r\n{head}\r\n{body}").as_bytes()).unwrap();
        stream.read_to_string(&mut response).unwrap();
        (response.split(' ').nth(1).unwrap().parse().unwrap(), response)
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
