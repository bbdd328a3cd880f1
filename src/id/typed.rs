use super::Id;
use crate::{Error, Result};
use std::{fmt, marker::PhantomData, str::FromStr};

/// An [`Id`] of one kind of thing, with all of its text, serde, database and schema forms.
///
/// ```
/// # use casflake::{Generator, TypedId};
/// # struct Order;
/// type OrderId = TypedId<Order>;
///
/// let order: OrderId = Generator::for_tests().next_id()?.into();
/// assert_eq!(order.to_string().parse::<OrderId>()?, order);
/// # Ok::<(), casflake::Error>(())
/// ```
///
/// One kind does not pass for another:
///
/// ```compile_fail,E0308
/// # use casflake::TypedId;
/// # struct Order; struct User;
/// let user: TypedId<User> = TypedId::<Order>::default();
/// ```
#[cfg_attr(
    feature = "diesel",
    derive(diesel::expression::AsExpression, diesel::deserialize::FromSqlRow)
)]
#[cfg_attr(feature = "diesel", diesel(sql_type = diesel::sql_types::BigInt))]
#[repr(transparent)]
pub struct TypedId<T: ?Sized>(Id, PhantomData<fn(&T)>);

/// Reads decimal digits.
///
/// # Errors
///
/// [`Input`](crate::ErrorKind::Input), as for an [`Id`].
impl<T: ?Sized> FromStr for TypedId<T> {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        text.parse::<Id>().map(Self::from)
    }
}

impl<T: ?Sized> fmt::Display for TypedId<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

impl<T: ?Sized> fmt::Debug for TypedId<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.0, f)
    }
}

/// Copying, comparing and hashing by the first field. Deriving them would demand each trait of `T`.
macro_rules! plain_value {
    ($name:ident) => {
        impl<T: ?Sized> Clone for $name<T> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<T: ?Sized> Copy for $name<T> {}

        impl<T: ?Sized> PartialEq for $name<T> {
            fn eq(&self, other: &Self) -> bool {
                self.0 == other.0
            }
        }

        impl<T: ?Sized> Eq for $name<T> {}

        impl<T: ?Sized> std::hash::Hash for $name<T> {
            fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
                self.0.hash(state);
            }
        }
    };
}

/// Gives a wrapper of an `Id` all the conversions that an `Id` has, but for its text.
macro_rules! like_an_id {
    ($name:ident) => {
        $crate::id::typed::plain_value!($name);

        impl<T: ?Sized> $name<T> {
            /// Gives an ID this type. Unlike `From`, it works in a `const`.
            #[inline]
            pub const fn from_id(id: Id) -> Self {
                $name(id, PhantomData)
            }

            /// The ID without its type.
            #[inline]
            pub const fn to_id(self) -> Id {
                self.0
            }

            /// As [`Id::from_u64`].
            #[inline]
            pub const fn from_u64(raw: u64) -> Self {
                Self::from_id(Id::from_u64(raw))
            }

            /// As [`Id::from_be_bytes`].
            #[inline]
            pub const fn from_be_bytes(bytes: [u8; 8]) -> Self {
                Self::from_id(Id::from_be_bytes(bytes))
            }

            /// As [`Id::from_digits`].
            #[inline]
            pub fn from_digits(digits: &[u8]) -> Option<Self> {
                Id::from_digits(digits).map(Self::from_id)
            }

            /// As [`Id::from_base32`]. The text has no prefix.
            ///
            /// # Errors
            ///
            /// As [`Id::from_base32`].
            #[inline]
            pub fn from_base32(text: &str) -> Result<Self> {
                Id::from_base32(text).map(Self::from_id)
            }
        }

        impl<T: ?Sized> From<Id> for $name<T> {
            fn from(id: Id) -> Self {
                Self::from_id(id)
            }
        }

        impl<T: ?Sized> From<$name<T>> for Id {
            fn from(id: $name<T>) -> Id {
                id.0
            }
        }

        impl<T: ?Sized> From<u64> for $name<T> {
            fn from(raw: u64) -> Self {
                Self::from_u64(raw)
            }
        }

        impl<T: ?Sized> From<$name<T>> for u64 {
            fn from(id: $name<T>) -> u64 {
                id.0.into()
            }
        }

        /// # Errors
        ///
        /// [`Input`](crate::ErrorKind::Input) for a negative number.
        impl<T: ?Sized> TryFrom<i64> for $name<T> {
            type Error = Error;

            fn try_from(signed: i64) -> Result<Self> {
                Id::try_from(signed).map(Self::from_id)
            }
        }

        /// # Errors
        ///
        /// [`Input`](crate::ErrorKind::Input) for an ID of 2^63 or more.
        impl<T: ?Sized> TryFrom<$name<T>> for i64 {
            type Error = Error;

            fn try_from(id: $name<T>) -> Result<i64> {
                id.0.try_into()
            }
        }

        impl<T: ?Sized> std::ops::Deref for $name<T> {
            type Target = Id;

            fn deref(&self) -> &Id {
                &self.0
            }
        }

        impl<T: ?Sized> Default for $name<T> {
            fn default() -> Self {
                Self::from_u64(0)
            }
        }

        impl<T: ?Sized> PartialOrd for $name<T> {
            fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
                Some(self.cmp(other))
            }
        }

        impl<T: ?Sized> Ord for $name<T> {
            fn cmp(&self, other: &Self) -> std::cmp::Ordering {
                self.0.cmp(&other.0)
            }
        }
    };
}

pub(super) use {like_an_id, plain_value};

like_an_id!(TypedId);
