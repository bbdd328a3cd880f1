//! Finds the IDs in a list, a table, JSON or a log.
//!
//! The first lines decide the [format](format). Its parser offers each value, with its field's path,
//! to a [finder]. The [field](fields) is chosen from all that has been offered, and chosen again
//! after each block: if the answer changes or is in doubt, the error asks for `--field`.

mod blocks;
mod fields;
mod finder;
mod format;
mod header;
mod json;
mod list;
mod log;
mod reader;
mod report;
mod rows;
mod table;
mod text;
mod value;

pub use value::Found;

use crate::failure::{Failure, Outcome};
use blocks::{BLOCK_LEN, Blocks};
use encoding_rs_io::DecodeReaderBytesBuilder;
use format::Format;
use reader::Reader;
use std::io::Read;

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

impl Options<'_> {
    /// Whether every ID in the text is wanted, whatever its field.
    fn takes_all(&self) -> bool {
        self.field == Some("*")
    }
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
    let lines_read = text::count_lines(text.drain(..start).as_slice());
    let (choice, notes, spares) = Default::default();
    let mut reader = Reader { name, options, format, choice, notes, lines_read, spares };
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
    let has_no_rows =
        matches!(reader.format, Format::Table(_)) && reader.notes.without_id == [0; 2];
    if reader.notes.ids == 0 && !is_empty && !has_no_rows {
        return Err(Failure::Input(report::why_no_ids(&reader)));
    }
    Ok(report::remarks(&reader))
}
