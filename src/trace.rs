//! IDs for W3C Trace Context: wholly random, so fit for sampling, and never zero.

use crate::{Result, random};
use std::num::{NonZeroU64, NonZeroU128};

/// A random W3C Trace Context trace ID. Write it as `{:032x}`.
///
/// In a cloned VM or a restored checkpoint, call [`after_restore`](crate::after_restore) first, or
/// the copies make the same IDs.
///
/// ```
/// let traceparent = format!("00-{:032x}-{:016x}-03", casflake::trace_id()?, casflake::span_id()?);
/// assert_eq!(traceparent.len(), 55);
/// # Ok::<(), casflake::Error>(())
/// ```
///
/// # Errors
///
/// [`System`](crate::ErrorKind::System) if the operating system gives no random bytes.
#[inline]
pub fn trace_id() -> Result<NonZeroU128> {
    Ok(NonZeroU128::new(u128::from_le_bytes(random::bytes()?)).unwrap_or(NonZeroU128::MIN))
}

/// A span ID, as random as a [`trace_id`]. Write it as `{:016x}`.
///
/// # Errors
///
/// As [`trace_id`].
#[inline]
pub fn span_id() -> Result<NonZeroU64> {
    Ok(NonZeroU64::new(u64::from_le_bytes(random::bytes()?)).unwrap_or(NonZeroU64::MIN))
}
