//! The decimal form.

use super::Id;
use crate::{
    Error, Result,
    error::{error, quoted},
};
use std::{fmt, str::FromStr};

/// Room for the decimal digits of an [`Id`], to write them with no allocation and no formatter.
///
/// ```
/// let mut digits = casflake::Decimal::new();
/// assert_eq!(digits.format(casflake::Id::from(42)), "42");
/// ```
#[derive(Clone, Copy, Default)]
pub struct Decimal(itoa::Buffer);

impl Decimal {
    /// An empty buffer, which costs nothing to make.
    #[inline]
    pub fn new() -> Decimal {
        Decimal::default()
    }

    /// The digits of `id`.
    #[inline]
    pub fn format(&mut self, id: Id) -> &str {
        self.0.format(id.0)
    }
}

impl fmt::Debug for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Decimal")
    }
}

impl fmt::Display for Id {
    #[inline]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad_integral(true, "", Decimal::new().format(*self))
    }
}

impl Id {
    /// Reads 1 to 20 ASCII digits, or returns `None` for anything else or a number above
    /// `u64::MAX`. `FromStr` does the same, and explains a failure.
    #[inline]
    pub fn from_digits(digits: &[u8]) -> Option<Id> {
        if !(1..=20).contains(&digits.len()) {
            return None;
        }
        let (head, groups) = digits.as_rchunks::<8>();
        let digit = |value: u64, c: &u8| c.is_ascii_digit().then(|| value * 10 + u64::from(c & 15));
        let head = head.iter().try_fold(0, digit)?;
        let group = |value: u64, group: &[u8; 8]| {
            value.checked_mul(100_000_000)?.checked_add(eight_digits(*group)?)
        };
        groups.iter().try_fold(head, group).map(Id)
    }
}

/// Reads eight digits at once: neighbours are joined into pairs, then fours, then the whole.
#[inline]
fn eight_digits(group: [u8; 8]) -> Option<u64> {
    const EACH_BYTE: u64 = u64::MAX / 255;
    let digits = u64::from_le_bytes(group) ^ (u64::from(b'0') * EACH_BYTE);
    if (digits | digits.wrapping_add(6 * EACH_BYTE)) & (0xf0 * EACH_BYTE) != 0 {
        return None;
    }
    let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    Some((fours & 0xffff) * 10_000 + (fours >> 32))
}

/// Reads decimal digits.
///
/// # Errors
///
/// [`Input`](crate::ErrorKind::Input) unless the text is 1 to 20 digits, with no sign or space, and
/// fits a `u64`.
impl FromStr for Id {
    type Err = Error;

    #[inline]
    fn from_str(text: &str) -> Result<Id> {
        Id::from_digits(text.as_bytes()).ok_or_else(|| not_an_id(text))
    }
}

#[cold]
fn not_an_id(text: &str) -> Error {
    let is_float = text.len() < 64
        && text.starts_with(|c: char| c.is_ascii_digit())
        && text.contains(['.', 'e', 'E'])
        && text.replace(',', ".").parse::<f64>().is_ok();
    let text = quoted(text);
    if is_float {
        error!(
            Input,
            "{text} is a floating-point number, so the ID was rounded and is lost: pass IDs around as text"
        )
    } else {
        error!(Input, "{text} is not an ID: it takes only digits, up to {}", u64::MAX)
    }
}
