//! The ways in which one ID is written.

use super::text;
use casflake::Id;
use uuid::Uuid;

/// A number with fewer digits may as well be a count, a port or a Unix time.
pub const LONG: usize = 15;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Found {
    Id(Id),
    Uuid(Uuid),
}

/// What a value has in it, from the least likely to be the IDs that are meant to the most.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Holds {
    #[default]
    Nothing,
    ShortNumber,
    LinkWithId,
    TextWithId,
    /// An ID, whole or damaged.
    Id,
}

impl Holds {
    pub fn has_id(self) -> bool {
        self > Holds::ShortNumber
    }
}

pub fn holds(value: &[u8]) -> Holds {
    if value.len() >= LONG && Id::from_digits(value).is_some() {
        return Holds::Id;
    }
    let value = bare(value);
    match parse(value) {
        Some(_) if value.len() < LONG && is_digits(value) => Holds::ShortNumber,
        Some(_) => Holds::Id,
        None if is_damaged(value) => Holds::Id,
        None if text::ids(value).next().is_none() => Holds::Nothing,
        None if memchr::memmem::find(value, b"://").is_some() => Holds::LinkWithId,
        None => Holds::TextWithId,
    }
}

pub fn is_id(value: impl AsRef<[u8]>) -> bool {
    holds(value.as_ref()) == Holds::Id
}

/// Drops what spreadsheets and people put around a value, as in `="123"` and `'123`.
pub fn bare(mut value: &[u8]) -> &[u8] {
    loop {
        value = match value.trim_ascii() {
            [b'"' | b'\'' | b'=' | b'`' | b'*' | b'[', rest @ ..] | [0xc2, 0xa0, rest @ ..] => rest,
            [rest @ .., b'"' | b'\'' | b'`' | b'*' | b']'] | [rest @ .., 0xc2, 0xa0] => rest,
            trimmed => return trimmed,
        }
    }
}

pub fn is_digits(value: &[u8]) -> bool {
    !value.is_empty() && value.iter().all(u8::is_ascii_digit)
}

/// Reads decimal, base32 with or without a prefix, and UUIDs. A long negative number is an ID with
/// its top bit set, as a signed type shows it.
pub fn parse(value: &[u8]) -> Option<Found> {
    match value {
        _ if is_digits(value) => Id::from_digits(value).map(Found::Id),
        [b'-', digits @ ..] if digits.len() >= LONG => {
            let signed: i64 = str::from_utf8(value).ok()?.parse().ok()?;
            Some(Found::Id(signed.cast_unsigned().into()))
        }
        _ => base32(value).or_else(|| uuid(value)),
    }
}

fn uuid(value: &[u8]) -> Option<Found> {
    [32, 36, 38, 45]
        .contains(&value.len())
        .then(|| Uuid::try_parse_ascii(value).ok())?
        .map(Found::Uuid)
}

fn base32(value: &[u8]) -> Option<Found> {
    let (prefix, text) = value.split_last_chunk::<13>()?;
    let is_prefix =
        |name: &[u8]| name.iter().all(|c| matches!(c, b'a'..=b'z' | b'0'..=b'9' | b'_'));
    if !(prefix.is_empty() || prefix.ends_with(b"_") && prefix[0].is_ascii_lowercase()) {
        return None;
    }
    let id = Id::from_base32(str::from_utf8(text).ok()?).ok().filter(|_| is_prefix(prefix))?;
    // Some words, such as "administrator", are valid base32 too.
    (text[0].is_ascii_digit() || id.to_base32().as_bytes() == text).then_some(Found::Id(id))
}

/// Whether it is an ID that became a float, or was given thousands separators.
pub fn is_damaged(value: &[u8]) -> bool {
    let is_spelling = |c: &u8| matches!(c, b'0'..=b'9' | b'e' | b'E' | b'+') || is_grouping(c);
    if !matches!(value, [b'0'..=b'9', .., b'0'..=b'9']) || !value.iter().all(is_spelling) {
        return false;
    }
    let has = |marks: &[u8]| value.iter().any(|c| marks.contains(c));
    let is_large = |number| (1e14..1e21).contains(&number);
    let is_float = if has(b"eE") { has(b".,+") } else { value.len() > LONG && has(b".") };
    is_float && String::from_utf8_lossy(value).replace(',', ".").parse().is_ok_and(is_large)
        || is_grouped(value)
}

/// The bytes past ASCII are those of the two spaces that do not break.
fn is_grouping(c: &u8) -> bool {
    matches!(c, b',' | b'.' | b' ' | b'\'' | 0xc2 | 0xa0 | 0xe2 | 0x80 | 0xaf)
}

fn is_grouped(value: &[u8]) -> bool {
    let groups = || value.split(is_grouping).filter(|group| !group.is_empty());
    let fits = |(index, group): (_, &[u8])| group.len() == 3 || index == 0 && group.len() < 3;
    groups().enumerate().all(fits) && groups().all(is_digits) && (5..=7).contains(&groups().count())
}

/// Why a value that stands where an ID belongs is none.
pub fn complaint(value: &[u8]) -> String {
    let text = String::from_utf8_lossy(value);
    match text.parse::<Id>() {
        Err(error) if !is_grouped(value) => error.to_string(),
        _ => format!(
            "{text:?} is either one ID with thousands separators or a list: remove them, or put each ID on its own line"
        ),
    }
}
