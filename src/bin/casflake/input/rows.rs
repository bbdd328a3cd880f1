//! Splits a table's text into rows and cells.

use super::{finder::Fault, text, value};
use csv_core::ReadRecordResult;

pub const MAX_COLUMNS: usize = 1 << 16;
const BOX_LINE: &str = "\u{2502}";

#[derive(Clone, Copy, PartialEq)]
pub enum Split {
    Csv {
        delimiter: u8,
        quoting: bool,
    },
    /// Columns as a terminal shows them, with a line or spaces between.
    Drawn(&'static str),
}

impl Split {
    /// The ways to try on a table that has these lines, the likeliest first.
    pub fn all(lines: &[&[u8]]) -> [Split; 7] {
        // A database client's bars come with no quoting.
        let is_quoted = |cell: &[u8]| cell.starts_with(b"\"") && cell.ends_with(b"\"");
        let has_quotes = lines.iter().any(|line| line.split(|c| *c == b'|').any(is_quoted));
        let csv = |delimiter| Split::Csv { delimiter, quoting: delimiter != b'|' || has_quotes };
        let [line, wide, narrow] = [BOX_LINE, "  ", " "].map(Split::Drawn);
        [csv(b'\t'), csv(b';'), csv(b','), csv(b'|'), line, wide, narrow]
    }

    /// Whether the row starts with a bar, which makes a first cell that is no column.
    pub fn has_border(self, row: &[u8]) -> bool {
        match self {
            Split::Csv { delimiter: b'|', .. } => row.starts_with(b"|"),
            _ => self == Split::Drawn(BOX_LINE) && row.starts_with(BOX_LINE.as_bytes()),
        }
    }

    pub fn is_spaces(self) -> bool {
        matches!(self, Split::Drawn(" " | "  "))
    }

    /// Gives `each` every whole row, as written and as cells with their ends. Returns the length read.
    pub fn rows(
        self,
        text: &[u8],
        mut each: impl FnMut(&[u8], Cells) -> Result<(), String>,
    ) -> Result<usize, Fault> {
        let (mut bytes, mut ends) = (vec![0; 1 << 10], vec![0; 64]);
        let mut row = |at: usize, written: &[u8], cells: Cells| {
            let blank = written.iter().take_while(|c| matches!(c, b'\n' | b'\r')).count();
            each(&written[blank..], cells).map_err(|why| (at + blank, why))
        };
        let mut csv = match self {
            Split::Csv { delimiter, quoting } => {
                csv_core::ReaderBuilder::new().quoting(quoting).delimiter(delimiter).build()
            }
            Split::Drawn(gap) => {
                for (at, line) in text::lines(text) {
                    let text = String::from_utf8_lossy(line);
                    let cells =
                        text.split(gap).filter(|cell| !self.is_spaces() || !cell.trim().is_empty());
                    bytes.clear();
                    ends.clear();
                    for cell in cells.take(MAX_COLUMNS) {
                        bytes.extend(cell.as_bytes());
                        ends.push(bytes.len());
                    }
                    row(at, line, Cells { bytes: &bytes, ends: &ends, may_span_lines: false })?;
                }
                return Ok(text::whole_lines(text));
            }
        };
        let mut at = 0;
        while !text[at..].iter().all(|c| matches!(c, b'\n' | b'\r')) {
            let line = csv.line();
            let (result, len, filled, count) = csv.read_record(&text[at..], &mut bytes, &mut ends);
            match result {
                ReadRecordResult::Record => {
                    // One line break ends this row, or is the rest of the last row's CRLF.
                    let may_span_lines = csv.line() - line > u64::from(at > 0);
                    let cells =
                        Cells { bytes: &bytes[..filled], ends: &ends[..count], may_span_lines };
                    row(at, &text[at..at + len], cells)?
                }
                ReadRecordResult::InputEmpty | ReadRecordResult::End => return Ok(at),
                _ if count == MAX_COLUMNS => {
                    return Err((at, format!("it has more than {MAX_COLUMNS} columns")));
                }
                _ => {
                    bytes.resize(bytes.len().max(2 * filled), 0);
                    ends.resize(ends.len().max(2 * count).min(MAX_COLUMNS), 0);
                    csv.reset();
                    continue;
                }
            }
            at += len;
        }
        Ok(text.len())
    }

    /// The cells of one line.
    pub fn cells(self, line: &[u8]) -> Vec<String> {
        let mut first = None;
        let _ = self.rows(&[line, b"\n"].concat(), |_, cells| {
            first = Some(cells.names().collect());
            Ok(())
        });
        first.unwrap_or_default()
    }
}

/// A row's cells end to end, and where each one ends.
#[derive(Clone, Copy)]
pub struct Cells<'a> {
    bytes: &'a [u8],
    pub ends: &'a [usize],
    pub may_span_lines: bool,
}

impl<'a> Cells<'a> {
    pub fn iter(self) -> impl Iterator<Item = &'a [u8]> {
        let mut start = 0;
        self.ends.iter().map(move |&end| &self.bytes[std::mem::replace(&mut start, end)..end])
    }

    pub fn names(self) -> impl Iterator<Item = String> {
        self.iter().map(|cell| String::from_utf8_lossy(value::bare(cell)).into_owned())
    }
}
