mod calls;
mod limits;
mod values;

use std::time::Duration;

use trunkline_script::{BoxFuture, Failure, Limits, Output, Reply};

const BIG: &str = r#"{"id":12345678901234567891,"low":-9007199254740993,"safe":9007199254740991,"real":0.5}"#;

fn tool(name: String, arguments: String) -> BoxFuture<'static, Result<Reply, String>> {
    Box::pin(async move {
        match name.as_str() {
            "echo" => Ok(Reply::Json(arguments)),
            "as-text" => Ok(Reply::Text(arguments)),
            "big" => Ok(Reply::Json(BIG.to_owned())),
            "big_text" => Ok(Reply::Text(BIG.to_owned())),
            "huge" => Ok(Reply::Text("x".repeat(32 << 20))),
            "malformed" => Ok(Reply::Json("{".to_owned())),
            "hang" => std::future::pending().await,
            "slow" => {
                tokio::time::sleep(Duration::from_millis(700)).await;
                Ok(Reply::Text("late".to_owned()))
            }
            _ => Err(format!("no tool {name}")),
        }
    })
}

async fn run(code: &str, limits: Limits) -> Result<Output, Failure> {
    trunkline_script::run(code, limits, tool).await
}

async fn output(code: &str) -> Output {
    run(code, Limits::default()).await.unwrap_or_else(|failure| panic!("{code}: {failure}"))
}

async fn failure(code: &str, limits: Limits) -> String {
    run(code, limits).await.expect_err(code).to_string()
}
