//! Getting a worker.

use super::Keeper;
use crate::{
    Result,
    driver::Progress,
    error::{ensure, error, span},
    grant::{
        Held, Holder, Process, View,
        claim::{self, Blocked, Candidate, Watch},
        renew,
    },
    observe::event,
    store::{MAX_VALUE, Presence, VariesBy},
};
use std::time::Duration;

/// How many marks a claim reads, of ordinary workers and of standby ones: a few at first, since most
/// are usually free.
const SAMPLES: [(u64, u64); 2] = [(4, 0), (1024, 128)];
/// The same for a move from a standby worker, which is tried again and again.
const MOVE_SAMPLE: u64 = 32;
const MOVE_PAUSE_MS: u64 = 15_000;
/// A longer wait at a start is explained.
const QUIET_WAIT_MS: u64 = 1_000;

impl Keeper {
    /// Tries to claim a worker.
    ///
    /// Only a generator that is being opened passes a `watch`, and only it may skip ahead to a mark.
    pub fn claim(&mut self, mut watch: Option<&mut Watch>) -> Result<Progress> {
        self.store.stop_waiting_for_restore();
        let (ordinary, all) = (self.terms.ordinary_workers(), self.terms.workers.clone());
        for (ordinary_marks, standby_marks) in SAMPLES {
            let mut workers =
                claim::sample(&self.terms, ordinary.clone(), ordinary_marks, &mut self.rng);
            workers.extend(claim::sample(
                &self.terms,
                ordinary.end..all.end,
                standby_marks,
                &mut self.rng,
            ));
            if workers.is_empty() {
                continue;
            }
            let view = self.view(&workers)?;
            if view.times.is_disputed {
                return Err(view.times.dispute(&self.terms.store));
            }
            let mut candidates = claim::candidates(&self.terms, &workers, &view);
            let count = candidates.len();
            candidates.retain(|candidate| !self.is_used_through_another_file(candidate.worker));
            let saw_all = workers.len() as u64 * self.terms.worker_count == all.end - all.start;
            let is_last_look = standby_marks > 0 || saw_all;
            let is_good_enough = |free: &Candidate| {
                is_last_look || !view.header.is_standby(&self.terms.block(free.worker))
            };
            if let Some(free) = claim::pick_free(&self.terms, &candidates, &view, &mut self.rng)
                .filter(is_good_enough)
            {
                return self.take(free, &view, 0);
            }
            match watch.as_deref_mut() {
                _ if !is_last_look => {}
                watch if candidates.is_empty() && count > 0 => {
                    return self.wait_for_other_file(watch, &view);
                }
                Some(watch) => return self.wait_or_skip(&candidates, &view, watch),
                None => return Err(claim::none_is_free(&self.terms, &candidates, &view)),
            }
        }
        Err(error!(Config, "no worker is allowed: widen worker_range"))
    }

    fn wait_or_skip(
        &mut self,
        candidates: &[Candidate],
        view: &View,
        watch: &mut Watch,
    ) -> Result<Progress> {
        match claim::when_blocked(&self.terms, candidates, view, watch)? {
            Blocked::SkipAhead(ahead) => self.take(ahead, view, ahead.start_ms),
            Blocked::Wait { pause, expected_ms, why } => {
                if expected_ms + watch.waited_ms(view) > QUIET_WAIT_MS
                    && !std::mem::replace(&mut watch.has_explained, true)
                {
                    let (about, store) =
                        (span(expected_ms.next_multiple_of(100)), self.terms.store.as_str());
                    event!(
                        warn,
                        about = about.as_str(),
                        why = why,
                        store = store,
                        "waiting for a worker"
                    );
                }
                Ok(Progress::RetryIn(pause))
            }
        }
    }

    /// Leaves a standby worker for an ordinary one, if it is time to look and one is free.
    pub(super) fn move_on(&mut self, held: &Held, view: &View) -> Result<()> {
        let (ordinary, now_ms) = (self.terms.ordinary_workers(), view.times.past_ms());
        let is_due = now_ms >= self.move_at_ms.max(view.header.floor_ms(&ordinary))
            || self.move_at_ms > now_ms + MOVE_PAUSE_MS;
        if self.terms.is_long(&view.header, held.worker)
            || self.terms.long_workers().is_empty()
            || ordinary.is_empty()
            || !is_due
            || view.times.is_disputed
        {
            return Ok(());
        }
        self.move_at_ms = now_ms + MOVE_PAUSE_MS;
        let workers = claim::sample(&self.terms, ordinary, MOVE_SAMPLE, &mut self.rng);
        let view = self.view(&workers)?;
        let mut candidates = claim::candidates(&self.terms, &workers, &view);
        candidates.retain(|candidate| {
            self.terms.is_long(&view.header, candidate.worker) && !view.header.pending
        });
        claim::pick_free(&self.terms, &candidates, &view, &mut self.rng)
            .map_or(Ok(()), |free| self.take(free, &view, 0).map(drop))
    }

