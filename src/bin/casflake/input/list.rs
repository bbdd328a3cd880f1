//! A list: IDs and separators, and nothing else.

use super::{
    finder::{Fault, Finder},
    text,
    value::{self, Found},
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
        (value::is_digits(number) || value::is_id(item)).then_some(item)
    };
    let items = line.split(is_separator).filter(|item| !["", "null"].contains(item));
    items.map(meant).collect::<Option<Vec<_>>>().filter(|items| !items.is_empty())
}

pub fn read(text: &[u8], finder: &mut Finder) -> Result<usize, Fault> {
    let mut shape = (0, false);
    let whole = text::whole_lines(text);
    if whole == 0 {
        // A list on one line may be of any length.
        let len = text.iter().rposition(|c| b",;| \t".contains(c)).map_or(0, |last| last + 1);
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

/// `shape` is the last line's count of gaps between cells, and whether it had several IDs.
fn line(bytes: &[u8], shape: &mut (usize, bool), finder: &mut Finder) -> Result<(), String> {
    let (line, before) = (String::from_utf8_lossy(bytes), finder.found.len());
    let Some(items) = items(&line) else {
        finder.take_all_in(bytes)?;
        if finder.found.len() == before {
            finder.pass_over(bytes);
        }
        return Ok(());
    };
    if finder.options.input.is_none() {
        let long = items.iter().position(value::is_id);
        let separators = bytes.iter().filter(|c| b",;|\t".contains(c)).count();
        let this = (separators.max(items.len() - 1), items.len() > 1);
        let last = std::mem::replace(shape, this);
        let is_aligned = last.0 == this.0 && (last.1 || this.1) && finder.options.is_audit;
        if is_aligned || long.is_some() && !items.iter().all(value::is_id) {
            let column = long.unwrap_or(0) + 1;
            return Err(format!(
                "if these are columns, pick one, as in --field {column}; if all are IDs, add --input list"
            ));
        }
    }
    items.iter().try_for_each(|item| finder.take(item.as_bytes()))
}
