//! JSON, as one document or as one a line. Numbers are read as written, never through a double.
//!
//! The walk keeps its place between blocks of text, so a document may be of any size.

use super::{
    finder::{Fault, Finder},
    text,
    value::{self, Holds},
};
use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType as Syntax, Peek};

const MAX_DEPTH: usize = 128;
/// A longer key is cut short in its path.
const MAX_KEY_LEN: usize = 200;

#[derive(Clone, Default, PartialEq)]
pub struct Json {
    /// The keys that lead to the current value, joined by dots. An array's items share a path.
    path: Vec<u8>,
    open: Vec<Container>,
}

#[derive(Clone, PartialEq)]
struct Container {
    path_len: usize,
    is_object: bool,
    /// An array in an array. Its items are columns, named by their numbers.
    is_row: bool,
    items: usize,
}

enum Stop {
    NeedsMore,
    Syntax(JiterError),
    Refused(String),
}

impl From<JiterError> for Stop {
    fn from(error: JiterError) -> Stop {
        match error.error_type {
            JiterErrorType::JsonError(
                Syntax::EofWhileParsingList
                | Syntax::EofWhileParsingObject
                | Syntax::EofWhileParsingString
                | Syntax::EofWhileParsingValue,
            ) => Stop::NeedsMore,
            _ => Stop::Syntax(error),
        }
    }
}

impl Json {
    pub fn is_between_documents(&self) -> bool {
        self.open.is_empty()
    }

    pub fn is_too_deep(&self) -> bool {
        self.open.len() > MAX_DEPTH
    }

    pub fn read(&mut self, text: &[u8], finder: &mut Finder) -> Result<usize, Fault> {
        let mut at = 0;
        loop {
            let (is_new, before) = (self.open.is_empty(), finder.found.len());
            if is_new {
                at += text[at..]
                    .iter()
                    .take_while(|c| matches!(c, b' ' | b'\t'..=b'\r' | b',' | b';'))
                    .count();
                at += assignment_len(&text[at..]);
                let Some(&first) = text.get(at) else { return Ok(at) };
                if first != b'{' && first != b'[' {
                    let Some(len) = memchr::memchr2(b'\n', b'\r', &text[at..]) else {
                        return Ok(at);
                    };
                    at += pass_over(&text[at..at + len], finder)
                        .ok_or_else(|| (at, not_json("it is plain text")))?;
                    continue;
                }
                self.path.clear();
                self.enter(first == b'{');
            }
            let (start, mut json) = (at, Jiter::new(&text[at..]).with_allow_inf_nan());
            while !self.open.is_empty() {
                match self.step(&mut json, text.len() - start, finder) {
                    Ok(()) => at = start + json.current_index(),
                    Err(Stop::NeedsMore) => return Ok(at),
                    Err(Stop::Refused(why)) => return Err((start + json.current_index(), why)),
                    Err(Stop::Syntax(error)) => {
                        // A line such as `[INFO] started` may stand among JSON lines.
                        let len = memchr::memchr2(b'\n', b'\r', &text[start..]);
                        let len = len.filter(|&len| {
                            is_new && error.index <= len && finder.found.len() == before
                        });
                        len.filter(|&len| {
                            value::holds(&text[start..start + len]) <= Holds::ShortNumber
                        })
                        .map(|len| at = start + len)
                        .ok_or_else(|| (start + error.index, not_json(error.error_type)))?;
                        self.open.clear();
                    }
                }
            }
            self.path.clear();
            if is_new && finder.found.len() == before {
                finder.pass_over(&text[start..at]);
                let is_early = before == 0 && finder.options.field.is_none();
                finder.notes.starts_with_others |=
                    is_early && finder.notes.fields.best() == Holds::Id;
            }
        }
    }

    fn enter(&mut self, is_object: bool) {
        let is_row = !is_object && self.open.last().is_some_and(|outer| !outer.is_object);
        self.open.push(Container { path_len: self.path.len(), is_object, is_row, items: 0 });
    }

    /// Moves past one plain value, or up to an opening bracket, or past a closing one. If the text
    /// ends first, the step can be taken again from where it began.
    #[inline]
    fn step(&mut self, json: &mut Jiter, len: usize, finder: &mut Finder) -> Result<(), Stop> {
        let (Some(inner), path) = (self.open.last_mut(), &mut self.path) else { return Ok(()) };
        path.truncate(inner.path_len);
        let next = if inner.is_object {
            let key = if inner.items == 0 { json.known_object()? } else { json.next_key()? };
            key.map(|key| extend(path, key.as_bytes())).map(|()| json.peek()).transpose()?
        } else {
            if inner.is_row {
                extend(path, itoa::Buffer::new().format(inner.items + 1).as_bytes());
            }
            if inner.items == 0 { json.known_array()? } else { json.array_step()? }
        };
        let (Some(next), start) = (next, json.current_index()) else {
            self.open.pop();
            return Ok(());
        };
        match next {
            Peek::Object | Peek::Array => {
                inner.items += 1;
                self.enter(next == Peek::Object);
                let why = || format!("the JSON is nested more than {MAX_DEPTH} deep");
                return if self.is_too_deep() { Err(Stop::Refused(why())) } else { Ok(()) };
            }
            Peek::String => finder.offer(path, json.known_bytes()?),
            _ => {
                json.known_skip(next)?;
                if json.current_index() == len {
                    return Err(Stop::NeedsMore);
                }
                finder.offer(path, json.slice_to_current(start))
            }
        }
        .map_err(Stop::Refused)?;
        inner.items += 1;
        Ok(())
    }
}

#[inline]
fn extend(path: &mut Vec<u8>, key: &[u8]) {
    // MongoDB wraps each number in an object.
    if key.starts_with(b"$number") {
        return;
    }
    if !path.is_empty() {
        path.push(b'.');
    }
    // Records that are filed under their IDs share a path, as an array's items do.
    let is_id = key.len() >= value::LONG && value::is_digits(key);
    path.extend_from_slice(if is_id { b"*" } else { &key[..key.len().min(MAX_KEY_LEN)] });
}

/// The length of a start such as `window.posts = `, if JSON follows it.
fn assignment_len(text: &[u8]) -> usize {
    let name = text.iter().take_while(|c| text::is_in_word(c) || b" $".contains(c)).count();
    match text[name..].strip_prefix(b"=").map(<[u8]>::trim_ascii_start) {
        Some(rest @ [b'{' | b'[', ..]) => text.len() - rest.len(),
        _ => 0,
    }
}

fn pass_over(line: &[u8], finder: &mut Finder) -> Option<usize> {
    finder.pass_over(line);
    (value::holds(line) <= Holds::ShortNumber).then_some(line.len())
}

fn not_json(cause: impl std::fmt::Display) -> String {
    format!("this is not JSON ({cause}): mend it, or read the input with --input log")
}
