//! The value.

mod base32;
mod decimal;
mod prefixed;
#[cfg(feature = "public-id")]
mod public;
mod typed;

pub use base32::Base32;
pub use decimal::Decimal;
pub use prefixed::{Prefix, PrefixedId, PrefixedText};
#[cfg(feature = "public-id")]
pub use public::{PrefixedPublicId, PublicId, PublicIdKey};
pub use typed::TypedId;

use crate::{Error, Result, error::error};
use std::fmt;

/// Calls a macro with the generics and the name of each type that is stored as an ID.
#[allow(unused_macros)]
macro_rules! for_each_id_type {
    ($implement:ident $(, $($extra:tt)+)?) => {
        $implement!([] $crate::Id $(, $($extra)+)?);
        $implement!([T: ?Sized] $crate::TypedId<T> $(, $($extra)+)?);
        $implement!([T: $crate::Prefix + ?Sized] $crate::PrefixedId<T> $(, $($extra)+)?);
    };
}

#[allow(unused_imports)]
pub(crate) use for_each_id_type;

/// A 64-bit ID. It sorts as its number does; a [`Layout`](crate::Layout) says what its bits mean.
///
/// - `Display` and `FromStr` use decimal.
/// - serde writes a decimal string in human-readable formats and BSON, and 8 big-endian bytes in
///   the others. It also reads a whole number in place of the string, but refuses a float or a
///   negative number.
/// - In a database it is a `BIGINT`. Reading a negative value fails, and so does writing an ID of
///   2^63 or more, except that sqlx on MySQL and sea-orm send that as unsigned.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(
    feature = "diesel",
    derive(diesel::expression::AsExpression, diesel::deserialize::FromSqlRow)
)]
#[cfg_attr(feature = "diesel", diesel(sql_type = diesel::sql_types::BigInt))]
#[repr(transparent)]
pub struct Id(u64);

impl Id {
    /// The ID with this number. Unlike `From`, it works in a `const`.
    #[inline]
    pub const fn from_u64(raw: u64) -> Id {
        Id(raw)
    }

    /// Its number.
    #[inline]
    pub const fn to_u64(self) -> u64 {
        self.0
    }

    /// Eight bytes that sort as the ID does.
    #[inline]
    pub const fn to_be_bytes(self) -> [u8; 8] {
        self.0.to_be_bytes()
    }

    /// The reverse of [`to_be_bytes`](Self::to_be_bytes).
    #[inline]
    pub const fn from_be_bytes(bytes: [u8; 8]) -> Id {
        Id(u64::from_be_bytes(bytes))
    }
}

impl From<u64> for Id {
    #[inline]
    fn from(raw: u64) -> Id {
        Id(raw)
    }
}

impl From<Id> for u64 {
    #[inline]
    fn from(id: Id) -> u64 {
        id.0
    }
}

/// # Errors
///
/// [`Input`](crate::ErrorKind::Input) for a negative number.
impl TryFrom<i64> for Id {
    type Error = Error;

    #[inline]
    fn try_from(signed: i64) -> Result<Id> {
        signed
            .try_into()
            .map(Id)
            .map_err(|_| error!(Input, "{signed} is negative, and an ID is not"))
    }
}

/// # Errors
///
/// [`Input`](crate::ErrorKind::Input) for an ID of 2^63 or more.
impl TryFrom<Id> for i64 {
    type Error = Error;

    #[inline]
    fn try_from(id: Id) -> Result<i64> {
        id.0.try_into().map_err(|_| {
            error!(Input, "{id} uses the top bit, so an i64 would be negative: store it unsigned")
        })
    }
}

impl fmt::Debug for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Id({self})")
    }
}
