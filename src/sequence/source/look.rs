//! One addition, and whatever its guard calls for before the total can be believed.

use super::{Lane, Share, lane::ROUNDS};
use crate::{
    Error, Result,
    error::{ensure, error, quoted, span},
    grant::USUAL_HORIZON_MS,
    observe::event,
    sequence::{
        guard::{Guard, State},
        rate::Rate,
        verdict::{self, Memory, OBJECTION_MS, Verdict, Weighed, Witness},
    },
    store::{self, Added, Change, MAX_VALUE, Record},
    sync::lock,
    wait::{Attempt, Wait},
};

/// A total that can be believed.
pub(super) struct Look {
    pub total: u64,
    pub share: Share,
    pub guard: Guard,
    pub record: Option<Record>,
    /// A time from before the request was sent.
    pub past_ms: u64,
}

/// What follows a step toward believing the total.
enum Next {
    LookAgain,
    Wait,
}

impl Lane {
    /// Adds, and checks the guard. "Later" means that a doubt is being cleared.
    pub(super) fn look(
        &self,
        amount: u64,
        check_share: &dyn Fn(Share) -> Result<()>,
    ) -> Result<Attempt<Look>> {
        // Nothing is added until the guard is known to be in order, so that a stop uses up no numbers.
        let mut is_probing = Some(lock(&self.known))
            .is_some_and(|known| known.doubt.is_some() || known.memory.witness.is_none());
        for _ in 0..ROUNDS {
            let (adding, past_ms) = (if is_probing { 0 } else { amount }, self.past_ms());
            let mut before = lock(&self.known).memory.clone();
            let known_era = before.witness.as_ref().map(|witness| witness.era);
            // A read may show a write that a standby never got, and that nobody was told of. So where
            // failovers are vouched for, only this process's own additions count.
            before.witness.take_if(|_| self.name.is_lossless);
            let added = self.add(adding)?;
            let share = lock(&self.known).share;
            check_share(share)?;
            let Some(guard) = self.current_guard(&added, share)? else {
                is_probing = true;
                continue;
            };
            let went_back = lock(&self.known).memory.went_back(
                &before,
                &guard,
                added.total.saturating_sub(adding),
            );
            // A store may read the guard some time after it adds, as MySQL does. If a jump or a resume
            // came in between, the total is from before it, and may have been issued already.
            if adding > 0 && known_era != Some(guard.era) {
                is_probing = true;
                continue;
            }
            let verdict = verdict::judge(&guard, &added.identity, went_back, self.name.is_lossless);
            is_probing = verdict != Verdict::Believe;
            let doubted_ms = if is_probing { self.note_doubt(&guard, &added) } else { 0 };
            let next = match verdict {
                Verdict::Believe => {
                    if self.believe(&guard, added.total, past_ms, adding > 0) {
                        self.read_clocks()?;
                    }
                    if adding == amount {
                        return Ok(Attempt::Ready(Look {
                            total: added.total,
                            share,
                            guard,
                            record: added.guard,
                            past_ms,
                        }));
                    }
                    Next::LookAgain
                }
                // The identity that comes with an addition may be a moment old, so only a plain look acts.
                _ if adding > 0 => Next::LookAgain,
                Verdict::Heal => self.heal(guard, &added, share, doubted_ms)?,
                Verdict::Weigh => self.weigh(guard, &added, doubted_ms)?,
                Verdict::Stop(state) => return Err(self.stop(guard, &added, state)),
            };
            if let Next::Wait = next {
                return Ok(Attempt::Later(Wait::Store));
            }
        }
        Err(self.contended())
    }

    /// The guard, or `None` after a write that makes it, upgrades it, or records the share.
    fn current_guard(&self, added: &Added, share: Share) -> Result<Option<Guard>> {
        let share = share.text();
        let mut guard = match self.guard_in(added)? {
            Some(guard) => guard,
            // Another system's row was made by that system, and is believed on first sight.
            None if self.name.table.is_some() => self.vouched(&added.identity)?,
            None => return Err(self.unknown()),
        };
        let is_first_use = guard.share.is_empty();
        if is_first_use {
            guard.share.clone_from(&share);
        }
        ensure!(
            guard.share == share,
            Config,
            "{} on {} is in use with {}, not {share}: list the stores in the same order everywhere, or change it by resuming each above the highest number",
            quoted(&self.name.text),
            self.store.name(),
            guard.share
        );
        if !is_first_use && !guard.is_v1 {
            return Ok(Some(guard));
        }
        self.write(&guard, added.guard.as_ref()).map(|_| None)
    }

    /// The guard that came with an addition, in today's form.
    pub(super) fn guard_in(&self, added: &Added) -> Result<Option<Guard>> {
        let Some(record) = &added.guard else { return Ok(None) };
        let guard = Guard::parse(&self.store.name(), record)?;
        if guard.is_v1 { self.upgraded(guard, &added.identity).map(Some) } else { Ok(Some(guard)) }
    }

    /// A guard of format 1 in today's form. Its old identity stays if that no longer holds.
    fn upgraded(&self, guard: Guard, identity: &str) -> Result<Guard> {
        if guard.identity != store::format_1_identity(&*self.store, self.name.table, identity)? {
            return Ok(Guard { identity: format!("{} in format 1", guard.identity), ..guard });
        }
        Ok(Guard { is_v1: true, state: guard.state, share: guard.share, ..self.vouched(identity)? })
    }

    /// A sound guard in a new era, for the server that has this identity.
    pub(super) fn vouched(&self, identity: &str) -> Result<Guard> {
        let lineage = self.store.lineage(self.name.table)?;
        Ok(Guard::fresh(identity, lineage, lock(&self.known).rng.u64(1..=MAX_VALUE)))
    }

