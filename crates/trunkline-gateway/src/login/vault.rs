//! Logins in the store, encrypted with a key that is not in it.

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use tokio_util::task::task_tracker::{TaskTracker, TaskTrackerToken};
use trunkline_mcp::oauth::{Login, LoginStore};
use trunkline_mcp::{BoxFuture, Seal, unguessable};

use crate::Store;
use crate::home::{Home, read_text, write_new};

/// Longer than a refresh can take, so that only a dead process loses its lock.
const LOCK_TIME: Duration = Duration::from_secs(45);
const LOCK_POLL: Duration = Duration::from_millis(25);
const SHORTEST_KEY: usize = 32;

pub(crate) struct Vault {
    store: Store,
    key_file: PathBuf,
    seal: OnceLock<Seal>,
    tasks: TaskTracker,
}

impl Vault {
    pub fn new(store: Store, home: &Home, tasks: TaskTracker) -> Arc<Vault> {
        Arc::new(Vault { store, key_file: home.state.join("key"), seal: OnceLock::new(), tasks })
    }

    pub fn seal(&self) -> io::Result<&Seal> {
        if let Some(seal) = self.seal.get() {
            return Ok(seal);
        }
        let key = match std::env::var("TRUNKLINE_KEY").ok().filter(|key| !key.is_empty()) {
            Some(key) => key,
            // A key file on one replica would lock the others out.
            None if self.store.is_shared() => String::new(),
            None => {
                write_new(&self.key_file, (unguessable() + &unguessable()).as_bytes())?;
                read_text(&self.key_file)?
            }
        };
        if key.trim().len() < SHORTEST_KEY {
            return Err(io::Error::other(format!(
                "logins are encrypted, so set TRUNKLINE_KEY to {SHORTEST_KEY} or more random characters, \
                 the same for all gateways on this store"
            )));
        }
        Ok(self.seal.get_or_init(|| Seal::new(key.trim())))
    }

    /// `context` says where the value is kept, so that it cannot be moved to another person's place.
    pub fn close(&self, value: &impl Serialize, context: &str) -> io::Result<String> {
        Ok(self.seal()?.close(&serde_json::to_vec(value)?, context))
    }

    /// What another key has sealed counts as absent, so that signing in again mends it.
    pub fn open<T: DeserializeOwned>(&self, sealed: Option<String>, context: &str) -> io::Result<Option<T>> {
        let Some(sealed) = sealed else { return Ok(None) };
        let plain = self.seal()?.open(&sealed, context);
        if plain.is_none() {
            tracing::warn!("a login was encrypted with another key; check TRUNKLINE_KEY, or sign in again");
        }
        Ok(plain.map(|plain| serde_json::from_slice(&plain)).transpose()?)
    }

    pub fn drawer(self: &Arc<Self>, person: &str, place: String) -> Drawer {
        Drawer { vault: self.clone(), person: person.to_owned(), place, changing: Mutex::default() }
    }
}

/// Where one person's login at one server is kept.
pub(crate) struct Drawer {
    vault: Arc<Vault>,
    person: String,
    place: String,
    /// Keeps the process from ending between a refresh and the storing of its new refresh token.
    changing: Mutex<Option<TaskTrackerToken>>,
}

impl Drawer {
    fn context(&self) -> String {
        format!("{} {}", self.place, self.person)
    }
}

impl LoginStore for Drawer {
    fn load(&self) -> BoxFuture<'_, io::Result<Option<Login>>> {
        let shelf = self.vault.store.shelf("login", &self.person);
        Box::pin(async move { self.vault.open(shelf.get(&self.place).await?, &self.context()) })
    }

    fn save<'a>(&'a self, login: Option<&'a Login>) -> BoxFuture<'a, io::Result<()>> {
        let shelf = self.vault.store.shelf("login", &self.person);
        Box::pin(async move {
            match login {
                Some(login) => shelf.put(&self.place, &self.vault.close(login, &self.context())?).await,
                None => shelf.take::<IgnoredAny>(&self.place).await.map(drop),
            }
        })
    }

    fn lock(&self) -> BoxFuture<'_, io::Result<()>> {
        Box::pin(async {
            while !self
                .vault
                .store
                .shelf("login-lock", &self.person)
                .lasting(LOCK_TIME)
                .put_new(&self.place, &true)
                .await?
            {
                tokio::time::sleep(LOCK_POLL).await;
            }
            *self.changing.lock() = Some(self.vault.tasks.token());
            Ok(())
        })
    }

    fn unlock(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {
            let _changing = self.changing.lock().take();
            // A lock that cannot be removed expires.
            let _ = self.vault.store.shelf("login-lock", &self.person).take::<bool>(&self.place).await;
        })
    }
}
