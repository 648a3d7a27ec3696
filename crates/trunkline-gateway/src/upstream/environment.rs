//! Which variables a server's process gets.

use std::collections::BTreeMap;

use super::{Process, Upstream};
use crate::Setup;
use crate::secrets::{SHORTEST, is_secret_name, looks_like_credential};

/// Lists the configurations of the gateways above a process, so that one started through a script can tell that it
/// would be its own server.
const CHAIN: &str = "MCP_GATEWAY_CHAIN";

fn link(setup: &Setup) -> String {
    trunkline_mcp::sha256(setup.file.as_os_str().as_encoded_bytes())[..12].to_owned()
}

/// Whether a gateway on the same configuration started this process, directly or not.
pub fn is_own_descendant(setup: &Setup) -> bool {
    setup.surroundings.variables.get(CHAIN).is_some_and(|chain| chain.contains(&link(setup)))
}

/// Whether a server goes without one of the gateway's variables, unless its entry asks for it.
pub fn is_withheld(name: &str, value: &str, setup: &Setup) -> bool {
    // Without these, a server cannot reach the network or the registry that it is installed from.
    let is_route =
        ["_PROXY", "INDEX_URL", "_INDEX", "_REGISTRY"].iter().any(|ending| name.to_uppercase().ends_with(ending));
    let mut configured = setup.upstreams.iter().flat_map(|upstream| &upstream.secrets);
    name.starts_with("TRUNKLINE_")
        || setup.is_own_secret(name, value)
        || (is_secret_name(name) && !name.starts_with("GIT_CONFIG_") && !std::path::Path::new(value).is_file())
        || (!is_route && looks_like_credential(value))
        || configured.any(|secret| secret.len() >= SHORTEST && value.contains(secret))
}

pub fn for_process(upstream: &Upstream, process: &Process, setup: &Setup) -> BTreeMap<String, String> {
    let mut variables = setup.surroundings.variables.clone();
    variables.retain(|name, value| upstream.entry.inherit_env.has(name) || !is_withheld(name, value, setup));
    *variables.entry(CHAIN.to_owned()).or_default() += &link(setup);
    for (name, value) in &process.env {
        match value {
            Some(value) => variables.insert(name.clone(), value.clone()),
            None => variables.remove(name),
        };
    }
    super::programs::complete_path(&process.command, &process.folder, &mut variables);
    variables
}
