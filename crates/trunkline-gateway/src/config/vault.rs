//! Where the keys behind `${secret:NAME}` are kept: the system's keychain, or a private file.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;

use crate::home::{self, Home};

/// Each name with its value, or with `None` if that is in the keychain.
type Index = BTreeMap<String, Option<String>>;

#[derive(Default)]
pub struct Vault {
    file: PathBuf,
    /// The program that speaks to the keychain, if one may be used.
    keychain: Option<PathBuf>,
    /// What the keychain has answered. It may ask the person each time, so it is asked once.
    fetched: Mutex<Index>,
}

pub enum Secret {
    /// From the file.
    Plain(String),
    Fetched(String),
    /// In the keychain, which has not been asked yet.
    Locked,
    Missing,
}

impl std::fmt::Debug for Vault {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Vault").field("file", &self.file).finish_non_exhaustive()
    }
}

impl Vault {
    pub fn of(home: &Home) -> Vault {
        let program = if cfg!(target_os = "macos") { "security" } else { "secret-tool" };
        // One folder for everything is what TRUNKLINE_HOME gives.
        let keychain = (home.config != home.state).then(|| program.into());
        Vault { file: home.secrets_file(), keychain, fetched: Mutex::default() }
    }

    fn index(&self) -> io::Result<Index> {
        let Some(bytes) = home::read_if_there(&self.file)? else { return Ok(Index::new()) };
        serde_json::from_slice(&bytes).map_err(|error| home::at(&self.file, error.into()))
    }

    /// Never waits for the keychain; see [`Vault::unlock`].
    pub fn get(&self, name: &str) -> Secret {
        match (self.index().unwrap_or_default().remove(name), self.fetched.lock().get(name)) {
            (Some(Some(value)), _) => Secret::Plain(value),
            (Some(None), Some(Some(value))) => Secret::Fetched(value.clone()),
            (Some(None), None) => Secret::Locked,
            _ => Secret::Missing,
        }
    }

    /// Fetches all that is in the keychain. It blocks for as long as the person takes to allow that.
    pub fn unlock(&self) {
        for (name, _) in self.index().unwrap_or_default().into_iter().filter(|(_, value)| value.is_none()) {
            if self.fetched.lock().get(&name).is_none_or(Option::is_none) {
                let value = self.fetch(&name);
                self.fetched.lock().insert(name, value);
            }
        }
    }

    /// Keeps a value under a new name that begins with `wish`, and gives that name.
    pub fn put(&self, wish: &str, value: &str) -> io::Result<String> {
        let mut index = self.index()?;
        let wish = wish.replace(|letter: char| !letter.is_ascii_alphanumeric() && !"/_-.".contains(letter), "_");
        // Catalogs and running servers know a key in the keychain by its name, so no name is used twice.
        let name = format!("{wish}-{}", trunkline_mcp::random_hex(6));
        self.store(&name, value);
        let is_in_keychain = self.fetch(&name).is_some_and(|stored| stored == value);
        index.insert(name.clone(), (!is_in_keychain).then(|| value.to_owned()));
        self.fetched.lock().insert(name.clone(), Some(value.to_owned()));
        home::replace(&self.file, &serde_json::to_vec_pretty(&index)?).map(|()| name)
    }

    pub fn remove(&self, name: &str) -> io::Result<()> {
        let mut index = self.index()?;
        match index.remove(name) {
            None => return Ok(()),
            Some(None) => drop(self.ask("clear", "delete-generic-password", name, &[])),
            Some(Some(_)) => {}
        }
        home::replace(&self.file, &serde_json::to_vec_pretty(&index)?)
    }

    /// Values go in on stdin, where other users cannot see them, and in Base64, which both programs leave alone.
    fn store(&self, name: &str, value: &str) {
        let value = BASE64_STANDARD.encode(value);
        match cfg!(target_os = "macos") {
            true => self.run(&["-i"], &format!("add-generic-password -s trunkline -a {name} -w {value}\n")),
            false => self.run(&["store", "--label", name, "service", "trunkline", "account", name], &value),
        };
    }

    fn fetch(&self, name: &str) -> Option<String> {
        let stored = self.ask("lookup", "find-generic-password", name, &["-w"])?;
        String::from_utf8(BASE64_STANDARD.decode(stored.trim_ascii()).ok()?).ok()
    }

    fn ask(&self, verb: &str, macos_verb: &str, name: &str, macos_options: &[&str]) -> Option<Vec<u8>> {
        match cfg!(target_os = "macos") {
            true => self.run(&[&[macos_verb, "-s", "trunkline", "-a", name], macos_options].concat(), ""),
            false => self.run(&[verb, "service", "trunkline", "account", name], ""),
        }
    }

    fn run(&self, args: &[&str], input: &str) -> Option<Vec<u8>> {
        let mut command = Command::new(self.keychain.as_ref()?);
        let mut child =
            command.args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()?;
        let _ = child.stdin.take()?.write_all(input.as_bytes());
        child.wait_with_output().ok().filter(|output| output.status.success()).map(|output| output.stdout)
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::os::unix::fs::PermissionsExt;
    use std::sync::Arc;

    use super::*;
    use crate::Setup;
    use crate::config::variables::Surroundings;
    use crate::config::{Config, ServerEntry};

    #[tokio::test]
    async fn the_keychain_is_asked_only_when_a_key_is_needed() {
        let folder = tempfile::tempdir().unwrap();
        let program = folder.path().join("keychain");
        let script = "#!/bin/sh\necho $1 >> $0.log\nif [ $1 = store ]; then cat > $0.kept; else cat $0.kept; fi\n";
        std::fs::write(&program, script).unwrap();
        std::fs::set_permissions(&program, std::fs::Permissions::from_mode(0o700)).unwrap();
        let vault = || Vault { keychain: Some(program.clone()), ..Vault::of(&Home::at(folder.path())) };
        let name = vault().put("notes/KEY", "a-key-of-some-length").unwrap();
        assert!(!std::fs::read_to_string(folder.path().join("secrets.json")).unwrap().contains("a-key"));

        let entry = ServerEntry::bare(&["notes".to_owned(), format!("${{secret:{name}}}")]);
        let config = Config { servers: [("notes".to_owned(), entry)].into(), ..Config::default() };
        let locked = Arc::new(Setup::new(config, Surroundings { vault: Arc::new(vault()), ..Default::default() }));
        let asked = || std::fs::read_to_string(program.with_extension("log")).unwrap().lines().count();
        assert_eq!((locked.is_locked, asked()), (true, 2));
        let open = locked.unlocked().await;
        assert_eq!((open.is_locked, asked()), (false, 3));
        assert_eq!(open.upstreams[0].secrets, ["a-key-of-some-length"]);
        assert_eq!(open.upstreams[0].fingerprint, locked.upstreams[0].fingerprint);
    }
}
