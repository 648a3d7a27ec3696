use trunkline_mcp::protocol::names::{extension, meta};
use trunkline_mcp::{Capabilities, Json, Object, object};

use crate::view::View;

/// The answer to the handshake.
pub fn describe(view: &View) -> Object {
    let mut extensions = object! { extension::TASKS => Json::EMPTY_OBJECT };
    for name in [extension::APPS, extension::SKILLS] {
        let declared: Option<Vec<Json>> = view
            .servers
            .iter()
            .map(|served| served.offer.capabilities.0.at(&["extensions", name]))
            .filter(Option::is_some)
            .collect();
        // Settings that not all servers share cannot be promised for the whole.
        let common = declared
            .unwrap_or_default()
            .into_iter()
            .reduce(|all, one| if all == one { all } else { Json::EMPTY_OBJECT });
        extensions = extensions.with_some(name, common);
    }
    let Capabilities(capabilities) = Capabilities::of_changing_server(extensions);
    let info = object! { "name" => "trunkline", "version" => env!("CARGO_PKG_VERSION") };
    object! { "capabilities" => capabilities, "_meta" => object! { meta::SERVER_INFO => info } }
        .with_some("instructions", instructions(view))
}

fn instructions(view: &View) -> Option<String> {
    let sections = view.servers.iter().filter_map(|served| {
        let (upstream, text) = (&served.instance.upstream, served.offer.instructions.as_ref()?);
        let is_renamed = view.tools.iter().any(|(name, route)| *name != route.to.name);
        Some(match view.servers.len() == 1 && !is_renamed {
            true => text.clone(),
            false if upstream.entry.is_prefixed() => {
                format!("## {} (its tools begin with {}__)\n{text}", upstream.name, upstream.label)
            }
            false => format!("## {}\n{text}", upstream.name),
        })
    });
    sections.reduce(|all, section| format!("{all}\n\n{section}"))
}
