//! IDs that say what they are of, such as `ord_0DS8RXW6W0DYY`.

use super::{Id, typed::like_an_id};
use crate::{
    Error, Result,
    error::{error, quoted},
};
use std::{fmt, marker::PhantomData, str::FromStr};

const LONGEST_PREFIX: usize = 33;
/// The prefix, an underscore, and 13 characters of base32.
const LONGEST_TEXT: usize = LONGEST_PREFIX + 14;

/// Gives a kind of thing the prefix of its [`PrefixedId`]s. [`prefixed_id!`](crate::prefixed_id) writes it for you.
pub trait Prefix {
    /// From 1 to 33 lower-case ASCII letters, digits and underscores. Any other fails to compile
    /// where an ID is written as text.
    const PREFIX: &'static str;
}

/// Declares a kind's prefix, and a name for its [`PrefixedId`].
///
/// ```
/// struct Order;
/// casflake::prefixed_id!(OrderId = "ord" for Order);
///
/// let id = OrderId::from_u64(496_830_748_901_259_230);
/// assert_eq!(id.to_string(), "ord_0DS8RXW6W0DYY");
/// assert_eq!("ord_0DS8RXW6W0DYY".parse::<OrderId>()?, id);
/// assert!("usr_0DS8RXW6W0DYY".parse::<OrderId>().is_err());
/// # Ok::<(), casflake::Error>(())
/// ```
#[macro_export]
macro_rules! prefixed_id {
    ($(#[$attribute:meta])* $visibility:vis $name:ident = $prefix:literal for $kind:ty) => {
        impl $crate::Prefix for $kind {
            const PREFIX: &'static str = $prefix;
        }

        $(#[$attribute])*
        $visibility type $name = $crate::PrefixedId<$kind>;
    };
}

/// An [`Id`] of one kind of thing, whose text starts with that kind's [`Prefix`].
///
/// The text sorts as the ID does. In a database it is still a `BIGINT`, and in binary formats
/// other than BSON 8 bytes. Where serde expects text, it refuses a bare number.
#[cfg_attr(
    feature = "diesel",
    derive(diesel::expression::AsExpression, diesel::deserialize::FromSqlRow)
)]
#[cfg_attr(feature = "diesel", diesel(sql_type = diesel::sql_types::BigInt))]
#[repr(transparent)]
pub struct PrefixedId<T: ?Sized>(Id, PhantomData<fn(&T)>);

like_an_id!(PrefixedId);

/// The text of a [`PrefixedId`], on the stack. It dereferences to `str`.
#[derive(Clone, Copy)]
pub struct PrefixedText {
    bytes: [u8; LONGEST_TEXT],
    len: u8,
}

impl<T: Prefix + ?Sized> PrefixedId<T> {
    /// The prefix and its underscore, checked when the program is compiled.
    const START: [u8; LONGEST_TEXT] = {
        let (prefix, mut bytes, mut index) = (T::PREFIX.as_bytes(), [b'_'; LONGEST_TEXT], 0);
        assert!(
            !prefix.is_empty() && prefix.len() <= LONGEST_PREFIX,
            "a prefix takes 1 to 33 characters"
        );
        while index < prefix.len() {
            assert!(
                matches!(prefix[index], b'a'..=b'z' | b'0'..=b'9' | b'_'),
                "a prefix takes only a-z, 0-9 and _"
            );
            bytes[index] = prefix[index];
            index += 1;
        }
        bytes
    };

    /// Its text, with no allocation and no formatter.
    #[inline]
    pub fn to_text(self) -> PrefixedText {
        let (mut bytes, len) = (Self::START, T::PREFIX.len() + 14);
        bytes[len - 13..len].copy_from_slice(self.0.to_base32().as_bytes());
        PrefixedText { bytes, len: len as u8 }
    }
}

/// # Errors
///
/// [`Input`](crate::ErrorKind::Input) unless the text is this kind's prefix, an underscore, and
/// what [`Id::from_base32`] reads.
impl<T: Prefix + ?Sized> FromStr for PrefixedId<T> {
    type Err = Error;

    #[inline]
    fn from_str(text: &str) -> Result<Self> {
        match text.strip_prefix(T::PREFIX).and_then(|rest| rest.strip_prefix('_')) {
            Some(rest) if rest.len() == 13 => Self::from_base32(rest),
            _ => Err(not_prefixed(text, T::PREFIX)),
        }
    }
}

#[cold]
fn not_prefixed(text: &str, prefix: &str) -> Error {
    match text.rsplit_once('_') {
        Some((found, _)) if found != prefix => {
            error!(
                Input,
                "{} has the prefix {}, and an ID with {prefix:?} is needed here",
                quoted(text),
                quoted(found)
            )
        }
        _ => error!(
            Input,
            "{} is not an ID of this kind: it takes {prefix}_ and 13 characters of base32",
            quoted(text)
        ),
    }
}

impl<T: Prefix + ?Sized> fmt::Display for PrefixedId<T> {
    #[inline]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.to_text())
    }
}

impl<T: Prefix + ?Sized> fmt::Debug for PrefixedId<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Id({self})")
    }
}

impl std::ops::Deref for PrefixedText {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        // SAFETY: `START` is checked to be ASCII, and so is base32. Checking costs more than encoding.
        unsafe { std::str::from_utf8_unchecked(&self.bytes[..self.len.into()]) }
    }
}

impl fmt::Debug for PrefixedText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&**self, f)
    }
}
