//! The generator that callers hold.

mod block;
mod builder;
mod config;
mod global;
mod local;
mod open;
mod status;
mod unguarded;
mod upkeep;

pub use block::{Block, BlockIter};
pub use builder::Builder;
pub use config::Config;
pub use global::{Installed, global};
pub use local::Local;
pub use status::Status;

use crate::{
    Id, Layout, Result,
    background::Background,
    driver::Driver,
    error::error,
    fork::ForkGuard,
    issuer::{Issuer, IssuerRef},
    offload::offload,
    run::IdRun,
    stash::ThreadKey,
};
use std::{fmt, sync::Arc};

/// Makes unique, increasing IDs. Clones share their state, so open one and clone it or lend it.
///
/// ```
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("ids.state");
/// let ids = casflake::Generator::builder().worker(7).open(path)?;
/// let (first, second) = (ids.next_id()?, ids.next_id()?);
/// assert!(first < second);
/// assert_eq!(ids.layout().decode(first).worker(), 7);
/// # Ok::<(), casflake::Error>(())
/// ```
///
/// IDs stay unique across restarts and clock faults as long as the store keeps its data. If it loses
/// some, they can repeat when the clock is also behind the lost IDs, or when a server shows no sign
/// of the loss. The manual's page on failover lists those cases.
///
/// # Terms
///
/// - A **tick** is the unit of an ID's timestamp: 1 ms in the default [`Layout`].
/// - A **worker** is the number in each ID that keeps generators apart.
/// - A **store** is the local state file or the database server that records who holds each worker.
///   A state file protects one host only: give each host different workers.
/// - A **grant** is a lease on a worker: the span of timestamps that the generator has reserved in
///   the store. A background thread renews it, so calls do no I/O.
#[derive(Clone)]
pub struct Generator {
    issuer: IssuerRef,
    per_thread: Option<ThreadKey>,
    threads: Arc<Threads>,
}

/// The threads, which hold the issuer but not this, so that it drops with the last clone.
struct Threads {
    issuer: Arc<Issuer>,
    fork_guard: ForkGuard,
    keeper: Option<Driver>,
    coarse: Option<Background>,
}

impl Generator {
    /// Starts on the settings of a generator.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// Opens a generator with the settings in the `CASFLAKE_*` variables, which [`Config`] lists.
    ///
    /// # Errors
    ///
    /// As [`Config::from_env`] and [`Config::open`].
    pub fn from_env() -> Result<Generator> {
        Config::from_env()?.open()
    }

    /// Like [`from_env`](Self::from_env), without blocking the executor.
    ///
    /// # Errors
    ///
    /// As [`from_env`](Self::from_env).
    pub async fn from_env_async() -> Result<Generator> {
        Config::from_env()?.open_async().await
    }

    /// A generator for tests: it does no I/O, never waits, and gives the same IDs on every run.
    ///
    /// Two of them give the same IDs as each other, so never store these beside real ones.
    pub fn for_tests() -> Generator {
        open::for_tests()
    }

    /// The next ID.
    ///
    /// It blocks if a burst has taken the IDs [`max_lead`](Builder::max_lead) ahead of the clock,
    /// or if the [grant](crate::Generator#terms) has run out. Callers that wait for the clock are
    /// served in the order that they came.
    ///
    /// # Errors
    ///
    /// After waiting for [`max_wait`](Builder::max_wait), with the generator still open:
    ///
    /// - Why the grant could not be renewed, if that is known: a
    ///   [store error](crate::Error#store-errors),
    ///   [`NoFreeWorker`](crate::ErrorKind::NoFreeWorker),
    ///   [`ClockAhead`](crate::ErrorKind::ClockAhead) or
    ///   [`ClockBehind`](crate::ErrorKind::ClockBehind).
    /// - [`TimedOut`](crate::ErrorKind::TimedOut) otherwise.
    ///
    /// At once, and from then on:
    ///
    /// - [`Closed`](crate::ErrorKind::Closed) after [`close`](Self::close).
    /// - [`Forked`](crate::ErrorKind::Forked) in a forked child, or after
    ///   [`after_restore`](crate::after_restore).
    /// - [`Exhausted`](crate::ErrorKind::Exhausted) at the end of the layout's time field.
    /// - [`WritesLost`](crate::ErrorKind::WritesLost) if the state file was deleted or replaced
    ///   while in use.
    /// - [`LayoutMismatch`](crate::ErrorKind::LayoutMismatch) if the store has come to record
    ///   another layout.
    #[inline(always)]
    pub fn next_id(&self) -> Result<Id> {
        match self.per_thread {
            None => self.issuer.next_id(),
            Some(key) => key.next(&*self.issuer).map(Id::from),
        }
    }

