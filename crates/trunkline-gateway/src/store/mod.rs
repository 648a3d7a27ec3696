//! What outlasts a process, and what a person's gateways share: one table of JSON records.

use std::io;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::any::{AnyPoolOptions, AnyRow};
use sqlx::{AnyPool, Executor, Row};
use trunkline_mcp::Json;

use crate::home::{Home, private_file};

/// The format that this code reads and writes.
const FORMAT: i64 = 1;
const NEVER: i64 = i64::MAX;
const SCHEMA: &str = "CREATE TABLE IF NOT EXISTS records (
    kind TEXT NOT NULL, owner TEXT NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL, expires BIGINT NOT NULL,
    PRIMARY KEY (kind, owner, name))";

#[derive(Clone)]
pub struct Store(AnyPool);

/// The records of one kind that belong to one owner, such as a person or a server.
#[derive(Clone)]
pub struct Shelf<'a> {
    store: &'a Store,
    kind: &'static str,
    owner: &'a str,
    expires: i64,
}

fn failed(error: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("the store failed: {error}"))
}

fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

fn value_of<T: DeserializeOwned>(row: &AnyRow) -> io::Result<T> {
    Json::from_text(row.try_get::<String, _>("value").map_err(failed)?).and_then(|value| value.parse()).map_err(failed)
}

impl Store {
    pub async fn open(home: &Home) -> io::Result<Store> {
        let path = home.state.join("store.sqlite");
        // Closing any handle to the file would release this process's locks on it, so an existing one is left alone.
        if !path.exists() {
            private_file(&path)?;
        }
        sqlx::any::install_default_drivers();
        let url = url::Url::from_file_path(&path).map_err(|()| failed("its path is not absolute"))?;
        let options =
            AnyPoolOptions::new().max_connections(1).idle_timeout(None).max_lifetime(None).test_before_acquire(false);
        let store = Store(options.connect_lazy(&format!("sqlite://{}", url.path())).map_err(failed)?);
        // SQLite refuses at once, without waiting, when two new processes both switch to WAL.
        let mut prepared = store.prepare().await;
        for attempt in 1..20 {
            if prepared.as_ref().is_err_and(|error| error.to_string().contains("locked")) {
                tokio::time::sleep(Duration::from_millis(10 * attempt)).await;
                prepared = store.prepare().await;
            }
        }
        prepared.map(|()| store).map_err(|error| crate::home::at(&path, error))
    }

    async fn prepare(&self) -> io::Result<()> {
        self.0
            .execute("PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
            .await
            .map_err(failed)?;
        self.0.execute(SCHEMA).await.map_err(failed)?;
        match self.shelf("store", "").get_or_put("format", || FORMAT).await? {
            FORMAT => Ok(()),
            newer => {
                Err(failed(format!("it has format {newer}, and this Trunkline reads {FORMAT}; upgrade Trunkline")))
            }
        }
    }

    pub fn shelf<'a>(&'a self, kind: &'static str, owner: &'a str) -> Shelf<'a> {
        Shelf { store: self, kind, owner, expires: NEVER }
    }

    /// Deletes what has expired.
    pub async fn sweep(&self) -> io::Result<()> {
        sqlx::query("DELETE FROM records WHERE expires <= $1")
            .bind(now())
            .execute(&self.0)
            .await
            .map(drop)
            .map_err(failed)
    }
}

type Query<'q> = sqlx::query::Query<'q, sqlx::Any, sqlx::any::AnyArguments>;

