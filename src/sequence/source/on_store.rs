//! One sequence on one store: taking numbers from it, and its heartbeat.

use super::{BEAT, Spacing, checked::Checked};
use crate::{
    Clock, Error, Result,
    clock::{self, millis},
    error::{error, quoted},
    run::IdRun,
    sequence::{
        guard::Guard,
        rate::{BURST_MS, Rate},
        verdict::Memory,
    },
    store::{self, Added, Keys, Record, Swap, Table},
    sync::lock,
    wait::{Attempt, Wait},
};
use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

/// How often a race for the guard is run again.
pub(super) const ROUNDS: usize = 16;
/// With no burst left, a range is what the rate gives in this time.
const LEAST_RANGE_MS: u64 = 100;

/// Which sequence, and the settings that are the same on all its stores.
pub(crate) struct Settings {
    pub name: String,
    pub keys: Keys,
    pub table: Option<Table>,
    pub is_lossless: bool,
    pub clock: Arc<dyn Clock>,
}

/// Numbers that are reserved, and wait for the rate to allow them.
pub(crate) struct Pending {
    run: IdRun,
    total: u64,
    generation: u64,
}

pub(crate) struct SequenceOnStore {
    pub(super) store: store::Shared,
    pub(super) settings: Arc<Settings>,
    pub(super) key: String,
    pub(super) guard_key: String,
    pub(super) known: Mutex<Known>,
}

/// What this process has learnt. The lock is never held over a call to the store.
pub(super) struct Known {
    pub memory: Memory,
    /// Fixed, unless a Tinyid row says otherwise.
    pub spacing: Spacing,
    pub row_step: u64,
    pub has_rate: bool,
    pub server_clock: Option<ServerClock>,
    pub doubt: Option<Doubt>,
    /// The heartbeat at the last check, and when the next check is due.
    last_beat: Option<u64>,
    beat_at_ms: u64,
    pub rng: fastrand::Rng,
}

/// A reading of the server's clock, and of the steady clock just after it.
#[derive(Clone, Copy)]
pub(super) struct ServerClock {
    unix_ms: u64,
    steady_ms: u64,
}

/// The earlier and the later of the server's clock and this host's.
pub(super) struct Clocks {
    pub past_ms: u64,
    pub latest_ms: u64,
}

/// A guard that this process could not accept.
#[derive(Clone, Copy)]
pub(super) struct Doubt {
    /// Tells it from a later doubt: the guard's token, or its generation if it has a rate.
    pub id: u64,
    /// The steady clock when it was first seen.
    pub since_ms: u64,
}

impl SequenceOnStore {
    pub(super) fn new(
        store: store::Shared,
        settings: Arc<Settings>,
        spacing: Spacing,
        seed: u64,
    ) -> SequenceOnStore {
        let kind = settings.table.map_or("sequence", Table::name);
        let known = Known {
            memory: Memory::default(),
            spacing,
            row_step: 0,
            has_rate: false,
            server_clock: None,
            doubt: None,
            last_beat: None,
            beat_at_ms: 0,
            rng: fastrand::Rng::with_seed(seed),
        };
        let (key, guard_key) = (
            settings.keys.of(kind, &settings.name),
            settings.keys.guard(settings.table, &settings.name),
        );
        SequenceOnStore { store, settings, key, guard_key, known: Mutex::new(known) }
    }

    pub fn store_name(&self) -> String {
        self.store.name()
    }

    pub(super) fn row_step(&self) -> Option<u64> {
        Some(lock(&self.known).row_step).filter(|&step| step > 0)
    }

    pub(super) fn answered_spacing(&self) -> Option<Spacing> {
        Some(lock(&self.known)).filter(|known| known.memory.seen > 0).map(|known| known.spacing)
    }

    pub(super) fn steady_ms(&self) -> u64 {
        millis(self.settings.clock.steady())
    }

