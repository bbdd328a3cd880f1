//! Crockford's base32, at a fixed width: 4 bits in the first character, and 5 in each of 12 more.

use super::Id;
use crate::{
    Error, Result,
    error::{error, quoted},
};
use std::{fmt, ops::Deref};

const LEN: usize = 13;
const ALPHABET: &[u8; 32] = b"0123456789ABCDEFGHJKMNPQRSTVWXYZ";

/// The two characters for each 10 bits.
static PAIRS: [[u8; 2]; 1024] = {
    let (mut pairs, mut bits) = ([[0; 2]; 1024], 0);
    while bits < 1024 {
        pairs[bits] = [ALPHABET[bits / 32], ALPHABET[bits % 32]];
        bits += 1;
    }
    pairs
};

/// Each character's value, or -1, whose sign survives every shift and `|` of a decoding.
static VALUES: [i8; 256] = {
    let (mut values, mut value) = ([-1; 256], 0);
    while value < 32 {
        values[ALPHABET[value] as usize] = value as i8;
        values[ALPHABET[value].to_ascii_lowercase() as usize] = value as i8;
        value += 1;
    }
    (values[b'O' as usize], values[b'o' as usize]) = (0, 0);
    (values[b'I' as usize], values[b'i' as usize], values[b'L' as usize], values[b'l' as usize]) =
        (1, 1, 1, 1);
    values
};

/// The 13 characters of [`Id::to_base32`]. It dereferences to `str`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Base32([u8; LEN]);

impl Id {
    /// The ID as 13 characters of Crockford's base32, which sort as it does. TSID uses the same form.
    ///
    /// ```
    /// # use casflake::Id;
    /// let id = Id::from(496_830_748_901_259_230);
    /// assert_eq!(&*id.to_base32(), "0DS8RXW6W0DYY");
    /// assert_eq!(Id::from_base32("0ds8rxw6w0dyy")?, id);
    /// # Ok::<(), casflake::Error>(())
    /// ```
    #[inline]
    pub fn to_base32(self) -> Base32 {
        let mut text = [ALPHABET[(self.0 >> 60) as usize]; LEN];
        for (index, pair) in text[1..].as_chunks_mut().0.iter_mut().enumerate() {
            *pair = PAIRS[(self.0 >> (50 - 10 * index)) as usize % 1024];
        }
        Base32(text)
    }

    /// The reverse of [`to_base32`](Self::to_base32), in upper or lower case, with `O` for 0 and
    /// `I` or `L` for 1.
    ///
    /// # Errors
    ///
    /// [`Input`](crate::ErrorKind::Input) unless the text is 13 characters of that alphabet, the
    /// first no higher than `F`.
    #[inline]
    pub fn from_base32(text: &str) -> Result<Id> {
        if let Ok([first, rest @ ..]) = <&[u8; LEN]>::try_from(text.as_bytes()) {
            let value = |c: &u8| i64::from(VALUES[usize::from(*c)]);
            let low = rest
                .iter()
                .enumerate()
                .fold(0, |low, (index, c)| low | value(c) << (55 - 5 * index));
            if let (high @ 0..16, 0..) = (value(first), low) {
                return Ok(Id((high as u64) << 60 | low as u64));
            }
        }
        Err(not_base32(text))
    }
}

#[cold]
fn not_base32(text: &str) -> Error {
    error!(
        Input,
        "{} is not an ID in base32: it takes 13 of 0-9 and A-Z without U, the first no higher than F",
        quoted(text)
    )
}

impl Base32 {
    /// The characters as ASCII.
    #[inline]
    pub fn as_bytes(&self) -> &[u8; LEN] {
        &self.0
    }
}

impl Deref for Base32 {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        // SAFETY: every byte comes from `ALPHABET`, which is ASCII. Checking costs more than encoding.
        unsafe { std::str::from_utf8_unchecked(&self.0) }
    }
}

impl fmt::Display for Base32 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self)
    }
}

impl fmt::Debug for Base32 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&**self, f)
    }
}
