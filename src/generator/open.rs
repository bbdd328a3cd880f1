//! From settings to a running generator.

use super::{Builder, Generator, Threads, unguarded, upkeep::Upkeep};
use crate::{
    Layout, ManualClock, Result,
    clock::Timeline,
    driver::{self, Driver},
    error::ensure,
    fork::{self, ForkGuard},
    grant::{Keeper, Watch},
    issuer::{GrantWriter, Issuer, IssuerRef, Parts, used_up},
    layout::{Spread, timestamp},
    offload::offload,
    stash::ThreadKey,
    store::{self, IntoStore},
    word::{Shape, Word},
};
use std::sync::Arc;

impl Builder {
    /// Opens a generator on a store: the path of a state file, a URL, a sqlx pool or a custom
    /// store.
    ///
    /// It returns once it holds a worker. If the allowed workers' last holders crashed, or the
    /// store may have lost writes, that takes up to [`max_grant`](Self::max_grant), and longer if a
    /// clock was set back. It is safe inside an async runtime, but blocks its thread.
    ///
    /// A state file has no clock to check this host's against, so a clock that is ahead at the
    /// start is believed. Give the file an absolute path: a relative one names another file in each
    /// working directory, and only 64-bit Linux detects two such files in use with one worker.
    ///
    /// # Errors
    ///
    /// - [`Config`](crate::ErrorKind::Config) if a setting is out of range or does not fit the
    ///   layout, a state file is given no worker, or every allowed worker is set aside for
    ///   backfill.
    /// - [`Layout`](crate::ErrorKind::Layout) if the epoch is in the future, or the sequence field
    ///   is above the time field.
    /// - [`Exhausted`](crate::ErrorKind::Exhausted) if the layout's time field has run out.
    /// - [`LayoutMismatch`](crate::ErrorKind::LayoutMismatch) if the store's namespace is in use
    ///   with another layout.
    /// - [`NoFreeWorker`](crate::ErrorKind::NoFreeWorker) if every allowed worker stays in use.
    /// - [`ClockBehind`](crate::ErrorKind::ClockBehind) if the IDs already issued, or
    ///   [`above`](Self::above), are too far ahead of the clock: see
    ///   [`max_rollback`](Self::max_rollback).
    /// - [`ClockAhead`](crate::ErrorKind::ClockAhead) or
    ///   [`ClockBehind`](crate::ErrorKind::ClockBehind) if this host's clock and the server's
    ///   differ by more than 60 s, or by more than `max_grant` if that is longer.
    /// - A [store error](crate::Error#store-errors).
    pub fn open(self, store: impl IntoStore) -> Result<Generator> {
        let mut keeper = self.keeper(store.into_store()?, fork::seed()?)?;
        let (issuer, mut watch) = (keeper.issuer().clone(), Watch::default());
        driver::persist(issuer.timeline().clock(), || keeper.claim(Some(&mut watch)))?;
        issuer.timeline().clock().sleep(keeper.settling_time());
        let driver = Driver::start("keeper", issuer.health().clone(), Upkeep::new(keeper))?;
        self.finish(issuer, Some(driver))
    }

    /// Like [`open`](Self::open), without blocking the executor.
    ///
    /// # Errors
    ///
    /// As [`open`](Self::open).
    pub async fn open_async(self, store: impl IntoStore) -> Result<Generator> {
        let store = store.into_store()?;
        offload(move || self.open(store)).await
    }

