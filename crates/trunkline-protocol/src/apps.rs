//! MCP Apps: pages that a server offers for showing a tool's result.

use crate::Object;

/// The format of an App's `ui://` resource.
pub const MIME_TYPE: &str = "text/html;profile=mcp-app";

/// Whether a tool's definition says that it is for Apps, and not for models.
pub fn is_app_only(tool: &Object) -> bool {
    let audiences = tool.at(&["_meta", "ui", "visibility"]).and_then(|audiences| audiences.as_array());
    audiences.is_some_and(|audiences| !audiences.iter().any(|audience| audience.as_str().as_deref() == Some("model")))
}
