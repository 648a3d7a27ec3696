//! The two sides that the official conformance suite tests: `conformance server [ADDRESS]`, on stdio without an
//! address, and `conformance client URL`.

mod client;
mod content;
mod questions;
mod sign_in;
mod tasks;

use trunkline_mcp::Server;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let words: Vec<String> = std::env::args().skip(1).collect();
    let server = || {
        let skills = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/conformance/skills");
        tasks::offer(questions::offer(content::offer(Server::new("fixture", "1.0.0")))).skills(skills)
    };
    match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["server"] => Ok(server()?.serve_stdio().await?),
        ["server", address] => Ok(server()?.serve_http(address).await?),
        ["client", url] => client::run(url).await,
        _ => Err("usage: conformance server [ADDRESS] | conformance client URL".into()),
    }
}
