//! All that differs between SQLite and PostgreSQL.

use std::io;
use std::time::Duration;

use sqlx::Executor;
use sqlx::any::AnyPoolOptions;

use trunkline_mcp::protocol::without_place;

use super::{Store, failed};
use crate::home::{Home, at, private_file};

/// The format that this code reads and writes.
const FORMAT: i64 = 1;
const SQLITE: &str = "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS records (
    kind TEXT NOT NULL, owner TEXT NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL, expires BIGINT NOT NULL,
    PRIMARY KEY (kind, owner, name))";
/// The lock is for replicas that start together, and the collation sorts names as SQLite does.
const POSTGRES: &str = r#"SELECT 1 FROM pg_advisory_xact_lock(hashtext('trunkline'));
    CREATE TABLE IF NOT EXISTS records (
    kind TEXT NOT NULL, owner TEXT NOT NULL, name TEXT COLLATE "C" NOT NULL, value TEXT NOT NULL,
    expires BIGINT NOT NULL, PRIMARY KEY (kind, owner, name))"#;
const CONNECTIONS: u32 = 8;
/// While the database is down, calls are refused after this long.
const CONNECT_TIME: Duration = Duration::from_secs(2);

impl Store {
    /// The person's own store.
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
        let pool = options.connect_lazy(&format!("sqlite://{}", url.path())).map_err(failed)?;
        let store = Store { pool, is_shared: false };
        // The file then shrinks when stored results expire. Setting this is a write, so only a new file gets it.
        if path.metadata().is_ok_and(|file| file.len() == 0) {
            let _ = store.pool.execute("PRAGMA auto_vacuum = FULL").await;
        }
        // SQLite refuses at once, without waiting, when two new processes both switch to WAL.
        let mut prepared = store.prepare(SQLITE).await;
        for attempt in 1..20 {
            if prepared.as_ref().is_err_and(|error| error.to_string().contains("locked")) {
                tokio::time::sleep(Duration::from_millis(10 * attempt)).await;
                prepared = store.prepare(SQLITE).await;
            }
        }
        prepared.map(|()| store).map_err(|error| at(&path, error))
    }

    /// A team's store, at a `postgres://` URL.
    pub async fn connect(url: &str) -> io::Result<Store> {
        if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
            return Err(io::Error::other("the setting `store` must be a postgres:// URL; leave it out to use SQLite"));
        }
        sqlx::any::install_default_drivers();
        let options = AnyPoolOptions::new().max_connections(CONNECTIONS).acquire_timeout(CONNECT_TIME);
        let store = Store { pool: options.connect_lazy(url).map_err(failed)?, is_shared: true };
        let url = url::Url::parse(url).ok();
        let place = url.as_ref().map_or("", |url| &url[url::Position::BeforeHost..url::Position::AfterPath]);
        let advise = |error: io::Error| {
            let (error, advice) = (error.to_string(), "it is running, and the user, database and `sslmode` in `store`");
            io::Error::other(format!("{}; check PostgreSQL at {place}: that {advice}", without_place(&error)))
        };
        store.prepare(POSTGRES).await.map(|()| store).map_err(advise)
    }

    async fn prepare(&self, schema: &'static str) -> io::Result<()> {
        self.answer(self.pool.execute(schema)).await?;
        match self.shelf("store", "").get_or_put("format", || FORMAT).await? {
            FORMAT => Ok(()),
            newer => {
                Err(failed(format!("it has format {newer}, and this Trunkline reads {FORMAT}; upgrade Trunkline")))
            }
        }
    }
}
