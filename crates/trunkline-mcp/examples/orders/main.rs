//! Order support, on stdio: look-ups, refunds that the person confirms, reply templates, an export and a chart.

mod shop;

use std::time::Duration;

use trunkline_mcp::{Caller, Failure, Server, State, completion, prompt, resource, tool};

use crate::shop::{Eligibility, Order, REFUND_DAYS, Sales, Shop};

/// Look up an order.
#[tool(read_only)]
async fn find_order(
    shop: State<Shop>,
    /// The number on the receipt.
    id: u32,
) -> Result<Order, Failure> {
    shop.order(id)
}

/// Check whether the refund policy covers an order.
#[tool(read_only)]
async fn check_refund(shop: State<Shop>, id: u32) -> Result<Eligibility, Failure> {
    Ok(shop.order(id)?.eligibility())
}

/// Draft a full refund, once the person has confirmed it.
#[tool(destructive = false)]
async fn draft_refund(shop: State<Shop>, caller: Caller, id: u32) -> Result<String, Failure> {
    let order = shop.order(id)?;
    order.require_refundable()?;
    if !caller.confirm(format!("Refund {} for order {id} ({})?", order.price(), order.item)).await? {
        return Ok(format!("No refund was drafted for order {id}."));
    }
    shop.draft_refund(id)?;
    Ok(format!("A refund of {} is drafted for order {id}.", order.price()))
}

/// Export all orders as CSV. This takes a while.
#[tool(read_only, task)]
async fn export_orders(shop: State<Shop>, caller: Caller) -> String {
    let (orders, mut csv) = (shop.orders(), String::from("id,item,cents\n"));
    for (done, order) in orders.iter().enumerate() {
        caller.progress(done as f64, orders.len() as f64, &format!("Exporting order {}", order.id));
        // Stands for a slow archive.
        tokio::time::sleep(Duration::from_millis(50)).await;
        csv += &format!("{},{},{}\n", order.id, order.item, order.cents);
    }
    csv
}

/// Show sales by item, less drafted refunds, as a chart.
#[tool(read_only, app = "ui://orders/chart")]
async fn sales_chart(shop: State<Shop>) -> Sales {
    shop.sales()
}

/// Give the chart fresh figures.
#[tool(read_only, app = "ui://orders/chart", app_only)]
async fn refresh_sales(shop: State<Shop>) -> Sales {
    shop.sales()
}

/// The page that draws the sales chart.
#[resource("ui://orders/chart")]
async fn chart() -> &'static str {
    include_str!("chart.html")
}

/// When an order can be refunded.
#[resource("orders://policy", mime_type = "text/markdown")]
async fn refund_policy() -> String {
    format!("# Refunds\n\nAn order is refunded in full, once, within {REFUND_DAYS} days of its delivery.\n")
}

/// Answer a customer who asks for a refund.
#[prompt]
async fn refund_reply(shop: State<Shop>, id: u32) -> Result<String, Failure> {
    let order = shop.order(id)?;
    let Eligibility { is_refundable, reason } = order.eligibility();
    let verdict = if is_refundable { "can" } else { "cannot" };
    Ok(format!("Write a short, kind reply: order {id} ({}) {verdict} be refunded, because {reason}.", order.item))
}

/// Apologise for a late delivery.
#[prompt]
async fn delay_reply(shop: State<Shop>, id: u32) -> Result<String, Failure> {
    Ok(format!("Write a short apology that order {id} ({}) is late. Promise no date.", shop.order(id)?.item))
}

#[completion(prompt = "refund_reply", argument = "id")]
async fn order_numbers(shop: State<Shop>, value: String) -> Vec<String> {
    shop.orders().iter().map(|order| order.id.to_string()).filter(|id| id.starts_with(&value)).collect()
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> std::io::Result<()> {
    Server::new("orders", "1.0.0")
        .instructions("Check an order against the refund policy before you promise a refund.")
        .state(Shop::sample())
        .with::<find_order>()
        .with::<check_refund>()
        .with::<draft_refund>()
        .with::<export_orders>()
        .with::<sales_chart>()
        .with::<refresh_sales>()
        .with::<chart>()
        .with::<refund_policy>()
        .with::<refund_reply>()
        .with::<delay_reply>()
        .with::<order_numbers>()
        .serve_stdio()
        .await
}
