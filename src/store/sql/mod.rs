//! The SQL stores: one table, and one round trip for each operation.
//!
//! Statements go as plain text, with no prepared statement and no session state, so that PgBouncer
//! in transaction mode can carry them. Every string in them is written in hexadecimal.

mod absence;
mod dialect;
mod link;
#[cfg(feature = "mysql")]
mod mysql;
#[cfg(feature = "postgres")]
mod postgres;
mod tables;
mod tls;

use super::{
    Added, Lineage, Record, Snapshot, Store, Swap, Table, Tables,
    connections::{past_the_end, refused, unavailable},
    note::unreadable,
    url::StoreUrl,
};
use crate::{
    Result, SqlDialect,
    error::{ensure, error},
    sync::lock,
};
use absence::Absence;
use dialect::Dialect;
use link::{Answer, Link, Outcome, has_code};
use std::{
    collections::HashMap,
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

const TABLE: &str = "casflake_records";
/// The version of a row's columns.
const FORMAT: &str = "1";
/// The name under which the server's own row comes back. No key is like it.
const SERVER_ROW: &str = "\tserver";

/// The statement that makes casflake's table, for a database whose role may not create it.
///
/// The role then needs `SELECT`, `INSERT` and `UPDATE` on `casflake_records`.
pub fn schema(dialect: SqlDialect) -> String {
    let (name, note, engine) = match dialect {
        SqlDialect::Postgres => ("TEXT COLLATE \"C\"", "TEXT", ""),
        SqlDialect::MySql => ("VARBINARY(255)", "VARBINARY(1024)", " ENGINE = InnoDB"),
    };
    format!(
        "CREATE TABLE IF NOT EXISTS {TABLE} (
    name {name} NOT NULL PRIMARY KEY,
    value BIGINT NOT NULL,
    token BIGINT NOT NULL,
    note {note} NOT NULL,
    format SMALLINT NOT NULL DEFAULT {FORMAT}
){engine};"
    )
}

pub(super) struct SqlStore<D: Dialect> {
    name: String,
    link: Link<D>,
    /// How to name casflake's table, which may be in another role's schema.
    table: Mutex<String>,
    has_no_rival: AtomicBool,
    absence: Absence,
    /// The identity of casflake's table at the last full read, and when that was.
    last_identity: Mutex<Option<(String, Instant)>>,
}

type Records = HashMap<String, Record>;

/// An answer: the server's clock and identity, the records by name, and the rows of other widths.
struct Rows {
    unix_ms: u64,
    identity: String,
    records: Records,
    others: Vec<Vec<String>>,
}

/// What to do if casflake's table is missing.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Missing {
    /// Makes it, once a restore has had its time.
    Create,
    Leave,
}

impl<D: Dialect> SqlStore<D> {
    pub fn connect(url: &StoreUrl) -> Result<Self> {
        let hosts = url.urls.iter().cloned().map(D::options).collect::<Result<Vec<_>>>()?;
        Ok(SqlStore::new(url.name.clone(), Link::new(move || hosts.clone())))
    }

    /// Connects as the pool does, but on connections of its own, so that it needs nothing of the
    /// pool or of its runtime.
    fn beside(pool: sqlx::Pool<D>) -> Self {
        SqlStore::new(
            format!("the database of the {} pool", D::NAME),
            Link::new(move || vec![(*pool.connect_options()).clone()]),
        )
    }

    fn new(name: String, link: Link<D>) -> Self {
        SqlStore {
            name,
            link,
            table: Mutex::new(TABLE.into()),
            has_no_rival: AtomicBool::new(false),
            absence: Absence::default(),
            last_identity: Mutex::default(),
        }
    }

    fn table(&self) -> String {
        lock(&self.table).clone()
    }

