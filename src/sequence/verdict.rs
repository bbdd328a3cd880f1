//! The rule for whether a sequence's number can be accepted, and what to do if not.
//!
//! A sequence with no rate has no bound to fall back on, so it stops on any sign of loss. A change that
//! may be harmless first puts it in doubt, for long enough that each running process checks, and can
//! object. Then it goes on if the server shows that nothing was lost, or if a witness does: a process
//! that was watching, and finds the heartbeat where it last saw it.

use super::guard::{Guard, State};
use crate::store::{Change, Lineage};

/// Running processes check once a second.
pub(super) const OBJECTION_MS: u64 = 1_500;
/// A process that was not watching has checked nothing itself, so it also waits for one that is stuck:
/// a second until that one's next check, 5 s until the request times out, and 2 s of clean-up. Any
/// process that was watching ends the wait sooner. It must be below the 10 s that a call waits.
const LATE_OBJECTION_MS: u64 = 8_500;
/// How long a process that cannot clear a doubt waits for one that can.
pub(super) const WITNESS_WAIT_MS: u64 = 4_000;
/// A witness that has been away for longer knows too little.
const WITNESS_LIFE_MS: u64 = 15 * 60_000;
/// The beats that can follow a witness's last check without its having been cut off.
const MISSED_BEATS: u64 = 2;

/// What one process remembers of a sequence on one store.
#[derive(Clone, Debug, Default)]
pub(super) struct Memory {
    /// The highest total that it has been given.
    pub seen: u64,
    pub witness: Option<Witness>,
    /// The generation in which it saw the sequence go back, until the store records that.
    pub distrusted: Option<u64>,
}

/// The last sound guard that it saw.
#[derive(Clone, Debug)]
pub(super) struct Witness {
    pub generation: u64,
    pub beat: u64,
    pub steady_ms: u64,
    /// `None` until it has been asked for.
    pub address: Option<String>,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    Accept,
    /// Jump to the rate's ceiling.
    Jump,
    /// It depends on the server's lineage: see [`next_doubt_step`].
    SettleDoubt,
    /// Record this state, and give no numbers.
    Stop(State),
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum DoubtStep {
    Clear,
    /// Record the doubt, if nobody has, and wait.
    Wait,
    /// The doubt has stood, and nobody has cleared it.
    Unwitnessed,
    Stop,
}

impl Memory {
    /// Notes whether the number or the heartbeat is behind what this process saw before it asked.
    pub fn went_back(&mut self, before: &Memory, guard: &Guard, total_before: u64) -> bool {
        let beat_went_back = before.witness.as_ref().is_some_and(|witness| {
            witness.generation == guard.generation && guard.beat < witness.beat
        });
        if total_before < before.seen || beat_went_back {
            self.distrusted = Some(guard.generation);
        }
        self.distrusted == Some(guard.generation)
    }
}

pub(super) fn decide(guard: &Guard, identity: &str, went_back: bool, is_lossless: bool) -> Verdict {
    let is_unchanged = guard.is_sound_on(identity);
    let has_lost = went_back || guard.state == State::Stopped;
    match guard.rate {
        _ if !has_lost && (is_unchanged || is_lossless) => Verdict::Accept,
        Some(_) if guard.state != State::Stopped => Verdict::Jump,
        _ if has_lost => Verdict::Stop(State::Stopped),
        _ if guard.state == State::Replaced => Verdict::Stop(State::Replaced),
        _ => Verdict::SettleDoubt,
    }
}

/// `doubted_ms` is for how long this process has seen this doubt.
pub(super) fn next_doubt_step(
    guard: &Guard,
    lineage: &Lineage,
    witness: Option<&Witness>,
    steady_ms: u64,
    doubted_ms: u64,
) -> DoubtStep {
    let watching = witness.filter(|witness| {
        let missed_nothing =
            witness.generation == guard.generation && guard.beat <= witness.beat + MISSED_BEATS;
        let is_recent = steady_ms <= witness.steady_ms + WITNESS_LIFE_MS;
        missed_nothing && is_recent
    });
    let vouches =
        watching.is_some_and(|witness| witness.address.as_ref() == Some(&lineage.address));
    match guard.lineage.change_to(lineage) {
        Change::Lossy => DoubtStep::Stop,
        _ if guard.state == State::Sound || doubted_ms < OBJECTION_MS => DoubtStep::Wait,
        Change::Harmless if watching.is_none() && doubted_ms < LATE_OBJECTION_MS => DoubtStep::Wait,
        Change::Harmless => DoubtStep::Clear,
        Change::Unproven if vouches => DoubtStep::Clear,
        Change::Unproven if doubted_ms < WITNESS_WAIT_MS => DoubtStep::Wait,
        Change::Unproven => DoubtStep::Unwitnessed,
    }
}
