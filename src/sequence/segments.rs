use super::{
    SequenceBuilder, Source,
    supply::{Steps, Supply},
};
use crate::{
    Id, Result,
    driver::Driver,
    run::IdRun,
    stash::{Freshness, OwnedStash, Supplier, ThreadKey},
    store::IntoStore,
    wait::Retry,
};
use std::{fmt, sync::Arc};

/// Keeps one call from drawing so many tickets that their counter could wrap.
const LONGEST_RUN: u64 = 1 << 20;

/// Small, dense numbers from a *sequence*, a named counter in a store, taken in ranges. They carry
/// no time.
///
/// They increase across one `Segments` and its clones, and are unique across all that share the
/// store. The next range is fetched in the background, and ranges grow until one lasts a minute.
/// What a process does not use is skipped. See also what happens [if the store loses
/// writes](SequenceBuilder#lost-writes).
///
/// ```
/// # let folder = tempfile::tempdir().unwrap();
/// # let store = &folder.path().join("ids.state");
/// use casflake::Segments;
///
/// // Once, when the sequence is new. The rate lets it go on by itself after a failover.
/// Segments::builder().max_rate(10_000).init(store, "orders")?;
/// let orders = Segments::open(store, "orders")?;
/// assert_eq!(u64::from(orders.next_id()?), 1);
/// # Ok::<(), casflake::Error>(())
/// ```
#[derive(Clone)]
pub struct Segments {
    supply: Arc<Supply>,
    per_thread: Option<ThreadKey>,
    _refiller: Arc<Driver>,
}

impl Segments {
    /// Opens a sequence that exists, with the default settings.
    ///
    /// # Errors
    ///
    /// As [`SequenceBuilder::open`].
    pub fn open(store: impl IntoStore, name: &str) -> Result<Segments> {
        Segments::builder().open(store, name)
    }

    /// Like [`open`](Self::open), without blocking the executor.
    ///
    /// # Errors
    ///
    /// As [`SequenceBuilder::open`].
    pub async fn open_async(store: impl IntoStore, name: &str) -> Result<Segments> {
        Segments::builder().open_async(store, name).await
    }

    /// A sequence for tests, in memory: each gives 1, 2, 3 and so on.
    ///
    /// # Panics
    ///
    /// If the operating system refuses a thread or random bytes.
    pub fn for_tests() -> Segments {
        Segments::builder().for_tests()
    }

    /// The settings of a sequence, and the calls that create and resume one.
    pub fn builder() -> SequenceBuilder<Segments> {
        SequenceBuilder::new(Segments::start)
    }

    fn start(source: Source, steps: Steps) -> Result<Segments> {
        let supply = Arc::new(Supply::new(source, steps));
        supply.fill_first()?;
        let refiller = Driver::start("segments", supply.health.clone(), supply.clone())?;
        Ok(Segments {
            supply,
            per_thread: steps.per_thread.then(ThreadKey::new),
            _refiller: Arc::new(refiller),
        })
    }

    /// The next number. If the ranges in hand are used up, it waits for at most
    /// [`max_wait`](SequenceBuilder::max_wait).
    ///
    /// # Errors
    ///
    /// [`Forked`](crate::ErrorKind::Forked) in a forked child, or after
    /// [`after_restore`](crate::after_restore). The others come only once the ranges in hand are
    /// used up:
    ///
    /// - [`TimedOut`](crate::ErrorKind::TimedOut) if the store is slow, or
    ///   [`max_rate`](SequenceBuilder::max_rate) allows no more yet.
    /// - [`WritesLost`](crate::ErrorKind::WritesLost) if the sequence has
    ///   [stopped](SequenceBuilder#lost-writes).
    /// - [`UnknownSequence`](crate::ErrorKind::UnknownSequence) if the store no longer has it.
    /// - [`Exhausted`](crate::ErrorKind::Exhausted) at 2^63 - 1, or at the limit of a table's
    ///   column.
    /// - [`Config`](crate::ErrorKind::Config) if it is now in use with another stride or offset.
    /// - A [store error](crate::Error#store-errors).
    #[inline(always)]
    pub fn next_id(&self) -> Result<Id> {
        if let Some(key) = self.per_thread {
            return key.next(&*self.supply).map(Id::from);
        }
        match self.supply.quick(1) {
            Some(run) => Ok(run.first.into()),
            None => self.supply.take_slowly(1).map(|run| run.first.into()),
        }
    }