    /// The generator goes on from `from_ms` if that is later than now.
    fn take(&mut self, candidate: Candidate, view: &View, from_ms: u64) -> Result<Progress> {
        let (worker, lost) =
            (candidate.worker, Progress::LostRace(Duration::from_millis(self.rng.u64(1..5))));
        let (now_ms, mut start_ms) =
            (self.align_time(view, worker).max(from_ms), candidate.start_ms);
        if let Some(varies_by) = self.file_varies_by() {
            let keys = self.host_keys(worker);
            if !self.presence.as_mut().is_some_and(|presence| presence.reserve(&keys)) {
                return Ok(lost);
            }
            // A process with another file may just have exited, with IDs up to this far ahead.
            // The command waits its lead out before it exits, so that each start need not.
            let lead_ms = if varies_by == VariesBy::User { 0 } else { self.terms.lead_ms };
            let ahead_ms = lead_ms + self.terms.layout.ticks.tick_ms;
            start_ms = start_ms.max(now_ms + self.ms_since(view.times.reading) + ahead_ms);
        }

        let mark_ms = self.pacing.next_mark_ms(&self.terms, view, worker, now_ms).max(start_ms);
        let (note, era) = (Process::note(self.rng.u64(..), now_ms), view.header.era);
        let mut claim =
            Held { worker, note, era, mark_ms, end_ms: 0, confirmed_ms: view.times.past_ms() };
        let Some(confirmed) = self.move_marks(&claim, candidate.marks)? else { return Ok(lost) };
        claim.end_ms = renew::end_ms(&self.terms, &claim, &confirmed);
        if !self.terms.layout.time_leads() {
            // Another worker's IDs could sort before the ones already issued.
            self.terms.workers = self.terms.block(worker);
        }
        let (left, unused_ms) =
            (self.held.take(), self.writer.grant(worker, start_ms..claim.end_ms));
        self.hold(claim, now_ms, view);
        event!(info, worker = worker, store = self.terms.store.as_str(), "claimed a worker");
        left.map_or(Ok(()), |left| self.release(&left, unused_ms)).map(|()| Progress::Done)
    }

    /// How long `open` should sleep after a claim, so that the first ID has true time.
    pub fn settling_time(&self) -> Duration {
        self.file_varies_by()
            .map_or(Duration::ZERO, |_| self.issuer().read_clock().until(self.issuer().next_ms()))
    }

    fn file_varies_by(&self) -> Option<VariesBy> {
        self.presence.as_ref().and_then(Presence::varies_by)
    }

    /// What names a block's workers among all the generators on this host.
    fn host_keys(&self, worker: u64) -> Vec<String> {
        let layout = self.terms.layout.fingerprint();
        self.terms
            .block(worker)
            .map(|worker| format!("{layout} {}", self.terms.keys.worker(worker)))
            .collect()
    }

    fn is_used_through_another_file(&self, worker: u64) -> bool {
        let presence = self.presence.as_ref().filter(|presence| presence.varies_by().is_some());
        presence.is_some_and(|presence| presence.is_reserved_elsewhere(&self.host_keys(worker)))
    }

    fn wait_for_other_file(&self, watch: Option<&mut Watch>, view: &View) -> Result<Progress> {
        if watch.is_some_and(|watch| watch.waited_ms(view) < self.terms.max_wait_ms) {
            return Ok(Progress::RetryIn(Duration::from_millis(20)));
        }
        let why = match self.file_varies_by() {
            Some(VariesBy::User) => "each user has a default file of their own",
            _ => "a relative path names a different file in each folder",
        };
        Err(error!(
            NoFreeWorker,
            "{} is in use on this host through another file than {}, since {why}: give every process one absolute path, and a worker_range with room for all",
            self.terms.describe_workers(),
            self.terms.store
        ))
    }

    /// Takes a worker that was never used out of every future claim. Returns whether it may be new to
    /// backfill, which needs the caller to vouch, or a store that was vouched for and never doubted.
    pub fn set_aside(&mut self, worker: u64, is_vouched: bool) -> Result<bool> {
        let View { header, mut marks, .. } = self.view(&[worker])?;
        let may_be_new =
            is_vouched || self.terms.is_local || header.since_ms == 0 && !header.pending;
        if marks[0].is_none() {
            ensure!(
                may_be_new,
                Config,
                "worker {worker} is not set aside on {}: if it has never been used, call set_aside once",
                self.terms.store
            );
            let swaps = self.swaps(worker, &[None], MAX_VALUE, Holder::Backfill);
            self.store.swap(&swaps)?;
            marks = self.view(&[worker])?.marks;
        }
        ensure!(
            Holder::of(&marks[0]) == Holder::Backfill,
            Config,
            "worker {worker} has issued live IDs on {}, which a backfill could repeat: use a worker that never has",
            self.terms.store
        );
        Ok(may_be_new)
    }
}
