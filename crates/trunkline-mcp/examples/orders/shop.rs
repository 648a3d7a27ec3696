//! The system that the server exposes. This one is sample data in memory.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Serialize;
use trunkline_mcp::Failure;

pub const REFUND_DAYS: u32 = 30;

pub struct Shop(Mutex<BTreeMap<u32, Order>>);

#[derive(Clone, Serialize, JsonSchema)]
pub struct Order {
    pub id: u32,
    pub item: &'static str,
    /// The price paid, in euro cents.
    pub cents: u32,
    /// Null while the order is on its way.
    days_since_delivery: Option<u32>,
    has_refund: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Eligibility {
    pub is_refundable: bool,
    pub reason: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Sales {
    cents_by_item: BTreeMap<&'static str, u32>,
}

impl Order {
    pub fn price(&self) -> String {
        format!("€{}.{:02}", self.cents / 100, self.cents % 100)
    }

    pub fn eligibility(&self) -> Eligibility {
        let (is_refundable, reason) = match self.days_since_delivery {
            _ if self.has_refund => (false, "it has a refund already".to_owned()),
            None => (false, "it has not been delivered yet".to_owned()),
            Some(days) => (days <= REFUND_DAYS, format!("it was delivered {days} days ago")),
        };
        Eligibility { is_refundable, reason }
    }

    pub fn require_refundable(&self) -> Result<(), Failure> {
        match self.eligibility() {
            Eligibility { is_refundable: true, .. } => Ok(()),
            Eligibility { reason, .. } => Err(Failure::new(format!("Order {} cannot be refunded", self.id))
                .because(reason)
                .try_instead("explain the policy at orders://policy")),
        }
    }
}

impl Shop {
    pub fn sample() -> Shop {
        let orders = [(1001, "kettle", 4900, Some(3)), (1002, "lamp", 8950, Some(45)), (1003, "kettle", 4900, None)];
        let orders = orders.map(|(id, item, cents, days_since_delivery)| {
            (id, Order { id, item, cents, days_since_delivery, has_refund: false })
        });
        Shop(Mutex::new(orders.into()))
    }

    pub fn order(&self, id: u32) -> Result<Order, Failure> {
        self.0.lock().get(&id).cloned().ok_or_else(|| unknown(id))
    }

    pub fn orders(&self) -> Vec<Order> {
        self.0.lock().values().cloned().collect()
    }

    /// Checks again, because another call may have drafted a refund while the person was deciding.
    pub fn draft_refund(&self, id: u32) -> Result<(), Failure> {
        let mut orders = self.0.lock();
        let order = orders.get_mut(&id).ok_or_else(|| unknown(id))?;
        order.require_refundable()?;
        order.has_refund = true;
        Ok(())
    }

    pub fn sales(&self) -> Sales {
        let mut cents_by_item = BTreeMap::new();
        for order in self.0.lock().values().filter(|order| !order.has_refund) {
            *cents_by_item.entry(order.item).or_default() += order.cents;
        }
        Sales { cents_by_item }
    }
}

fn unknown(id: u32) -> Failure {
    Failure::new(format!("There is no order {id}")).try_instead("ask the customer for the number on the receipt")
}
