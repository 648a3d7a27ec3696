//! A server with one tool: `hello` for stdio, or `hello --http 127.0.0.1:8000`.

use trunkline_mcp::{Server, tool};

/// Add two whole numbers.
#[tool(read_only)]
async fn add(a: i32, b: i32) -> i64 {
    i64::from(a) + i64::from(b)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> std::io::Result<()> {
    let server = Server::new("hello", "1.0.0").with::<add>();
    match std::env::args().skip_while(|word| word != "--http").nth(1) {
        Some(address) => server.serve_http(address).await,
        None => server.serve_stdio().await,
    }
}
