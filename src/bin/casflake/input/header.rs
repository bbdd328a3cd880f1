//! Finds a table's header, and how its columns are split.

use super::{
    fields::{ends_in_id, folded},
    rows::{MAX_COLUMNS, Split},
    table::{Table, column_number},
    text,
    value::{Holds, holds, is_id},
};
use std::cmp::Reverse;

/// How many lines from the top a header may be.
const MAX_HEADER_LINE: usize = 50;

/// Looks among the lines above the `first` one with an ID, if there is such a line.
/// Returns the table, and where its rows start.
pub fn find(above: &[u8], first: Option<&[u8]>, field: Option<&str>) -> Option<(Table, usize)> {
    let is_named = |name: &String| {
        field.map_or_else(|| ends_in_id(name), |field| folded(field) == folded(name))
    };
    let is_title = |name: &String| name.split_whitespace().count() > 4;
    let lines = text::lines(above).filter(|line| text::says_something(line.1));
    let lines: Vec<_> = lines.take(MAX_HEADER_LINE).collect();
    let rate = |index: usize, split: Split| {
        let ((start, line), next) =
            (lines[index], lines.get(index + 1).map(|line| line.1).or(first));
        let names = split.cells(line);
        let is_meant = names.iter().any(|name| is_named(name) && !is_title(name));
        if names.len() < if is_meant && field.is_some() { 1 } else { 2 } {
            return None;
        }
        let row = first.or(next).map(|row| split.cells(row)).unwrap_or_default();
        let (fits, mut pairs) = (row.len() == names.len(), names.iter().zip(&row));
        let words =
            names.iter().filter(|name| name.starts_with(|c: char| !c.is_ascii_digit())).count();
        let is_logged = |(name, cell): (&String, &String)| {
            name.starts_with(|c: char| c.is_ascii_digit()) && name.contains(':')
                || !name.is_empty() && name == cell
        };
        // Some clients show each row as lines of name and value.
        let is_sideways =
            matches!(&row[..], [name, id] if is_named(name) && is_id(id)) && !is_meant;
        let is_header = if is_sideways || first.is_some() && pairs.clone().any(is_logged) {
            false
        } else if split.is_spaces() {
            fits && pairs
                .any(|(name, cell)| is_named(name) && holds(cell.as_bytes()) > Holds::Nothing)
        } else if is_meant {
            // A row whose quoted cell goes on to the next line has no cells by itself.
            fits || names.len() > 1 && next.is_none_or(|next| split.cells(next).len() != 1)
        } else {
            let is_list = names.iter().any(is_title) && row.iter().all(is_id);
            fits && words > 1 && row.iter().any(is_id) && !is_list
        };
        let rank = (!split.is_spaces() && names.len() > 1, is_meant, fits, words, Reverse(index));
        is_header.then(|| (rank, Table::new(split, line, names, field), start + line.len()))
    };
    let splits = |index: usize| Split::all(&[lines[index].1, first.unwrap_or_default()]);
    let all = (0..lines.len()).flat_map(|index| {
        splits(index).into_iter().rev().filter_map(move |split| rate(index, split))
    });
    all.max_by_key(|found| found.0).map(|(_, table, start)| (table, start))
}

/// A table whose columns have only their numbers. Its split is the first that leaves an ID by itself.
pub fn none(row: &[u8], field: Option<&str>) -> Table {
    let splits = Split::all(&[row]);
    let rank = |split: &Split| {
        let cells = split.cells(row);
        (cells.len() < 2 || *split == Split::Drawn("  "), !cells.iter().any(is_id))
    };
    let split = splits.into_iter().min_by_key(rank).unwrap_or(splits[0]);
    let width = split.cells(row).len().max(column_number(field).unwrap_or(0)).min(MAX_COLUMNS);
    Table::new(split, row, vec![String::new(); width], field)
}