    /// Remembers a sound guard. Returns whether it has a rate, and the server's clock is still unknown.
    fn believe(&self, guard: &Guard, total: u64, past_ms: u64, has_added: bool) -> bool {
        let (steady_ms, mut known) = (self.steady_ms(), lock(&self.known));
        let last = known.memory.witness.take().filter(|witness| witness.era == guard.era);
        let beat = last.as_ref().map_or(guard.beat, |last| last.beat.max(guard.beat));
        known.memory.witness = Some(Witness {
            era: guard.era,
            beat,
            steady_ms,
            address: last.and_then(|last| last.address),
        });
        // With a rate, a total may hold numbers that were never allowed, and a jump need not pass those.
        let allowed =
            guard.rate.map_or(total, |rate| total.min(rate.ceiling(past_ms, known.share.stride)));
        if has_added || !self.name.is_lossless {
            known.memory.seen = known.memory.seen.max(allowed);
        }
        (known.doubt, known.has_rate) = (None, guard.rate.is_some());
        known.has_rate && known.server_clock.is_none()
    }

    pub(super) fn learn_address(&self) -> Result<()> {
        if lock(&self.known)
            .memory
            .witness
            .as_ref()
            .is_some_and(|witness| witness.address.is_none())
        {
            let address = self.store.lineage(self.name.table)?.address;
            lock(&self.known)
                .memory
                .witness
                .iter_mut()
                .for_each(|witness| witness.address = Some(address.clone()));
        }
        Ok(())
    }

    /// Returns for how long this process has seen this very guard in doubt.
    fn note_doubt(&self, guard: &Guard, added: &Added) -> u64 {
        let token = added.guard.as_ref().map_or(0, |record| record.token);
        // With a rate, a doubt lasts until its era ends, whatever heartbeats are written meanwhile.
        let (token, steady_ms) = (guard.rate.map_or(token, |_| guard.era), self.steady_ms());
        let mut known = lock(&self.known);
        let since_ms =
            known.doubt.filter(|doubt| doubt.0 == token).map_or(steady_ms, |doubt| doubt.1);
        known.doubt = Some((token, since_ms));
        steady_ms.saturating_sub(since_ms)
    }

    fn weigh(&self, guard: Guard, added: &Added, doubted_ms: u64) -> Result<Next> {
        let lineage = self.store.lineage(self.name.table)?;
        let witness = lock(&self.known).memory.witness.clone();
        match verdict::weigh(&guard, &lineage, witness.as_ref(), self.steady_ms(), doubted_ms) {
            Weighed::Stop => Err(self.stop(guard, added, State::Replaced)),
            Weighed::Unwitnessed => Err(self.lost("the server was restarted or the table rebuilt, and no running process could confirm that nothing was lost", added.total)),
            Weighed::Doubt if guard.state == State::Doubted => Ok(Next::Wait),
            Weighed::Doubt => self.write(&Guard { state: State::Doubted, ..guard }, added.guard.as_ref()).map(|_| Next::LookAgain),
            Weighed::Clear => {
                let by = if guard.lineage.change_to(&lineage) == Change::Harmless { "the server" } else { "this process" };
                let cleared = Guard { share: guard.share, beat: guard.beat, ..Guard::fresh(&added.identity, lineage, guard.era) };
                if self.write(&cleared, added.guard.as_ref())? {
                    event!(info, sequence = self.name.text.as_str(), shown_by = by, "the sequence lost nothing, and goes on");
                }
                Ok(Next::LookAgain)
            }
        }
    }

    /// Jumps to the ceiling, by a clock reading from after the loss was seen.
    fn heal(&self, guard: Guard, added: &Added, share: Share, doubted_ms: u64) -> Result<Next> {
        let (past_ms, latest_ms) = self.read_clocks()?;
        let guard = Guard { rate: guard.rate.map(Rate::before_lowering), ..guard };
        let Memory { seen, witness, .. } = lock(&self.known).memory.clone();
        let ceiling = guard
            .rate
            .filter(|rate| !rate.is_from_the_future(latest_ms))
            .map(|rate| rate.ceiling(latest_ms, share.stride));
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
                (quoted(&self.name.text), self.store.name(), span(latest_ms - past_ms));
            return Err(error!(
                StoreUnavailable,
                "the sequence {name} cannot go on while this host's clock and that of {store} are {gap} apart: set the one that is wrong"
            ));
        }
        if awaits_objections {
            return Ok(Next::Wait);
        }
        self.store.raise(&self.key, ceiling)?;
        let healed = Guard {
            share: guard.share,
            beat: guard.beat,
            rate: guard.rate,
            ..self.vouched(&added.identity)?
        };
        // A store that forgot the jump just now would still have the same guard, so the jump is read back.
        let after = self.add(0)?;
        if after.total >= ceiling
            && after.identity == added.identity
            && self.write(&healed, added.guard.as_ref())?
        {
            event!(
                warn,
                sequence = self.name.text.as_str(),
                skipped = ceiling.saturating_sub(added.total),
                "the store may have lost writes; the sequence jumped past all that its rate allows"
            );
        }
        Ok(Next::LookAgain)
    }

    /// Tells the other processes, and how far this one had got. If that fails, the next look tries again.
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
        let (name, store, options) = (quoted(&self.name.text), self.store.name(), self.options());
        error!(
            WritesLost,
            "{store} may have lost part of the sequence {name}, since {sign}: to resume, run `casflake resume STORE {options} --above N`, with N above every number that any process has reserved{least}"
        )
    }
}
