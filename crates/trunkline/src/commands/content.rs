use trunkline_mcp::Object;

/// A block of content, or a resource's contents, for a person to read.
pub fn describe(block: &Object) -> String {
    let field = |name| block.str(name).unwrap_or_default();
    match (block.object("resource"), block.str("data").or_else(|| block.str("blob"))) {
        (Some(embedded), _) => format!("[{}]\n{}", embedded.str("uri").unwrap_or_default(), describe(&embedded)),
        (_, Some(encoded)) => {
            format!("[{}, {} bytes; --json gives them]", field("mimeType"), encoded.trim_end_matches('=').len() * 3 / 4)
        }
        _ if block.get("text").is_some() => field("text").into_owned(),
        _ if field("type") == "resource_link" => format!("[{}: {}]", field("name"), field("uri")),
        _ => block.to_string(),
    }
}
