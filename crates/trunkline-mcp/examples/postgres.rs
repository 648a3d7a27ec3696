//! A PostgreSQL database, on stdio. `DATABASE_URL` is the login that reads. With `DATABASE_WRITER_URL` set, the
//! `execute` tool is offered as well, and uses that login.
//!
//! Queries run in a read-only transaction that is never committed. Some effects outlast any transaction, so the
//! reading role must not be able to cause them. A superuser is refused, and so is a role that may advance a sequence:
//! before PostgreSQL 16, `set_config('transaction_read_only', NULL, true)` would let it. Do not grant that role
//! functions such as `dblink` or `lo_export` either.

use futures_util::{StreamExt, TryStreamExt};
use schemars::JsonSchema;
use serde::Serialize;
use sqlx::postgres::{PgConnectOptions, PgConnection};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection};
use trunkline_mcp::{Failure, Json, Server, State, prompt, resource, tool};

const MOST_ROWS: usize = 200;
const MOST_SECONDS: u32 = 5;

/// Each call gets a connection of its own, so no setting or lock outlasts it.
struct Database {
    login: PgConnectOptions,
}

struct Writer {
    login: PgConnectOptions,
}

impl Database {
    async fn reader(&self) -> sqlx::Result<PgConnection> {
        let mut connection = self.login.connect().await?;
        sqlx::query("BEGIN READ ONLY").execute(&mut connection).await?;
        Ok(connection)
    }

    /// Counts every role that the login can become, because `set_config('role', …)` switches within a query.
    async fn is_too_mighty(&self) -> sqlx::Result<bool> {
        let check = sqlx::query_scalar(
            "SELECT bool_or(rolsuper OR EXISTS (
                SELECT FROM pg_sequence WHERE has_sequence_privilege(pg_roles.oid, seqrelid, 'USAGE, UPDATE')
            )) FROM pg_roles WHERE pg_has_role(session_user, oid, 'MEMBER')",
        );
        check.fetch_one(&mut self.reader().await?).await
    }

    /// One line for each table of a schema, or of all schemas.
    async fn describe(&self, schema: Option<&str>) -> sqlx::Result<Option<String>> {
        let lines = sqlx::query_scalar(
            "SELECT string_agg(line, E'\\n' ORDER BY line) FROM (
                SELECT format('%I.%I (%s)', table_schema, table_name,
                    string_agg(format('%I %s', column_name, data_type), ', ' ORDER BY ordinal_position)) AS line
                FROM information_schema.columns
                WHERE table_schema NOT IN ('pg_catalog', 'information_schema')
                    AND table_schema::text = coalesce($1, table_schema::text)
                GROUP BY table_schema, table_name
            ) AS tables",
        );
        lines.bind(schema).fetch_one(&mut self.reader().await?).await
    }
}

#[derive(Serialize, JsonSchema)]
struct Rows {
    #[schemars(with = "Vec<serde_json::Value>")]
    rows: Vec<Json>,
    /// Whether the query had more rows than these.
    is_truncated: bool,
}

/// Run one SELECT, read-only. Gives 200 rows and takes 5 seconds at most.
#[tool(read_only)]
async fn query(
    database: State<Database>,
    sql: String,
    /// The most rows to give.
    limit: Option<usize>,
) -> Result<Rows, Failure> {
    let (sql, limit) = (sql.trim_end().trim_end_matches(';'), limit.unwrap_or(MOST_ROWS).min(MOST_ROWS));
    // A prepared statement is a single one, which rules out `COMMIT; DELETE`, and only a query can be a subquery.
    let wrapped = format!("SELECT to_json(found.*)::text FROM (\n{sql}\n) AS found LIMIT {}", limit + 1);
    let mut connection = database.reader().await?;
    let found = sqlx::query_scalar(AssertSqlSafe(wrapped)).fetch(&mut connection).take(limit + 1);
    let found: Vec<String> = found.try_collect().await.map_err(|error| {
        Failure::new("The query failed").because(error).try_instead("send one quick SELECT; `execute` makes changes")
    })?;
    let is_truncated = found.len() > limit;
    Ok(Rows { rows: found.into_iter().take(limit).map(Json::from_text).collect::<Result<_, _>>()?, is_truncated })
}

/// Run one statement that changes data or tables, and commit it.
#[tool(destructive)]
async fn execute(writer: State<Writer>, sql: String) -> sqlx::Result<String> {
    let mut connection = writer.login.connect().await?;
    let done = sqlx::query(AssertSqlSafe(sql)).execute(&mut connection).await?;
    connection.close().await?;
    Ok(format!("Rows changed: {}", done.rows_affected()))
}

/// The tables and columns of all schemas.
#[resource("postgres://schemas")]
async fn schemas(database: State<Database>) -> sqlx::Result<String> {
    Ok(database.describe(None).await?.unwrap_or_else(|| "There are no tables.".to_owned()))
}

/// The tables and columns of one schema.
#[resource("postgres://schemas/{name}")]
async fn schema(database: State<Database>, name: String) -> sqlx::Result<Option<String>> {
    database.describe(Some(&name)).await
}

/// Answer a question from the data.
#[prompt]
async fn analyse(database: State<Database>, question: String) -> sqlx::Result<String> {
    let tables = schemas(database).await?;
    Ok(format!("{question}\n\nAnswer with the `query` tool, and show your SQL. Change nothing. Tables:\n{tables}"))
}

fn login(url: &str) -> sqlx::Result<PgConnectOptions> {
    Ok(url.parse::<PgConnectOptions>()?.options([("statement_timeout", MOST_SECONDS * 1000)]))
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let url = std::env::var("DATABASE_URL").map_err(|_| "set DATABASE_URL to the database's postgres:// URL")?;
    let database = Database { login: login(&url)? };
    if database.is_too_mighty().await? {
        return Err("this role could make lasting changes; put one that may only SELECT in DATABASE_URL".into());
    }
    let mut server = Server::new("postgres", "1.0.0").state(database).with::<query>();
    if let Ok(url) = std::env::var("DATABASE_WRITER_URL") {
        server = server.state(Writer { login: login(&url)? }).with::<execute>();
    }
    Ok(server.with::<schemas>().with::<schema>().with::<analyse>().serve_stdio().await?)
}
