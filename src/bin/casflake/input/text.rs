//! IDs in running text, and the names that they follow.

use super::value::{self, Found, LONG};
use std::{borrow::Cow, ops::Range};

/// The last group of a UUID. Every form of ID has this many letters and digits in a row.
const SHORTEST_RUN: usize = 12;
const UUID_LEN: usize = 36;
static IS_IN_RUN: [bool; 256] = {
    let (mut table, mut c) = ([false; 256], 0);
    while c < 128 {
        (table[c], c) = ((c as u8).is_ascii_alphanumeric(), c + 1);
    }
    table
};

/// Each line that has an end and is not empty, with where it starts. LF, CRLF and CR end a line.
pub fn lines(text: &[u8]) -> impl Iterator<Item = (usize, &[u8])> + Clone {
    let mut next = 0;
    memchr::memchr2_iter(b'\n', b'\r', text).filter_map(move |end| {
        let start = std::mem::replace(&mut next, end + 1);
        (start < end).then(|| (start, &text[start..end]))
    })
}

/// The length up to the end of the last whole line.
pub fn whole_lines(text: &[u8]) -> usize {
    memchr::memrchr2(b'\n', b'\r', text).map_or(0, |end| end + 1)
}

pub fn count_lines(text: &[u8]) -> usize {
    match memchr::memchr_iter(b'\n', text).count() {
        0 if text.len() > 1 => memchr::memchr_iter(b'\r', text).count(),
        count => count,
    }
}

/// False of a rule, and of a database client's count of rows.
pub fn says_something(line: &[u8]) -> bool {
    let mut words =
        line.split(|c| c.is_ascii() && !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let is_count = words.next().is_some_and(value::is_digits)
        && words.next().is_some_and(|word| word.starts_with(b"row"));
    !(is_count && line.len() < 64) && String::from_utf8_lossy(line).contains(char::is_alphanumeric)
}

pub fn without_colours(line: &[u8]) -> Cow<'_, [u8]> {
    match memchr::memchr(0x1b, line) {
        Some(_) => anstream::adapter::strip_bytes(line).into_vec().into(),
        None => line.into(),
    }
}

/// Where each ID in the text is, and its value, or `None` if it became a float.
pub fn ids(text: &[u8]) -> impl Iterator<Item = (Range<usize>, Option<Found>)> {
    let mut at = 0;
    std::iter::from_fn(move || {
        loop {
            let start = next_run(text, at)?;
            at = start + SHORTEST_RUN;
            at += text[at..].iter().take_while(|&&c| IS_IN_RUN[usize::from(c)]).count();
            if let Some(id) = id_at(text, start..at) {
                return Some(id);
            }
        }
    })
}

/// The start of the next run of letters and digits that is long enough to be an ID.
#[inline]
pub fn next_run(text: &[u8], mut at: usize) -> Option<usize> {
    // Looking from the far end of a window skips most of the text.
    while let Some(gap) =
        text.get(at..at + SHORTEST_RUN)?.iter().rposition(|&c| !IS_IN_RUN[usize::from(c)])
    {
        at += gap + 1;
    }
    Some(at)
}

