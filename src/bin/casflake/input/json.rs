//! JSON, as one document or as one a line. Numbers are read as written, never through a double.
//!
//! The walk keeps its place between blocks of text, so a document may be of any size.

use super::{
    finder::{Fault, Finder},
    text,
    value::{self, Holds},
};
use hifijson::{
    Read, SliceLexer,
    num::LexWrite as _,
    str::{LexAlloc, LexWrite as _},
    token::Lex,
};

const MAX_DEPTH: usize = 128;
/// A longer path is cut short.
const MAX_PATH_LEN: usize = 1000;
const WORDS: [&str; 6] = ["null", "true", "false", "NaN", "Infinity", "-Infinity"];
const NOT_JSON: &str = "this is not JSON: mend it, or read the input with --input log";

#[derive(Clone, Default, PartialEq)]
pub struct Json {
    /// The keys that lead to the current value, joined by dots. An array's items share a path.
    path: Vec<u8>,
    open: Vec<Container>,
}

#[derive(Clone, PartialEq)]
struct Container {
    path_len: usize,
    closer: u8,
    /// An array in an array. Its items are columns, named by their numbers.
    is_row: bool,
    items: usize,
}

enum Step<'a> {
    Bracket,
    Value(&'a [u8]),
}

impl Json {
    pub fn is_between_documents(&self) -> bool {
        self.open.is_empty()
    }

    pub fn is_too_deep(&self) -> bool {
        self.open.len() > MAX_DEPTH
    }

    pub fn read(&mut self, text: &[u8], finder: &mut Finder) -> Result<usize, Fault> {
        let (mut lexer, mut record, mut before) = (SliceLexer::new(text), None, 0);
        let place = |lexer: &SliceLexer| text.len() - lexer.as_slice().len();
        loop {
            if self.open.is_empty() {
                lexer.skip_until(|c| !matches!(c, b' ' | b'\t'..=b'\r' | b',' | b';'));
                lexer = SliceLexer::new(after_assignment(lexer.as_slice()));
                (record, before) = (Some(place(&lexer)), finder.found.len());
            }
            lexer.eat_whitespace();
            let at = place(&lexer);
            match self.step(&mut lexer) {
                Some(Step::Value(value)) => {
                    finder.offer(&self.path, value).map_err(|why| (at, why))?
                }
                Some(Step::Bracket) if self.is_too_deep() => {
                    return Err((at, format!("the JSON is nested more than {MAX_DEPTH} deep")));
                }
                Some(Step::Bracket) => {}
                None if self.is_cut_short(lexer.as_slice()) => return Ok(at),
                None => {
                    // A line such as `[INFO] started` may stand among JSON lines.
                    let end = record.and_then(|record| line_without_id(text, record));
                    let end = end.filter(|&end| at <= end && finder.found.len() == before);
                    lexer = SliceLexer::new(&text[end.ok_or_else(|| (at, NOT_JSON.into()))?..]);
                    self.open.clear();
                }
            }
            if self.open.is_empty() {
                self.path.clear();
                if let Some(record) = record.filter(|_| finder.found.len() == before) {
                    finder.pass_over(&text[record..place(&lexer)]);
                    let is_early = before == 0 && finder.options.field.is_none();
                    finder.notes.starts_with_others |=
                        is_early && finder.notes.fields.best == Holds::Id;
                }
            }
        }
    }

    /// Whether a step that failed, with this much left, may only have lacked the text that follows.
    fn is_cut_short(&self, rest: &[u8]) -> bool {
        text::whole_lines(rest) == 0 && (self.open.is_empty() || rest.len() < "-Infinity".len())
    }

