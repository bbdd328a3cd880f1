//! Finds the IDs in a list, a table, JSON or a log.
//!
//! The first lines decide the [format](format). Its parser offers each value, with its field's path,
//! to a [`Finder`]. The [field](fields) is chosen from all that has been offered, and chosen again
//! after each block: if the answer changes or is in doubt, the error asks for `--field`.

mod blocks;
mod fields;
mod finder;
mod format;
mod json;
mod list;
mod log;
mod table;
mod text;
mod value;

pub use value::Found;

use crate::failure::{Failure, Outcome};
use blocks::{BLOCK_LEN, Blocks};
use encoding_rs_io::DecodeReaderBytesBuilder;
use fields::{Choice, listed};
use finder::{Fault, Finder, Notes};
use format::Format;
use rayon::prelude::*;
use std::io::Read;
use value::Holds;

/// The most that may wait unread: one line of a log, one row, or one JSON string.
const MAX_RECORD_LEN: usize = 64 << 20;

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Input {
    /// IDs and separators
    List,
    /// CSV, or columns as a database client prints them
    #[value(aliases = ["csv", "tsv"])]
    Table,
    /// One document, or one a line
    #[value(aliases = ["jsonl", "ndjson", "json-lines"])]
    Json,
    /// Running text
    #[value(alias = "text")]
    Log,
}

pub struct Options<'a> {
    pub input: Option<Input>,
    pub field: Option<&'a str>,
    /// An audit mixes no fields, and uses all cores. `decode` answers each line as it comes.
    pub is_audit: bool,
}

struct Reader<'a> {
    name: &'a str,
    options: &'a Options<'a>,
    format: Format,
    choice: Option<Choice>,
    notes: Notes,
    /// Empty lists, whose memory the next block uses again.
    spares: Vec<Vec<Found>>,
    /// The count of lines read, of IDs, and of those that were negative.
    lines: usize,
    ids: u64,
    overflowed: u64,
}

/// Gives the IDs to `sink`, in order. Returns what the user should be told about the reading.
pub fn read(
    source: impl Read + Send,
    name: &str,
    options: &Options,
    sink: &mut impl FnMut(&[Found]) -> Outcome,
) -> Outcome<Vec<String>> {
    let source = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source);
    let is_live = !options.is_audit;
    let mut blocks = Blocks { source, is_live, has_ended: false, tail: Vec::new() };
    let refuse = |why: String| Failure::Input(format!("{name}: {why}"));
    let (mut text, mut next) = (Vec::new(), Vec::new());
    while !(blocks.has_ended || text.len() >= BLOCK_LEN || format::is_enough(&next)) {
        blocks.next(&mut next, BLOCK_LEN).map_err(|cause| refuse(cause.to_string()))?;
        text.extend(&next);
    }
    let is_empty = blocks.has_ended && text.iter().all(|c| b" \t\r\n[],".contains(c));
    let (format, start) = format::detect(&text, options).map_err(refuse)?;
    let (lines, notes) = (count_lines(text.drain(..start).as_slice()), Notes::default());
    let mut reader = Reader {
        name,
        options,
        format,
        choice: None,
        notes,
        spares: Vec::new(),
        lines,
        ids: 0,
        overflowed: 0,
    };
    let mut unread = 0;
    loop {
        // A long record is parsed anew with each block, so the blocks grow with it.
        let (is_last, more) = (blocks.has_ended, unread.clamp(BLOCK_LEN, MAX_RECORD_LEN / 8));
        let mut filled = Ok(());
        let done = if is_live || is_last {
            reader.read_block(&text, sink).inspect(|_| filled = blocks.next(&mut next, more))
        } else {
            rayon::in_place_scope(|scope| {
                let more = more.max(2 * BLOCK_LEN * rayon::current_num_threads());
                let (blocks, next, filled) = (&mut blocks, &mut next, &mut filled);
                scope.spawn(move |_| *filled = blocks.next(next, more));
                reader.read_block(&text, sink)
            })
        }?;
        filled.map_err(|cause| refuse(cause.to_string()))?;
        unread = text.len() - done;
        if unread > MAX_RECORD_LEN {
            let why = "this line, or the quoted text that starts in it, is over 64 MiB";
            return Err(reader.fault(b"", (0, why.into())));
        } else if is_last {
            let at = unread - text[done..].trim_ascii_start().len();
            let end = reader.format.check_end(&text[done..]);
            break end.map_err(|why| reader.fault(&text[done..], (at, why)))?;
        } else if unread == 0 {
            std::mem::swap(&mut text, &mut next);
        } else {
            text.drain(..done);
            text.reserve_exact(next.len());
            text.extend(&next);
        }
    }
    if reader.ids == 0 && !is_empty {
        return Err(Failure::Input(reader.why_none()));
    }
    Ok(reader.summary())
}

fn count_lines(text: &[u8]) -> usize {
    match memchr::memchr_iter(b'\n', text).count() {
        0 if text.len() > 1 => memchr::memchr_iter(b'\r', text).count(),
        count => count,
    }
}

