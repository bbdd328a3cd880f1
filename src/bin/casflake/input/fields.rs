//! Which of an input's columns or keys holds the IDs.

use super::value::Holds;
use std::collections::BTreeMap;

/// Past this many paths, only those that hold IDs are noted, and no more than as many again.
const MOST_PATHS: usize = 10_000;

/// Each field's full path, the best that it has held, and how many of its values had IDs.
#[derive(Default)]
pub struct Fields {
    all: BTreeMap<Vec<u8>, (Holds, u64)>,
    /// Most tables start with their own ID.
    first: Option<Vec<u8>>,
    pub best: Holds,
}

#[derive(PartialEq)]
pub struct Choice {
    pub path: String,
    /// No field that turns up later can change it.
    pub is_final: bool,
}

/// A name with letter case, spaces and punctuation set aside, so that `Order ID` is `order_id`.
pub fn folded(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// True of `order_id` and `orderId`, and not of `paid`.
pub fn ends_in_id(name: &str) -> bool {
    name.ends_with("Id")
        || name.ends_with("ID")
        || name.strip_suffix("id").is_some_and(|rest| !rest.ends_with(char::is_alphanumeric))
}

/// The start of a path such as `post.id`, if it ends in `id` alone.
fn owner_of_id(path: &str) -> Option<&str> {
    let (owner, name) = path.split_at(path.rfind('.').map_or(0, |dot| dot + 1));
    (folded(name) == "id").then_some(owner)
}

pub fn listed(names: impl IntoIterator<Item = impl AsRef<str>>, joint: &str) -> String {
    let mut names = names.into_iter().map(|name| format!("{:?}", name.as_ref()));
    let first: Vec<_> = names.by_ref().take(20).collect();
    first.join(joint) + if names.next().is_some() { " and more" } else { "" }
}

pub fn question(paths: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    format!("the IDs could be under {}: pick one with --field", listed(paths, " or "))
}

impl Fields {
    pub fn note(&mut self, path: &[u8], holds: Holds, count: u64) {
        self.best = self.best.max(holds);
        if let Some(known) = self.all.get_mut(path) {
            *known = (known.0.max(holds), known.1 + count);
        } else if self.all.len() < MOST_PATHS * if holds.has_id() { 2 } else { 1 } {
            self.first.get_or_insert_with(|| path.into());
            self.all.insert(path.into(), (holds, count));
        }
    }

    pub fn merge(&mut self, other: Fields) {
        self.first = self.first.take().or(other.first);
        other.all.into_iter().for_each(|(path, (holds, count))| self.note(&path, holds, count));
    }

    /// The paths that pass a test of path and contents.
    pub fn those(&self, test: impl Fn(&str, Holds) -> bool) -> Vec<String> {
        let all = self.all.iter().map(|(path, rest)| (String::from_utf8_lossy(path), rest));
        all.filter(|(path, rest)| test(path, rest.0)).map(|each| each.0.into()).collect()
    }

    /// The field that is meant, or `None` if none has turned up yet.
    pub fn choose(&self, asked: Option<&str>) -> Result<Option<Choice>, String> {
        let (paths, is_final) = asked.map_or_else(|| self.likely(), |asked| self.named(asked));
        match &paths[..] {
            [] => Ok(None),
            // What is under a key that is an ID may not be what is meant.
            [path] if asked.is_some() || !path.contains('*') => {
                Ok(Some(Choice { path: path.clone(), is_final }))
            }
            several => Err(question(several)),
        }
    }

    /// The path as it was typed; or in another spelling; or any that ends in it.
    fn named(&self, asked: &str) -> (Vec<String>, bool) {
        if self.all.contains_key(asked.as_bytes()) {
            return (vec![asked.into()], true);
        }
        let asked = folded(asked);
        let ends_so = |path: &str| {
            path.rmatch_indices('.').take(16).any(|(dot, _)| folded(&path[dot..]) == asked)
        };
        let whole = self.those(|path, _| folded(path) == asked);
        (if whole.is_empty() { self.those(|path, _| ends_so(path)) } else { whole }, false)
    }

    fn likely(&self) -> (Vec<String>, bool) {
        let best = self.best;
        let has_named_ids =
            !self.those(|path, holds| holds == Holds::Id && ends_in_id(path)).is_empty();
        let is_first = |path: &str| self.first.as_deref() == Some(path.as_bytes());
        let paths = self.those(|path, holds| match holds {
            Holds::Id | Holds::TextWithId => true,
            Holds::LinkWithId => best == holds || is_first(path),
            // A short or empty `id` beside a long number may be the ID, or only the row's number.
            _ if folded(path) == "id" => best > Holds::Nothing,
            Holds::ShortNumber => ends_in_id(path) && (!has_named_ids || is_first(path)),
            Holds::Nothing => false,
        });
        // A record's `id` wins over the rest of that record, unless it has twice as many IDs in one field.
        let field = |path: &str| self.all.get(path.as_bytes()).copied().unwrap_or_default();
        let wins = |path: &String| {
            let (Some(owner), (holds, count)) = (owner_of_id(path), field(path)) else {
                return false;
            };
            let gives_way = |other: &String| {
                other.starts_with(owner)
                    && owner_of_id(other) != Some(owner)
                    && field(other).1 < 2 * count
            };
            holds >= best.min(Holds::TextWithId)
                && paths.iter().all(|other| other == path || gives_way(other))
        };
        match paths.iter().find(|path| wins(path)) {
            Some(path) => {
                let is_final = !path.contains('.') && matches!(field(path), (Holds::Id, 100..));
                (vec![path.clone()], is_final)
            }
            None => (paths, false),
        }
    }
}
