//! Where generators and sequences record what they have reserved.
//!
//! A store is a durable map from keys to [`Record`]s. It reads, compares-and-sets and adds, and knows
//! nothing of IDs. Pass a path or a URL to `open` for one of the built-in stores, or implement
//! [`Store`] and check it with [`conformance::check`].

pub mod conformance;
#[cfg(any(feature = "postgres", feature = "mysql", feature = "redis"))]
mod connections;
mod file;
mod lineage;
pub(crate) mod memory;
pub(crate) mod note;
pub(crate) mod password;
#[cfg(feature = "redis")]
mod redis;
#[cfg(any(feature = "postgres", feature = "mysql"))]
mod sql;
mod tables;
mod target;
#[cfg(any(feature = "postgres", feature = "mysql", feature = "redis"))]
mod url;

#[cfg(fuzzing)]
pub use file::format::check_state_file;
#[doc(hidden)]
pub use file::users_own_file;
pub use lineage::Lineage;
pub use memory::MemoryStore;
#[cfg(any(feature = "postgres", feature = "mysql"))]
pub use sql::schema;
pub use tables::{Table, TableRow, Tables};
pub use target::IntoStore;

pub(crate) use file::{FileStore, Presence, VariesBy};
pub(crate) use lineage::Change;

use crate::{
    Result,
    error::{ensure, quoted},
};
use password::may_hold_a_password;
use std::sync::Arc;

/// The highest value or token that a store must hold.
pub const MAX_VALUE: u64 = i64::MAX as u64;

/// What a store holds under one key.
///
/// Keys take up to 255 bytes and notes up to 1,024. Both are UTF-8 with no control characters, and
/// must come back unchanged.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// A sequence's number, or the time in Unix milliseconds up to which a worker is reserved.
    pub value: u64,
    /// A random number, new with each swap.
    pub token: u64,
    /// Text that only casflake reads.
    pub note: String,
}

/// The answer to [`Store::read`].
#[derive(Clone, Debug)]
pub struct Snapshot {
    /// A record or `None` for each key, in order, all as of one moment.
    pub records: Vec<Option<Record>>,
    /// The server's own clock during the read. Only a [local](Store::is_local) store has none.
    pub unix_ms: Option<u64>,
    /// Text that changes whenever acknowledged writes might have been lost: on another server, after a
    /// restart, in another table. It takes up to 200 bytes. A false alarm costs little.
    pub identity: String,
}

/// One compare-and-set.
#[derive(Clone, Debug)]
pub struct Swap {
    /// Which record.
    pub key: String,
    /// The token that it must have; `None` if it must not exist.
    pub expected_token: Option<u64>,
    /// What replaces it.
    pub record: Record,
}

/// The answer to [`Store::add`].
#[derive(Clone, Debug)]
pub struct Added {
    /// The value after the addition.
    pub total: u64,
    /// The record under `guard_key`, read from the server that did the addition.
    pub guard: Option<Record>,
    /// That server's [identity](Snapshot::identity).
    pub identity: String,
}

/// A durable map with compare-and-set.
///
/// Every method returns in bounded time. A write is durable before it is acknowledged. An error means
/// that the outcome is unknown: the write may have happened, or may yet. A store never repeats a
/// [`swap`](Self::swap) that it is unsure of.
///
/// # Errors
///
/// Make errors with [`Error::new`](crate::Error::new), of the kinds that the built-in stores
/// [use](crate::Error#store-errors): [`StoreUnavailable`](crate::ErrorKind::StoreUnavailable) for
/// an outage, marked [`lasting`](crate::Error::lasting) if waiting cannot help;
/// [`StoreDamaged`](crate::ErrorKind::StoreDamaged) for data that cannot be parsed; and
/// [`Config`](crate::ErrorKind::Config) for a wrong set-up.
pub trait Store: Send + Sync + 'static {
    /// What to call this store in a message. Never include a password.
    fn name(&self) -> String;

    /// Reads the records under these keys.
    ///
    /// # Errors
    ///
    /// As [any method](Store#errors). A missing record is not an error.
    fn read(&self, keys: &[String]) -> Result<Snapshot>;

    /// Returns whether every swap found its token and applied. If one did not, any of the others may
    /// have applied all the same.
    ///
    /// # Errors
    ///
    /// As [any method](Store#errors). A token that does not match is not an error.
    fn swap(&self, swaps: &[Swap]) -> Result<bool>;

    /// Adds to a record's value atomically, leaving its token and note, or returns `None` if there
    /// is no such record.
    ///
    /// It also reads the record under `guard_key`, which a sequence uses to detect lost writes.
    ///
    /// # Errors
    ///
    /// [`Exhausted`](crate::ErrorKind::Exhausted) if the total would pass [`MAX_VALUE`], and as
    /// [any method](Store#errors).
    fn add(&self, key: &str, amount: u64, guard_key: &str) -> Result<Option<Added>>;

    /// Raises a record's value to at least this, leaving its token and note. The default adds the
    /// difference, so two at once raise it too far, which only wastes numbers.
    ///
    /// # Errors
    ///
    /// As [`add`](Self::add). A missing record is not an error.
    fn raise(&self, key: &str, at_least: u64) -> Result<()> {
        let Some(Added { total, .. }) = self.add(key, 0, key)? else { return Ok(()) };
        self.add(key, at_least.saturating_sub(total), key).map(drop)
    }

    /// The keys that start with this, in any order. Only listing sequences needs it.
    ///
    /// # Errors
    ///
    /// As [any method](Store#errors). The default always returns
    /// [`Config`](crate::ErrorKind::Config).
    fn keys(&self, prefix: &str) -> Result<Vec<String>> {
        let _ = prefix;
        Err(crate::error::error!(Config, "{} cannot list its keys: name the sequence", self.name()))
    }

    /// Where the server's data came from, which lets a sequence tell a harmless change of
    /// [identity](Snapshot::identity) from a loss. It describes `table`, or casflake's own records
    /// for `None`.
    ///
    /// # Errors
    ///
    /// As [any method](Store#errors). The SQL stores return [`Config`](crate::ErrorKind::Config) if
    /// the table's number column is missing or not of an exact type. The default never fails.
    fn lineage(&self, table: Option<Table>) -> Result<Lineage> {
        let _ = table;
        Ok(Lineage::default())
    }

    /// Its access to other systems' tables, if it has any.
    fn tables(&self) -> Option<&dyn Tables> {
        None
    }

    /// Whether only this host sees the store, so that it cannot hand out workers to a fleet.
    fn is_local(&self) -> bool {
        false
    }

    /// Asked when `key` was just found missing: whether it is certain that it never existed.
    /// If not, the store is taken to have lost writes, and a new generator waits.
    fn never_had(&self, key: &str) -> bool {
        let _ = key;
        false
    }

    /// Like [`read`](Self::read), but makes no table. The identity is empty if there is none.
    #[doc(hidden)]
    fn peek(&self, keys: &[String]) -> Result<Snapshot> {
        self.read(keys)
    }

    /// Lets the next call make a dropped table again at once.
    #[doc(hidden)]
    fn stop_waiting_for_restore(&self) {}

    /// The identity as format 1 wrote it, where that differs.
    #[doc(hidden)]
    fn format_1_identity(&self, _: Option<Table>) -> Result<Option<String>> {
        Ok(None)
    }

    #[doc(hidden)]
    fn state_file(&self) -> Option<&FileStore> {
        None
    }
}

