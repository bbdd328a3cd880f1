//! One addition, and whatever its guard calls for before the total can be accepted.

use super::{
    SequenceOnStore, Spacing,
    on_store::{Clocks, Doubt, ROUNDS},
};
use crate::{
    Error, Result,
    error::{ensure, error, quoted, span},
    grant::USUAL_HORIZON_MS,
    observe::event,
    sequence::{
        guard::{Guard, State},
        rate::Rate,
        verdict::{self, DoubtStep, Memory, OBJECTION_MS, Verdict, Witness},
    },
    store::{self, Added, Change, MAX_VALUE, Record},
    sync::lock,
    wait::{Attempt, Wait},
};

/// A total that has been checked against its guard.
pub(super) struct Checked {
    pub total: u64,
    pub spacing: Spacing,
    pub guard: Guard,
    pub record: Option<Record>,
    /// A time from before the request was sent.
    pub past_ms: u64,
}

/// What follows a check that could not yet accept the total.
enum Next {
    CheckAgain,
    Wait,
}

impl SequenceOnStore {
    /// Adds, and checks the guard. "Later" means that a doubt is being cleared.
    pub(super) fn add_and_check(
        &self,
        amount: u64,
        check_spacing: &dyn Fn(Spacing) -> Result<()>,
    ) -> Result<Attempt<Checked>> {
        // Nothing is added until the guard is known to be in order, so that a stop uses up no numbers.
        let mut reads_only = Some(lock(&self.known))
            .is_some_and(|known| known.doubt.is_some() || known.memory.witness.is_none());
        for _ in 0..ROUNDS {
            let (adding, past_ms) = (if reads_only { 0 } else { amount }, self.past_ms());
            let mut before = lock(&self.known).memory.clone();
            let known_generation = before.witness.as_ref().map(|witness| witness.generation);
            // A read may show a write that a standby never got, and that nobody was told of. So where
            // failovers are vouched for, only this process's own additions count.
            before.witness.take_if(|_| self.settings.is_lossless);
            let added = self.add(adding)?;
            let spacing = lock(&self.known).spacing;
            check_spacing(spacing)?;
            let guard = self.current_guard(&added, spacing)?;
            // Noted first, since this addition may lift the next total above all that was seen.
            let went_back = lock(&self.known).memory.went_back(
                &before,
                &guard,
                added.total.saturating_sub(adding),
            );
            if guard.is_v1 || guard.spacing.is_empty() {
                self.write(&Guard { spacing: spacing.text(), ..guard }, added.guard.as_ref())?;
                reads_only = true;
                continue;
            }
            // A store may read the guard some time after it adds, as MySQL does. If a jump or a resume
            // came in between, the total is from before it, and may have been issued already.
            if adding > 0 && known_generation != Some(guard.generation) {
                reads_only = true;
                continue;
            }
            let verdict =
                verdict::decide(&guard, &added.identity, went_back, self.settings.is_lossless);
            reads_only = verdict != Verdict::Accept;
            let doubted_ms = if reads_only { self.note_doubt(&guard, &added) } else { 0 };
            let next = match verdict {
                Verdict::Accept => {
                    self.remember(&guard, added.total, past_ms, adding);
                    if guard.rate.is_some() && lock(&self.known).server_clock.is_none() {
                        self.read_clocks()?;
                    }
                    if adding == amount {
                        return Ok(Attempt::Ready(Checked {
                            total: added.total,
                            spacing,
                            guard,
                            record: added.guard,
                            past_ms,
                        }));
                    }
                    Next::CheckAgain
                }
                // The identity that comes with an addition may be a moment old, so only a plain read acts.
                _ if adding > 0 => Next::CheckAgain,
                Verdict::Jump => self.jump(guard, &added, spacing, doubted_ms)?,
                Verdict::SettleDoubt => self.settle_doubt(guard, &added, doubted_ms)?,
                Verdict::Stop(state) => return Err(self.stop(guard, &added, state)),
            };
            if let Next::Wait = next {
                return Ok(Attempt::Later(Wait::Store));
            }
        }
        Err(self.contended())
    }

