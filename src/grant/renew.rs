//! The rules for keeping a grant ahead of the clock.

use super::{Held, Holder, Terms, View};
use crate::{Error, Result, error::error, store::MAX_VALUE};

/// What a holder does about what it read.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Renewal {
    Extend,
    /// The store went back, and its header does not know it.
    ReportLoss,
    /// Another generator has the worker, or may have had it.
    GiveUp,
}

pub(super) fn judge(terms: &Terms, held: &Held, view: &View) -> Result<Renewal> {
    if terms.is_local && !is_unbroken(held, view) {
        return Err(file_was_replaced(terms));
    }
    let is_taken = view.marks.iter().any(|mark| {
        mark.as_ref().is_some_and(|mark| mark.value >= held.mark_ms)
            && Holder::of(mark) != Holder::Claim(&held.note)
    });
    let header_predates_the_loss = held.confirmed_ms > 0
        && (view.header.era == held.era || view.header.since_ms < held.confirmed_ms);
    if is_set_back(held, view) && header_predates_the_loss && !view.header.pending {
        Ok(Renewal::ReportLoss)
    } else if !is_taken && is_still_ours(held, view, view) {
        Ok(Renewal::Extend)
    } else if !is_taken && view.times.is_disputed {
        // The grant may prove to be running once the wrong clock is put right.
        Err(view.times.dispute(&terms.store))
    } else {
        Ok(Renewal::GiveUp)
    }
}

fn is_set_back(held: &Held, view: &View) -> bool {
    view.marks.iter().any(|mark| mark.as_ref().is_none_or(|mark| mark.value < held.mark_ms))
}

fn is_unbroken(held: &Held, view: &View) -> bool {
    view.header.era == held.era && !is_set_back(held, view)
}

/// After a loss, the store cannot show whether someone claimed this worker. Nobody can have while the
/// grant is still running by both clocks.
pub(super) fn is_still_ours(held: &Held, before: &View, latest: &View) -> bool {
    is_unbroken(held, before) || latest.times.latest_ms() < held.end_ms
}

/// How long grants are, and when they are renewed.
pub(super) struct Pacing {
    /// It starts small, for a process that exits without closing.
    length_ms: u64,
    /// The slowest exchange of the last claim or renewal.
    pub round_trip_ms: u64,
}

impl Pacing {
    pub fn new(terms: &Terms) -> Pacing {
        Pacing { length_ms: terms.first_grant_ms, round_trip_ms: 0 }
    }

    /// The mark to ask for: a tick's start, and far enough ahead to outlast the next renewal.
    pub fn next_mark_ms(&self, terms: &Terms, view: &View, worker: u64, now_ms: u64) -> u64 {
        let (layout, horizon_ms) = (&terms.layout, terms.horizon_on(&view.header, worker));
        let length_ms = self.length_ms.max(terms.lead_ms + 8 * self.round_trip_ms).min(horizon_ms);
        // On a server, a grant counts from the read that will confirm it.
        let travel_ms =
            if terms.is_local { 0 } else { (2 * self.round_trip_ms).min(horizon_ms / 2) };
        let mark_ms =
            now_ms.saturating_add(length_ms).min(view.times.furthest_ms(horizon_ms)) + travel_ms;
        layout.ticks.start_ms(layout.ticks.at(mark_ms).min(layout.end_tick())).min(MAX_VALUE)
    }

    /// Whether what is left of a grant is needed for a retry, and for a renewal that must mend the store.
    pub fn is_running_out(&self, held: &Held, now_ms: u64) -> bool {
        const LEAST_RESERVE_MS: u64 = 1_000;
        let reserve_ms = (held.end_ms.saturating_sub(held.confirmed_ms) / 4).max(LEAST_RESERVE_MS);
        held.end_ms.saturating_sub(now_ms) < reserve_ms + 8 * self.round_trip_ms
    }

    /// Notes a grant from now until `end_ms`, and returns when to renew it: when a quarter has gone, or
    /// sooner if the renewal needs the time. A fleet's standby workers wait longer, to spare the store.
    pub fn granted(&mut self, terms: &Terms, now_ms: u64, end_ms: u64, is_long: bool) -> u64 {
        self.length_ms = (self.length_ms * 2).min(terms.longest_grant_ms);
        let spare_ms = end_ms.saturating_sub(now_ms + terms.lead_ms);
        let is_standby = !is_long && terms.longest_grant_ms > terms.short_ms;
        let rest_ms = if is_standby { spare_ms * 2 / 5 } else { spare_ms / 4 };
        let rest_ms = rest_ms.min(spare_ms.saturating_sub(5 * self.round_trip_ms));
        now_ms + rest_ms.max(terms.layout.ticks.tick_ms / 4).max(1)
    }
}

/// Where a grant ends, given the read that confirmed its mark: never past the horizon of that read.
pub(super) fn end_ms(terms: &Terms, claim: &Held, confirmed: &View) -> u64 {
    claim
        .mark_ms
        .min(confirmed.times.furthest_ms(terms.horizon_on(&confirmed.header, claim.worker)))
}

pub(super) fn file_was_replaced(terms: &Terms) -> Error {
    error!(
        WritesLost,
        "{} was deleted or replaced while in use: open the generator again", terms.store
    )
}