/// [`Store::read`], checked to have an answer for each key.
pub(crate) fn read(store: &dyn Store, keys: &[String]) -> Result<Snapshot> {
    checked(store, keys, store.read(keys)?)
}

/// The same for [`Store::peek`].
pub(crate) fn peek(store: &dyn Store, keys: &[String]) -> Result<Snapshot> {
    checked(store, keys, store.peek(keys)?)
}

fn checked(store: &dyn Store, keys: &[String], snapshot: Snapshot) -> Result<Snapshot> {
    ensure!(
        snapshot.records.len() == keys.len(),
        StoreDamaged,
        "{} did not answer for each key",
        store.name()
    );
    Ok(snapshot)
}

/// What to compare a record of format 1 with, given the identity today.
pub(crate) fn format_1_identity(
    store: &dyn Store,
    table: Option<Table>,
    identity: &str,
) -> Result<String> {
    Ok(store.format_1_identity(table)?.unwrap_or_else(|| identity.into()))
}

/// The keys of one namespace.
#[derive(Clone, Debug)]
pub(crate) struct Keys(String);

impl Keys {
    pub const DEFAULT_NAMESPACE: &str = "default";

    pub fn new(namespace: &str) -> Result<Keys> {
        check_name("namespace", namespace, 64)?;
        ensure!(
            !namespace.contains('/'),
            Config,
            "the namespace {} holds a /: leave it out",
            quoted(namespace)
        );
        Ok(Keys(namespace.to_owned()))
    }

    pub fn namespace(&self) -> &str {
        &self.0
    }

    pub fn header(&self) -> String {
        format!("{}/header", self.0)
    }

    pub fn worker(&self, worker: u64) -> String {
        self.of("worker", itoa::Buffer::new().format(worker))
    }

    pub fn guard(&self, table: Option<Table>, name: &str) -> String {
        self.of(&format!("{}-guard", table.map_or("sequence", Table::name)), name)
    }

    pub fn of(&self, kind: &str, name: &str) -> String {
        [&self.0, kind, name].join("/")
    }
}

pub(crate) fn check_name(what: &str, name: &str, max_len: usize) -> Result<()> {
    ensure!(
        !may_hold_a_password(name),
        Config,
        "a URL cannot name a {what}: check the order of the arguments"
    );
    ensure!(
        (1..=max_len).contains(&name.len())
            && !name.contains(char::is_control)
            && name.trim() == name,
        Config,
        "{} cannot name a {what}: use 1 to {max_len} bytes, with no control characters and no space at either end",
        quoted(name)
    );
    Ok(())
}

impl Swap {
    /// Replaces `old`, under a fresh token.
    pub(crate) fn over(
        old: Option<&Record>,
        key: String,
        value: u64,
        note: String,
        rng: &mut fastrand::Rng,
    ) -> Swap {
        let record = Record { value, token: rng.u64(..=MAX_VALUE), note };
        Swap { key, expected_token: old.map(|record| record.token), record }
    }
}

/// A store that several generators share.
pub(crate) type Shared = Arc<dyn Store>;
