//! The JSON Schema that gives editors completion.

use indexmap::IndexMap;
use schemars::JsonSchema;

use super::{ServerEntry, Settings};

/// Trunkline's configuration.
#[derive(JsonSchema)]
#[schemars(rename_all = "camelCase")]
#[expect(dead_code, reason = "it only describes what `Document` reads")]
struct Configuration {
    /// The servers, by name.
    mcp_servers: Option<IndexMap<String, ServerEntry>>,
    trunkline: Option<Settings>,
}

/// In draft 7, which all editors know.
pub fn schema() -> String {
    let generator = schemars::generate::SchemaSettings::draft07().into_generator();
    let schema = generator.into_root_schema_for::<Configuration>();
    format!("{:#}\n", schema.as_value())
}