/// Reads a run of letters and digits, in the light of what stands around it.
fn id_at(text: &[u8], run: Range<usize>) -> Option<(Range<usize>, Option<Found>)> {
    let (before, word, after) = (&text[..run.start], &text[run.clone()], &text[run.end..]);
    let start = match (before, word) {
        ([.., b'-'], _) if word.len() == SHORTEST_RUN => run.end.checked_sub(UUID_LEN)?,
        // A fraction, and then escapes as in a URL or a quoted string.
        ([whole @ .., b'0'..=b'9', b'.'], _) if !is_name(last_word(whole)) => return None,
        ([.., b'%'], [b'2'..=b'7', ..]) => run.start + 2,
        ([.., b'\\'], [b'u', ..]) => run.start + 5,
        ([.., b'\\'], [b'n' | b'r' | b't', ..]) => run.start + 1,
        ([b'-'] | [.., b' ' | b'\t' | b'=' | b':' | b',' | b'(' | b'"', b'-'], _)
            if word.len() >= LONG =>
        {
            run.start - 1
        }
        _ => run.start,
    };
    let found = match &text[start..run.end] {
        word if word.len() == 13 => value::parse(word).filter(|found| {
            let is_ours = matches!(found, Found::Id(id) if id.to_base32().as_bytes() == word);
            is_ours && word.iter().any(u8::is_ascii_digit)
        })?,
        // Java and JavaScript put a letter after a long number.
        [digits @ .., b'L' | b'n'] | digits if digits.len() >= LONG && digits.len() != 32 => {
            casflake::Id::from_digits(digits).map(Found::Id).or_else(|| value::parse(digits))?
        }
        _ => return None,
    };
    if after.starts_with(b".0") && !after.get(2).is_some_and(u8::is_ascii_alphanumeric) {
        return Some((start..run.end + 2, None));
    }
    Some((start..run.end, Some(found)))
}

/// The word before an ID.
#[derive(Clone, Copy, Default)]
pub struct Label<'a> {
    pub name: &'a [u8],
    /// Whether the word is a key, as before `=` or `:`, or a tag.
    pub is_key: bool,
}

/// As [`ids`], with each ID's label, and whether the ID only continues the list under that label.
pub fn labelled(text: &[u8]) -> impl Iterator<Item = (Label<'_>, bool, &[u8], Option<Found>)> {
    let (mut last, mut last_end) = (Label::default(), 0);
    ids(text).map(move |(range, found)| {
        let gap = &text[std::mem::replace(&mut last_end, range.end).min(range.start)..range.start];
        let continues = last.is_key && matches!(value::bare(gap), b",");
        if !continues {
            last = label(gap);
        }
        (last, continues, &text[range], found)
    })
}

/// The label that this text ends with. It looks past wrappers such as `Long(` and `ord_`.
pub fn label(before: &[u8]) -> Label<'_> {
    let (mut rest, mut wrapper) = (unpadded(before), None);
    while let [inner @ .., b'(' | b'_'] = rest {
        let name = last_word(inner);
        (rest, wrapper) = (unpadded(&inner[..inner.len() - name.len()]), Some(name));
    }
    let (name, is_key) = match rest {
        [key @ .., b'=' | b':'] => (last_word(unpadded(key)), true),
        // Some database clients show each row as lines of name and value.
        [cell @ .., joint @ (b'|' | b',')] => {
            let name = last_word(unpadded(cell));
            let name = if *joint == b'|' || name.ends_with(b"id") { name } else { b"" };
            (name, name == cell.trim_ascii())
        }
        // A tag, as in XML.
        _ if before.ends_with(b">")
            && rest[..rest.len() - last_word(rest).len()].ends_with(b"<") =>
        {
            (last_word(rest), true)
        }
        _ => (wrapper.unwrap_or_else(|| last_word(rest)), false),
    };
    if is_name(name) { Label { name, is_key } } else { Label::default() }
}

fn is_name(word: &[u8]) -> bool {
    word.first().is_some_and(|c| !c.is_ascii_digit() && *c != b'-')
}

fn unpadded(text: &[u8]) -> &[u8] {
    let is_padding = |c: &&u8| {
        matches!(c, b' ' | b'\t' | b'"' | b'\'' | b'\\' | b'[' | b'#' | b'/' | b'-' | b'>')
    };
    &text[..text.len() - text.iter().rev().take_while(is_padding).count()]
}

fn last_word(text: &[u8]) -> &[u8] {
    &text[text.len() - text.iter().rev().take(200).take_while(|c| is_in_word(c)).count()..]
}

pub fn is_in_word(c: &u8) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, b'_' | b'-' | b'.' | 0x80..)
}
