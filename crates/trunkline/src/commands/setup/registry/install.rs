//! From a registry's description of a server to an entry.

use anyhow::{Result, bail, ensure};
use indexmap::IndexMap;
use trunkline_gateway::config::{Kind, ServerEntry, Text};

use super::types::{Input, Package, Server, Transport};
use crate::{Misuse, terminal};

/// The settings that the person gives, beforehand or when asked.
#[derive(Default)]
pub struct Answers {
    given: IndexMap<String, String>,
    missing: Vec<String>,
    pub secrets: Vec<String>,
    /// The files and folders that they have named, which a sandbox must allow.
    pub paths: Vec<String>,
}

pub fn install(server: &Server, answers: &mut Answers) -> Result<ServerEntry> {
    let runnable = |package: &&Package| package.transport.kind == "stdio" && runner(package).is_some();
    let entry = match (server.packages.iter().flatten().find(runnable), server.remotes.iter().flatten().next()) {
        (Some(package), _) => from_package(package, answers)?,
        (None, Some(remote)) => from_remote(remote, answers)?,
        _ => {
            bail!("{} has no URL, and no stdio package for npx, uvx, dnx or docker; add it by its command", server.name)
        }
    };
    if !answers.missing.is_empty() {
        return Err(
            Misuse(format!("{} needs settings; give them as\n{}", server.name, answers.missing.join("\n"))).into()
        );
    }
    Ok(entry)
}