impl Reader<'_> {
    /// Returns the length that it has read.
    fn read_block(
        &mut self,
        text: &[u8],
        sink: &mut impl FnMut(&[Found]) -> Outcome,
    ) -> Outcome<usize> {
        let (options, has_fields) = (self.options, self.format.has_fields(self.options));
        let name = self.name;
        let refuse = |why| Failure::Input(format!("{name}: {why}"));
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
            self.gather(&finder.found, finder.notes);
            sink(&finder.found)?;
            finder.found.clear();
            self.spares.push(finder.found);
            let (len, lines) = result.map_err(|fault| self.fault(&text[done..], fault))?;
            (done, self.lines) = (done + len, self.lines + lines);
            if !is_right {
                break;
            }
        }
        self.choice = choice;
        self.choose_again().map_err(refuse)?;
        Ok(done)
    }

    fn gather(&mut self, found: &[Found], notes: Notes) {
        let [before, after] = notes.without_id;
        self.notes.without_id[usize::from(self.ids > 0)] += before;
        self.notes.without_id[1] += after;
        self.notes.fields.merge(notes.fields);
        self.notes.labels.merge(notes.labels);
        self.notes.is_crowded |= notes.is_crowded;
        self.notes.starts_with_others |= notes.starts_with_others && self.ids == 0;
        self.ids += found.len() as u64;
        self.overflowed +=
            found.iter().filter(|found| matches!(found, Found::Overflowed(_))).count() as u64;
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
                    self.notes.fields.those(|_, holds, _| holds == Holds::Id),
                ));
            }
            *old = new;
        }
        let keys = self.notes.labels.those(|_, holds, _| holds == Holds::Id);
        if self.options.is_audit
            && self.options.field != Some("*")
            && (self.notes.is_crowded || keys.len() > 1)
        {
            let as_log = if self.format == Format::Log { "" } else { "--input log " };
            return Err(match &self.notes.labels.those(|name, _, _| !name.is_empty())[..] {
                [] | [_] => "a line has several IDs: pick a column, as in --field 1, or take them all with --field '*'".into(),
                names => format!(
                    "the IDs could be after {}: pick one with {as_log}--field, or take them all with --field '*'",
                    listed(names, " or ")
                ),
            });
        }
        Ok(())
    }

    fn fault(&self, text: &[u8], (at, why): Fault) -> Failure {
        let line = self.lines + count_lines(&text[..at.min(text.len())]) + 1;
        Failure::Input(format!("{}, line {line}: {why}", self.name))
    }

    fn why_none(&self) -> String {
        let (under, advice) = match self.options.field {
            Some(field) => (format!(" under {field:?}"), "check the name"),
            None => (String::new(), "if they are short, name their column or key with --field"),
        };
        let fields = match &self.notes.fields.those(|path, _, _| !path.is_empty())[..] {
            [] => String::new(),
            paths => format!("; it has {}", listed(paths, ", ")),
        };
        format!(
            "{} has no IDs{under}, read as {}: {advice}{fields}",
            self.name,
            self.format.names().0
        )
    }

    fn summary(&self) -> Vec<String> {
        let (name, (format, record), is_audit) =
            (self.name, self.format.names(), self.options.is_audit);
        let counted =
            |count: u64, noun| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
        let named = |how: &str, names: Vec<String>| {
            (!names.is_empty()).then(|| format!("{how}{}", listed(names, ", ")))
        };
        let chosen = self.choice.as_ref().map_or("", |choice| &choice.path);
        let labels = self.notes.labels.those(|name, _, _| !name.is_empty() && chosen.is_empty());
        let others = self.notes.fields.those(|path, holds, _| {
            path != chosen
                && (holds > Holds::ShortNumber
                    || holds == Holds::ShortNumber && fields::ends_in_id(path))
        });
        let [before, after] = self.notes.without_id;
        let without_id = after + if is_audit { before } else { 0 };
        let left = [
            named("the IDs under ", others).filter(|_| is_audit),
            (without_id > 0).then(|| format!("{} with no ID", counted(without_id, record))),
        ];
        let left = left.into_iter().flatten().collect::<Vec<_>>().join(", and ");
        let parts = [
            is_audit.then(|| {
                let place =
                    named(" under ", Vec::from_iter((!chosen.is_empty()).then(|| chosen.into())));
                let place = place.or(named(" after ", labels)).unwrap_or_default();
                format!("read as {format}: {}{place}", counted(self.ids, "ID"))
            }),
            (!left.is_empty()).then(|| format!("passed over {left}")),
            (self.overflowed > 0).then(|| {
                format!(
                    "{} overflowed a signed type and came out negative; each is read as unsigned",
                    counted(self.overflowed, "ID")
                )
            }),
        ];
        parts.into_iter().flatten().map(|part| format!("{name}: {part}")).collect()
    }
}