    /// Runs statements as one transaction. `statements` is given the name of casflake's table.
    /// Returns `None` if that is missing, and is to be left so.
    fn run(
        &self,
        begin: &str,
        statements: impl Fn(&str) -> String,
        may_repeat: bool,
        missing: Missing,
    ) -> Result<Option<Answer>> {
        let attempt =
            || self.link.run(&[begin, &statements(&self.table()), D::END].concat(), may_repeat);
        let mut outcome = attempt()?;
        if has_code(&outcome, D::NO_SUCH_TABLE) {
            // The missing one may be another system's.
            let is_own = outcome.as_ref().is_err_and(|cause| cause.to_string().contains(TABLE));
            let creates = is_own && missing == Missing::Create;
            if creates {
                self.absence.note_no_table();
                self.wait_for_restore()?;
            }
            // Racing to make it can fail too, so only the second try says whether that matters.
            let create = creates.then(|| schema(D::DIALECT));
            let found = self.link.run(&D::find_table(create.as_deref()), false)?;
            let rows = found.as_ref().map_or(&[][..], |answer| &answer.rows);
            *lock(&self.table) =
                rows.iter().find_map(|row| row.get(1).cloned()).unwrap_or(TABLE.into());
            outcome = attempt()?;
            match (&outcome, found) {
                _ if !has_code(&outcome, D::NO_SUCH_TABLE) => {}
                _ if missing == Missing::Leave => return Ok(None),
                (_, Err(cause)) if !link::is_refusal(&cause) => outcome = Err(cause),
                (absent, found) => {
                    let refusal = found.err().map(|cause| format!(", and {TABLE} cannot be made ({cause}): have an owner run what `casflake schema` prints"));
                    let absent = absent.as_ref().err().map(ToString::to_string).unwrap_or_default();
                    return Err(error!(
                        Config,
                        "a table is missing on {} ({absent}){}",
                        self.name,
                        refusal.unwrap_or_default()
                    ));
                }
            }
        }
        self.explain(outcome).map(Some)
    }

    /// Fails for as long as a restore may be making or filling casflake's table.
    fn wait_for_restore(&self) -> Result<()> {
        ensure!(
            !self.absence.may_be_a_restore(),
            StoreUnavailable,
            "the table {TABLE} on {} was dropped, perhaps by a restore: wait, and casflake makes it again if nothing else does",
            self.name
        );
        Ok(())
    }

    fn explain(&self, outcome: Outcome) -> Result<Answer> {
        const OUT_OF_RANGE: &str = "22003";
        const NOT_IN_ENCODING: &str = "22P05";
        let (is_past_the_end, is_foreign) =
            (has_code(&outcome, OUT_OF_RANGE), has_code(&outcome, NOT_IN_ENCODING));
        outcome.map_err(|cause| match cause {
            cause if is_past_the_end => past_the_end(&self.name, "its column").caused_by(cause),
            cause if is_foreign => error!(
                Config,
                "the encoding of {} cannot hold that name ({cause}): choose another", self.name
            )
            .caused_by(cause),
            cause if link::is_refusal(&cause) => refused(&self.name, cause),
            cause => unavailable(&self.name, cause),
        })
    }

    /// The first row of a query that needs no transaction.
    fn ask(&self, query: &str) -> Result<Vec<String>> {
        Ok(self.ask_all(query)?.into_iter().next().unwrap_or_default())
    }

    fn ask_all(&self, query: &str) -> Result<Vec<Vec<String>>> {
        Ok(self.explain(self.link.run(&[D::BEGIN_READ, query, ";", D::END].concat(), true)?)?.rows)
    }

    /// Statements for the records under `keys`, and for the server's row with the identity of `subject`.
    /// In that order, the table is locked against being made or replaced before its identity is read.
    /// The server's role is asked each time, since it can change under a connection, or behind a pooler.
    fn select(&self, table: &str, subject: &str, keys: &[impl AsRef<str>]) -> String {
        let keys: Vec<_> = keys.iter().map(|key| D::literal(key.as_ref())).collect();
        format!(
            "SELECT name, value, token, note, format FROM {table} WHERE name IN ({}); SELECT '{SERVER_ROW}', {}, 0, {}, {FORMAT};{}{}",
            if keys.is_empty() { "NULL".into() } else { keys.join(",") },
            D::CLOCK,
            D::identity(subject),
            D::IF_REPLICA,
            if self.has_no_rival.load(Relaxed) { "" } else { D::RIVAL_TABLES }
        )
    }

