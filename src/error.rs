use crate::store::password::may_hold_a_password;
use std::{fmt, sync::Arc, time::Duration};

/// The result of a call that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. The message names the cause and the cure, and never holds a password.
///
/// Where the operating system or a database client failed first, `source()` gives its error.
///
/// # Store errors
///
/// Any call that opens or uses a store can return these:
///
/// - [`StoreUnavailable`](ErrorKind::StoreUnavailable) if the store cannot be reached, read or
///   written. [`retry_after`](Self::retry_after) is `None` if it refuses the login, a permission or
///   the certificate.
/// - [`StoreDamaged`](ErrorKind::StoreDamaged) if its data is corrupt, or from a newer version.
/// - [`Config`](ErrorKind::Config) if the URL, path or namespace is not valid, the URL needs a
///   feature that is off, the state file's folder is missing, or a table is missing or unsuitable.
/// - [`System`](ErrorKind::System) if the operating system refuses a thread or random bytes.
///
/// The errors of a custom [`Store`](crate::store::Store) are passed on with their own kinds.
#[derive(Clone)]
pub struct Error(Arc<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    message: String,
    retry_after: Option<Duration>,
    source: Option<Source>,
}

type Source = Arc<dyn std::error::Error + Send + Sync>;

/// The class of an [`Error`], for code that must tell them apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A setting is missing, out of range, or at odds with another or with the store.
    Config,
    /// A layout is malformed, or cannot generate IDs.
    Layout,
    /// The store belongs to generators with another layout.
    LayoutMismatch,
    /// An argument or a text is not what the call takes.
    Input,
    /// The layout's time field, a sequence's numbers, or a backfill's IDs for one time are used up.
    Exhausted,
    /// No ID is available at this instant; see [`Error::retry_after`].
    WouldBlock,
    /// No ID became available within `max_wait`, or within 10 s for a sequence that is being
    /// opened, a [`Counter`](crate::Counter) or a [`Backfill`](crate::Backfill).
    TimedOut,
    /// Every allowed worker is in use, or is not yet safe to claim after the store lost writes.
    NoFreeWorker,
    /// This host's clock is too far behind the IDs already issued, or behind the store's clock.
    ClockBehind,
    /// This host's clock is too far ahead of the store's.
    ClockAhead,
    /// The store could not be reached, read or written.
    StoreUnavailable,
    /// The store holds corrupt data, or data from a newer version.
    StoreDamaged,
    /// The store may have lost writes that it had acknowledged.
    WritesLost,
    /// The store has no sequence of that name.
    UnknownSequence,
    /// The value was made before a `fork` or [`after_restore`](crate::after_restore).
    Forked,
    /// The generator is closed.
    Closed,
    /// The operating system refused a thread or random bytes, or a panic in a custom store or clock
    /// was caught. A blocking `open` does not catch one.
    System,
}

impl Error {
    /// Makes an error, for implementations of [`Store`](crate::store::Store).
    ///
    /// `StoreUnavailable` and `NoFreeWorker` count as temporary, with a
    /// [`retry_after`](Self::retry_after) of 1 s, unless marked [`lasting`](Self::lasting).
    #[cold]
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Error {
        const WHILE_THE_STORE_RECOVERS: Duration = Duration::from_secs(1);
        let passes = matches!(kind, ErrorKind::StoreUnavailable | ErrorKind::NoFreeWorker);
        let retry_after = passes.then_some(WHILE_THE_STORE_RECOVERS);
        Error(Arc::new(Details { kind, message: message.to_string(), retry_after, source: None }))
    }

    /// Keeps the error that led to this one, for `source()`. It must hold no password.
    #[must_use]
    pub fn caused_by(mut self, source: impl std::error::Error + Send + Sync + 'static) -> Error {
        Arc::make_mut(&mut self.0).source = Some(Arc::new(source));
        self
    }

    /// Says that waiting will not cure this error, as with a wrong password.
    #[must_use]
    pub fn lasting(mut self) -> Error {
        Arc::make_mut(&mut self.0).retry_after = None;
        self
    }

    /// The class of this error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// How long to wait before calling again, or `None` if a prompt retry will not help.
    pub fn retry_after(&self) -> Option<Duration> {
        self.0.retry_after
    }

    #[cold]
    pub(crate) fn later(kind: ErrorKind, wait: Duration, message: String) -> Error {
        Error(Arc::new(Details { kind, message, retry_after: Some(wait), source: None }))
    }

    /// The same error, after a few words on what it led to.
    pub(crate) fn leading_to(mut self, outcome: &str) -> Error {
        Arc::make_mut(&mut self.0).message.insert_str(0, &format!("{outcome}: "));
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind())
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.0.source.as_deref()?)
    }
}

/// Builds an [`Error`] from a kind's name and a format string.
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::Error::new($crate::ErrorKind::$kind, format_args!($($message)+))
    };
}

/// Returns such an error unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        if !$condition {
            return Err($crate::error::error!($($error)+));
        }
    };
}

pub(crate) use {ensure, error};

/// Shows a user's text in a message: quoted, escaped, and cut if it is long. A store's URL that was
/// given in the wrong place is not shown.
pub(crate) fn quoted(text: &str) -> String {
    if may_hold_a_password(text) {
        return "a text that may hold a password".into();
    }
    match text.char_indices().nth(60) {
        Some((cut, _)) => format!("{:?}...", &text[..cut]),
        None => format!("{text:?}"),
    }
}

/// Shows a span of milliseconds as people say it, such as `2h 5m`.
pub(crate) fn span(ms: u64) -> String {
    format!("{:#}", jiff::SignedDuration::from_millis(ms.min(i64::MAX as u64) as i64))
}
