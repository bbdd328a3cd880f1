//! Other systems' tables of sequences, which only the SQL stores have.

use super::Added;
use crate::Result;

/// Another system's table of sequences, for [`SequenceBuilder::table`](crate::SequenceBuilder::table).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Table {
    /// Leaf's `leaf_alloc`, where `max_id` is the first number not yet given.
    Leaf,
    /// Tinyid's `tiny_id_info`, where `max_id` is the last number given.
    Tinyid,
    /// `sequence(name, current_value, step)`, where `current_value` is the last number given.
    Plain,
}

/// The answer to [`Tables::add_in_table`].
#[derive(Clone, Debug)]
pub struct TableRow {
    /// The addition, with `total` being the last number given, whatever the table's convention.
    pub added: Added,
    /// The row's step.
    pub step: u64,
    /// Tinyid's `delta` and `remainder`.
    pub delta_and_remainder: Option<(u64, u64)>,
}

impl Table {
    /// Its name on the command line, and in the keys of the records that casflake keeps about it.
    pub fn name(self) -> &'static str {
        match self {
            Table::Leaf => "leaf",
            Table::Tinyid => "tinyid",
            Table::Plain => "plain",
        }
    }
}

/// What a store with such tables can do, from [`Store::tables`](super::Store::tables).
pub trait Tables {
    /// Like [`Store::add`](super::Store::add), on the row called `name`.
    ///
    /// # Errors
    ///
    /// As [`Store::add`](super::Store::add), with [`Config`](crate::ErrorKind::Config) if the table
    /// is missing or has no transactions, and [`StoreDamaged`](crate::ErrorKind::StoreDamaged) if
    /// the row is duplicated or holds a null or negative number.
    fn add_in_table(
        &self,
        table: Table,
        name: &str,
        amount: u64,
        guard_key: &str,
    ) -> Result<Option<TableRow>>;

    /// The rows of Tinyid's `tiny_id_token`: each sequence's name, and a token that may use it.
    ///
    /// # Errors
    ///
    /// [`StoreUnavailable`](crate::ErrorKind::StoreUnavailable) if the table is missing or cannot
    /// be read.
    fn tinyid_tokens(&self) -> Result<Vec<(String, String)>>;

    /// The highest number in a column of any table, or `None` if it has no rows. Both names are quoted.
    ///
    /// # Errors
    ///
    /// - [`Config`](crate::ErrorKind::Config) if the column is not of an integer or decimal type,
    ///   or MySQL has no such column.
    /// - [`Input`](crate::ErrorKind::Input) if the highest value is negative or has decimal places.
    /// - [`StoreUnavailable`](crate::ErrorKind::StoreUnavailable) if the column cannot be read
    ///   within 5 s, or PostgreSQL has no such column.
    fn highest(&self, table: &str, column: &str) -> Result<Option<u64>>;

    /// False only if it is certain that the database has no such table.
    #[doc(hidden)]
    fn exists(&self, _: Table) -> Result<bool> {
        Ok(true)
    }
}