    /// The records by name, and the rows of other widths.
    fn records(&self, answer: Answer) -> Result<(Records, Vec<Vec<String>>)> {
        let (mut records, mut others) = (HashMap::new(), Vec::new());
        for row in answer.rows {
            let [name, value, token, note, format] = match <[String; 5]>::try_from(row) {
                Ok(record) => record,
                Err(other) => {
                    others.push(other);
                    continue;
                }
            };
            let (Ok(value), Ok(token), FORMAT) = (value.parse(), token.parse(), format.as_str())
            else {
                return Err(unreadable(
                    &self.name,
                    &format!("{} = {value} in format {format}", name.trim()),
                ));
            };
            let is_new = records.insert(name, Record { value, token, note }).is_none();
            ensure!(
                is_new,
                StoreDamaged,
                "{} has two rows of one name: give its table a unique key",
                self.name
            );
        }
        Ok((records, others))
    }

    /// `subject` is the table whose identity was read.
    fn rows(&self, answer: Answer, subject: &str) -> Result<Rows> {
        let (mut records, others) = self.records(answer)?;
        if let Some([_, schemas]) = others.iter().map(Vec::as_slice).find(|row| row.len() == 2) {
            return Err(error!(
                Config,
                "{} has a table {TABLE} in each of the schemas {schemas}, and their IDs can collide: drop all but one, or if they are meant to be apart, add ?options=-csearch_path%3DSCHEMA to the URL",
                self.name
            ));
        }
        self.has_no_rival.store(true, Relaxed);
        let server = records.remove(SERVER_ROW).filter(|server| !server.note.is_empty());
        let Record { value: unix_ms, note: identity, .. } = server.ok_or_else(|| {
            error!(StoreUnavailable, "{} did not say when it started: let this user read the status variable Uptime, and keep each connection on one server", self.name)
        })?;
        if !records.is_empty() {
            self.absence.note_records();
        }
        if subject == TABLE {
            *lock(&self.last_identity) = Some((identity.clone(), Instant::now()));
        }
        if let Some(flaw) = D::flaw(&identity) {
            return Err(error!(Config, "the table {subject} on {} {flaw}", self.name));
        }
        Ok(Rows { unix_ms, identity, records, others })
    }

    fn snapshot(&self, keys: &[String], missing: Missing) -> Result<Snapshot> {
        let select = |table: &str| self.select(table, table, keys);
        let Some(answer) = self.run(D::BEGIN_READ, select, true, missing)? else {
            let clock = self.ask(&format!("{}SELECT {}", D::IF_REPLICA, D::CLOCK))?.concat();
            return Ok(Snapshot {
                records: vec![None; keys.len()],
                unix_ms: clock.parse().ok(),
                identity: String::new(),
            });
        };
        let Rows { unix_ms, identity, records, .. } = self.rows(answer, TABLE)?;
        Ok(Snapshot {
            records: keys.iter().map(|key| records.get(key).cloned()).collect(),
            unix_ms: Some(unix_ms),
            identity,
        })
    }

    /// An addition between two heartbeats, which read the whole identity. A table that was restored since
    /// the last one shows by its heartbeat. `None` means that the long way is needed.
    fn quick_add(&self, key: &str, amount: u64, guard_key: &str) -> Result<Option<Added>> {
        const LIFE: Duration = Duration::from_millis(1500);
        let last =
            lock(&self.last_identity).clone().filter(|last| amount > 0 && last.1.elapsed() < LIFE);
        let Some((last_identity, _)) = last else { return Ok(None) };
        let outcome = self.link.run_script(&D::quick_add(&self.table(), key, amount, guard_key))?;
        if has_code(&outcome, D::NO_SUCH_TABLE) {
            return Ok(None);
        }
        let mut answer = self.explain(outcome)?;
        let joined = answer.rows.iter_mut().find(|row| row.len() == 7).map(|row| row.split_off(5));
        answer.rows.retain(|row| row.first().is_some_and(|first| !first.is_empty()));
        answer.rows.extend(joined);
        let (mut records, others) = self.records(answer)?;
        Ok(others.into_iter().find_map(|row| {
            let [total, identity] = <[String; 2]>::try_from(row).ok()?;
            let identity = if identity.ends_with('/') && last_identity.starts_with(&identity) {
                last_identity.clone()
            } else {
                identity
            };
            Some(Added { total: total.parse().ok()?, guard: records.remove(guard_key), identity })
        }))
    }

