//! What is done to a sequence by hand: making it, giving it a rate, and resuming it.

use super::{SequenceOnStore, Spacing, on_store::ROUNDS};
use crate::{
    Result, SequenceState, StoredSequence,
    error::{ensure, quoted},
    sequence::{
        guard::Guard,
        rate::Rate,
        verdict::{self, Verdict},
    },
    store::{self, Change, MAX_VALUE, Swap},
    sync::lock,
};

#[derive(Clone)]
pub(crate) struct Outlook {
    pub sequence: StoredSequence,
    pub beat: u64,
}

impl SequenceOnStore {
    /// Makes the sequence unless it exists, and returns whether it did.
    pub fn create(&self, per_second: Option<u64>) -> Result<bool> {
        if self.settings.table.is_none() {
            // The number is made before its guard, so an init that crashed or is still at work never
            // leaves a guard alone. Only a lost number does.
            let found = store::read(&*self.store, &[self.key.clone(), self.guard_key.clone()])?;
            let (has_number, has_guard) = (found.records[0].is_some(), found.records[1].is_some());
            ensure!(
                has_number || !has_guard,
                UnknownSequence,
                "{} had the sequence {} and has lost its number, so a start from 1 could repeat numbers: run `casflake init STORE {} --above N`, with N above every number ever reserved",
                self.store.name(),
                quoted(&self.settings.name),
                self.options()
            );
            if !has_number {
                self.make_record(0)?;
            }
        }
        let added = self.add(0)?;
        let guard = Guard {
            generation: 0,
            rate: self.rate_from(per_second, added.total)?,
            ..self.fresh_guard(&added.identity)?
        };
        self.write(&guard, None)
    }

    /// Sets the rate, and leaves any doubt as it is. A rate cannot vouch for what came before it.
    pub fn set_rate(&self, per_second: u64) -> Result<()> {
        for _ in 0..ROUNDS {
            let added = self.add(0)?;
            lock(&self.known).has_rate = true;
            let mut guard = self.guard_in(&added)?.ok_or_else(|| self.unknown())?;
            if guard.rate.is_some_and(|rate| rate.per_second == per_second) {
                return Ok(());
            }
            ensure!(
                guard.is_sound_on(&added.identity),
                WritesLost,
                "{} may have lost part of the sequence, and a new rate says nothing of that: open or resume it first",
                self.store.name()
            );
            guard.rate = self.rate_from(Some(per_second), added.total)?;
            if self.write(&guard, added.guard.as_ref())? {
                return Ok(());
            }
        }
        Err(self.contended())
    }

    /// Raises the number to at least `above`, and vouches for it. Returns the number that it has then.
    pub fn resume(&self, above: u64, per_second: Option<u64>) -> Result<u64> {
        ensure!(above < MAX_VALUE, Input, "{above} leaves no numbers: a sequence ends at 2^63 - 1");
        // Made at `above` at once, so that no one can take a lower number in between.
        self.make_record(above)?;
        for _ in 0..ROUNDS {
            let added = self.add(above.saturating_sub(self.add(0)?.total))?;
            let old = self.guard_in(&added)?;
            let reported = old.as_ref().map_or(0, |old| old.reported);
            ensure!(
                added.total >= reported,
                Input,
                "a running process has reserved numbers up to {reported}, so {above} is too low: resume above that, with a margin for processes that have exited"
            );
            let per_second =
                per_second.or(old.and_then(|old| old.rate).map(|rate| rate.per_second));
            let guard = Guard {
                rate: self.rate_from(per_second, added.total)?,
                ..self.fresh_guard(&added.identity)?
            };
            if added.total >= above && self.write(&guard, added.guard.as_ref())? {
                return Ok(added.total);
            }
        }
        Err(self.contended())
    }

    /// How a process with no memory of the sequence would find it.
    pub fn outlook(&self) -> Result<Outlook> {
        let added = self.add(0)?;
        let guard = self.guard_in(&added)?.ok_or_else(|| self.unknown())?;
        let is_harmless = || {
            Ok::<_, crate::Error>(
                guard.lineage.change_to(&self.store.lineage(self.settings.table)?)
                    == Change::Harmless,
            )
        };
        let went_back = false;
        let state =
            match verdict::decide(&guard, &added.identity, went_back, self.settings.is_lossless) {
                Verdict::Accept => SequenceState::Running,
                Verdict::Jump => SequenceState::WillJump,
                Verdict::SettleDoubt if is_harmless()? => SequenceState::Running,
                Verdict::SettleDoubt | Verdict::Stop(_) => SequenceState::Stopped,
            };
        let sequence = StoredSequence {
            name: self.settings.name.clone(),
            table: self.settings.table,
            number: added.total,
            reported: guard.reported,
            max_rate: guard.rate.map(|rate| rate.per_second),
            stride_and_offset: Spacing::parse(&guard.spacing)
                .map(|spacing| (spacing.stride, spacing.offset)),
            state,
        };
        Ok(Outlook { sequence, beat: guard.beat })
    }

    pub(super) fn is_unused(&self) -> Result<bool> {
        Ok(self.guard_in(&self.add(0)?)?.is_none_or(|guard| guard.spacing.is_empty()))
    }

    fn rate_from(&self, per_second: Option<u64>, total: u64) -> Result<Option<Rate>> {
        per_second
            .map(|per_second| Ok(Rate::new(per_second, total, self.read_clocks()?.past_ms)))
            .transpose()
    }

    /// Makes the record of the number, unless it exists or is another system's row.
    fn make_record(&self, value: u64) -> Result<()> {
        if self.settings.table.is_none() {
            let swap = Swap::over(
                None,
                self.key.clone(),
                value,
                String::new(),
                &mut lock(&self.known).rng,
            );
            self.store.swap(&[swap])?;
        }
        Ok(())
    }
}