    /// A time that is past if this host's clock or the server's is right; 0 if the server's is unknown.
    pub(super) fn past_ms(&self) -> u64 {
        let server_clock = lock(&self.known).server_clock;
        // The steady clock may run fast, and is given no benefit of the doubt.
        let paced = |then: ServerClock| {
            then.unix_ms + self.steady_ms().saturating_sub(then.steady_ms) * 31 / 32
        };
        server_clock.map_or(0, paced).min(clock::unix_ms(&*self.settings.clock))
    }

    pub(super) fn read_clocks(&self) -> Result<Clocks> {
        let (server_ms, wall_ms) =
            (self.store.read(&[])?.unix_ms, clock::unix_ms(&*self.settings.clock));
        let server_ms = server_ms.unwrap_or(wall_ms);
        lock(&self.known).server_clock =
            Some(ServerClock { unix_ms: server_ms, steady_ms: self.steady_ms() });
        Ok(Clocks { past_ms: server_ms.min(wall_ms), latest_ms: server_ms.max(wall_ms) })
    }

    pub(super) fn add(&self, amount: u64) -> Result<Added> {
        let Some(table) = self.settings.table else {
            return self
                .store
                .add(&self.key, amount, &self.guard_key)?
                .ok_or_else(|| self.unknown());
        };
        let tables = self.store.tables().ok_or_else(|| {
            error!(Config, "{} has no {table:?} table: use PostgreSQL or MySQL", self.store.name())
        })?;
        let row = tables
            .add_in_table(table, &self.settings.name, amount, &self.guard_key)?
            .ok_or_else(|| self.unknown())?;
        let mut known = lock(&self.known);
        known.row_step = row.step;
        known.spacing = row
            .delta_and_remainder
            .map_or(known.spacing, |(stride, offset)| Spacing { stride: stride.max(1), offset });
        Ok(row.added)
    }

    pub(super) fn write(&self, guard: &Guard, old: Option<&Record>) -> Result<bool> {
        let note = guard.note();
        let swap =
            Swap::over(old, self.guard_key.clone(), guard.beat, note, &mut lock(&self.known).rng);
        self.store.swap(&[swap])
    }

    pub(super) fn reserve(
        &self,
        count: u64,
        pending: &mut Option<Pending>,
        check_spacing: &dyn Fn(Spacing) -> Result<()>,
    ) -> Result<Attempt<IdRun>> {
        let mut held = pending.take();
        for _ in 0..ROUNDS {
            let mut count = count;
            let has_rate = lock(&self.known).has_rate;
            if held.is_some() || has_rate && count > 1 {
                let Attempt::Ready(checked) = self.add_and_check(0, check_spacing)? else {
                    return Ok(Attempt::Later(Wait::Store));
                };
                // After a jump, numbers that were only reserved may be given to another.
                if let Some(held) =
                    held.take().filter(|held| held.generation == checked.guard.generation)
                {
                    return Ok(self.release(held, &checked, pending));
                }
                count =
                    checked.guard.rate.map_or(count, |rate| count.min(fair_count(&rate, &checked)));
            }
            let amount = count.saturating_mul(lock(&self.known).spacing.stride);
            let Attempt::Ready(checked) = self.add_and_check(amount, check_spacing)? else {
                return Ok(Attempt::Later(Wait::Store));
            };
            let (Spacing { stride, offset }, before) =
                (checked.spacing, checked.total.saturating_sub(amount));
            let first = before + 1 + (offset + stride - (before + 1) % stride) % stride;
            let run = IdRun {
                first,
                len: (checked.total + 1).saturating_sub(first).div_ceil(stride).min(count),
                stride,
            };
            if count == 0 {
                return Ok(Attempt::Ready(run));
            } else if run.len > 0 {
                return Ok(self.release(
                    Pending { run, total: checked.total, generation: checked.guard.generation },
                    &checked,
                    pending,
                ));
            }
        }
        Err(self.contended())
    }

