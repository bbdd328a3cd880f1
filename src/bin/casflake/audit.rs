//! `audit`: sorts the IDs in place, at 8 bytes each, and reports those that come more than once.

use crate::{
    Out,
    args::{Audit, Reading},
    decode::{Describer, pair},
    failure::{Failure, Outcome},
    input::{self, Found, Options},
    plausible::Plausible,
};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use std::{
    fs::File,
    io::{self, Read, Write},
    path::{Path, PathBuf},
};

pub fn run(args: &Audit, out: &mut Out) -> Outcome {
    let stdin = [PathBuf::from("-")];
    let files = if args.files.is_empty() { &stdin } else { &args.files[..] };
    let (mut ids, mut uuids, mut remarks) = (Vec::new(), Vec::new(), Vec::new());
    let progress = progress(files);
    let Reading { field, input } = &args.reading;
    let options = Options { input: *input, field: field.as_deref(), is_audit: true };
    let mut keep_all = |all: &[Found]| {
        all.iter().try_for_each(|&found| match found {
            Found::Id(id) => keep(&mut ids, id),
            Found::Uuid(uuid) => keep(&mut uuids, uuid),
        })
    };
    // On one of rayon's threads, which then takes its share of the work.
    rayon::scope(|_| {
        files.iter().try_for_each(|path| {
            let (source, name) = open(path)?;
            let source = progress.wrap_read(source);
            input::read(source, &name, &options, &mut keep_all).map(|more| remarks.extend(more))
        })
    })?;
    progress.set_message("sorting");
    sort(&mut ids, rayon::current_num_threads());
    sort(&mut uuids, rayon::current_num_threads());
    progress.finish_and_clear();

    remarks.into_iter().for_each(crate::warn);
    let judge = || {
        let mut plausible = Plausible::new(args.format.layout);
        // Numbers from a sequence have no time to judge.
        if ids.len() < 2 || ids.last().is_some_and(|&highest| u64::from(highest) >= 1 << 40) {
            ids.chunk_by(PartialEq::eq).for_each(|same| plausible.check(same[0]));
            plausible.finish();
        }
    };
    let ((), duplicates) = rayon::join(judge, || repeats(&ids).count() + repeats(&uuids).count());
    let (json, total, mut describer) =
        (args.format.json, ids.len() + uuids.len(), Describer::new(&args.format));
    let mut report = || {
        let mut extra = String::new();
        for (id, count) in repeats(&ids).take(duplicates) {
            extra.clear();
            pair(json, "count", count, &mut extra);
            describer.write(id, &extra, out)?;
        }
        for (uuid, count) in repeats(&uuids) {
            if json {
                writeln!(out, r#"{{"id":"{uuid}","count":{count}}}"#)
            } else {
                writeln!(out, "{uuid} count={count}")
            }?;
        }
        match duplicates {
            _ if json => writeln!(out, r#"{{"ids":{total},"duplicates":{duplicates}}}"#),
            0 => writeln!(out, "{total} IDs, no duplicates"),
            _ => writeln!(out, "{total} IDs, {duplicates} duplicated"),
        }
    };
    // The verdict stands even if the reader of the report has gone.
    let written = report();
    if duplicates > 0 { Err(Failure::Found) } else { Ok(written?) }
}

#[inline]
fn keep<T>(all: &mut Vec<T>, one: T) -> Outcome {
    if all.len() == all.capacity() {
        // Grows by an eighth, not by double, to stay close to 8 bytes an ID.
        let full =
            |_| Failure::Input("the IDs do not fit in memory: audit them by time range".into());
        all.try_reserve_exact(all.len() / 8 + (1 << 16)).map_err(full)?;
    }
    all.push(one);
    Ok(())
}

/// Splits the work among the cores, and leaves it to std's sort, which is faster than rayon's.
fn sort<T: Ord + Send>(all: &mut [T], cores: usize) {
    if cores < 2 || all.len() < 1 << 16 {
        all.sort_unstable();
    } else if !all.is_sorted() {
        let (low, _, high) = all.select_nth_unstable(all.len() / cores * (cores / 2));
        rayon::join(|| sort(low, cores / 2), || sort(high, cores - cores / 2));
    }
}

fn repeats<T: Copy + Eq>(sorted: &[T]) -> impl Iterator<Item = (T, u64)> {
    sorted.chunk_by(T::eq).filter(|same| same.len() > 1).map(|same| (same[0], same.len() as u64))
}

fn open(path: &Path) -> Outcome<(Box<dyn Read + Send>, String)> {
    if path == Path::new("-") {
        return Ok((Box::new(io::stdin()), "standard input".into()));
    }
    let name = path.display().to_string();
    let file =
        File::open(path).map_err(|cause| Failure::Input(format!("cannot open {name}: {cause}")))?;
    Ok((Box::new(file), name))
}

/// Draws on standard error, and only if that is a terminal.
fn progress(files: &[PathBuf]) -> ProgressBar {
    let size =
        |path: &PathBuf| Some(path.metadata().ok().filter(|metadata| metadata.is_file())?.len());
    let (bar, template) = match files.iter().map(size).sum() {
        Some(total) => (ProgressBar::new(total), "{msg} {wide_bar} {bytes}/{total_bytes}"),
        None => (ProgressBar::no_length(), "{msg} {bytes}"),
    };
    let style =
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    bar.with_style(style).with_message("reading").with_finish(ProgressFinish::AndClear)
}
