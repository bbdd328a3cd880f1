//! Runs the work that talks to a store. Every retry, deadline and panic of that work is handled here,
//! and this is the one writer of the [`Health`] that callers and `status()` see.

use crate::{
    Clock, Error, ErrorKind, Result,
    background::{Background, Nudge, StopToken},
    error::error,
    fork::ForkGuard,
    observe::event,
    sync::lock,
    wait::Waiters,
};
use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicU64, Ordering::Relaxed},
        mpsc,
    },
    time::{Duration, Instant},
};

/// A task looks at the clocks and reports at least this often.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);
/// How long a close waits for a store that is near.
const FINISH_DEADLINE: Duration = Duration::from_secs(2);

/// Work in steps, none of which sleeps or retries.
pub(crate) trait Task: Send + 'static {
    /// Does whatever is due, and returns how long until more will be.
    fn step(&mut self) -> Result<Duration>;

    /// Hears of a failed step. Returns whether that ends the task for good.
    fn ends_on(&mut self, _: &Error) -> bool {
        false
    }

    /// Sends events and metrics, after each step.
    fn report(&mut self) {}

    /// The last step, when the owner closes.
    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}

/// What a task's callers share with its driver.
#[derive(Debug, Default)]
pub(crate) struct Health {
    trouble: Mutex<Option<Error>>,
    nudge: OnceLock<Nudge>,
    /// The longest step lately that worked, which tells how far away the store is.
    step_ms: AtomicU64,
    pub waiters: Waiters,
}

impl Health {
    /// Why the last step failed.
    pub fn trouble(&self) -> Option<Error> {
        lock(&self.trouble).clone()
    }

    pub fn has_driver(&self) -> bool {
        self.nudge.get().is_some()
    }

    /// Asks for a step now, unless the driver is backing off.
    pub fn nudge(&self) {
        self.nudge.get().inspect(|driver| driver.nudge());
    }
}

/// The thread that runs a task. Dropping it stops the task, and does not wait.
#[derive(Debug)]
pub(crate) struct Driver {
    background: Background,
    finished: Mutex<Option<mpsc::Receiver<Result<()>>>>,
    health: Arc<Health>,
    fork_guard: ForkGuard,
}

impl Driver {
    pub fn start(name: &str, health: Arc<Health>, mut task: impl Task) -> Result<Driver> {
        let ((sender, receiver), shared) = (mpsc::channel(), health.clone());
        let background = Background::start(name, move |token| {
            let has_ended = drive(&mut task, &shared, &token);
            if token.is_in_original() && !has_ended {
                let outcome = guarded(|| task.finish());
                drop(task);
                let _ = sender.send(outcome);
            }
        })?;
        health.nudge.get_or_init(|| background.nudger());
        let finished = Mutex::new(Some(receiver));
        Ok(Driver { background, finished, health, fork_guard: ForkGuard::new() })
    }

    /// Stops the task, and waits a bounded time for its last step. `None` if that time ran out.
    pub fn close(&self) -> Option<Result<()>> {
        self.background.stop();
        let deadline =
            FINISH_DEADLINE + 2 * Duration::from_millis(self.health.step_ms.load(Relaxed));
        match lock(&self.finished).as_ref()?.recv_timeout(deadline) {
            Ok(outcome) => Some(outcome),
            Err(mpsc::RecvTimeoutError::Disconnected) => Some(Ok(())),
            Err(mpsc::RecvTimeoutError::Timeout) => None,
        }
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        if !self.fork_guard.same_process() {
            // The channel may have been in use by a thread that the fork left behind.
            std::mem::forget(std::mem::take(&mut self.finished));
        }
    }
}

/// Returns whether the task ended by itself.
fn drive(task: &mut impl Task, health: &Health, token: &StopToken) -> bool {
    let mut failures = 0_u32;
    while token.goes_on() {
        let started = Instant::now();
        let outcome = guarded(|| task.step());
        let last_trouble =
            std::mem::replace(&mut *lock(&health.trouble), outcome.as_ref().err().cloned());
        if outcome.is_ok() {
            let lately_ms = health.step_ms.load(Relaxed);
            let step_ms = crate::clock::millis(started.elapsed());
            health.step_ms.store(step_ms.max(lately_ms - lately_ms / 16), Relaxed);
        }
        let has_ended = outcome.as_ref().is_err_and(|error| task.ends_on(error));
        if outcome.is_err() || last_trouble.is_some() {
            health.waiters.wake_all();
        }
        // A recorder or a subscriber that panics loses its report, and nothing else.
        let _ = guarded(|| {
            announce(&outcome, last_trouble.as_ref(), has_ended);
            task.report();
            Ok(())
        });
        match outcome {
            _ if has_ended => return true,
            Ok(sleep) => {
                failures = 0;
                token.sleep(sleep.min(LONGEST_SLEEP));
            }
            Err(_) => {
                failures = failures.saturating_add(1);
                token.sleep_through_nudges(back_off(failures));
            }
        }
    }
    false
}

fn announce(outcome: &Result<Duration>, last_trouble: Option<&Error>, has_ended: bool) {
    let is_stop =
        |error: &Error| matches!(error.kind(), ErrorKind::WritesLost | ErrorKind::UnknownSequence);
    match outcome {
        Err(cause) if has_ended => event!(error, cause = cause.to_string(), "stopped for good"),
        Err(cause) if is_stop(cause) && !last_trouble.is_some_and(is_stop) => {
            event!(warn, cause = cause.to_string(), "the sequence has stopped until it is resumed");
        }
        Err(cause) if last_trouble.is_none() => {
            event!(warn, cause = cause.to_string(), "cannot use the store; will keep trying");
        }
        Ok(_) if last_trouble.is_some_and(is_stop) => event!(info, "the sequence goes on again"),
        Ok(_) if last_trouble.is_some() => event!(info, "the store answers again"),
        _ => {}
    }
}

/// The pause after this many failures in a row: 20 ms, doubling to about half a second, with jitter
/// so that a fleet does not return in step.
fn back_off(failures: u32) -> Duration {
    let longest = Duration::from_millis(10) * (1 << failures.min(6));
    let jitter = crate::fork::seed().unwrap_or(0) as u8;
    longest / 2 + longest * u32::from(jitter) / 512
}

/// Turns a panic in the user's store, clock or recorder into an error.
pub(crate) fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
        Err(error!(System, "a custom store, clock or log subscriber panicked ({text}): mend it"))
    })
}

/// One try at what must be done before a task can start.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Progress {
    Done,
    /// Waiting is called for, by a rule that sets its own limit.
    RetryIn(Duration),
    /// Another process wrote first.
    LostRace(Duration),
}

/// Repeats `attempt` on this thread until it is done.
pub(crate) fn persist(
    clock: &dyn Clock,
    mut attempt: impl FnMut() -> Result<Progress>,
) -> Result<()> {
    /// Each lost race is another's win, so this is above the most workers that one read covers.
    const MOST_LOST_RACES: u32 = 2_000;
    let mut lost_races = 0;
    loop {
        match attempt()? {
            Progress::Done => return Ok(()),
            Progress::RetryIn(wait) => clock.sleep(wait),
            Progress::LostRace(wait) if lost_races < MOST_LOST_RACES => {
                lost_races += 1;
                clock.sleep(wait);
            }
            Progress::LostRace(_) => {
                return Err(error!(
                    StoreUnavailable,
                    "the store changed under each of {MOST_LOST_RACES} tries: check that its address leads to one server"
                ));
            }
        }
    }
}