    /// The next ID, with no waiting.
    ///
    /// # Errors
    ///
    /// As [`next_id`](Self::next_id), but at once, and with
    /// [`WouldBlock`](crate::ErrorKind::WouldBlock) in place of `TimedOut`.
    /// [`retry_after`](crate::Error::retry_after) says when to try again.
    #[inline]
    pub fn try_next_id(&self) -> Result<Id> {
        self.stashed()
            .map_or_else(|| self.issuer.try_take(1).map(|run| self.issuer.first_id(run)), Ok)
    }

    /// The next ID. It yields to the executor, any executor, while it waits.
    ///
    /// # Errors
    ///
    /// As [`next_id`](Self::next_id), and [`System`](crate::ErrorKind::System) if it must wait and
    /// cannot start its timer thread.
    #[inline]
    pub async fn next_id_async(&self) -> Result<Id> {
        if let Some(id) = self.stashed() {
            return Ok(id);
        }
        let run = self.issuer.take_async(1).await?;
        self.forget_stash();
        Ok(self.issuer.first_id(run))
    }

    #[inline(always)]
    fn stashed(&self) -> Option<Id> {
        self.per_thread?.next_now(&*self.issuer).map(Id::from)
    }

    /// Keeps this thread's IDs in order, around a call that passes its run by.
    #[inline]
    fn forget_stash(&self) {
        self.per_thread.map(ThreadKey::forget);
    }

    /// A handle for one thread, which takes IDs in batches so that busy threads do not slow each
    /// other.
    pub fn local(&self) -> Local {
        Local::new(self.clone())
    }

    /// Fills the buffer with increasing IDs. [`max_wait`](Builder::max_wait) limits each wait, not
    /// the whole call.
    ///
    /// # Errors
    ///
    /// As [`next_id`](Self::next_id). After an error, use none of the buffer.
    #[inline]
    pub fn fill(&self, buffer: &mut [Id]) -> Result<()> {
        self.forget_stash();
        IdRun::fill(buffer, |want| self.issuer.take(want).map(|run| self.issuer.ids(run)))
    }

    /// Takes `count` increasing IDs now, to be walked later or in parallel.
    ///
    /// # Errors
    ///
    /// [`Input`](crate::ErrorKind::Input) if `count` is more than this generator can issue in a
    /// minute, or more than 2^32. Otherwise as [`next_id`](Self::next_id).
    pub fn next_block(&self, count: usize) -> Result<Block> {
        self.forget_stash();
        Block::take(&self.issuer, count)
    }

    /// Like [`fill`](Self::fill), but it yields to the executor while it waits.
    ///
    /// # Errors
    ///
    /// As [`next_id_async`](Self::next_id_async). After an error, use none of the buffer.
    pub async fn fill_async(&self, mut buffer: &mut [Id]) -> Result<()> {
        while !buffer.is_empty() {
            buffer =
                self.issuer.ids(self.issuer.take_async(buffer.len() as u64).await?).write(buffer);
        }
        self.forget_stash();
        Ok(())
    }

    /// The layout of this generator's IDs.
    #[inline]
    pub fn layout(&self) -> Layout {
        *self.issuer.layout()
    }

    #[cfg(test)]
    pub(crate) fn issuer(&self) -> &Issuer {
        &self.issuer
    }

    /// How the generator is doing, with no I/O.
    pub fn status(&self) -> Status {
        Status::of(&self.issuer)
    }

    /// Stops this generator and its clones, and frees its worker at once for another process.
    ///
    /// It blocks for two round trips to the store, and gives up after 2 s, or more if the store is
    /// far away. Dropping the last clone does the same. Without either, the worker is free when its
    /// [grant](crate::Generator#terms) ends.
    ///
    /// # Errors
    ///
    /// - A [store error](crate::Error#store-errors) if the store did not take the worker back in
    ///   time. The generator is closed all the same.
    /// - [`Forked`](crate::ErrorKind::Forked) in a forked child, which leaves the parent's worker
    ///   alone.
    pub fn close(&self) -> Result<()> {
        self.threads.close()
    }

    /// Like [`close`](Self::close), without blocking the executor.
    ///
    /// # Errors
    ///
    /// As [`close`](Self::close).
    pub async fn close_async(&self) -> Result<()> {
        self.threads.fork_guard.check()?;
        let threads = self.threads.clone();
        offload(move || threads.close()).await
    }
}

impl Threads {
    fn close(&self) -> Result<()> {
        self.fork_guard.check()?;
        self.issuer.end(error!(Closed, "the generator is closed: open another"));
        self.coarse.iter().for_each(Background::stop);
        self.keeper.as_ref().map_or(Some(Ok(())), Driver::close).unwrap_or_else(|| {
            Err(error!(
                StoreUnavailable,
                "the store did not take the worker back in time: nothing is lost, and it frees itself when its grant ends"
            )
            .lasting())
        })
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        if self.issuer.is_open() {
            let _ = self.close();
        }
    }
}

impl fmt::Debug for Generator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Generator")
            .field("layout", self.issuer.layout())
            .field("worker", &self.issuer.worker())
            .finish()
    }
}
