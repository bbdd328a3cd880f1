//! What differs between the databases, and the sqlx glue that each needs.

use super::link::{self, Answer};
use crate::{Result, SqlDialect, store::Lineage};

pub(in crate::store) trait Dialect: sqlx::Database {
    const DIALECT: SqlDialect;
    /// What stands before the first statements on a connection.
    const SET_UP: &str;
    /// What stands before the statements of a read, before those of a write, and after either.
    const BEGIN_READ: &str;
    const BEGIN_WRITE: &str;
    const END: &str;
    /// An expression for the server's clock in Unix milliseconds.
    const CLOCK: &str;
    /// What stands around a row to insert it unless its name is taken.
    const INSERT: (&str, &str);
    const NO_SUCH_TABLE: &str;

    /// A query whose one value is 1 if the server takes writes.
    const IS_WRITABLE: &str;
    /// A query that gives one row, of [`link::REPLICA_ROW`], if the server's data may lag behind another's.
    const IF_REPLICA: &str;

    fn options(url: url::Url) -> Result<link::Options<Self>>;

    /// An expression for the identity of the server's run, and of this table on it.
    fn identity(table: &str) -> String;

    /// Why the table with this identity cannot keep a sum, if it cannot.
    fn flaw(identity: &str) -> Option<String>;

    fn format_1_identity(table: &str) -> String;

    /// `ask` runs a query, and gives the first row.
    fn lineage(table: &str, ask: &dyn Fn(&str) -> Result<Vec<String>>) -> Result<Lineage>;

    /// A query for the name of a column's type.
    fn column_type(table: &str, column: &str) -> String;

    /// Statements that make casflake's table unless the database has one, with a row for the name of
    /// any that is out of this role's sight.
    fn find_table(create: Option<&str>) -> String;

    /// A query that gives one row of two values if the database has several tables, and which to use is unclear.
    const RIVAL_TABLES: &str;

    fn literal(text: &str) -> String;

    /// An addition to a row of casflake's table in the fewest steps. It answers with the guard's row, and
    /// a row of the total and the identity, whose table's part may be left out. The two may be one row.
    fn quick_add(table: &str, key: &str, amount: u64, guard_key: &str) -> link::Script;

    /// Adds the tag as a comment, where the server's list of activity shows it during a commit.
    fn tagged(sql: &str, tag: &str) -> String;

    /// A query for the IDs of the other backends that are running statements with this tag.
    fn find_tagged(tag: &str) -> String;

    fn end_backend(id: u64) -> String;

    fn exchange(
        connection: &mut Self::Connection,
        sql: String,
    ) -> impl Future<Output = Result<Answer, sqlx::Error>> + Send;
}

/// Lets `open` take a pool of this database, and reads its answers as text.
macro_rules! connect_to_sqlx {
    ($database:ty) => {
        impl $crate::store::IntoStore for sqlx::Pool<$database> {
            fn into_store(self) -> $crate::Result<$crate::store::Shared> {
                super::SqlStore::beside(self).into_store()
            }
        }

        impl $crate::store::IntoStore for &sqlx::Pool<$database> {
            fn into_store(self) -> $crate::Result<$crate::store::Shared> {
                self.clone().into_store()
            }
        }

        async fn exchange(
            connection: &mut <$database as sqlx::Database>::Connection,
            sql: String,
        ) -> Result<super::Answer, sqlx::Error> {
            use {futures_util::TryStreamExt, sqlx::Row};
            let (mut answer, mut gave_rows) = (super::Answer::default(), false);
            let mut results = sqlx::raw_sql(sqlx::AssertSqlSafe(sql)).fetch_many(connection);
            while let Some(result) = results.try_next().await? {
                match result {
                    sqlx::Either::Left(_) if std::mem::take(&mut gave_rows) => {}
                    sqlx::Either::Left(done) => answer.written += done.rows_affected(),
                    sqlx::Either::Right(row) => {
                        gave_rows = true;
                        answer.rows.push(
                            (0..row.len())
                                .map(|column| {
                                    row.try_get_unchecked::<Option<String>, _>(column)
                                        .map(Option::unwrap_or_default)
                                })
                                .collect::<Result<_, _>>()?,
                        );
                    }
                }
            }
            Ok(answer)
        }
    };
}

pub(super) use connect_to_sqlx;

/// Each byte as two hexadecimal digits after `prefix`.
pub(super) fn hex(text: &str, prefix: &str) -> String {
    let digit = |bits: u8| char::from(b"0123456789abcdef"[usize::from(bits & 15)]);
    text.bytes().flat_map(|byte| prefix.chars().chain([digit(byte >> 4), digit(byte)])).collect()
}
