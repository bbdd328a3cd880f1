//! IDs as outsiders see them.

use super::{Id, Prefix, PrefixedId, typed::plain_value};
use crate::{Error, Result};
use speck_cipher::{
    Speck64_128,
    cipher::{BlockCipherDecrypt, BlockCipherEncrypt, KeyInit},
};
use std::{fmt, str::FromStr};

/// A secret that turns IDs into [`PublicId`]s and back, by the block cipher Speck64/128.
///
/// Without the key, a public ID shows nothing of time, worker or volume, and gives no way to the next.
/// It does not protect against these:
///
/// - **Access.** Whoever holds a public ID can present it. Check permissions as before.
/// - **Guessing.** It has no signature, and every 64-bit value reveals to some ID. With `n` live IDs,
///   one guess in `2^64 / n` hits.
/// - **Linking.** An ID always has the same public form under one key.
/// - **A leaked key**, which reveals every ID. A new key changes every public ID.
///
/// ```
/// # use casflake::{Generator, PublicIdKey};
/// # let secret_from_your_vault = [7; 16];
/// let key = PublicIdKey::new(&secret_from_your_vault);
/// let id = Generator::for_tests().next_id()?;
/// let shown = key.conceal(id).to_string();
/// assert_eq!(key.reveal(shown.parse()?), id);
/// # Ok::<(), casflake::Error>(())
/// ```
#[derive(Clone)]
pub struct PublicIdKey(Speck64_128);

/// An ID concealed by a [`PublicIdKey`]. Its text and serde forms are 13 characters of base32.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct PublicId(pub(crate) Id);

impl PublicIdKey {
    /// Takes 16 random bytes, which must stay secret, and stay the same for as long as the IDs are in use.
    pub fn new(secret: &[u8; 16]) -> PublicIdKey {
        PublicIdKey(Speck64_128::new(secret.into()))
    }

    /// The public form of an ID. No two IDs share one.
    #[inline]
    pub fn conceal(&self, id: Id) -> PublicId {
        let mut block = id.to_be_bytes().into();
        self.0.encrypt_block(&mut block);
        PublicId(Id::from_be_bytes(block.into()))
    }

    /// The ID behind a public one.
    #[inline]
    pub fn reveal(&self, public: PublicId) -> Id {
        let mut block = public.0.to_be_bytes().into();
        self.0.decrypt_block(&mut block);
        Id::from_be_bytes(block.into())
    }
}

impl fmt::Debug for PublicIdKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("PublicIdKey(..)")
    }
}

impl From<u64> for PublicId {
    fn from(raw: u64) -> PublicId {
        PublicId(raw.into())
    }
}

impl From<PublicId> for u64 {
    fn from(public: PublicId) -> u64 {
        public.0.into()
    }
}

/// # Errors
///
/// As [`Id::from_base32`].
impl FromStr for PublicId {
    type Err = Error;

    fn from_str(text: &str) -> Result<PublicId> {
        Id::from_base32(text).map(PublicId)
    }
}

impl fmt::Display for PublicId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0.to_base32())
    }
}

impl fmt::Debug for PublicId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PublicId({self})")
    }
}

/// A [`PrefixedId`] as outsiders see it: the same prefix, before its [`PublicId`].
pub struct PrefixedPublicId<T: ?Sized>(PrefixedId<T>);

plain_value!(PrefixedPublicId);

impl<T: ?Sized> PrefixedId<T> {
    /// Its public form, which keeps the prefix.
    pub fn conceal(self, key: &PublicIdKey) -> PrefixedPublicId<T> {
        PrefixedPublicId(key.conceal(*self).0.into())
    }
}

impl<T: ?Sized> PrefixedPublicId<T> {
    /// The ID behind it.
    pub fn reveal(self, key: &PublicIdKey) -> PrefixedId<T> {
        key.reveal(PublicId(*self.0)).into()
    }
}

/// # Errors
///
/// [`Input`](crate::ErrorKind::Input), as for a [`PrefixedId`].
impl<T: Prefix + ?Sized> FromStr for PrefixedPublicId<T> {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        text.parse().map(PrefixedPublicId)
    }
}

impl<T: Prefix + ?Sized> fmt::Display for PrefixedPublicId<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

impl<T: Prefix + ?Sized> fmt::Debug for PrefixedPublicId<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PublicId({self})")
    }
}
