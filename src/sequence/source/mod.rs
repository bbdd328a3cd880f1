//! Reserves numbers from a named sum, on whichever of its stores is up. It never sleeps.

mod checked;
mod on_store;
mod setup;

pub(crate) use on_store::{Pending, SequenceOnStore, Settings};
pub(crate) use setup::Outlook;

use crate::{
    Clock, Error, ErrorKind, Result,
    driver::{self, Progress},
    error::{ensure, error, quoted},
    run::IdRun,
    store,
    wait::{Attempt, Wait},
};
use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

/// How often each open handle checks its sequence.
pub(super) const BEAT: Duration = Duration::from_secs(1);
/// The longest that a call which needs the store waits for a rate, or for a doubt to clear.
pub(super) const LONGEST_WAIT: Duration = Duration::from_secs(10);

/// The numbers with `number % stride == offset`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Spacing {
    pub stride: u64,
    pub offset: u64,
}

impl Spacing {
    /// As a guard records it.
    fn text(self) -> String {
        format!("stride {} and offset {}", self.stride, self.offset)
    }

    fn parse(text: &str) -> Option<Spacing> {
        let (stride, offset) = text.strip_prefix("stride ")?.split_once(" and offset ")?;
        Some(Spacing { stride: stride.parse().ok()?, offset: offset.parse().ok()? })
    }
}

pub(crate) struct Source {
    settings: Arc<Settings>,
    stores: Vec<SequenceOnStore>,
    current: AtomicUsize,
}

/// How long to leave the store alone after "later".
pub(super) fn pause(wait: Wait) -> Duration {
    match wait {
        Wait::Clock(duration) => duration,
        Wait::Store => BEAT / 10,
    }
}

impl Source {
    /// The store at position `i` gets the offset `spacing.offset + i`.
    pub fn new(
        stores: Vec<store::Shared>,
        settings: Settings,
        spacing: Spacing,
        seed: u64,
    ) -> Source {
        let settings = Arc::new(settings);
        let on_store = |(store, offset): (_, u64)| {
            SequenceOnStore::new(
                store,
                settings.clone(),
                Spacing { offset, ..spacing },
                seed ^ offset,
            )
        };
        Source {
            stores: stores.into_iter().zip(spacing.offset..).map(on_store).collect(),
            settings,
            current: AtomicUsize::new(0),
        }
    }

    pub fn first(&self) -> &SequenceOnStore {
        &self.stores[0]
    }

    #[cfg(feature = "metrics")]
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn stride(&self) -> u64 {
        crate::sync::lock(&self.stores[self.current.load(Relaxed)].known).spacing.stride
    }

    fn clock(&self) -> &dyn Clock {
        &*self.settings.clock
    }

    /// The step that another system's row asks for, if any.
    pub fn row_step(&self) -> Option<u64> {
        self.stores[self.current.load(Relaxed)].row_step()
    }

    /// Reserves up to `count` numbers, and at least one unless `count` is 0. After "later", call again
    /// with the same `pending`, which holds numbers that the rate does not yet allow.
    pub fn reserve(&self, count: u64, pending: &mut Option<Pending>) -> Result<Attempt<IdRun>> {
        let (start, mut failure, mut wait) = (self.current.load(Relaxed), None::<Error>, None);
        for index in (start..self.stores.len()).chain(0..start) {
            match self.reserve_on(index, count, pending) {
                Ok(Attempt::Later(later)) if pending.is_none() => wait = Some(later),
                Ok(attempt) => {
                    self.current.store(index, Relaxed);
                    return Ok(attempt);
                }
                Err(error) if error.kind() == ErrorKind::Config => return Err(error),
                // An outage passes by itself, so any other cause is the one to report.
                Err(error) => {
                    failure = failure
                        .filter(|first| first.kind() != ErrorKind::StoreUnavailable)
                        .or(Some(error))
                }
            }
        }
        wait.map(Attempt::Later)
            .ok_or_else(|| failure.unwrap_or_else(|| error!(Config, "no store was given")))
    }

