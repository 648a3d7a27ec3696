//! From a server's entry, as it is written, to the way to reach it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::{Process, Way};
use crate::config::variables::{SECRET, Surroundings};
use crate::config::vault::Secret;
use crate::config::{Kind, ServerEntry};
use crate::secrets::secrets_in;

/// Expands an entry's texts, and notes the secrets among them.
pub(super) struct Resolver<'a> {
    pub surroundings: &'a Surroundings,
    pub secrets: Vec<String>,
    pub uses_keychain: bool,
    pub is_locked: bool,
}

impl<'a> Resolver<'a> {
    pub fn new(surroundings: &'a Surroundings) -> Resolver<'a> {
        Resolver { surroundings, secrets: Vec::new(), uses_keychain: false, is_locked: false }
    }

    /// `name` is what the text is given for: a variable, a header or a flag.
    pub fn text(&mut self, name: &str, text: &str) -> Result<String, String> {
        let mut note = |name: &str, value: &str| match name.strip_prefix(SECRET) {
            Some(key) => {
                let secret = self.surroundings.vault.get(key);
                self.uses_keychain |= !matches!(secret, Secret::Plain(_));
                self.is_locked |= matches!(secret, Secret::Locked);
                self.secrets.push(value.to_owned());
            }
            None => self.secrets.extend(secrets_in(name, value).into_iter().map(str::to_owned)),
        };
        let expanded = self.surroundings.expand_noting(text, &mut note)?;
        note(name, &expanded);
        Ok(expanded)
    }

    pub fn path(&mut self, text: &str) -> Result<PathBuf, String> {
        Ok(self.surroundings.path(&self.text("", text)?))
    }

    pub fn way(&mut self, entry: &ServerEntry) -> Result<Way, String> {
        let (command, url) =
            [&entry.command, &entry.url].map(|text| text.as_deref().filter(|text| !text.trim().is_empty())).into();
        match (entry.kind, command, url) {
            (_, None, _) if entry.sandbox.is_some() => {
                Err("only a server with a `command` can have a `sandbox`".to_owned())
            }
            _ if entry.shared && entry.sandbox.as_ref().is_some_and(|sandbox| sandbox.roots) => {
                Err("a shared server cannot take its sandbox from one client's roots; list its folders".to_owned())
            }
            _ if let Some(description) = &entry.openapi => self.openapi(description, entry),
            (Some(Kind::Unsupported), ..) => {
                Err("its `type` is one that Trunkline does not speak; use stdio, http or sse".to_owned())
            }
            (Some(Kind::Docs), ..) => {
                Ok(Way::Docs(entry.folder.as_deref().map(|folder| self.path(folder)).transpose()?))
            }
            (None, Some(_), Some(_)) => Err("it has both `command` and `url`; remove one".to_owned()),
            (None | Some(Kind::Stdio), Some(command), _) => self.process(command, entry).map(Way::Process),
            (None | Some(Kind::Http | Kind::Sse), _, Some(url)) => self.remote(url.trim(), entry),
            _ => Err("it needs a `command` to run, or a `url` for type http or sse".to_owned()),
        }
    }

    fn process(&mut self, command: &str, entry: &ServerEntry) -> Result<Process, String> {
        let folder = self.path(entry.cwd.as_deref().unwrap_or(""))?;
        let mut env = BTreeMap::new();
        if let Some(file) = &entry.env_file {
            let file = self.path(file)?;
            let text = crate::home::read_text(&file).map_err(|error| format!("its envFile cannot be read: {error}"))?;
            for pair in dotenvy::from_read_iter(text.as_bytes()) {
                // The library's message would quote the line, which may hold a secret.
                let (name, value) = pair.map_err(|_| {
                    format!("{} has a line that is not NAME=value; quote values with spaces", file.display())
                })?;
                self.secrets.extend(secrets_in(&name, &value).into_iter().map(str::to_owned));
                env.insert(name, Some(value));
            }
        }
        for (name, value) in entry.env.iter().flatten() {
            env.insert(name.clone(), value.as_ref().map(|value| self.text(name, value)).transpose()?);
        }
        let mut args: Vec<String> = Vec::new();
        for argument in entry.args.iter().flatten() {
            let flag =
                args.last().filter(|last| last.starts_with('-') && !last.contains('=') && !argument.starts_with('-'));
            let expanded = self.text(flag.map_or("", String::as_str), argument)?;
            if let Some((name, value)) = expanded.split_once(['=', ':']) {
                self.secrets.extend(secrets_in(name, value.trim()).into_iter().map(str::to_owned));
            }
            args.push(expanded);
        }
        let mut command = self.text("", command.trim())?;
        if command.starts_with('~') {
            command = self.surroundings.path(&command).to_string_lossy().into_owned();
        }
        if args.is_empty() && command.contains(' ') && !folder.join(&command).exists() {
            let mut words = shell_words::split(&command)
                .map_err(|error| format!("its command cannot be read: {error}"))?
                .into_iter();
            (command, args) = (words.next().unwrap_or_default(), words.collect());
        }
        let sandbox = entry.sandbox.as_ref().map(|allowed| {
            let mut paths = |texts: &[String]| texts.iter().map(|text| self.path(text)).collect::<Result<_, _>>();
            Ok::<_, String>(crate::sandbox::Plan {
                read: paths(&allowed.read)?,
                write: paths(&allowed.write)?,
                list: Vec::new(),
                network: allowed.network,
            })
        });
        Ok(Process { command, args, env, folder, sandbox: sandbox.transpose()? })
    }

    pub fn note_query(&mut self, url: &str) -> Result<url::Url, String> {
        let parsed = url::Url::parse(url).map_err(|error| format!("its url is not valid: {error}"))?;
        for (name, value) in parsed.query_pairs() {
            self.secrets.extend(secrets_in(&name, &value).into_iter().map(str::to_owned));
        }
        Ok(parsed)
    }

    pub fn headers(&mut self, entry: &ServerEntry) -> Result<Vec<(String, String)>, String> {
        entry.headers.iter().flatten().map(|(name, value)| Ok((name.clone(), self.text(name, value)?))).collect()
    }

    fn remote(&mut self, url: &str, entry: &ServerEntry) -> Result<Way, String> {
        let url = self.text("", url)?;
        let parsed = self.note_query(&url)?;
        if let Some(secret) = entry.oauth.as_ref().and_then(|oauth| oauth.settings()?.client_secret) {
            self.text("client_secret", &secret)?;
        }
        let prefers_sse = entry.kind.map_or_else(|| parsed.path().ends_with("/sse"), |kind| kind == Kind::Sse);
        Ok(Way::Remote { headers: self.headers(entry)?, url, prefers_sse })
    }
}
