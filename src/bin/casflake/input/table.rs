//! A table, as a spreadsheet or a database client saves it.

use super::{
    fields::{ends_in_id, folded},
    finder::{Fault, Finder},
    text,
    value::{self, Holds},
};
use csv_core::ReadRecordResult;

const MAX_COLUMNS: usize = 1 << 16;
const SPLITS: [Split; 7] = [
    Split::Csv(b'\t'),
    Split::Csv(b';'),
    Split::Csv(b','),
    Split::Csv(b'|'),
    Split::Drawn("\u{2502}"),
    Split::Drawn("  "),
    Split::Drawn(" "),
];
/// How many lines from the top a header may be.
const MAX_HEADER_LINE: usize = 50;

#[derive(Clone, Copy, PartialEq)]
enum Split {
    Csv(u8),
    /// Columns as a terminal shows them, with a line or spaces between.
    Drawn(&'static str),
}

#[derive(Clone, PartialEq)]
pub struct Table {
    split: Split,
    /// 1 if a bar at the start of each row makes a first cell that is no column.
    border: usize,
    paths: Vec<String>,
    has_header: bool,
}

impl Split {
    fn is_spaces(self) -> bool {
        matches!(self, Split::Drawn(" " | "  "))
    }

    /// Gives `each` every whole row, as written and as cells with their ends. Returns the length read.
    fn rows(
        self,
        text: &[u8],
        mut each: impl FnMut(&[u8], Cells) -> Result<(), String>,
    ) -> Result<usize, Fault> {
        let (mut bytes, mut ends) = (vec![0; 1 << 10], vec![0; 64]);
        let mut row = |at: usize, written: &[u8], cells: Cells| {
            let blank = written.iter().take_while(|c| matches!(c, b'\n' | b'\r')).count();
            each(&written[blank..], cells).map_err(|why| (at + blank, why))
        };
        let delimiter = match self {
            Split::Csv(delimiter) => delimiter,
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
                    row(at, line, Cells(&bytes, &ends))?;
                }
                return Ok(text::whole_lines(text));
            }
        };
        // A database client's bars come with no quoting.
        let mut csv =
            csv_core::ReaderBuilder::new().quoting(delimiter != b'|').delimiter(delimiter).build();
        let mut at = 0;
        while !text[at..].iter().all(|c| matches!(c, b'\n' | b'\r')) {
            let (result, len, filled, count) = csv.read_record(&text[at..], &mut bytes, &mut ends);
            match result {
                ReadRecordResult::Record => {
                    row(at, &text[at..at + len], Cells(&bytes[..filled], &ends[..count]))?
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
    fn cells(self, line: &[u8]) -> Vec<String> {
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
struct Cells<'a>(&'a [u8], &'a [usize]);

impl<'a> Cells<'a> {
    fn iter(self) -> impl Iterator<Item = &'a [u8]> {
        let mut start = 0;
        self.1.iter().map(move |&end| &self.0[std::mem::replace(&mut start, end)..end])
    }

    fn names(self) -> impl Iterator<Item = String> {
        self.iter().map(|cell| String::from_utf8_lossy(value::bare(cell)).into_owned())
    }
}

fn is_id(cell: impl AsRef<[u8]>) -> bool {
    value::holds(cell.as_ref()) == Holds::Id
}

impl Table {
    /// Looks for a header among the lines above the first one with an ID, if there is such a line.
    /// Returns the table, and where its rows start.
    pub fn under_header(
        above: &[u8],
        first: Option<&[u8]>,
        field: Option<&str>,
    ) -> Option<(Table, usize)> {
        let is_named = |name: &String| {
            field.map_or_else(|| ends_in_id(name), |field| folded(field) == folded(name))
        };
        let has_words = |line: &[u8]| String::from_utf8_lossy(line).contains(char::is_alphanumeric);
        let lines: Vec<_> =
            text::lines(above).filter(|line| has_words(line.1)).take(MAX_HEADER_LINE).collect();
        let rate = |index: usize, split: Split| {
            let (start, line) = lines[index];
            let names = split.cells(line);
            let is_title = |name: &String| name.split_whitespace().count() > 4;
            let words =
                names.iter().filter(|name| name.starts_with(|c: char| !c.is_ascii_digit())).count();
            let is_meant = names.iter().any(|name| is_named(name) && !is_title(name));
            if names.len() < if is_meant && field.is_some() { 1 } else { 2 } {
                return None;
            }
            let next = lines.get(index + 1).map(|line| line.1).or(first);
            let row = split.cells(first.or(next)?);
            let fits = row.len() == names.len();
            let is_header = if split.is_spaces() {
                let is_number = |cell: &String| value::holds(cell.as_bytes()) > Holds::Nothing;
                fits && names.iter().zip(&row).any(|(name, cell)| is_named(name) && is_number(cell))
            } else if is_meant {
                // A row whose quoted cell goes on to the next line has no cells by itself.
                fits || names.len() > 1 && split.cells(next?).len() != 1
            } else {
                fits && words > 1
                    && row.iter().any(is_id)
                    && !(names.iter().any(is_title) && row.iter().all(is_id))
            };
            let rank = (
                !split.is_spaces() && names.len() > 1,
                is_meant,
                fits,
                words,
                std::cmp::Reverse(index),
            );
            is_header.then(|| (rank, Table::new(split, line, names, field), start + line.len()))
        };
        let all = (0..lines.len())
            .flat_map(|index| SPLITS.into_iter().rev().map(move |split| (index, split)));
        let best = all.filter_map(|(index, split)| rate(index, split)).max_by_key(|found| found.0);
        best.map(|(_, table, start)| (table, start))
    }

    /// A table whose columns have only their numbers.
    pub fn without_header(row: &[u8], field: Option<&str>) -> Table {
        let splits = SPLITS.into_iter().filter(|split| *split != Split::Drawn("  "));
        let split = splits.clone().find(|split| split.cells(row).len() > 1).unwrap_or(SPLITS[0]);
        let width =
            split.cells(row).len().max(column_number(field).unwrap_or(0) + 1).min(MAX_COLUMNS);
        Table { has_header: false, ..Table::new(split, row, vec![String::new(); width], field) }
    }

    /// A column's path is its name. Its number stands in for a missing name, and tells twins apart.
    fn new(split: Split, line: &[u8], mut names: Vec<String>, field: Option<&str>) -> Table {
        let is_bar = matches!(split, Split::Csv(b'|') | Split::Drawn("\u{2502}"));
        let border = usize::from(
            is_bar && (line.starts_with(b"|") || line.starts_with("\u{2502}".as_bytes())),
        );
        names.drain(..border.min(names.len()));
        let mut uses = std::collections::HashMap::<_, u32>::new();
        names.iter().for_each(|name| *uses.entry(name.as_str()).or_default() += 1);
        let asked =
            column_number(field).filter(|_| !field.is_some_and(|field| uses.contains_key(field)));
        let path = |(name, number): (&String, usize)| match uses[name.as_str()] {
            _ if name.is_empty() || asked == Some(number) => number.to_string(),
            1 => name.clone(),
            _ => format!("{number}.{name}"),
        };
        Table { split, border, paths: names.iter().zip(1..).map(path).collect(), has_header: true }
    }

    pub fn read(&mut self, text: &[u8], finder: &mut Finder) -> Result<usize, Fault> {
        let (has_quotes, mut column) = (memchr::memchr(b'"', text).is_some(), self.column(finder));
        self.split.rows(text, |written, cells| {
            let before = finder.found.len();
            if let Some(column) = column
                && (cells.1.len() != self.paths.len() + self.border
                    || has_quotes && memchr::memchr(b'\n', cells.0).is_some())
            {
                self.check_shape(written, cells, column)?;
            }
            match column.filter(|_| finder.only_path().is_some()) {
                Some(column) => finder.take(cells.iter().nth(column).unwrap_or_default())?,
                None => (self.paths.iter().zip(cells.iter().skip(self.border)))
                    .try_for_each(|(path, cell)| finder.offer(path.as_bytes(), cell))?,
            }
            if finder.found.len() == before {
                self.pass_over(written, cells, finder);
                column = self.column(finder);
            }
            Ok(())
        })
    }

    /// Where the chosen field is among a row's cells.
    fn column(&self, finder: &Finder) -> Option<usize> {
        let path = &finder.choice?.path;
        Some(self.border + self.paths.iter().position(|each| each == path)?)
    }

    /// A row with no ID may be the header of a second export, with its columns in another order.
    fn pass_over(&mut self, written: &[u8], cells: Cells, finder: &mut Finder) {
        let is_chosen =
            |cell| finder.choice.is_some_and(|choice| choice.path.as_bytes() == value::bare(cell));
        if self.has_header
            && column_number(finder.options.field).is_none()
            && cells.iter().any(is_chosen)
            && !cells.iter().any(is_id)
        {
            *self = Table::new(self.split, written, cells.names().collect(), finder.options.field);
        } else {
            finder.pass_over(written);
        }
    }

    /// Refuses a row in which the chosen column may not be where the header has it.
    #[cold]
    fn check_shape(&self, written: &[u8], cells: Cells, column: usize) -> Result<(), String> {
        if let Split::Csv(delimiter) = self.split {
            let is_row = |line: &[u8]| {
                let mut cells = line.split(|c| *c == delimiter);
                line.contains(&delimiter)
                    && cells.nth(column).is_some_and(|cell| {
                        is_id(cell)
                            || value::is_digits(cell)
                                && column + 1 + cells.count() == self.paths.len()
                    })
            };
            if cells.iter().any(|cell| cell.split(|c| *c == b'\n').skip(1).any(is_row)) {
                return Err(
                    "a quote opens here and takes in the rows after it: close it, or remove it"
                        .into(),
                );
            }
        }
        let (width, header) = (cells.1.len(), self.paths.len() + self.border);
        let has_others =
            || cells.iter().enumerate().any(|(index, cell)| index != column && is_id(cell));
        let is_first =
            column == self.border && !(self.split.is_spaces() && written.starts_with(b"    "));
        let has_moved = match self.split.is_spaces() {
            true => width != header && cells.iter().any(is_id),
            false => {
                cells.iter().skip(header).any(|cell| !cell.trim_ascii().is_empty()) && has_others()
            }
        };
        if self.has_header && has_moved && !is_first {
            return Err(format!(
                "it has {width} cells and the header has {header}, so the ID's is in doubt: export the table as CSV, with quotes"
            ));
        }
        Ok(())
    }
}

pub fn column_number(field: Option<&str>) -> Option<usize> {
    field?.parse::<u16>().ok().map(usize::from)
}
