//! Keeping a worker, and handing it back.

use super::Keeper;
use crate::{
    Result,
    driver::Progress,
    grant::{
        Header, Held, Holder, View,
        renew::{self, Renewal},
    },
    observe::event,
    store,
};
use std::time::Duration;

/// The pause before another look, after a step that leaves more to do.
const SOON: Duration = Duration::from_millis(1);

impl Keeper {
    /// Does whatever is due, and returns how long until more will be.
    pub fn tend(&mut self) -> Result<Duration> {
        let reading = self.issuer().read_clock();
        let due = reading.now_ms() >= self.renew_at_ms || self.trust.has_news(reading);
        match self.held.clone() {
            Some(_) if !due => Ok(reading.until(self.renew_at_ms) + SOON),
            Some(held) => {
                if self.pacing.is_running_out(&held, reading.now_ms()) {
                    self.store.stop_waiting_for_restore();
                }
                // Stays due until it succeeds.
                self.renew_at_ms = 0;
                self.renew(held).map(|()| SOON)
            }
            None => Ok(match self.claim(None)? {
                Progress::Done => SOON,
                Progress::RetryIn(wait) | Progress::LostRace(wait) => wait,
            }),
        }
    }

    fn renew(&mut self, held: Held) -> Result<()> {
        let view = self.view(&[held.worker])?;
        match renew::judge(&self.terms, &held, &view)? {
            Renewal::Extend => self.extend(&held, &view)?,
            Renewal::ReportLoss => self.report_loss(held)?,
            Renewal::GiveUp => {
                self.held = None;
                event!(warn, worker = held.worker, "lost the worker; claiming another");
            }
        }
        Ok(())
    }

    fn extend(&mut self, held: &Held, view: &View) -> Result<()> {
        let now_ms = self.align_time(view, held.worker);
        let wanted_ms = self.pacing.next_mark_ms(&self.terms, view, held.worker, now_ms);
        let marks = view.marks.iter().flatten().map(|mark| mark.value);
        let mark_ms = marks.fold(wanted_ms.max(held.mark_ms), u64::max);
        let mut claim = Held {
            era: view.header.era,
            mark_ms,
            confirmed_ms: view.times.past_ms(),
            ..held.clone()
        };
        if let Some(confirmed) = self.move_marks(&claim, &view.marks)?
            && renew::is_still_ours(held, view, &confirmed)
        {
            claim.end_ms = renew::end_ms(&self.terms, &claim, &confirmed).max(held.end_ms);
            self.writer.extend(claim.end_ms);
            self.hold(claim, now_ms, view);
            self.move_on(held, &confirmed)?;
        }
        Ok(())
    }

    /// Begins a new era, for a holder that finds its mark set back with no change of identity.
    fn report_loss(&mut self, held: Held) -> Result<()> {
        let snapshot = store::read(&*self.store, &[self.terms.keys.header()])?;
        let Some(record) = &snapshot.records[0] else { return Ok(()) };
        let header = Header::parse(&self.terms.store, record)?
            .doubted(&snapshot.identity, self.rng.u64(..1 << 63));
        if self.write_header(&header, Some(record))? {
            self.held = Some(Held { confirmed_ms: 0, ..held });
        }
        Ok(())
    }

    /// Ends the grant, and moves the marks back to just past the last ID issued.
    pub fn hand_back(&mut self) -> Result<()> {
        let unused_ms = self.writer.close();
        self.held.take().map_or(Ok(()), |held| self.release(&held, unused_ms))
    }

    pub(super) fn release(&mut self, held: &Held, unused_ms: u64) -> Result<()> {
        let keys: Vec<_> =
            self.terms.block(held.worker).map(|worker| self.terms.keys.worker(worker)).collect();
        let marks = store::peek(&*self.store, &keys)?.records;
        if marks.iter().all(|mark| Holder::of(mark) == Holder::Claim(&held.note)) {
            let swaps =
                self.swaps(held.worker, &marks, unused_ms.min(held.mark_ms), Holder::Nobody);
            self.store.swap(&swaps)?;
        }
        Ok(())
    }
}
