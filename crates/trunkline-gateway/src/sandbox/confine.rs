//! The process that restricts itself and becomes the server.

use super::Plan;

/// The hidden command under which the program calls [`become_server`].
pub const COMMAND: &str = "confine";

/// Says why this system cannot enforce a sandbox, if it cannot.
pub fn check_support(network: bool) -> Result<(), String> {
    system::ruleset(network).map(drop).map_err(|why| {
        format!(
            "its sandbox cannot be enforced here, so it is not started: {why}. Remove `sandbox` to run it unconfined"
        )
    })
}

/// Returns only if it fails.
pub fn become_server(plan: &Plan, command: &str, args: &[String]) -> String {
    system::enter(plan, std::process::Command::new(command).args(args))
}

#[cfg(target_os = "linux")]
mod system {
    use std::os::unix::process::CommandExt;

    use landlock::{
        ABI, Access, AccessFs, AccessNet, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreated,
        RulesetCreatedAttr, Scope, path_beneath_rules,
    };

    use super::Plan;

    const NEWEST: ABI = ABI::V10;

    /// Files need Linux 6.2 and TCP 6.7. UDP, signals and Unix sockets are confined too where the kernel can.
    pub fn ruleset(network: bool) -> Result<RulesetCreated, String> {
        let needs = |version: &'static str| move |_| format!("it needs Landlock, in Linux {version} or later");
        let required = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
        let mut rules = required.handle_access(AccessFs::from_all(ABI::V3)).map_err(needs("6.2"))?;
        if !network {
            rules = rules.handle_access(AccessNet::from_all(ABI::V4)).map_err(needs("6.7"))?;
            rules = rules
                .set_compatibility(CompatLevel::BestEffort)
                .handle_access(AccessNet::from_all(NEWEST))
                .map_err(needs("6.7"))?;
        }
        let rules = rules.set_compatibility(CompatLevel::BestEffort).handle_access(AccessFs::from_all(NEWEST));
        rules.and_then(|rules| rules.scope(Scope::from_all(NEWEST))?.create()).map_err(|error| error.to_string())
    }

    pub fn enter(plan: &Plan, server: &mut std::process::Command) -> String {
        let restrict = |rules: RulesetCreated| {
            let rules = rules.add_rules(path_beneath_rules(&plan.read, AccessFs::from_read(NEWEST)))?;
            let rules = rules.add_rules(path_beneath_rules(&plan.list, AccessFs::ReadDir))?;
            rules.add_rules(path_beneath_rules(&plan.write, AccessFs::from_all(NEWEST)))?.restrict_self()
        };
        match ruleset(plan.network).and_then(|rules| restrict(rules).map_err(|error| error.to_string())) {
            Ok(_) => {
                format!("the server cannot start in its sandbox: {}; add its folder to `sandbox.read`", server.exec())
            }
            Err(why) => format!("the sandbox cannot be entered: {why}"),
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    const ONLY_LINUX: &str = "it needs Landlock, which only Linux has";

    pub fn ruleset(_: bool) -> Result<(), String> {
        Err(ONLY_LINUX.to_owned())
    }

    pub fn enter(_: &super::Plan, _: &mut std::process::Command) -> String {
        ONLY_LINUX.to_owned()
    }
}
