//! Carries SQL from a blocking caller to sqlx, inside or outside tokio, on connections of its own.
//!
//! sqlx's pool is not used, since it reports a refused connection only as a timeout, spends a round
//! trip on each release, and forgets a connection that the server is still stuck on.

use super::Dialect;
use crate::{
    Result,
    fork::{self, PerProcess},
    store::connections::{Connections, Failure, HOST_TIMEOUT, TIMEOUT},
    sync::lock,
};
use sqlx::{ConnectOptions, Connection, Database};
use std::{
    io,
    sync::{
        Mutex, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
    time::Duration,
};
use tokio::runtime::{Builder, Handle, Runtime};

pub(in crate::store) type Options<D> = <<D as Database>::Connection as Connection>::Options;
pub(super) type Outcome<T = Answer> = Result<T, sqlx::Error>;

/// The limit on ending what a timeout left behind.
const CLEAN_UP_TIMEOUT: Duration = Duration::from_secs(2);
/// What [`Dialect::IF_REPLICA`] answers. No key is like it.
pub(super) const REPLICA_ROW: &str = "\treplica";

#[derive(Default)]
pub(in crate::store) struct Answer {
    pub rows: Vec<Vec<String>>,
    /// The rows that statements other than queries matched.
    pub written: u64,
}

/// Statements, and another form of them for a connection that keeps its state.
pub(in crate::store) struct Script {
    pub text: String,
    /// What to run once on each connection, and what to run in place of the text.
    pub prepared: Option<(String, String)>,
}

pub(super) struct Link<D: Dialect> {
    /// One for each host. Asked at each connect, since an application may change its pool's password.
    options: Box<dyn Fn() -> Vec<Options<D>> + Send + Sync>,
    connections: Connections<Session<D>>,
    /// The tags of exchanges that timed out, on which the server may still be waiting.
    abandoned: Mutex<Vec<String>>,
    /// A pooler such as PgBouncer moves this client between the server's connections.
    is_pooled: AtomicBool,
}

struct Session<D: Dialect> {
    connection: D::Connection,
    /// A comment in each exchange, by which the server's side can be found.
    tag: String,
    is_set_up: bool,
    prepared: String,
}

/// One runtime for the process. It has no thread: whoever waits for an answer drives it.
fn runtime() -> io::Result<&'static Runtime> {
    static RUNTIME: PerProcess<OnceLock<Runtime>> = PerProcess::new();
    let slot = RUNTIME.get_or_init(OnceLock::new);
    match slot.get() {
        Some(runtime) => Ok(runtime),
        None => Builder::new_current_thread()
            .enable_all()
            .build()
            .map(|runtime| slot.get_or_init(|| runtime)),
    }
}

async fn in_time<T>(limit: Duration, work: impl Future<Output = Outcome<T>>) -> Outcome<T> {
    let late = |_| {
        Err(io::Error::new(io::ErrorKind::TimedOut, format!("no answer within {limit:?}")).into())
    };
    tokio::time::timeout(limit, work).await.unwrap_or_else(late)
}

fn finish<T>(limit: Duration, work: impl Future<Output = Outcome<T>>) -> Outcome<T> {
    runtime()?.block_on(in_time(limit, work))
}

impl<D: Dialect> Link<D> {
    pub fn new(options: impl Fn() -> Vec<Options<D>> + Send + Sync + 'static) -> Self {
        Link {
            options: Box::new(options),
            connections: Connections::new(),
            abandoned: Mutex::default(),
            is_pooled: AtomicBool::new(false),
        }
    }

    /// The outer error is for an exchange that never began.
    pub fn run(&self, sql: &str, may_repeat: bool) -> Result<Outcome> {
        self.run_after("", sql, may_repeat)
    }

    /// Runs the prepared form until that proves not to last, and the text from then on.
    pub fn run_script(&self, script: &Script) -> Result<Outcome> {
        const MISSING_OR_MADE_TWICE: [&str; 2] = ["26000", "42P05"];
        if let Some((prepare, execute)) =
            script.prepared.as_ref().filter(|_| !self.is_pooled.load(Relaxed))
        {
            let outcome = self.run_after(prepare, execute, true)?;
            if !MISSING_OR_MADE_TWICE.iter().any(|code| has_code(&outcome, code)) {
                return Ok(outcome);
            }
            self.is_pooled.store(true, Relaxed);
        }
        self.run(&script.text, true)
    }

    fn run_after(&self, prepare: &str, sql: &str, may_repeat: bool) -> Result<Outcome> {
        let work = || {
            self.connections.with(may_repeat, |idle| {
                self.exchange(idle, prepare, sql)
                    .map_err(|cause| Failure { was_stale: is_hang_up(&cause), cause })
            })
        };
        if Handle::try_current().is_err() {
            return work();
        }
        // A runtime's thread may not drive another runtime.
        thread::scope(|scope| match thread::Builder::new().spawn_scoped(scope, work) {
            Ok(thread) => thread.join().unwrap_or(Ok(Err(sqlx::Error::WorkerCrashed))),
            Err(cause) => Ok(Err(cause.into())),
        })
    }