impl Shelf<'_> {
    /// Makes what is put here from now on expire.
    pub fn lasting(self, time: Duration) -> Self {
        Shelf { expires: now().saturating_add(time.as_millis() as i64), ..self }
    }

    /// In `sql`, `$1` to `$4` are the kind, the owner, `name` and the time.
    fn query(&self, sql: &'static str, name: &str) -> Query<'static> {
        sqlx::query(sql).bind(self.kind).bind(self.owner.to_owned()).bind(name.to_owned()).bind(now())
    }

    async fn one<T: DeserializeOwned>(&self, query: Query<'_>) -> io::Result<Option<T>> {
        query.fetch_all(&self.store.0).await.map_err(failed)?.first().map(value_of).transpose()
    }

    async fn write(
        &self,
        sql: &'static str,
        name: &str,
        value: &impl Serialize,
        old: Option<&Json>,
    ) -> io::Result<bool> {
        let query = self.query(sql, name).bind(Json::of(value)?.to_string()).bind(self.expires);
        let query = old.into_iter().fold(query, |query, old| query.bind(old.to_string()));
        Ok(query.execute(&self.store.0).await.map_err(failed)?.rows_affected() > 0)
    }

    pub async fn get<T: DeserializeOwned>(&self, name: &str) -> io::Result<Option<T>> {
        self.one(
            self.query("SELECT value FROM records WHERE kind = $1 AND owner = $2 AND name = $3 AND expires > $4", name),
        )
        .await
    }

    /// The record that will last longest, which among those of one lifetime is the newest.
    pub async fn newest<T: DeserializeOwned>(&self) -> io::Result<Option<T>> {
        let sql = "SELECT value FROM records WHERE kind = $1 AND owner = $2 AND name >= $3 AND expires > $4 \
                   ORDER BY expires DESC LIMIT 1";
        self.one(self.query(sql, "")).await
    }

    /// All records, by name.
    pub async fn all<T: DeserializeOwned>(&self) -> io::Result<Vec<(String, T)>> {
        let sql = "SELECT name, value FROM records WHERE kind = $1 AND owner = $2 AND name >= $3 AND expires > $4 ORDER BY name";
        let rows = self.query(sql, "").fetch_all(&self.store.0).await.map_err(failed)?;
        rows.iter().map(|row| Ok((row.try_get("name").map_err(failed)?, value_of(row)?))).collect()
    }

    pub async fn put(&self, name: &str, value: &impl Serialize) -> io::Result<()> {
        let sql = "INSERT INTO records SELECT $1, $2, $3, $5, $6 WHERE $4 > 0 \
                   ON CONFLICT (kind, owner, name) DO UPDATE SET value = $5, expires = $6";
        self.write(sql, name, value, None).await.map(drop)
    }

    /// Puts a record unless there is one, and tells whether it did. Of several processes, one wins.
    pub async fn put_new(&self, name: &str, value: &impl Serialize) -> io::Result<bool> {
        let sql = "INSERT INTO records VALUES ($1, $2, $3, $5, $6) \
                   ON CONFLICT (kind, owner, name) DO UPDATE SET value = $5, expires = $6 WHERE records.expires <= $4";
        self.write(sql, name, value, None).await
    }

    /// The record, made first if there is none.
    pub async fn get_or_put<T: Serialize + DeserializeOwned>(&self, name: &str, make: impl Fn() -> T) -> io::Result<T> {
        loop {
            match self.get(name).await? {
                Some(value) => return Ok(value),
                None => self.put_new(name, &make()).await?,
            };
        }
    }

    /// Changes a record, starting again if another process changed it meanwhile.
    pub async fn update<T, R>(&self, name: &str, mut change: impl FnMut(&mut T) -> R) -> io::Result<R>
    where
        T: Serialize + DeserializeOwned + Default,
    {
        let sql = "UPDATE records SET value = $5, expires = $6 \
                   WHERE kind = $1 AND owner = $2 AND name = $3 AND expires > $4 AND value = $7";
        loop {
            let old: Option<Json> = self.get(name).await?;
            let mut value = old.as_ref().map(Json::parse).transpose()?.unwrap_or_default();
            let (returned, new) = (change(&mut value), Json::of(&value)?);
            let is_stored = match &old {
                Some(old) => *old == new || self.write(sql, name, &new, Some(old)).await?,
                None => self.put_new(name, &new).await?,
            };
            if is_stored {
                return Ok(returned);
            }
        }
    }

    /// Removes a record and gives it. Of several processes, one gets it.
    pub async fn take<T: DeserializeOwned>(&self, name: &str) -> io::Result<Option<T>> {
        let sql = "DELETE FROM records WHERE kind = $1 AND owner = $2 AND name = $3 AND expires > $4 RETURNING value";
        self.one(self.query(sql, name)).await
    }
}
