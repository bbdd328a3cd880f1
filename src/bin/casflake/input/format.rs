//! Decides an input's format, once, from its first lines.

use super::{
    Input, Options,
    finder::{Fault, Finder},
    header,
    json::Json,
    list, log,
    table::{Table, column_number},
    text, value,
};

/// A format, and its parser's place in the input.
#[derive(Clone, PartialEq)]
pub enum Format {
    List,
    Log,
    Table(Table),
    Json(Json),
}

const DUMP_STARTS: [&str; 4] = ["insert into ", "insert ignore ", "replace into ", "create table "];
const DUMP: &str = "it is a SQL dump, whose columns cannot be told apart: export the column, as in \
    psql -At -c 'SELECT id FROM orders' or mysql -N -e 'SELECT id FROM orders'; if it is a log, add --input log";

fn has_id(line: &[u8]) -> bool {
    let line = text::without_colours(line);
    value::holds(&line).has_id() || line.split(|c| b"\t;,|".contains(c)).any(value::is_id)
}

/// Whether the text has come as far as a line with an ID, which is all that `detect` looks at.
pub fn is_enough(text: &[u8]) -> bool {
    text::lines(text).any(|(_, line)| has_id(line))
}

/// Returns the format, and the length of the title and header that its parser is not to see.
pub fn detect(text: &[u8], options: &Options) -> Result<(Format, usize), String> {
    // A first line that is longer than the text has no end yet.
    let mut lines = text::lines(text).chain((text::whole_lines(text) == 0).then_some((0, text)));
    let first = lines.clone().find(|(_, line)| has_id(line));
    let above = &text[..first.map_or(text.len(), |(start, _)| start)];
    let head =
        &text[..first.map_or(text.len(), |(start, line)| text.len().min(start + line.len() + 1))];
    let is_list = |line: &[u8]| list::items(&String::from_utf8_lossy(line)).is_some();
    let row = first.or_else(|| lines.find(|(_, line)| is_list(line)));
    let headed = || header::find(above, first.map(|first| first.1), options.field);
    let headless = || {
        let row = row.or(text::lines(text).last()).unwrap_or_default().1;
        (header::none(row, options.field), 0)
    };
    let table = |(table, start)| (Format::Table(table), start);
    let is_keyed = first.is_some_and(|(_, line)| text::labelled(line).any(|id| id.0.is_key));
    Ok(match options.input {
        Some(Input::List) => (Format::List, 0),
        Some(Input::Log) => (Format::Log, 0),
        Some(Input::Json) => (Format::Json(Json::default()), 0),
        Some(Input::Table) => table(headed().unwrap_or_else(headless)),
        None if text.iter().take(64).any(|c| *c == 0) => {
            return Err("it is not UTF-8 text: unpack it, or save it as CSV".into());
        }
        None if options.takes_all() => (Format::Log, 0),
        None if is_json(head, options) => (Format::Json(Json::default()), 0),
        None if String::from_utf8_lossy(head).to_lowercase().lines().any(is_dump) && !is_keyed => {
            return Err(DUMP.into());
        }
        None if memchr::memmem::find(&head.to_ascii_lowercase(), b"<td").is_some() => {
            return Err(
                "it is an HTML table: save it as CSV, or to take every ID add --input log".into()
            );
        }
        None => match headed() {
            Some(headed) => table(headed),
            None if column_number(options.field).is_some() => table(headless()),
            // With a title, a list may be of another field than the one that is asked for.
            None if row.is_some_and(|(start, line)| {
                is_list(line) && (options.field.is_none() || text[..start].trim_ascii().len() <= 1)
            }) =>
            {
                (Format::List, 0)
            }
            None => (Format::Log, 0),
        },
    })
}

fn is_dump(line: &str) -> bool {
    DUMP_STARTS.iter().any(|start| line.trim_start().starts_with(start))
        || line.ends_with(" from stdin;")
}

/// An array of nothing but IDs is left to the list, which is less strict.
fn is_json(head: &[u8], options: &Options) -> bool {
    let (mut json, mut finder) = (Json::default(), Finder::new(options, None));
    let is_valid = json.read(head, &mut finder).is_ok();
    json.is_too_deep()
        || is_valid && !finder.notes.fields.those(|path, _| !path.is_empty()).is_empty()
}

impl Format {
    /// Reads as far as the text has whole records, and returns that length.
    pub fn read(&mut self, text: &[u8], finder: &mut Finder) -> Result<usize, Fault> {
        match self {
            Format::List => list::read(text, finder),
            Format::Log => log::read(text, finder),
            Format::Table(table) => table.read(text, finder),
            Format::Json(json) => json.read(text, finder),
        }
    }

    pub fn has_fields(&self, options: &Options) -> bool {
        match self {
            Format::List => false,
            Format::Log => options.field.is_some() && !options.takes_all(),
            Format::Table(_) | Format::Json(_) => true,
        }
    }

    /// What is wrong if the input ends here, with `rest` unread.
    pub fn check_end(&self, rest: &[u8]) -> Result<(), String> {
        match self {
            Format::Json(json) if !json.is_between_documents() => {
                Err("the JSON ends too soon: is the file whole?".into())
            }
            Format::Table(_) if !rest.is_empty() => {
                Err("a quote opens here and never closes: close it, or remove it".into())
            }
            _ => Ok(()),
        }
    }

    /// Its name, and that of its records.
    pub fn names(&self) -> (&'static str, &'static str) {
        match self {
            Format::List => ("a list", "line"),
            Format::Log => ("a log", "line"),
            Format::Table(_) => ("a table", "row"),
            Format::Json(_) => ("JSON", "record"),
        }
    }
}