    fn exchange(
        &self,
        idle: Option<Session<D>>,
        prepare: &str,
        sql: &str,
    ) -> Outcome<(Session<D>, Answer)> {
        let mut session = idle.map_or_else(
            || {
                finish(
                    TIMEOUT + HOST_TIMEOUT * (self.options)().len().saturating_sub(1) as u32,
                    self.connect(),
                )
            },
            Ok,
        )?;
        let set_up = if std::mem::replace(&mut session.is_set_up, true) { "" } else { D::SET_UP };
        let prepare = if session.prepared == prepare { "" } else { prepare };
        if !prepare.is_empty() {
            session.prepared = prepare.into();
        }
        let sql = D::tagged(&[set_up, prepare, sql].concat(), &session.tag);
        match finish(TIMEOUT, D::exchange(&mut session.connection, sql)) {
            Err(cause) if is_timeout(&cause) => {
                // A server that waits for a standby never notices that the socket has closed.
                lock(&self.abandoned).push(session.tag);
                drop(session.connection);
                let _ = finish(CLEAN_UP_TIMEOUT, self.connect());
                Err(cause)
            }
            // The connection is dropped too, since the address may lead to the primary by now.
            Ok(answer) if answer.rows.iter().any(|row| row == &[REPLICA_ROW]) => {
                Err(io::Error::other("it is a replica, or read-only: wait for the failover to end, or name the primary").into())
            }
            outcome => outcome.map(|answer| (session, answer)),
        }
    }

    /// Connects to the one host, or to the first of several that takes writes.
    async fn reach(&self) -> Outcome<D::Connection> {
        let hosts = (self.options)();
        let (is_one, mut failure) = (hosts.len() == 1, None);
        for options in hosts {
            let connect = async {
                let mut connection =
                    D::Connection::connect_with(&options.disable_statement_logging()).await?;
                if !is_one
                    && D::exchange(&mut connection, D::IS_WRITABLE.into()).await?.rows != [["1"]]
                {
                    return Err(io::Error::other("none of its hosts takes writes").into());
                }
                Ok(connection)
            };
            match in_time(if is_one { TIMEOUT } else { HOST_TIMEOUT }, connect).await {
                Ok(connection) => return Ok(connection),
                Err(cause) => failure = failure.filter(is_refusal).or(Some(cause)),
            }
        }
        Err(failure.unwrap_or(sqlx::Error::PoolClosed))
    }

    /// Connects, and ends on the server whatever was abandoned.
    async fn connect(&self) -> Outcome<Session<D>> {
        let mut connection = self.reach().await?;
        let tags = lock(&self.abandoned).clone();
        for tag in tags {
            for row in D::exchange(&mut connection, D::find_tagged(&tag)).await?.rows {
                if let Some(Ok(id)) = row.first().map(|id| id.parse()) {
                    // It may have ended by itself since.
                    let _ = D::exchange(&mut connection, D::end_backend(id)).await;
                }
            }
            lock(&self.abandoned).retain(|other| *other != tag);
        }
        let tag = format!("casflake-{:016x}", fork::seed().map_err(io::Error::other)?);
        Ok(Session { connection, tag, is_set_up: false, prepared: String::new() })
    }
}

pub(super) fn has_code(outcome: &Outcome, wanted: &str) -> bool {
    outcome
        .as_ref()
        .err()
        .and_then(|cause| cause.as_database_error()?.code())
        .is_some_and(|code| code == wanted)
}

fn is_timeout(cause: &sqlx::Error) -> bool {
    matches!(cause, sqlx::Error::Io(cause) if cause.kind() == io::ErrorKind::TimedOut)
}

fn is_hang_up(cause: &sqlx::Error) -> bool {
    match cause {
        sqlx::Error::Io(_) => !is_timeout(cause),
        // PostgreSQL says goodbye with an error of the class "operator intervention".
        sqlx::Error::Database(cause) => cause.code().is_some_and(|code| code.starts_with("57P")),
        _ => false,
    }
}

/// Whether only a person can cure this: a login, a right, a name, a call that is not offered, or a certificate.
pub(super) fn is_refusal(cause: &sqlx::Error) -> bool {
    match cause {
        sqlx::Error::Io(cause) => cause.kind() == io::ErrorKind::InvalidData,
        sqlx::Error::Database(cause) => {
            // PgBouncer has one code for all its errors.
            cause.message().contains("authentication failed")
                || cause.code().is_some_and(|code| {
                    ["0A", "22", "28", "3D", "42", "55000"]
                        .iter()
                        .any(|class| code.starts_with(class))
                })
        }
        _ => matches!(cause, sqlx::Error::Tls(_) | sqlx::Error::Configuration(_)),
    }
}
