use trunkline_mcp::{Server, tool};

struct Receipt;

/// Text.
#[tool]
async fn buy() -> Receipt {
    Receipt
}

fn main() {
    Server::new("shop", "1").with::<Receipt>();
}