    /// Moves past a bracket or a plain value. If the text is broken or at its end, the walk stays put.
    #[inline(always)]
    fn step<'a>(&mut self, lexer: &mut SliceLexer<'a>) -> Option<Step<'a>> {
        // pandas writes each column as an object, with the rows' numbers as keys.
        let is_in_column = matches!(&self.open[..], [outer, _] if outer.closer == b'}');
        let Some(inner) = self.open.last_mut() else { return self.enter(lexer, false) };
        self.path.truncate(inner.path_len);
        if lexer.expect(Read::peek_next, inner.closer).is_some() {
            self.open.pop();
            return Some(Step::Bracket);
        }
        if inner.items > 0 {
            lexer.expect(Read::peek_next, b',')?;
        }
        if inner.closer == b'}' {
            lexer.expect(Lex::ws_peek, b'"')?;
            let (quoted, (key, is_plain)) = (lexer.as_slice(), string(lexer)?);
            match if is_plain { None } else { SliceLexer::new(quoted).str_string().ok() } {
                Some(unescaped) => extend(&mut self.path, unescaped.as_bytes()),
                None => extend(&mut self.path, key),
            }
            lexer.expect(Lex::ws_peek, b':')?;
            // Numbered records share a path, as an array's items do.
            let is_number = value::is_digits(key) && key.len() < value::LONG;
            if is_number && (is_in_column || lexer.ws_peek() == Some(b'{')) {
                self.path.truncate(inner.path_len);
            }
        } else if inner.is_row {
            extend(&mut self.path, itoa::Buffer::new().format(inner.items + 1).as_bytes());
        }
        let value = match lexer.ws_peek()? {
            b'{' | b'[' => {
                inner.items += 1;
                let is_in_array = inner.closer == b']';
                return self.enter(lexer, is_in_array);
            }
            b'"' => string(lexer.discarded())?.0,
            // A number at the end of the text may go on.
            _ => number_or_word(lexer).filter(|_| !lexer.as_slice().is_empty())?,
        };
        inner.items += 1;
        Some(Step::Value(value))
    }

    #[inline]
    fn enter(&mut self, lexer: &mut SliceLexer, is_in_array: bool) -> Option<Step<'static>> {
        let closer = match lexer.peek_next()? {
            b'{' => b'}',
            b'[' => b']',
            _ => return None,
        };
        let is_row = is_in_array && closer == b']';
        self.open.push(Container { path_len: self.path.len(), closer, is_row, items: 0 });
        lexer.take_next().map(|_| Step::Bracket)
    }
}

/// The rest of a string as it is written, and whether it has no escapes.
#[inline(always)]
fn string<'a>(lexer: &mut SliceLexer<'a>) -> Option<(&'a [u8], bool)> {
    // The lexer goes byte by byte. This finds a quote, a backslash or a control character among eight.
    const EACH: u64 = u64::MAX / 255;
    let below = |word: u64, limit: u64| word.wrapping_sub(limit * EACH) & !word & (0x80 * EACH);
    let mut text = lexer.as_slice();
    let len = text.as_chunks().0.iter().enumerate().find_map(|(index, bytes)| {
        let word = u64::from_le_bytes(*bytes);
        let found = below(word ^ (0x02 * EACH), 0x21) | below(word ^ (0x5c * EACH), 1);
        (found != 0).then(|| 8 * index + found.trailing_zeros() as usize / 8)
    });
    if let Some(len) = len.filter(|&len| text[len] == b'"') {
        *lexer = SliceLexer::new(&text[len + 1..]);
        return Some((&text[..len], true));
    }
    lexer.str_bytes(&mut text).ok().map(|()| (text, false))
}

#[inline(always)]
fn number_or_word<'a>(lexer: &mut SliceLexer<'a>) -> Option<&'a [u8]> {
    let text = lexer.as_slice();
    let (digits, rest) = text.split_at(text.iter().take_while(|c| c.is_ascii_digit()).count());
    if digits.is_empty() {
        if let Some(word) = WORDS.iter().find(|word| text.starts_with(word.as_bytes())) {
            return lexer.strip_prefix(word.as_bytes()).then_some(word.as_bytes());
        }
    } else if !matches!(rest, [b'.' | b'e' | b'E', ..]) {
        *lexer = SliceLexer::new(rest);
        return Some(digits);
    }
    lexer.num_bytes().validated().ok().map(|number| number.0)
}

#[inline(always)]
fn extend(path: &mut Vec<u8>, key: &[u8]) {
    if !path.is_empty() && !key.starts_with(b"$number") {
        path.push(b'.');
    }
    path.extend_from_slice(match key {
        // MongoDB wraps each number in an object.
        [b'$', ..] if key.starts_with(b"$number") => b"",
        // Records that are filed under their IDs share a path, as an array's items do.
        [b'0'..=b'9', ..] if key.len() >= value::LONG && value::is_digits(key) => b"*",
        _ => &key[..key.len().min(MAX_PATH_LEN.saturating_sub(path.len()))],
    });
}

/// Drops a start such as `window.posts = `, if JSON follows it.
fn after_assignment(text: &[u8]) -> &[u8] {
    let name = text.iter().take_while(|c| text::is_in_word(c) || matches!(c, b' ' | b'$')).count();
    match text[name..].strip_prefix(b"=").map(<[u8]>::trim_ascii_start) {
        Some(json @ [b'{' | b'[', ..]) => json,
        _ => text,
    }
}

/// The end of the line that starts here, if nothing is lost by passing over it.
fn line_without_id(text: &[u8], start: usize) -> Option<usize> {
    let end = start + memchr::memchr2(b'\n', b'\r', &text[start..])?;
    (!value::holds(&text[start..end]).has_id()).then_some(end)
}