    /// Gives out the numbers if the rate allowed them before that check, and otherwise keeps them pending.
    fn release(
        &self,
        held: Pending,
        checked: &Checked,
        pending: &mut Option<Pending>,
    ) -> Attempt<IdRun> {
        let wait_ms =
            |rate: Rate| rate.wait_ms(held.total, checked.past_ms, checked.spacing.stride);
        if let wait_ms @ 1.. = checked.guard.rate.map_or(0, wait_ms) {
            *pending = Some(held);
            return Attempt::Later(Wait::Clock(Duration::from_millis(wait_ms)));
        }
        // With `lossless_failover`, the check that ends a wait has not counted them.
        let memory = &mut lock(&self.known).memory;
        memory.seen = memory.seen.max(held.total);
        Attempt::Ready(held.run)
    }

    /// Checks the sequence if that is due, and returns how long until the next check.
    pub(super) fn beat(&self) -> Result<Duration> {
        let (beat_at_ms, has_rate, last_beat) = {
            let known = lock(&self.known);
            (known.beat_at_ms, known.has_rate, known.last_beat)
        };
        if let wait_ms @ 1.. = beat_at_ms.saturating_sub(self.steady_ms()) {
            return Ok(Duration::from_millis(wait_ms));
        }
        let Attempt::Ready(checked) = self.add_and_check(0, &|_| Ok(()))? else {
            return Ok(BEAT / 10);
        };
        self.learn_address()?;
        // After the check, or a pause in between would make its rate seem to be from the future.
        let clocks = has_rate.then(|| self.read_clocks()).transpose()?;

        // One write a second is enough, whoever makes it. A file has no use for a heartbeat.
        let needs_heartbeat = !self.store.is_local() || has_rate;
        let mut beat = checked.guard.beat;
        if needs_heartbeat && last_beat.is_none_or(|last_beat| last_beat == beat) {
            let rate = checked.guard.rate.map(|rate| match clocks {
                Some(Clocks { past_ms, latest_ms }) if rate.is_from_the_future(latest_ms) => {
                    Rate::new(rate.per_second, checked.total, past_ms)
                }
                _ => rate.lowered(checked.total, checked.past_ms, checked.spacing.stride),
            });
            beat += u64::from(self.write(
                &Guard { beat: beat + 1, rate, ..checked.guard.clone() },
                checked.record.as_ref(),
            )?);
        }
        let mut known = lock(&self.known);
        known
            .memory
            .witness
            .iter_mut()
            .filter(|witness| witness.generation == checked.guard.generation)
            .for_each(|witness| witness.beat = witness.beat.max(beat));
        (known.last_beat, known.beat_at_ms) = (Some(beat), self.steady_ms() + millis(BEAT));
        Ok(BEAT)
    }

    pub(super) fn contended(&self) -> Error {
        error!(
            StoreUnavailable,
            "the sequence {} keeps being changed: try again",
            quoted(&self.settings.name)
        )
    }

    /// The options that name this sequence on the command line.
    pub(super) fn options(&self) -> String {
        let Settings { name, keys, table, .. } = &*self.settings;
        let table = table.map(|table| format!(" --table {}", table.name()));
        let namespace = (keys.namespace() != Keys::DEFAULT_NAMESPACE)
            .then(|| format!(" --namespace {:?}", keys.namespace()));
        format!("--sequence {name:?}{}{}", table.unwrap_or_default(), namespace.unwrap_or_default())
    }

    pub fn unknown(&self) -> Error {
        let (name, store, options) =
            (quoted(&self.settings.name), self.store.name(), self.options());
        match self.settings.table {
            Some(table) => error!(
                UnknownSequence,
                "the {table:?} table on {store} has no row for {name}: insert one"
            ),
            None => error!(
                UnknownSequence,
                "{store} has no sequence {name}: if it is new, run `casflake init STORE {options} --max-rate PER_SECOND`; if it was lost, add `--above N`, with N above every number ever reserved"
            ),
        }
    }
}

/// A part of what the rate has saved up, so that other processes find some too.
fn fair_count(rate: &Rate, checked: &Checked) -> u64 {
    let stride = checked.spacing.stride;
    let saved = rate
        .ceiling(checked.past_ms, stride)
        .saturating_sub(checked.total)
        .min(rate.worth(BURST_MS, stride));
    ((saved / 4).max(rate.worth(LEAST_RANGE_MS, stride)) / stride).max(1)
}
