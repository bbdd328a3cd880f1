//! Tells the user what was read, and what was not.

use super::{
    fields::{ends_in_id, listed},
    reader::Reader,
    value::Holds,
};

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The names after an introduction, or nothing if there are none.
fn introduced(introduction: &str, names: &[String]) -> String {
    if names.is_empty() { String::new() } else { format!("{introduction}{}", listed(names, ", ")) }
}

pub fn why_no_ids(reader: &Reader) -> String {
    let (under, advice) = match reader.options.field {
        Some(field) => (format!(" under {field:?}"), "check the name"),
        None => (String::new(), "if they are short, name their column or key with --field"),
    };
    let fields = introduced("; it has ", &reader.notes.fields.those(|path, _| !path.is_empty()));
    let (name, format) = (reader.name, reader.format.names().0);
    format!("{name} has no IDs{under}, read as {format}: {advice}{fields}")
}

/// `audit` says all of it. `decode`, whose output shows what it read, says only what is amiss.
pub fn remarks(reader: &Reader) -> Vec<String> {
    let (notes, (format, record)) = (&reader.notes, reader.format.names());
    let ([before, mut without_id], mut remarks) = (notes.without_id, Vec::new());
    if reader.options.is_audit {
        let chosen = reader.choice.as_ref().map_or("", |choice| &choice.path);
        let place = match chosen {
            "" => introduced(" after ", &notes.labels.those(|name, _| !name.is_empty())),
            path => format!(" under {path:?}"),
        };
        remarks.push(format!("read as {format}: {}{place}", counted(notes.ids, "ID")));
        let others = notes.fields.those(|path, holds| {
            path != chosen
                && holds > if ends_in_id(path) { Holds::Nothing } else { Holds::ShortNumber }
        });
        remarks.push(introduced("passed over the IDs under ", &others));
        without_id += before;
    }
    if without_id > 0 {
        remarks.push(format!("passed over {} with no ID", counted(without_id, record)));
    }
    if notes.overflowed > 0 {
        let ids = counted(notes.overflowed, "ID");
        remarks.push(format!(
            "{ids} overflowed a signed type; the negative numbers are read as unsigned"
        ));
    }
    remarks.retain(|remark| !remark.is_empty());
    remarks.iter().map(|remark| format!("{}: {remark}", reader.name)).collect()
}