/// The program for a kind of package, its options, the option that names another index, and a word in the name of
/// the usual index. A package's own `runtimeHint` could name any program, and is not followed.
fn runner(package: &Package) -> Option<(&'static str, &'static [&'static str], &'static str, &'static str)> {
    match package.registry_type.as_str() {
        "npm" => Some(("npx", &["-y"], "--registry", "npmjs")),
        "pypi" => Some(("uvx", &[], "--default-index", "pypi")),
        "nuget" => Some(("dnx", &["--yes"], "--source", "nuget")),
        "oci" => Some(("docker", &["run", "-i", "--rm"], "", "")),
        _ => None,
    }
}

fn from_package(package: &Package, answers: &mut Answers) -> Result<ServerEntry> {
    let (program, options, index_option, usual_index) = runner(package).expect("only such a package is chosen");
    let env = answers.named(&package.environment_variables)?;
    let mut args: Vec<String> = options.iter().map(|option| (*option).to_owned()).collect();
    // The usual index is not named, so that the person's own mirror of it applies.
    if let Some(index) = package.registry_base_url.as_ref().filter(|index| !index.contains(usual_index)) {
        args.extend([index_option.to_owned(), literal(index)]);
    }
    args.extend(
        answers.arguments(&package.runtime_arguments)?.into_iter().filter(|it| !options.contains(&it.as_str())),
    );
    args.extend(env.keys().filter(|_| program == "docker").flat_map(|name| ["-e".to_owned(), literal(name)]));
    args.push(literal(&pinned(package)?));
    let own = answers.arguments(&package.package_arguments)?;
    args.extend((program == "dnx" && !own.is_empty()).then(|| "--".to_owned()).into_iter().chain(own));
    Ok(ServerEntry {
        command: Some(program.to_owned()),
        args: Some(args.into_iter().map(Text).collect()),
        env: Some(env.into_iter().map(|(name, value)| (name, Some(value))).collect()),
        ..ServerEntry::default()
    })
}

/// The package at exactly one version, so that what runs tomorrow is what was agreed to today.
fn pinned(Package { identifier, version, registry_type, .. }: &Package) -> Result<String> {
    ensure!(!identifier.is_empty() && !identifier.starts_with('-'), "{identifier:?} is not a package's name");
    let tag = identifier.rsplit('/').next().and_then(|last| last.rsplit_once(':')).map(|(_, tag)| tag);
    let is_exact = |version: &&str| {
        version.trim_start_matches('v').starts_with(|first: char| first.is_ascii_digit())
            && version.split('.').all(|part| part != "x")
            && version.chars().all(|letter| letter.is_ascii_alphanumeric() || ".-+!_".contains(letter))
    };
    match (registry_type.as_str(), tag, version.as_deref().filter(is_exact)) {
        ("oci", Some(tag), _) if tag != "latest" => Ok(identifier.clone()),
        ("oci", None, Some(version)) => Ok(format!("{identifier}:{version}")),
        (_, None, Some(version)) => Ok(format!("{identifier}@{version}")),
        _ => bail!("the registry names no exact version of {identifier}; add it by its command, with one"),
    }
}

fn from_remote(remote: &Transport, answers: &mut Answers) -> Result<ServerEntry> {
    Ok(ServerEntry {
        url: Some(answers.filled(&remote.url, &remote.variables, true)?.unwrap_or_default()),
        kind: (remote.kind == "sse").then_some(Kind::Sse),
        headers: Some(answers.named(&remote.headers)?),
        ..ServerEntry::default()
    })
}

/// Text from a registry must not be able to name the person's variables or keys.
fn literal(text: &str) -> String {
    text.replace("${", "$${")
}

impl Answers {
    pub fn new(given: Vec<(String, String)>) -> Answers {
        Answers { given: given.into_iter().collect(), ..Answers::default() }
    }

    fn named(&mut self, inputs: &[Input]) -> Result<IndexMap<String, Text>> {
        let values =
            inputs.iter().map(|it| Ok(self.value(&it.name, it, false)?.map(|value| (it.name.clone(), Text(value)))));
        values.filter_map(Result::transpose).collect()
    }

    fn arguments(&mut self, inputs: &[Input]) -> Result<Vec<String>> {
        let mut words = Vec::new();
        for input in inputs {
            let name = if input.name.is_empty() { &input.value_hint } else { &input.name };
            let Some(value) = self.value(name.trim_start_matches('-'), input, false)? else { continue };
            match (input.kind.as_str(), input.format.as_str(), value.as_str()) {
                ("named", "boolean", "false") => {}
                ("named", "boolean", "true") | ("named", _, "") => words.push(literal(name)),
                ("named", ..) => words.extend([literal(name), value]),
                _ => words.push(value),
            }
        }
        Ok(words)
    }

    /// `None` if a placeholder stays open.
    fn filled(&mut self, text: &str, variables: &IndexMap<String, Input>, is_needed: bool) -> Result<Option<String>> {
        let (mut filled, mut rest, mut is_whole) = (String::new(), text, true);
        let next = |rest: &str| {
            let places =
                variables.iter().filter_map(|(name, input)| Some((rest.find(&format!("{{{name}}}"))?, name, input)));
            places.min_by_key(|(start, ..)| *start)
        };
        while let Some((start, name, input)) = next(rest) {
            let value = self.value(name, input, is_needed)?;
            is_whole &= value.is_some();
            filled += &(literal(&rest[..start]) + &value.unwrap_or_default());
            rest = &rest[start + name.len() + 2..];
        }
        Ok(is_whole.then(|| filled + &literal(rest)))
    }

    fn value(&mut self, name: &str, input: &Input, is_needed: bool) -> Result<Option<String>> {
        let is_needed = is_needed || input.is_required;
        let value = match (self.given.get(name), &input.value, &input.default) {
            (Some(given), ..) => given.clone(),
            (None, Some(fixed), _) => return self.filled(fixed, &input.variables, is_needed),
            (None, None, Some(default)) => return Ok(Some(literal(default))),
            _ if !is_needed => return Ok(None),
            _ if terminal::is_interactive() => ask(name, input)?,
            _ => {
                self.missing.push(format!("  --set {name}=…  {}", terminal::one_line(&input.description, 100)));
                return Ok(None);
            }
        };
        if !input.choices.is_empty() && !input.choices.contains(&value) {
            return Err(Misuse(format!("{name} must be one of {}", input.choices.join(", "))).into());
        }
        self.given.insert(name.to_owned(), value.clone());
        self.secrets.extend(input.is_secret.then(|| value.clone()));
        self.paths.extend((input.format == "filepath").then(|| value.clone()));
        Ok(Some(value))
    }
}

fn ask(name: &str, input: &Input) -> Result<String> {
    let choices = if input.choices.is_empty() { String::new() } else { format!(" [{}]", input.choices.join(", ")) };
    let (prompt, screen) = (format!("{name}{choices} {}", input.description), console::Term::stderr());
    screen.write_str(&format!("{}: ", terminal::one_line(&prompt, 200)))?;
    Ok(if input.is_secret { screen.read_secure_line()? } else { screen.read_line()? })
}
