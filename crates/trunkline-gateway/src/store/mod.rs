//! What outlasts a process, and what a person's gateways share: one table of JSON records.

mod open;

use std::io;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::any::AnyRow;
use sqlx::{AnyPool, Row};
use trunkline_mcp::Json;

const NEVER: i64 = i64::MAX;
const QUERY_TIME: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Store {
    pool: AnyPool,
    is_shared: bool,
}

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
    /// Whether other machines use it too.
    pub fn is_shared(&self) -> bool {
        self.is_shared
    }

    /// Fails while the store is out of reach.
    pub async fn check(&self) -> io::Result<()> {
        self.shelf("store", "").get::<i64>("format").await.map(drop)
    }

    /// A network that has gone silent must not hold calls for ever.
    async fn answer<T>(&self, query: impl Future<Output = sqlx::Result<T>>) -> io::Result<T> {
        let patience = if self.is_shared { QUERY_TIME } else { Duration::MAX };
        let answer = tokio::time::timeout(patience, query).await.map_err(|_| failed("it does not answer"))?;
        answer.map_err(|error| match error {
            sqlx::Error::PoolTimedOut => failed("it cannot be reached"),
            other => failed(other),
        })
    }

    pub fn shelf<'a>(&'a self, kind: &'static str, owner: &'a str) -> Shelf<'a> {
        Shelf { store: self, kind, owner, expires: NEVER }
    }

    /// All who have records of a kind.
    pub async fn owners(&self, kind: &'static str) -> io::Result<Vec<String>> {
        let query = sqlx::query("SELECT DISTINCT owner FROM records WHERE kind = $1").bind(kind);
        let rows = self.answer(query.fetch_all(&self.pool)).await?;
        rows.iter().map(|row| row.try_get("owner").map_err(failed)).collect()
    }

    /// Deletes what has expired.
    pub async fn sweep(&self) -> io::Result<()> {
        self.answer(sqlx::query("DELETE FROM records WHERE expires <= $1").bind(now()).execute(&self.pool))
            .await
            .map(drop)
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
        self.rows(query).await?.first().map(value_of).transpose()
    }

    async fn rows(&self, query: Query<'_>) -> io::Result<Vec<AnyRow>> {
        self.store.answer(query.fetch_all(&self.store.pool)).await
    }

    async fn named<T: DeserializeOwned>(&self, query: Query<'_>) -> io::Result<Vec<(String, T)>> {
        let rows = self.rows(query).await?;
        rows.iter().map(|row| Ok((row.try_get("name").map_err(failed)?, value_of(row)?))).collect()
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
        Ok(self.store.answer(query.execute(&self.store.pool)).await?.rows_affected() > 0)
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
        self.named(self.query(sql, "")).await
    }

    /// The next few records whose names sort after `name`.
    pub async fn page_after<T: DeserializeOwned>(&self, name: &str) -> io::Result<Vec<(String, T)>> {
        let sql = "SELECT name, value FROM records WHERE kind = $1 AND owner = $2 AND name > $3 AND expires > $4 \
                   ORDER BY name LIMIT 200";
        self.named(self.query(sql, name)).await
    }

    /// The name that sorts last.
    pub async fn last_name(&self) -> io::Result<Option<String>> {
        let sql = "SELECT name FROM records WHERE kind = $1 AND owner = $2 AND name >= $3 AND expires > $4 \
                   ORDER BY name DESC LIMIT 1";
        self.rows(self.query(sql, "")).await?.first().map(|row| row.try_get("name").map_err(failed)).transpose()
    }

    pub async fn clear(&self) -> io::Result<()> {
        let sql = "DELETE FROM records WHERE kind = $1 AND owner = $2 AND name >= $3 AND expires > $4";
        self.rows(self.query(sql, "")).await.map(drop)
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
