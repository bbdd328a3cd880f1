//! A table, as a spreadsheet or a database client saves it.

use super::{
    fields::folded,
    finder::{Fault, Finder},
    rows::{Cells, Split},
    value::{self, Holds, is_id},
};

#[derive(Clone, PartialEq)]
pub struct Table {
    split: Split,
    /// How many cells come before the first column.
    border: usize,
    paths: Vec<String>,
}

pub fn column_number(field: Option<&str>) -> Option<usize> {
    field?.parse::<u16>().ok().map(usize::from)
}

impl Table {
    /// A column's path is its name. Its number stands in for a missing name, and tells twins apart.
    pub fn new(split: Split, line: &[u8], mut names: Vec<String>, field: Option<&str>) -> Table {
        let border = usize::from(split.has_border(line));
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
        Table { split, border, paths: names.iter().zip(1..).map(path).collect() }
    }

    pub fn read(&mut self, text: &[u8], finder: &mut Finder) -> Result<usize, Fault> {
        let mut column = self.column(finder);
        let is_by_number = column_number(finder.options.field).is_some();
        self.split.rows(text, |written, cells| {
            let before = finder.found.len();
            match column.filter(|_| finder.only_path().is_some()) {
                Some(column) => finder.take(cells.iter().nth(column).unwrap_or_default()),
                None => (self.paths.iter().zip(cells.iter().skip(self.border)))
                    .try_for_each(|(path, cell)| finder.offer(path.as_bytes(), cell)),
            }?;
            let (is_taken, fits) = (finder.found.len() > before, cells.ends.len() == self.border + self.paths.len());
            if let Some(column) = column {
                if cells.may_span_lines && self.hides_rows(cells, column) {
                    return Err("a quote opens here and takes in the rows after it: close it, or remove it".into());
                }
                // Between spaces, an empty cell and one of two words can make up for each other.
                let may_have_moved = !fits || !is_taken && self.split.is_spaces();
                if may_have_moved && !(is_by_number && is_taken) && self.has_moved(written, cells, column) {
                    return Err(format!(
                        "its {} cells do not line up with the table's columns: export the table as CSV, or read it with --input log",
                        cells.ends.len() - self.border
                    ));
                }
            }
            if !is_taken {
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
        let chosen = finder.choice.map_or("", |choice| &choice.path);
        let is_chosen =
            |name: &String| name.contains(char::is_alphabetic) && folded(name) == folded(chosen);
        let is_data = |cell| value::holds(cell) > Holds::Nothing;
        if !cells.iter().any(is_data) && cells.names().filter(is_chosen).count() == 1 {
            let names =
                cells.names().map(|name| if is_chosen(&name) { chosen.into() } else { name });
            *self = Table::new(self.split, written, names.collect(), finder.options.field);
        } else {
            finder.pass_over(written);
        }
    }

    /// Whether a line of a quoted cell has a number where a row has its ID.
    #[cold]
    fn hides_rows(&self, cells: Cells, column: usize) -> bool {
        let Split::Csv { delimiter, .. } = self.split else { return false };
        let is_row = |line: &[u8], before: usize| {
            let cells = || line.split(|c| *c == delimiter);
            let is_number =
                |cell| value::is_digits(cell) && before + cells().count() == self.paths.len();
            let id = column.checked_sub(before).and_then(|column| cells().nth(column));
            line.contains(&delimiter) && id.is_some_and(|cell| is_id(cell) || is_number(cell))
        };
        cells.iter().enumerate().filter(|(_, cell)| cell.contains(&b'\n')).any(|(index, cell)| {
            let mut lines = cell.split(|c| *c == b'\n');
            lines.next().is_some_and(|first| is_row(first, index))
                || lines.any(|line| is_row(line, 0))
        })
    }

    /// Whether an odd row has an ID that may not be in the column where it belongs.
    #[cold]
    fn has_moved(&self, written: &[u8], cells: Cells, column: usize) -> bool {
        let has_id = |cell| value::holds(cell).has_id();
        let is_there = cells.iter().nth(column).is_some_and(has_id);
        let count = cells.iter().filter(|cell| has_id(cell)).count();
        if self.split.is_spaces() {
            return count > 0 && !(is_there && column == 0 && !written.starts_with(b"    "));
        }
        let mut extra = cells.iter().skip(self.border + self.paths.len());
        let is_wider = extra.any(|cell| !cell.trim_ascii().is_empty());
        let is_short = cells.iter().nth(column).is_some_and(value::is_digits) && !is_there;
        match (is_there, is_wider) {
            (true, true) => count > 1 && column > self.border,
            (true, false) => false,
            (false, _) => count > 0 && (is_wider || !is_short),
        }
    }
}
