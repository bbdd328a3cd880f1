//! What the network stores share: a few reusable connections, and their errors.

use crate::{
    Error, Result,
    error::{ensure, error},
    fork::ForkGuard,
    sync::lock,
};
use std::{
    sync::{Condvar, Mutex, PoisonError},
    time::Duration,
};

/// The limit on connecting, and on each exchange.
pub(super) const TIMEOUT: Duration = Duration::from_secs(5);
/// The limit on connecting to each of several hosts, so that a dead one does not use up the time.
pub(super) const HOST_TIMEOUT: Duration = Duration::from_secs(2);
const MOST_CONNECTIONS: usize = 16;

/// Connections that are made on demand, one for each concurrent caller.
pub(super) struct Connections<C> {
    state: Mutex<State<C>>,
    returned: Condvar,
    fork_guard: ForkGuard,
}

struct State<C> {
    idle: Vec<C>,
    /// How many callers are in an exchange.
    busy: usize,
}

impl<C> State<C> {
    fn empty() -> Mutex<Self> {
        Mutex::new(State { idle: Vec::new(), busy: 0 })
    }
}

impl<C> Drop for Connections<C> {
    fn drop(&mut self) {
        if !self.fork_guard.same_process() {
            // They are the parent's, and closing them here could disturb it.
            std::mem::forget(std::mem::replace(&mut self.state, State::empty()));
        }
    }
}

/// A failed exchange, and whether it failed in a way that a connection left idle would.
pub(super) struct Failure<E> {
    pub cause: E,
    pub was_stale: bool,
}

impl<C> Connections<C> {
    pub fn new() -> Self {
        Connections {
            state: State::empty(),
            returned: Condvar::new(),
            fork_guard: ForkGuard::new(),
        }
    }

    /// Runs an exchange on an idle connection, or on `None` if it has to make one. A connection that
    /// fails is dropped with all idle ones, since the address may now lead to another server.
    ///
    /// The outer error is for an exchange that never began.
    pub fn with<T, E>(
        &self,
        may_repeat: bool,
        exchange: impl Fn(Option<C>) -> Result<(C, T), Failure<E>>,
    ) -> Result<Result<T, E>> {
        self.fork_guard.check()?;
        let waited = self
            .returned
            .wait_timeout_while(lock(&self.state), TIMEOUT, |state| state.busy >= MOST_CONNECTIONS);
        let (mut state, wait) = waited.unwrap_or_else(PoisonError::into_inner);
        ensure!(
            !wait.timed_out(),
            StoreUnavailable,
            "all connections to the store stayed busy for 5 s: check on it, or make fewer calls"
        );
        state.busy += 1;
        let idle = state.idle.pop();
        drop(state);

        let was_idle = idle.is_some();
        let mut outcome = exchange(idle);
        if outcome.is_err() {
            let stale = std::mem::take(&mut lock(&self.state).idle);
            drop(stale);
        }
        if may_repeat && was_idle && outcome.as_ref().is_err_and(|failure| failure.was_stale) {
            outcome = exchange(None);
        }

        let mut state = lock(&self.state);
        state.busy -= 1;
        self.returned.notify_one();
        Ok(outcome.map_err(|failure| failure.cause).map(|(connection, answer)| {
            state.idle.push(connection);
            answer
        }))
    }
}

/// A failure that may pass.
pub(super) fn unavailable(
    name: &str,
    cause: impl std::error::Error + Send + Sync + 'static,
) -> Error {
    error!(StoreUnavailable, "cannot use {name}: {cause}; check the server, and the way to it")
        .caused_by(cause)
}

/// The server, or its certificate, said no.
pub(super) fn refused(name: &str, cause: impl std::error::Error + Send + Sync + 'static) -> Error {
    let cure = "check the URL, its password and certificates, and the user's rights";
    error!(StoreUnavailable, "cannot use {name}: {cause}; {cure}").caused_by(cause).lasting()
}

pub(super) fn past_the_end(name: &str, place: &str) -> Error {
    error!(
        Exhausted,
        "a sequence on {name} would pass the highest number that {place} holds: widen that to BIGINT, or start another"
    )
}
