//! A list: IDs and separators, and nothing else.

use super::{
    finder::{Fault, Finder},
    text,
    value::{self, Found, Holds},
};

const SEPARATORS: &str = ",;|\"'`[](){}=\u{201c}\u{201d}\u{ff0c}\u{3001}";

/// The line's items, if each is meant as an ID.
pub fn items(line: &str) -> Option<Vec<&str>> {
    if value::is_damaged(value::bare(line.as_bytes())) {
        return Some(vec![line]);
    }
    let is_separator =
        |c: char| !c.is_ascii_alphanumeric() && (c.is_whitespace() || SEPARATORS.contains(c));
    let meant = |item| {
        let number = str::trim_start_matches(item, '-').as_bytes();
        (value::is_digits(number) || value::holds(item.as_bytes()) == Holds::Id).then_some(item)
    };
    let items = line.split(is_separator).filter(|item| !["", "null"].contains(item));
    items.map(meant).collect::<Option<Vec<_>>>().filter(|items| !items.is_empty())
}

pub fn read(text: &[u8], finder: &mut Finder) -> Result<usize, Fault> {
    let mut shape = None;
    let whole = text::whole_lines(text);
    if whole == 0 {
        // A list on one line may be of any length.
        let len = memchr::memrchr3(b',', b' ', b';', text).map_or(0, |last| last + 1);
        return line(&text[..len], &mut shape, finder).map(|()| len).map_err(|why| (0, why));
    }
    for (at, text) in text::lines(text) {
        match casflake::Id::from_digits(text) {
            Some(id) => finder.found.push(Found::Id(id)),
            None => line(text, &mut shape, finder).map_err(|why| (at, why))?,
        }
    }
    Ok(whole)
}

/// `shape` is the count of items, and the first separator, of the last line that had several.
fn line(bytes: &[u8], shape: &mut Option<(usize, u8)>, finder: &mut Finder) -> Result<(), String> {
    let (line, before) = (String::from_utf8_lossy(bytes), finder.found.len());
    let Some(items) = items(&line) else {
        finder.take_all_in(bytes)?;
        if finder.found.len() == before {
            finder.pass_over(bytes);
        }
        return Ok(());
    };
    if items.len() > 1 && finder.options.input.is_none() {
        let is_long = |item: &&str| value::holds(item.as_bytes()) == Holds::Id;
        let long = items.iter().position(is_long);
        let after_first = line.split_once(items[0]).and_then(|(_, rest)| rest.bytes().next());
        let this = (items.len(), after_first.unwrap_or_default());
        let is_aligned = shape.replace(this) == Some(this) && finder.options.is_audit;
        if is_aligned || long.is_some() && !items.iter().all(is_long) {
            let column = long.unwrap_or(0) + 1;
            return Err(format!(
                "if these are columns, pick one, as in --field {column}; if all are IDs, add --input list"
            ));
        }
    }
    items.iter().try_for_each(|item| finder.take(item.as_bytes()))
}
