//! Notices that this process is a copy of another, at the cost of one load.

use crate::{Error, Result, error::error};
use once_cell::race::OnceBox;
use std::sync::{
    OnceLock,
    atomic::{AtomicI32, AtomicU64, Ordering::*},
};

/// How many times this memory has been copied into a new process.
static COPIES: AtomicU64 = AtomicU64::new(0);

/// Changes on a fork and whenever a coarse clock moves, so a local handle watches one number for both.
static PULSE: AtomicU64 = AtomicU64::new(1);

/// Tells casflake that this process was restored from a snapshot that may be restored elsewhere
/// too.
///
/// Call it before anything else in a cloned VM or a restored checkpoint. casflake cannot detect
/// those, and without this call the copies can issue the same IDs, UUIDs and trace IDs. After
/// `fork` it is called automatically.
///
/// It reseeds the random numbers. Every generator, sequence and backfill opened earlier then
/// returns [`Forked`](crate::ErrorKind::Forked): open them again, and
/// [install](crate::Generator::install) the global generator again.
pub fn after_restore() {
    COPIES.fetch_add(1, Relaxed);
    beat();
}

pub(crate) fn beat() {
    PULSE.fetch_add(1, Release);
}

/// Never 0.
#[inline(always)]
pub(crate) fn pulse() -> u64 {
    PULSE.load(Acquire)
}

/// Differs in each copy of a process, once [`watched_copies`] has been called.
#[inline(always)]
pub(crate) fn copies() -> u64 {
    COPIES.load(Relaxed)
}

pub(crate) fn watched_copies() -> u64 {
    #[cfg(unix)]
    watch_for_forks();
    copies()
}

/// Remembers the process in which a value was made.
#[derive(Debug)]
pub(crate) struct ForkGuard(AtomicU64);

impl ForkGuard {
    pub fn new() -> ForkGuard {
        ForkGuard(AtomicU64::new(watched_copies()))
    }

    #[inline(always)]
    pub fn same_process(&self) -> bool {
        copies() == self.0.load(Relaxed)
    }

    /// Makes `same_process` false for good, so that the hot path's one check also notices a close.
    pub fn disown(&self) {
        self.0.store(u64::MAX, Relaxed);
        beat();
    }

    #[inline]
    pub fn check(&self) -> Result<()> {
        if self.same_process() { Ok(()) } else { Err(inherited()) }
    }
}

#[cold]
fn inherited() -> Error {
    error!(
        Forked,
        "this was opened before a fork or restore, and the original may still use it: open it again, and if it is unguarded, as another worker"
    )
}

#[cfg(unix)]
fn watch_for_forks() {
    use std::sync::atomic::AtomicBool;
    extern "C" fn in_child() {
        after_restore();
        for slot in &NOT_INHERITED {
            if let descriptor @ 0.. = slot.swap(-1, Relaxed) {
                // SAFETY: its owner is on the stack of another thread, which the child does not have.
                unsafe { libc::close(descriptor) };
            }
        }
    }
    // Not a `Once`, which a fork could leave locked. Racing threads register twice, which is harmless.
    static WATCHING: AtomicBool = AtomicBool::new(false);
    if !WATCHING.load(Acquire) {
        // SAFETY: the handler only uses atomics and `close`, which are
        // async-signal-safe, as code that runs in the child of a threaded process must be.
        let status = unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
        WATCHING.store(status == 0, Release);
    }
}

#[cfg(unix)]
static NOT_INHERITED: [AtomicI32; 64] = [const { AtomicI32::new(-1) }; 64];

/// Has a forked child close a file that this thread is using. Drop it before the file.
pub(crate) struct NotInherited(Option<&'static AtomicI32>);

impl NotInherited {
    #[cfg(unix)]
    pub fn new(file: &std::fs::File) -> NotInherited {
        watch_for_forks();
        let descriptor = std::os::fd::AsRawFd::as_raw_fd(file);
        NotInherited(
            NOT_INHERITED
                .iter()
                .find(|slot| slot.compare_exchange(-1, descriptor, SeqCst, Relaxed).is_ok()),
        )
    }

    #[cfg(not(unix))]
    pub fn new(_: &std::fs::File) -> NotInherited {
        NotInherited(None)
    }
}

impl Drop for NotInherited {
    fn drop(&mut self) {
        self.0.inspect(|slot| slot.store(-1, SeqCst));
    }
}

/// A static that each process makes for itself. A child never touches its parent's, or its locks.
pub(crate) struct PerProcess<T>(OnceBox<(ForkGuard, OnceLock<T>, PerProcess<T>)>);

impl<T> PerProcess<T> {
    pub const fn new() -> Self {
        PerProcess(OnceBox::new())
    }

    #[inline(always)]
    pub fn get_or_init(&self, make: impl FnOnce() -> T) -> &T {
        let first = self.0.get().filter(|link| link.0.same_process()).and_then(|link| link.1.get());
        first.unwrap_or_else(|| self.find(make))
    }

    /// The values of the processes that this one is a copy of.
    pub fn inherited(&self) -> impl Iterator<Item = &T> {
        let links = std::iter::successors(self.0.get(), |link| link.2.0.get());
        links.filter(|link| !link.0.same_process()).filter_map(|link| link.1.get())
    }

    #[cold]
    fn find(&self, make: impl FnOnce() -> T) -> &T {
        let mut link = self;
        loop {
            let (fork_guard, value, younger) = link
                .0
                .get_or_init(|| Box::new((ForkGuard::new(), OnceLock::new(), PerProcess::new())));
            if fork_guard.same_process() {
                return value.get_or_init(make);
            }
            link = younger;
        }
    }
}

/// Whether that process is gone, or goes within a second.
pub(crate) fn exits_soon(pid: u32) -> bool {
    #[cfg(unix)]
    for _ in 0..100 {
        // SAFETY: it takes no pointer, and signal 0 is not sent.
        let status = unsafe { libc::kill(pid as libc::pid_t, 0) };
        if status != 0 && std::io::Error::last_os_error().raw_os_error() == Some(libc::ESRCH) {
            return true;
        }
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    let _ = pid;
    false
}

/// A seed that no other process shares.
pub(crate) fn seed() -> Result<u64> {
    getrandom::u64().map_err(no_randomness)
}

#[cold]
pub(crate) fn no_randomness(cause: getrandom::Error) -> Error {
    error!(
        System,
        "the operating system gave no random bytes ({cause}): allow this process to call getrandom"
    )
    .caused_by(cause)
}
