//! Parses each block on all cores, and holds the choice of field to what turns up later.

use super::{
    Options, blocks,
    fields::{self, Choice, listed},
    finder::{Fault, Finder, Notes},
    format::Format,
    text::count_lines,
    value::{Found, Holds},
};
use crate::failure::{Failure, Outcome};
use rayon::prelude::*;

pub struct Reader<'a> {
    pub name: &'a str,
    pub options: &'a Options<'a>,
    pub format: Format,
    pub choice: Option<Choice>,
    pub notes: Notes,
    pub lines_read: usize,
    /// Empty lists, whose memory the next block uses again.
    pub spares: Vec<Vec<Found>>,
}

impl Reader<'_> {
    /// Returns the length that it has read.
    pub fn read_block(
        &mut self,
        text: &[u8],
        sink: &mut impl FnMut(&[Found]) -> Outcome,
    ) -> Outcome<usize> {
        let (options, has_fields) = (self.options, self.format.has_fields(self.options));
        let (name, format) = (self.name, self.format.names().0);
        let refuse = |why| Failure::Input(format!("{name}, read as {format}: {why}"));
        let mut choice = self.choice.take();
        let is_first = choice.is_none();
        if has_fields && is_first {
            let mut finder = Finder::new(options, None);
            // A fault is met again below, after the IDs that come before it.
            let _ = self.format.clone().read(text, &mut finder);
            choice = finder.notes.fields.choose(options.field).map_err(refuse)?;
            // The first block is noted in full, to say what was passed over.
            choice.iter_mut().for_each(|choice| choice.is_final = false);
        }
        let parse = |format: &Format, piece: &[u8], found: Vec<Found>| {
            let (mut format, mut finder) = (format.clone(), Finder::new(options, choice.as_ref()));
            (finder.notes_all, finder.found) = (is_first, found);
            let result = format.read(piece, &mut finder);
            (format, finder, result.map(|len| (len, count_lines(&piece[..len]))))
        };
        // Each core guesses that its piece starts between records, with the parser as it is now. If a
        // quoted cell or a document runs across a cut, the rest is parsed again.
        let (cuts, guessed) = (blocks::cuts(text), self.format.clone());
        let guess = |(cut, found): (&[usize], _)| parse(&guessed, &text[cut[0]..cut[1]], found);
        let mut spares = std::mem::take(&mut self.spares);
        spares.resize(cuts.len() - 1, Vec::new());
        let guesses: Vec<_> = match cuts.len() {
            2 => cuts.windows(2).zip(spares).map(guess).collect(),
            _ => cuts.par_windows(2).zip(spares).map(guess).collect(),
        };
        let mut done = 0;
        for (cut, guess) in cuts.windows(2).zip(guesses) {
            let is_right = done == cut[0] && self.format == guessed;
            let (format, mut finder, result) =
                if is_right { guess } else { parse(&self.format, &text[done..], Vec::new()) };
            self.format = format;
            self.notes.merge(finder.notes, finder.found.len());
            sink(&finder.found)?;
            finder.found.clear();
            self.spares.push(finder.found);
            let (len, lines) = result.map_err(|fault| self.fault(&text[done..], fault))?;
            (done, self.lines_read) = (done + len, self.lines_read + lines);
            if !is_right {
                break;
            }
        }
        self.choice = choice;
        self.choose_again().map_err(refuse)?;
        Ok(done)
    }

    fn choose_again(&mut self) -> Result<(), String> {
        if let Some(old) = self.choice.as_mut().filter(|choice| !choice.is_final)
            && let Some(new) = self.notes.fields.choose(self.options.field)?
        {
            if new.path != old.path {
                return Err(fields::question([&old.path, &new.path]));
            }
            if self.notes.starts_with_others {
                return Err(fields::question(
                    self.notes.fields.those(|_, holds| holds == Holds::Id),
                ));
            }
            *old = new;
        }
        let keys = self.notes.labels.those(|_, holds| holds == Holds::Id);
        if self.options.is_audit
            && !self.options.takes_all()
            && (self.notes.is_crowded || keys.len() > 1)
        {
            let as_log = if self.format == Format::Log { "" } else { "--input log " };
            return Err(match &self.notes.labels.those(|name, _| !name.is_empty())[..] {
                [] | [_] => "a line has several IDs: pick a column, as in --field 1, or take them all with --field '*'".into(),
                names => format!(
                    "the IDs could be after {}: pick one, or a column's number, with {as_log}--field, or take them all with --field '*'",
                    listed(names, " or ")
                ),
            });
        }
        Ok(())
    }

    pub fn fault(&self, text: &[u8], (at, why): Fault) -> Failure {
        let line = self.lines_read + count_lines(&text[..at.min(text.len())]) + 1;
        Failure::Input(format!("{}, line {line}: {why}", self.name))
    }
}
