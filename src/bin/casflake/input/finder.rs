//! Gathers the IDs that a format's parser comes upon, and notes what it leaves.

use super::{
    Options,
    fields::{Choice, Fields},
    text,
    value::{self, Found, Holds},
};

/// Where in the text something is wrong, and what.
pub type Fault = (usize, String);

/// What was seen beside the IDs.
#[derive(Default)]
pub struct Notes {
    pub fields: Fields,
    /// The words before the IDs taken from running text. Keys hold [`Holds::Id`].
    pub labels: Fields,
    /// Some running text had two IDs that were not one list.
    pub is_crowded: bool,
    /// A JSON record before the first ID had IDs in other fields only.
    pub starts_with_others: bool,
    /// Records with no ID, before the first ID and after it.
    pub without_id: [u64; 2],
    pub overflowed: u64,
    /// The count of IDs in all that has been merged into these notes.
    pub ids: u64,
}

impl Notes {
    /// Adds the notes on the next piece of text, which had this many IDs.
    pub fn merge(&mut self, next: Notes, ids: usize) {
        self.fields.merge(next.fields);
        self.labels.merge(next.labels);
        self.is_crowded |= next.is_crowded;
        self.starts_with_others |= next.starts_with_others && self.ids == 0;
        self.without_id[usize::from(self.ids > 0)] += next.without_id[0];
        self.without_id[1] += next.without_id[1];
        self.overflowed += next.overflowed;
        self.ids += ids as u64;
    }
}

pub struct Finder<'a> {
    pub options: &'a Options<'a>,
    pub choice: Option<&'a Choice>,
    /// Whether to note the fields that hold no IDs, too.
    pub notes_all: bool,
    pub found: Vec<Found>,
    pub notes: Notes,
}

impl<'a> Finder<'a> {
    pub fn new(options: &'a Options, choice: Option<&'a Choice>) -> Finder<'a> {
        Finder { options, choice, notes_all: true, found: Vec::new(), notes: Notes::default() }
    }

    /// The chosen field's path, once no other field needs a look.
    pub fn only_path(&self) -> Option<&'a [u8]> {
        self.choice.filter(|choice| choice.is_final).map(|choice| choice.path.as_bytes())
    }

    /// Takes the value if its field is the chosen one. Until the choice is final, all are noted.
    #[inline(always)]
    pub fn offer(&mut self, path: &[u8], value: &[u8]) -> Result<(), String> {
        if self.only_path().is_none() {
            self.note(path, value);
        }
        match self.choice {
            Some(choice) if choice.path.as_bytes() == path => self.take(value),
            _ => Ok(()),
        }
    }

    fn note(&mut self, path: &[u8], value: &[u8]) {
        // Once a likely field is chosen, only one with IDs can rival it.
        let is_any = self.notes_all || self.options.field.is_some();
        if is_any || text::next_run(value, 0).is_some() {
            let holds = value::holds(value);
            if is_any || holds.has_id() {
                self.notes.fields.note(path, holds, holds.has_id().into());
            }
        }
    }

    /// Takes a value that stands where an ID belongs. Words are passed over, and bad numbers refused.
    #[inline]
    pub fn take(&mut self, value: &[u8]) -> Result<(), String> {
        match casflake::Id::from_digits(value) {
            Some(id) => self.found.push(Found::Id(id)),
            None => self.take_other_form(value)?,
        }
        Ok(())
    }

    fn take_other_form(&mut self, value: &[u8]) -> Result<(), String> {
        let (value, before) = (value::bare(value), self.found.len());
        match value::parse(value) {
            Some(found) => self.keep(found, value),
            None if value::is_damaged(value) => return Err(value::complaint(value)),
            None => self.take_all_in(value)?,
        }
        let is_number = matches!(value, [b'0'..=b'9', ..] | [b'-', b'0'..=b'9', ..]);
        let is_words = value.contains(&b' ') && value.iter().any(u8::is_ascii_alphabetic);
        let is_bad = is_number && !is_words && self.found.len() == before;
        if is_bad { Err(value::complaint(value)) } else { Ok(()) }
    }

    fn keep(&mut self, found: Found, written: &[u8]) {
        self.notes.overflowed += u64::from(written.starts_with(b"-"));
        self.found.push(found);
    }

    /// Takes every ID in running text.
    pub fn take_all_in(&mut self, text: &[u8]) -> Result<(), String> {
        for (index, (label, continues, written, found)) in text::labelled(text).enumerate() {
            self.keep(found.ok_or_else(|| value::complaint(written))?, written);
            let holds = if label.is_key { Holds::Id } else { Holds::TextWithId };
            self.notes.labels.note(label.name, holds, 1);
            self.notes.is_crowded |= index > 0 && !continues;
        }
        Ok(())
    }

    pub fn pass_over(&mut self, record: &[u8]) {
        let count = &mut self.notes.without_id[usize::from(!self.found.is_empty())];
        *count += u64::from(text::says_something(record));
    }
}