    /// The next number, with no waiting.
    ///
    /// # Errors
    ///
    /// As [`next_id`](Self::next_id), but at once, and with
    /// [`WouldBlock`](crate::ErrorKind::WouldBlock) in place of `TimedOut`.
    /// [`retry_after`](crate::Error::retry_after) says when to try again.
    pub fn try_next_id(&self) -> Result<Id> {
        if let Some(id) = self.stashed() {
            return Ok(id);
        }
        let run = self
            .supply
            .quick(1)
            .map_or_else(|| self.supply.try_once(|| self.supply.attempt(1)), Ok)?;
        Ok(run.first.into())
    }

    /// Like [`next_id`](Self::next_id), but it yields to the executor while it waits.
    ///
    /// # Errors
    ///
    /// As [`next_id`](Self::next_id).
    pub async fn next_id_async(&self) -> Result<Id> {
        match self.stashed() {
            Some(id) => Ok(id),
            None => Ok(self.take_async(1).await?.first.into()),
        }
    }

    #[inline(always)]
    fn stashed(&self) -> Option<Id> {
        self.per_thread?.next_now(&*self.supply).map(Id::from)
    }

    /// Fills the buffer with increasing numbers.
    ///
    /// # Errors
    ///
    /// As [`next_id`](Self::next_id). After an error, use none of the buffer.
    pub fn fill(&self, buffer: &mut [Id]) -> Result<()> {
        self.per_thread.map(ThreadKey::forget);
        IdRun::fill(buffer, |want| self.supply.take(want.min(LONGEST_RUN)))
    }

    /// Like [`fill`](Self::fill), but it yields to the executor while it waits.
    ///
    /// # Errors
    ///
    /// As [`fill`](Self::fill).
    pub async fn fill_async(&self, mut buffer: &mut [Id]) -> Result<()> {
        while !buffer.is_empty() {
            buffer = self.take_async((buffer.len() as u64).min(LONGEST_RUN)).await?.write(buffer);
        }
        Ok(())
    }

    /// How the sequence is doing, with no I/O.
    pub fn status(&self) -> crate::SequenceStatus {
        self.supply.status()
    }

    /// A handle for one thread, which takes numbers in batches so that busy threads do not slow
    /// each other.
    pub fn local(&self) -> LocalSegments {
        LocalSegments { stash: OwnedStash::default(), segments: self.clone() }
    }

    async fn take_async(&self, want: u64) -> Result<IdRun> {
        let run = match self.supply.quick(want) {
            Some(run) => run,
            None => self.supply.suspend(|| self.supply.attempt(want)).await?,
        };
        // This thread's run holds lower numbers.
        self.per_thread.map(ThreadKey::forget);
        Ok(run)
    }
}

impl Supplier for Supply {
    fn take_run(&self, want: u64) -> Result<(IdRun, u64)> {
        self.take(want).map(|run| (run, 0))
    }

    fn take_run_now(&self, want: u64) -> Option<(IdRun, u64)> {
        self.quick(want).map(|run| (run, 0))
    }

    #[inline(always)]
    fn freshness(&self, _: u64) -> Freshness {
        if self.same_process() { Freshness::UntilPulse } else { Freshness::Stale }
    }
}

impl fmt::Debug for Segments {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Segments").finish_non_exhaustive()
    }
}

/// One thread's handle on [`Segments`]. Its numbers increase, but not in step with other handles'.
#[derive(Debug)]
pub struct LocalSegments {
    stash: OwnedStash,
    segments: Segments,
}

impl LocalSegments {
    /// The next number. It waits as [`Segments::next_id`] does.
    ///
    /// # Errors
    ///
    /// As [`Segments::next_id`].
    #[inline(always)]
    pub fn next_id(&mut self) -> Result<Id> {
        self.stash.next(&*self.segments.supply).map(Id::from)
    }
}
