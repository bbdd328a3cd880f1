//! UUID versions 7 and 4, by RFC 9562.
//!
//! ```text
//! | unix_ms: 48 | version: 4 | counter, high: 12 | variant: 2 | counter, low: 8 | random: 54 |
//! ```
//!
//! Time and counter are one word, on the same CAS loop and clock as any other ID.

use crate::{
    Layout, Result,
    background::Background,
    clock::Ticks,
    fork::PerProcess,
    issuer::Issuer,
    random,
    run::IdRun,
    stash::{Freshness, Supplier, ThreadKey},
};
use ::uuid::Uuid;
use std::sync::OnceLock;

const COUNTER_BITS: u32 = 20;
/// 44 bits of milliseconds last until the year 2527.
const LAYOUT: Layout = Layout::unchecked(
    &[("time", 64 - COUNTER_BITS), ("sequence", COUNTER_BITS)],
    Ticks { epoch_ms: 0, tick_ms: 1 },
);
const LEAD_MS: u64 = 100;

/// A thread that takes this many in a millisecond is worth a coarse clock.
const BUSY_RUN: u64 = 256;

fn new_issuer() -> Issuer {
    // The salt only hides where each tick's counter starts. Uniqueness rests on the random bits.
    Issuer::standalone(LAYOUT, LEAD_MS, None, crate::fork::seed().unwrap_or(0))
}

#[inline(always)]
fn issuer() -> &'static Issuer {
    static ISSUER: PerProcess<Issuer> = PerProcess::new();
    ISSUER.get_or_init(|| {
        Issuer::watch(|| Some(issuer()));
        new_issuer()
    })
}

/// The word that threads take their runs from, with a coarse clock that starts when one is busy.
struct Runs {
    issuer: Issuer,
    coarse: OnceLock<Option<Background>>,
}

#[inline]
fn runs() -> &'static Runs {
    static RUNS: PerProcess<Runs> = PerProcess::new();
    RUNS.get_or_init(|| {
        Issuer::watch(|| Some(&runs().issuer));
        Runs { issuer: new_issuer(), coarse: OnceLock::new() }
    })
}

/// Spares each call the look-up of the runs. A forked child may finish its parent's run, which its
/// own random bits make harmless.
struct ThisProcess;

impl Supplier for ThisProcess {
    fn take_run(&self, want: u64) -> Result<(IdRun, u64)> {
        let Runs { issuer, coarse } = runs();
        if want >= BUSY_RUN {
            coarse.get_or_init(|| Issuer::coarsen(issuer).ok());
            issuer.timeline().wake_coarse();
        }
        issuer.take_run(want)
    }

    fn take_run_now(&self, want: u64) -> Option<(IdRun, u64)> {
        runs().issuer.take_run_now(want)
    }

    #[inline(never)]
    fn freshness(&self, tick: u64) -> Freshness {
        runs().issuer.freshness(tick)
    }
}

#[inline(always)]
fn v7(value: u64, random: [u8; 8]) -> Uuid {
    let high = (value >> COUNTER_BITS) << 16 | 0x7000 | (value >> 8) & 0xfff;
    let low = 1 << 63 | (value & 0xff) << 54 | u64::from_le_bytes(random) >> 10;
    Uuid::from_u64_pair(high, low)
}

/// A time-ordered UUID, greater than every one that this function or [`fill_uuid_v7`] made before
/// in this process, on any thread.
///
/// Its last 54 bits are cryptographically random, which is what keeps processes apart. In a cloned
/// VM or a restored checkpoint, call [`after_restore`](crate::after_restore) first, or the copies
/// draw the same bits.
///
/// Its time follows any forward step of the clock, however large, and never goes back. After the
/// clock is set back, timestamps stay ahead of it until the process restarts or the clock catches
/// up, by about 1 s in every 2 minutes.
///
/// ```
/// let (first, second) = (casflake::uuid_v7()?, casflake::uuid_v7()?);
/// assert!(first < second);
/// assert_eq!(first.get_version_num(), 7);
/// # Ok::<(), casflake::Error>(())
/// ```
///
/// # Errors
///
/// - [`System`](crate::ErrorKind::System) if the operating system gives no random bytes.
/// - [`Exhausted`](crate::ErrorKind::Exhausted) if the clock is past the year 2527.
#[inline(always)]
pub fn uuid_v7() -> Result<Uuid> {
    let random = random::bytes()?;
    Ok(v7(issuer().take(1)?.first, random))
}

/// Like [`uuid_v7`], ordered only within each thread, so that busy threads do not slow each other.
/// Its UUIDs are not ordered against those of `uuid_v7`.
///
/// While a thread makes hundreds a millisecond, the time comes from a background thread, and lags
/// if that is starved of CPU.
///
/// # Errors
///
/// As [`uuid_v7`].
#[inline(always)]
pub fn uuid_v7_per_thread() -> Result<Uuid> {
    ThreadKey::UUID.next(&ThisProcess).and_then(|value| Ok(v7(value, random::bytes()?)))
}

/// Fills the buffer with increasing UUIDs, as from [`uuid_v7`].
///
/// # Errors
///
/// As [`uuid_v7`]. After an error, use none of the buffer.
pub fn fill_uuid_v7(mut buffer: &mut [Uuid]) -> Result<()> {
    while !buffer.is_empty() {
        let run = issuer().take(buffer.len() as u64)?;
        let (now, later) = buffer.split_at_mut(run.len as usize);
        let mut value = run.first;
        random::fill(now, move |random| {
            value += 1;
            v7(value - 1, random)
        })?;
        buffer = later;
    }
    Ok(())
}

#[inline(always)]
fn v4(random: [u8; 16]) -> Uuid {
    // As one number, which takes two instructions where setting the two bytes stalls the processor.
    const FIXED: u128 = (0xf000 << 64 | 0b11_u128 << 62).swap_bytes();
    const VERSION_AND_VARIANT: u128 = (0x4000 << 64 | 0b10_u128 << 62).swap_bytes();
    Uuid::from_bytes((u128::from_le_bytes(random) & !FIXED | VERSION_AND_VARIANT).to_le_bytes())
}

/// A UUID of 122 cryptographically random bits.
///
/// The bits come from a cipher in each thread's memory, which is reseeded after `fork`. In a cloned
/// VM or a restored checkpoint, call [`after_restore`](crate::after_restore) first, or the copies
/// make the same UUIDs.
///
/// # Errors
///
/// [`System`](crate::ErrorKind::System) if the operating system gives no random bytes.
#[inline(always)]
pub fn uuid_v4() -> Result<Uuid> {
    random::bytes().map(v4)
}

/// Fills the buffer with random UUIDs, as from [`uuid_v4`].
///
/// # Errors
///
/// As [`uuid_v4`]. After an error, use none of the buffer.
pub fn fill_uuid_v4(buffer: &mut [Uuid]) -> Result<()> {
    random::fill(buffer, v4)
}
