//! Time queries on a column of IDs.

use super::{Layout, timestamp};
use crate::{Id, Result, error::ensure};
use std::ops::Range;

/// A database that [`Layout::sql_time`] can write for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SqlDialect {
    /// PostgreSQL.
    Postgres,
    /// MySQL and MariaDB.
    MySql,
}

impl Layout {
    /// The lowest ID whose time is `unix_ms` or later: a partition bound.
    ///
    /// An ID's time is the start of its tick, so a time inside a tick gives the next tick's first
    /// ID. A time before the epoch gives 0.
    ///
    /// # Errors
    ///
    /// - [`Layout`](crate::ErrorKind::Layout) if the time is not the first field, so that IDs do
    ///   not sort by it.
    /// - [`Input`](crate::ErrorKind::Input) if the time is past the layout's end, or the bound
    ///   would not fit 64 bits.
    pub fn first_id_at(&self, unix_ms: u64) -> Result<Id> {
        ensure!(
            self.time_leads(),
            Layout,
            "{self} does not start with the time, so its IDs do not sort by time"
        );
        let tick = self.ticks.from(unix_ms);
        ensure!(
            tick <= self.end_tick() && tick <= u64::MAX >> self.time.shift,
            Input,
            "{} is past the end of the layout, {}",
            timestamp(unix_ms),
            timestamp(self.end_unix_ms())
        );
        Ok(self.assemble(tick, 0, 0))
    }

    /// The IDs whose time lies in this interval of Unix milliseconds.
    ///
    /// ```
    /// # use casflake::{Generator, Layout};
    /// let id = Generator::for_tests().next_id()?;
    /// let at = Layout::DEFAULT.decode(id).unix_ms();
    /// assert!(Layout::DEFAULT.id_range(at..at + 1)?.contains(&id));
    /// assert!(!Layout::DEFAULT.id_range(at - 1000..at)?.contains(&id));
    /// # Ok::<(), casflake::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Input`](crate::ErrorKind::Input) if the interval starts after its end. Otherwise as
    /// [`first_id_at`](Self::first_id_at), for each end.
    pub fn id_range(&self, unix_ms: Range<u64>) -> Result<Range<Id>> {
        let Range { start, end } = unix_ms;
        ensure!(
            start <= end,
            Input,
            "the interval starts at {}, after its end, {}",
            timestamp(start),
            timestamp(end)
        );
        Ok(self.first_id_at(start)?..self.first_id_at(end)?)
    }

    /// A SQL expression for the time of the IDs in a `BIGINT` column: a `timestamptz` in PostgreSQL,
    /// and a `DATETIME` in UTC in MySQL.
    ///
    /// `column` is a name, or `table.name`. Each part is quoted, so its letter case counts.
    pub fn sql_time(&self, dialect: SqlDialect, column: &str) -> String {
        let column = dialect.quote(column);
        let (time, ticks) = (self.time, self.ticks);
        let unix_ms = format!(
            "((({column} >> {}) & {}) * {} + {})",
            time.shift,
            time.max(),
            ticks.tick_ms,
            ticks.epoch_ms
        );
        match dialect {
            SqlDialect::Postgres => format!("to_timestamp({unix_ms} / 1000.0)"),
            SqlDialect::MySql => {
                format!("(TIMESTAMP '1970-01-01 00:00:00' + INTERVAL {unix_ms} * 1000 MICROSECOND)")
            }
        }
    }
}

impl SqlDialect {
    /// A name, or names with dots between them, each quoted.
    pub(crate) fn quote(self, name: &str) -> String {
        let quote = if self == SqlDialect::Postgres { "\"" } else { "`" };
        let quoted =
            |part: &str| format!("{quote}{}{quote}", part.replace(quote, &quote.repeat(2)));
        name.split('.').map(quoted).collect::<Vec<_>>().join(".")
    }
}