    /// The guard, unless it is in use with another spacing.
    fn current_guard(&self, added: &Added, spacing: Spacing) -> Result<Guard> {
        let spacing = spacing.text();
        let guard = match self.guard_in(added)? {
            Some(guard) => guard,
            // Another system's row was made by that system, and is accepted on first sight.
            None if self.settings.table.is_some() => self.fresh_guard(&added.identity)?,
            None => return Err(self.unknown()),
        };
        ensure!(
            guard.spacing.is_empty() || guard.spacing == spacing,
            Config,
            "{} on {} is in use with {}, not {spacing}: list the stores in the same order everywhere, or change it by resuming each above the highest number",
            quoted(&self.settings.name),
            self.store.name(),
            guard.spacing
        );
        Ok(guard)
    }

    /// The guard that came with an addition, in today's form.
    pub(super) fn guard_in(&self, added: &Added) -> Result<Option<Guard>> {
        let Some(record) = &added.guard else { return Ok(None) };
        let guard = Guard::parse(&self.store.name(), record)?;
        if guard.is_v1 { self.upgraded(guard, &added.identity).map(Some) } else { Ok(Some(guard)) }
    }

    /// A guard of format 1 in today's form. Its old identity stays if that no longer holds.
    fn upgraded(&self, guard: Guard, identity: &str) -> Result<Guard> {
        if guard.identity != store::format_1_identity(&*self.store, self.settings.table, identity)?
        {
            return Ok(Guard { identity: format!("{} in format 1", guard.identity), ..guard });
        }
        Ok(Guard {
            is_v1: true,
            state: guard.state,
            spacing: guard.spacing,
            ..self.fresh_guard(identity)?
        })
    }

    /// A sound guard in a new generation, for the server that has this identity.
    pub(super) fn fresh_guard(&self, identity: &str) -> Result<Guard> {
        let lineage = self.store.lineage(self.settings.table)?;
        Ok(Guard::fresh(identity, lineage, lock(&self.known).rng.u64(1..=MAX_VALUE)))
    }

    /// Remembers a sound guard.
    fn remember(&self, guard: &Guard, total: u64, past_ms: u64, amount_added: u64) {
        let (steady_ms, mut known) = (self.steady_ms(), lock(&self.known));
        let last =
            known.memory.witness.take().filter(|witness| witness.generation == guard.generation);
        let beat = last.as_ref().map_or(guard.beat, |last| last.beat.max(guard.beat));
        known.memory.witness = Some(Witness {
            generation: guard.generation,
            beat,
            steady_ms,
            address: last.and_then(|last| last.address),
        });
        // With a rate, a total may hold numbers that were never allowed, and a jump need not pass those.
        let allowed =
            guard.rate.map_or(total, |rate| total.min(rate.ceiling(past_ms, known.spacing.stride)));
        if amount_added > 0 || !self.settings.is_lossless {
            known.memory.seen = known.memory.seen.max(allowed);
        }
        (known.doubt, known.has_rate) = (None, guard.rate.is_some());
    }

    pub(super) fn learn_address(&self) -> Result<()> {
        if lock(&self.known)
            .memory
            .witness
            .as_ref()
            .is_some_and(|witness| witness.address.is_none())
        {
            let address = self.store.lineage(self.settings.table)?.address;
            lock(&self.known)
                .memory
                .witness
                .iter_mut()
                .for_each(|witness| witness.address = Some(address.clone()));
        }
        Ok(())
    }

    /// Returns for how long this process has seen this doubt.
    fn note_doubt(&self, guard: &Guard, added: &Added) -> u64 {
        let token = added.guard.as_ref().map_or(0, |record| record.token);
        // With a rate, a doubt lasts until its generation ends, even if heartbeats change the token.
        let (id, steady_ms) = (guard.rate.map_or(token, |_| guard.generation), self.steady_ms());
        let mut known = lock(&self.known);
        let since_ms =
            known.doubt.filter(|doubt| doubt.id == id).map_or(steady_ms, |doubt| doubt.since_ms);
        known.doubt = Some(Doubt { id, since_ms });
        steady_ms.saturating_sub(since_ms)
    }

