//! What signing in leaves behind, and where that is kept.

use std::io;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::Credentials;
use super::discovery::Terms;
use crate::BoxFuture;

/// An account's tokens, with all that renewing them takes. It is secret, and stored through serde.
#[derive(Clone, Serialize, Deserialize)]
pub struct Login {
    pub(super) terms: Terms,
    pub(super) client: Credentials,
    pub(super) access_token: String,
    pub(super) refresh_token: Option<String>,
    /// In seconds since 1970, a little before the access token expires.
    pub(super) renew_at: Option<i64>,
    /// Scopes that the server has asked for since, for the next sign-in.
    pub(super) missing_scopes: Vec<String>,
}

impl Login {
    /// The authorization server that it is from.
    pub fn issuer(&self) -> &str {
        &self.terms.authority.issuer
    }

    /// The scopes that were asked for.
    pub fn scopes(&self) -> &[String] {
        &self.terms.scopes
    }

    pub(super) fn is_due(&self) -> bool {
        self.renew_at.is_some_and(|time| time <= super::now())
    }
}

/// Keeps one account's login, perhaps for several processes.
pub trait LoginStore: Send + Sync + 'static {
    /// The login, if there is one.
    fn load(&self) -> BoxFuture<'_, io::Result<Option<Login>>>;

    /// Replaces the login, or removes it.
    fn save<'a>(&'a self, login: Option<&'a Login>) -> BoxFuture<'a, io::Result<()>>;

    /// Waits until no other process is changing the login, and keeps them out until [`LoginStore::unlock`]. A refresh
    /// token that is used twice may end the login. A change takes less than 30 seconds.
    fn lock(&self) -> BoxFuture<'_, io::Result<()>>;

    /// Undoes [`LoginStore::lock`].
    fn unlock(&self) -> BoxFuture<'_, ()>;
}

/// A login that lasts as long as the process.
pub struct MemoryStore {
    login: Mutex<Option<Login>>,
    turn: tokio::sync::Semaphore,
}

impl Default for MemoryStore {
    fn default() -> MemoryStore {
        MemoryStore { login: Mutex::default(), turn: tokio::sync::Semaphore::new(1) }
    }
}

impl LoginStore for MemoryStore {
    fn load(&self) -> BoxFuture<'_, io::Result<Option<Login>>> {
        Box::pin(async { Ok(self.login.lock().clone()) })
    }

    fn save<'a>(&'a self, login: Option<&'a Login>) -> BoxFuture<'a, io::Result<()>> {
        *self.login.lock() = login.cloned();
        Box::pin(async { Ok(()) })
    }

    fn lock(&self) -> BoxFuture<'_, io::Result<()>> {
        Box::pin(async { self.turn.acquire().await.map(|permit| permit.forget()).map_err(io::Error::other) })
    }

    fn unlock(&self) -> BoxFuture<'_, ()> {
        Box::pin(async { self.turn.add_permits(1) })
    }
}
