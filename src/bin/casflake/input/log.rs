//! A log: lines of running text.

use super::{
    finder::{Fault, Finder},
    text, value,
};

pub fn read(text: &[u8], finder: &mut Finder) -> Result<usize, Fault> {
    let has_colours = memchr::memchr(0x1b, text).is_some();
    for (at, line) in text::lines(text) {
        let line = if has_colours { text::without_colours(line) } else { line.into() };
        let before = finder.found.len();
        match finder.options.field {
            Some(field) if !finder.options.takes_all() => offer_each(&line, field, finder),
            _ => finder.take_all_in(&line),
        }
        .map_err(|why| (at, why))?;
        if finder.found.len() == before {
            finder.pass_over(&line);
        }
    }
    Ok(text::whole_lines(text))
}

/// The path of the ID in `order=7…` is `order`, and in `order 7…` it is `text.order`.
fn offer_each(line: &[u8], field: &str, finder: &mut Finder) -> Result<(), String> {
    let mut has_field = false;
    for (label, _, written, _) in text::labelled(line) {
        if label.is_key {
            has_field |= label.name.eq_ignore_ascii_case(field.as_bytes());
            finder.offer(label.name, written)?;
        } else if !label.name.is_empty() {
            finder.offer(&[b"text.", label.name].concat(), written)?;
        }
    }
    // Under its key, a short or damaged number counts too.
    let mut last = 0;
    for joint in memchr::memchr3_iter(b'=', b':', b'|', if has_field { b"" } else { line }) {
        let key = text::label(&line[std::mem::replace(&mut last, joint + 1)..=joint]).name;
        if key.eq_ignore_ascii_case(field.as_bytes()) {
            let mut words =
                value::bare(&line[last..]).split(|c| !(text::is_in_word(c) || b"+,".contains(c)));
            for item in words.next().unwrap_or_default().split(|c| *c == b',') {
                finder.offer(key, item.strip_suffix(b".").unwrap_or(item))?;
            }
        }
    }
    Ok(())
}
