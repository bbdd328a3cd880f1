//! Writes IDs as numbers, for readers that keep all 64 bits. JavaScript does not.
//!
//! ```
//! #[derive(serde::Serialize, serde::Deserialize)]
//! struct Row {
//!     #[serde(with = "casflake::as_number")]
//!     id: casflake::Id,
//!     #[serde(with = "casflake::as_number", default)]
//!     parent: Option<casflake::Id>,
//! }
//! assert_eq!(serde_json::to_string(&Row { id: 7.into(), parent: None }).unwrap(), r#"{"id":7,"parent":null}"#);
//! ```

use crate::Id;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// What can be written as numbers: an [`Id`], a [`TypedId`](crate::TypedId), a
/// [`PrefixedId`](crate::PrefixedId), and an `Option` or a `Vec` of such.
pub trait ToNumbers {
    #[doc(hidden)]
    fn to_numbers(&self) -> impl Serialize;
}

/// What can be read from them.
pub trait FromNumbers: Sized {
    #[doc(hidden)]
    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error>;
}

struct Numbers<T>(T);

impl<'de, T: FromNumbers> Deserialize<'de> for Numbers<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        T::read(deserializer).map(Numbers)
    }
}

impl<I: Copy + Into<Id>> ToNumbers for I {
    fn to_numbers(&self) -> impl Serialize {
        u64::from((*self).into())
    }
}

impl<T: ToNumbers> ToNumbers for Option<T> {
    fn to_numbers(&self) -> impl Serialize {
        self.as_ref().map(T::to_numbers)
    }
}

impl<T: ToNumbers> ToNumbers for Vec<T> {
    fn to_numbers(&self) -> impl Serialize {
        Numbers(&self[..])
    }
}

impl<T: ToNumbers> Serialize for Numbers<&[T]> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.iter().map(T::to_numbers))
    }
}

/// `Into<Id>` tells an ID from an `Option`, which can also be made from one.
impl<I: From<Id> + Into<Id>> FromNumbers for I {
    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<I, D::Error> {
        let is_readable = deserializer.is_human_readable();
        if is_readable {
            Id::deserialize(deserializer)
        } else {
            u64::deserialize(deserializer).map(Id::from)
        }
        .map(I::from)
    }
}

impl<T: FromNumbers> FromNumbers for Option<T> {
    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Option::<Numbers<T>>::deserialize(deserializer)?.map(|numbers| numbers.0))
    }
}

impl<T: FromNumbers> FromNumbers for Vec<T> {
    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Vec::<Numbers<T>>::deserialize(deserializer)?
            .into_iter()
            .map(|numbers| numbers.0)
            .collect())
    }
}

/// Writes each ID as a `u64`.
///
/// # Errors
///
/// The serializer's error, as when the format cannot hold so large a number.
pub fn serialize<I: ToNumbers, S: Serializer>(ids: &I, serializer: S) -> Result<S::Ok, S::Error> {
    ids.to_numbers().serialize(serializer)
}

/// Reads those numbers, and in human-readable formats strings of digits too.
///
/// # Errors
///
/// The deserializer's error for a float, a negative number, or other text. It has no
/// [`ErrorKind`](crate::ErrorKind).
pub fn deserialize<'de, I: FromNumbers, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<I, D::Error> {
    I::read(deserializer)
}