    /// Opens a generator with no store. IDs can repeat unless you ensure that no other process has
    /// this worker, and that no run starts with the clock behind the IDs of an earlier one.
    ///
    /// It follows any forward step of the clock, however large. If the clock is then set back, IDs
    /// keep increasing, so their timestamps stay ahead of it, and a restart loses that protection.
    ///
    /// It waits for the next tick before it returns, and ignores [`max_lead`](Self::max_lead).
    /// Unguarded generators in one process with the same layout and worker share their state, so
    /// they do not collide.
    ///
    /// # Errors
    ///
    /// - [`Config`](crate::ErrorKind::Config) if a setting is out of range, or the settings do not
    ///   name one worker; if the workers partly overlap those of an earlier unguarded generator in
    ///   this process; or if they were in use before a fork or restore, and the original process
    ///   may still run.
    /// - [`Layout`](crate::ErrorKind::Layout) and [`Exhausted`](crate::ErrorKind::Exhausted) as for
    ///   [`open`](Self::open).
    /// - [`ClockBehind`](crate::ErrorKind::ClockBehind) if [`above`](Self::above) is ahead of the
    ///   clock.
    /// - [`System`](crate::ErrorKind::System) if the operating system refuses a thread or random
    ///   bytes.
    pub fn unguarded(self) -> Result<Generator> {
        let worker = self.fixed_worker("an unguarded generator")?;
        let not_before_ms = self.not_before_ms()?;
        let (shape, spread) = self.shape(0, fork::seed()?)?;
        let timeline = self.timeline()?;
        let word = unguarded::word(
            &self.layout,
            worker..worker + self.worker_count,
            shape,
            &timeline,
            not_before_ms,
        )?;
        let (layout, max_wait) = (self.layout, self.wait_limit());
        self.finish(
            Arc::new(Issuer::new(Parts { layout, word, spread, timeline, max_wait, worker })),
            None,
        )
    }

    /// A keeper that has yet to claim a worker for its issuer.
    pub(crate) fn keeper(&self, store: store::Shared, seed: u64) -> Result<Keeper> {
        let terms = self.terms(&*store)?;
        let (shape, spread) = self.shape(terms.lead_ms, seed)?;
        let writer = GrantWriter::new(Parts {
            layout: self.layout,
            word: Arc::new(Word::new(shape)),
            spread,
            timeline: self.timeline()?,
            max_wait: self.wait_limit(),
            worker: 0,
        });
        Ok(Keeper::new(writer, store, terms, seed))
    }

    fn shape(&self, lead_ms: u64, salt: u64) -> Result<(Shape, Spread)> {
        let (mut shape, spread) =
            Spread::new(&self.layout, self.worker_count, lead_ms / self.layout.ticks.tick_ms)?;
        if self.coarse {
            // A call costs half as much, so handing the cache line over weighs twice as much.
            shape.pauses *= 2;
        }
        Ok((Shape { salt, ..shape }, spread))
    }

    pub(crate) fn timeline(&self) -> Result<Timeline> {
        let layout = &self.layout;
        let timeline =
            Timeline::new(layout.ticks, self.clock.clone().map(|clock| clock.0), self.coarse);
        let now_ms = timeline.read(0).now_ms();
        ensure!(
            now_ms >= layout.epoch_unix_ms(),
            Layout,
            "the epoch of {layout} is in the future, since the clock shows {}: use an earlier epoch, or set the clock",
            timestamp(now_ms)
        );
        if now_ms >= layout.end_unix_ms() {
            return Err(used_up(layout));
        }
        Ok(timeline)
    }

    fn finish(&self, issuer: Arc<Issuer>, keeper: Option<Driver>) -> Result<Generator> {
        let mut threads = Threads::new(&issuer, keeper);
        threads.coarse = self.coarse.then(|| Issuer::coarsen(issuer.clone())).transpose()?;
        if issuer.timeline().interpolates() {
            let weak = Arc::downgrade(&issuer);
            Issuer::watch(move || weak.upgrade());
        }
        Ok(Generator {
            issuer: IssuerRef::new(issuer),
            per_thread: self.per_thread.then(ThreadKey::new),
            threads: Arc::new(threads),
        })
    }
}

impl Threads {
    fn new(issuer: &Arc<Issuer>, keeper: Option<Driver>) -> Threads {
        Threads { issuer: issuer.clone(), fork_guard: ForkGuard::new(), keeper, coarse: None }
    }
}

/// Worker 0, on a clock that stands at the start of 2025, with a lead that never runs out.
pub(super) fn for_tests() -> Generator {
    let clock = Arc::new(ManualClock::at_unix_ms(1_735_689_600_000));
    let issuer = Arc::new(Issuer::standalone(Layout::DEFAULT, 1 << 62, Some(clock), 0));
    Generator {
        threads: Arc::new(Threads::new(&issuer, None)),
        issuer: IssuerRef::new(issuer),
        per_thread: None,
    }
}