    fn reserve_on(
        &self,
        index: usize,
        count: u64,
        pending: &mut Option<Pending>,
    ) -> Result<Attempt<IdRun>> {
        self.stores[index].reserve(count, pending, &|spacing| {
            // A store that has not answered yet has no spacing of its own.
            let others = self.stores.iter().enumerate().filter(|other| other.0 != index);
            let mut spacings = others.filter_map(|other| other.1.answered_spacing());
            ensure!(
                spacing.offset < spacing.stride && spacings.all(|other| other.stride == spacing.stride && other.offset != spacing.offset),
                Config,
                "{} on {} has delta {} and remainder {}: each database needs the same delta, and its own remainder below that",
                quoted(&self.settings.name),
                self.stores[index].store_name(),
                spacing.stride,
                spacing.offset
            );
            Ok(())
        })
    }

    /// Like [`reserve`](Self::reserve), waiting on this thread.
    pub fn reserve_now(&self, count: u64) -> Result<IdRun> {
        let mut pending = None;
        self.persist(|| self.reserve(count, &mut pending))
    }

    fn persist(&self, mut attempt: impl FnMut() -> Result<Attempt<IdRun>>) -> Result<IdRun> {
        let (mut reserved, mut waited) = (IdRun::default(), Duration::ZERO);
        driver::persist(self.clock(), || match attempt()? {
            Attempt::Ready(run) => {
                reserved = run;
                Ok(Progress::Done)
            }
            Attempt::Later(wait) => {
                waited += pause(wait);
                (waited <= LONGEST_WAIT)
                    .then_some(Progress::RetryIn(pause(wait)))
                    .ok_or_else(|| self.held_back(ErrorKind::TimedOut, wait))
            }
        })?;
        Ok(reserved)
    }

    pub fn held_back(&self, kind: ErrorKind, wait: Wait) -> Error {
        let name = quoted(&self.settings.name);
        let message = match wait {
            Wait::Clock(_) => format!(
                "the sequence {name} has used up its max_rate for now: try again, or raise the rate"
            ),
            Wait::Store => format!(
                "the store has not yet given more of the sequence {name}: try again, or raise step or max_wait"
            ),
        };
        Error::later(kind, wait.retry_after(), message)
    }

    /// Checks the sequence on every store. One that is up is enough, except at the first use: two
    /// processes that list the stores in different orders must meet on one of them.
    pub fn check(&self) -> Result<()> {
        if self.stores.len() == 1 {
            return self.reserve_now(0).map(drop);
        }
        let (up, down): (Vec<_>, Vec<_>) = self
            .stores
            .iter()
            .map(SequenceOnStore::is_unused)
            .enumerate()
            .partition(|store| store.1.is_ok());
        let is_first_use = up.iter().any(|store| matches!(store.1, Ok(true)));
        let mut failures: Vec<Error> = down.into_iter().filter_map(|store| store.1.err()).collect();
        if !is_first_use || failures.is_empty() {
            for (index, _) in up.into_iter().rev() {
                match self.persist(|| self.reserve_on(index, 0, &mut None)) {
                    Ok(_) => self.current.store(index, Relaxed),
                    Err(error) => failures.push(error),
                }
            }
        }
        let needs_all = is_first_use || failures.len() == self.stores.len();
        failures
            .into_iter()
            .find(|error| needs_all || error.kind() == ErrorKind::Config)
            .map_or(Ok(()), Err)
    }

    /// Sets the rate on each store that is up. It fails only if none is.
    pub fn set_rate(&self, per_second: u64) -> Result<()> {
        self.stores
            .iter()
            .map(|store| store.set_rate(per_second))
            .reduce(Result::or)
            .unwrap_or(Ok(()))
    }

    /// Checks each store that is due, and returns how long until the next check. It fails only if no
    /// store can serve.
    pub fn beat(&self) -> Result<Duration> {
        let outcomes: Vec<_> = self.stores.iter().map(SequenceOnStore::beat).collect();
        let soonest = outcomes.iter().flatten().min().copied();
        soonest.map_or_else(|| outcomes[self.current.load(Relaxed)].clone(), Ok)
    }
}