    fn settle_doubt(&self, guard: Guard, added: &Added, doubted_ms: u64) -> Result<Next> {
        let lineage = self.store.lineage(self.settings.table)?;
        let witness = lock(&self.known).memory.witness.clone();
        match verdict::next_doubt_step(&guard, &lineage, witness.as_ref(), self.steady_ms(), doubted_ms) {
            DoubtStep::Stop => Err(self.stop(guard, added, State::Replaced)),
            DoubtStep::Unwitnessed => Err(self.lost("the server was restarted or the table rebuilt, and no running process could confirm that nothing was lost", added.total)),
            DoubtStep::Wait if guard.state == State::Doubted => Ok(Next::Wait),
            DoubtStep::Wait => self.write(&Guard { state: State::Doubted, ..guard }, added.guard.as_ref()).map(|_| Next::CheckAgain),
            DoubtStep::Clear => {
                let by = if guard.lineage.change_to(&lineage) == Change::Harmless { "the server" } else { "this process" };
                let cleared = Guard { spacing: guard.spacing, beat: guard.beat, ..Guard::fresh(&added.identity, lineage, guard.generation) };
                if self.write(&cleared, added.guard.as_ref())? {
                    event!(info, sequence = self.settings.name.as_str(), shown_by = by, "the sequence lost nothing, and goes on");
                }
                Ok(Next::CheckAgain)
            }
        }
    }

    /// Jumps to the ceiling, by a clock reading from after the loss was seen.
    fn jump(&self, guard: Guard, added: &Added, spacing: Spacing, doubted_ms: u64) -> Result<Next> {
        let Clocks { past_ms, latest_ms } = self.read_clocks()?;
        let guard = Guard { rate: guard.rate.map(Rate::before_lowering), ..guard };
        let Memory { seen, witness, .. } = lock(&self.known).memory.clone();
        let ceiling = guard
            .rate
            .filter(|rate| !rate.is_from_the_future(latest_ms))
            .map(|rate| rate.ceiling(latest_ms, spacing.stride));
        let Some(ceiling) = ceiling.filter(|&ceiling| ceiling >= seen) else {
            return Err(self.stop(guard, added, State::Stopped));
        };
        let clocks_disagree = latest_ms - past_ms > USUAL_HORIZON_MS;
        // The store may also have lost a change of rate or a resume, and only a running process knows.
        let awaits_objections = witness.is_none() && doubted_ms < OBJECTION_MS;
        if (clocks_disagree || awaits_objections) && guard.state == State::Sound {
            self.write(&Guard { state: State::Doubted, ..guard.clone() }, added.guard.as_ref())?;
        }
        if clocks_disagree {
            let (name, store, gap) =
                (quoted(&self.settings.name), self.store.name(), span(latest_ms - past_ms));
            return Err(error!(
                StoreUnavailable,
                "the sequence {name} cannot go on while this host's clock and that of {store} are {gap} apart: set the one that is wrong"
            ));
        }
        if awaits_objections {
            return Ok(Next::Wait);
        }
        self.store.raise(&self.key, ceiling)?;
        let jumped = Guard {
            spacing: guard.spacing,
            beat: guard.beat,
            rate: guard.rate,
            ..self.fresh_guard(&added.identity)?
        };
        // A store that forgot the jump just now would still have the same guard, so the jump is read back.
        let after = self.add(0)?;
        if after.total >= ceiling
            && after.identity == added.identity
            && self.write(&jumped, added.guard.as_ref())?
        {
            event!(
                warn,
                sequence = self.settings.name.as_str(),
                skipped = ceiling.saturating_sub(added.total),
                "the store may have lost writes; the sequence jumped past all that its rate allows"
            );
        }
        Ok(Next::CheckAgain)
    }

    /// Tells the other processes, and how far this one had got. If that fails, the next check tries again.
    fn stop(&self, guard: Guard, added: &Added, state: State) -> Error {
        let reported = guard.reported.max(lock(&self.known).memory.seen);
        let stopped = Guard { state, reported, ..guard.clone() };
        if stopped != guard {
            let _ = self.write(&stopped, added.guard.as_ref());
        }
        let sign = if state == State::Stopped {
            "it was found in an older state than before"
        } else {
            "the server was restarted, replaced or restored"
        };
        self.lost(sign, reported.max(added.total))
    }

    /// `reserved` is the highest number that the store knows of.
    fn lost(&self, sign: &str, reserved: u64) -> Error {
        let least = match reserved.max(lock(&self.known).memory.seen) {
            0 => String::new(),
            highest => format!(" (at least {highest}, and perhaps far more)"),
        };
        let (name, store, options) =
            (quoted(&self.settings.name), self.store.name(), self.options());
        error!(
            WritesLost,
            "{store} may have lost part of the sequence {name}, since {sign}: to resume, run `casflake resume STORE {options} --above N`, with N above every number that any process has reserved{least}"
        )
    }
}