    /// The table whose identity matters to a sequence.
    fn subject(&self, table: Option<Table>) -> String {
        table.map_or_else(|| self.table(), |table| tables::shape(table).table.into())
    }
}

impl Rows {
    fn added(mut self, total: u64, guard_key: &str) -> Added {
        Added { total, guard: self.records.remove(guard_key), identity: self.identity }
    }
}

impl<D: Dialect> Store for SqlStore<D> {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn read(&self, keys: &[String]) -> Result<Snapshot> {
        let snapshot = self.snapshot(keys, Missing::Create)?;
        // A reader that finds nothing goes on to write.
        if !keys.is_empty() {
            self.wait_for_restore()?;
        }
        Ok(snapshot)
    }

    fn peek(&self, keys: &[String]) -> Result<Snapshot> {
        self.snapshot(keys, Missing::Leave)
    }

    fn stop_waiting_for_restore(&self) {
        self.absence.stop_waiting();
    }

    fn swap(&self, swaps: &[Swap]) -> Result<bool> {
        let statement = |table: &str, Swap { key, expected_token, record: Record { value, token, note } }: &Swap| {
            let (key, note, (insert, unless_taken)) = (D::literal(key), D::literal(note), D::INSERT);
            match expected_token {
                None => format!("{insert} {table} (name, value, token, note) VALUES ({key}, {value}, {token}, {note}) {unless_taken};"),
                Some(old) => format!("UPDATE {table} SET value = {value}, token = {token}, note = {note} WHERE name = {key} AND token = {old};"),
            }
        };
        let statements = |table: &str| swaps.iter().map(|swap| statement(table, swap)).collect();
        Ok(self
            .run(D::BEGIN_WRITE, statements, false, Missing::Create)?
            .is_some_and(|answer| answer.written == swaps.len() as u64))
    }

    fn add(&self, key: &str, amount: u64, guard_key: &str) -> Result<Option<Added>> {
        if let Some(added) = self.quick_add(key, amount, guard_key)? {
            return Ok(Some(added));
        }
        let statements = |table: &str| {
            let update = (amount > 0).then(|| {
                format!(
                    "UPDATE {table} SET value = value + {amount} WHERE name = {};",
                    D::literal(key)
                )
            });
            update.unwrap_or_default() + &self.select(table, table, &[key, guard_key])
        };
        let begin = if amount > 0 { D::BEGIN_WRITE } else { D::BEGIN_READ };
        let Some(answer) = self.run(begin, statements, true, Missing::Leave)? else {
            return Ok(None);
        };
        let rows = self.rows(answer, TABLE)?;
        Ok(rows
            .records
            .get(key)
            .map(|record| record.value)
            .map(|total| rows.added(total, guard_key)))
    }

    fn raise(&self, key: &str, at_least: u64) -> Result<()> {
        let update = |table: &str| {
            format!(
                "UPDATE {table} SET value = GREATEST(value, {at_least}) WHERE name = {};",
                D::literal(key)
            )
        };
        self.run(D::BEGIN_WRITE, update, true, Missing::Leave).map(drop)
    }

    fn keys(&self, prefix: &str) -> Result<Vec<String>> {
        let select = |table: &str| {
            format!("SELECT name FROM {table} WHERE POSITION({} IN name) = 1;", D::literal(prefix))
        };
        Ok(self.run(D::BEGIN_READ, select, true, Missing::Leave)?.unwrap_or_default().rows.concat())
    }

    fn lineage(&self, table: Option<Table>) -> Result<Lineage> {
        table.map_or(Ok(()), |table| self.check_column(table))?;
        D::lineage(&self.subject(table), &|query| self.ask(query))
    }

    fn tables(&self) -> Option<&dyn Tables> {
        Some(self)
    }

    fn format_1_identity(&self, table: Option<Table>) -> Result<Option<String>> {
        match self.ask(&format!("SELECT {}", D::format_1_identity(&self.subject(table)))) {
            // Format 1 cannot have run on a server that refuses this, so its records came from another.
            Err(error) if error.retry_after().is_none() => Ok(None),
            outcome => outcome.map(|row| Some(row.concat())),
        }
    }
}
