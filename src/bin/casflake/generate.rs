//! `next` and `uuid`.

use crate::{
    Out,
    args::{Issuing, Next, Uuid},
    failure::{Failure, Outcome},
    stores,
};
use casflake::{Config, Decimal, Generator, Id, Layout, Segments};
use std::io::Write;

const BATCH: u64 = 4096;

const WHY_A_WORKER: &str = "\
a worker is needed: pass --worker N, with a number that no other host uses.
The worker is what keeps IDs from different hosts apart. A state file cannot see other hosts, and a
guess from an address or a process ID could match one of theirs. With --store and a database URL,
the database picks the worker.";

pub fn next(args: Next, out: &mut Out) -> Outcome {
    let (count, json, namespace) =
        (args.count, args.format.json, &args.issuing.namespace.namespace);
    let mut print = |fill: &dyn Fn(&mut [Id]) -> casflake::Result<()>| {
        print_all(count, json, out, fill, |id, line| {
            line.extend(Decimal::new().format(id).as_bytes())
        })
    };
    if let Some(name) = &args.sequence {
        let step = count.clamp(1, 1 << 30);
        let segments = stores::sequences(Segments::builder(), namespace, args.table)
            .step(step)
            .max_step(step)
            .open(stores::store(args.issuing.store.clone())?, name)?;
        return print(&|ids| segments.fill(ids));
    }

    let ids = open(&args.issuing, args.format.layout)?;
    let printed = print(&|batch| ids.fill(batch));
    wait_out_lead(&args.issuing, &ids);
    printed
}

/// Keeps the worker until the clock has reached the last ID. Another user's default file knows nothing
/// of these IDs, and can have the worker as soon as this process lets go.
pub fn wait_out_lead(args: &Issuing, ids: &Generator) {
    if args.store.is_none() {
        std::thread::sleep(ids.status().lead);
    }
}

pub fn open(args: &Issuing, layout: Layout) -> Outcome<Generator> {
    let options = [
        ("worker", &args.worker),
        ("workers", &args.workers),
        ("worker_count", &args.worker_count),
        ("max_rollback", &args.max_rollback),
    ];
    let given = options.into_iter().filter_map(|(name, text)| Some((name, text.as_deref()?)));
    // The layout and the store have been read already, with their variables.
    let read = [("namespace", &*args.namespace.namespace), ("layout", ""), ("store", "")];
    let config = Config::from_env_or(&given.chain(read).collect::<Vec<_>>())?;
    let is_url = args.store.as_ref().is_some_and(|store| store.to_string_lossy().contains("://"));
    if !config.names_workers() && !is_url && layout.workers() > 1 {
        return Err(Failure::Input(WHY_A_WORKER.into()));
    }
    Ok(config.builder().layout(layout).open(stores::store(args.store.clone())?)?)
}

pub fn uuid(args: &Uuid, out: &mut Out) -> Outcome {
    let fill = if args.v4 { casflake::fill_uuid_v4 } else { casflake::fill_uuid_v7 };
    print_all(args.count, args.json, out, fill, |uuid, line| {
        line.extend(uuid.hyphenated().encode_lower(&mut [0; 36]).as_bytes())
    })
}

fn print_all<T: Copy + Default>(
    mut count: u64,
    json: bool,
    out: &mut Out,
    fill: impl Fn(&mut [T]) -> casflake::Result<()>,
    spell: impl Fn(T, &mut Vec<u8>),
) -> Outcome {
    let (mut batch, mut text) = (Vec::new(), Vec::new());
    while count > 0 {
        batch.resize(count.min(BATCH) as usize, T::default());
        fill(&mut batch)?;
        text.clear();
        for &item in &batch {
            if json {
                text.extend(b"{\"id\":\"");
                spell(item, &mut text);
                text.extend(b"\"}");
            } else {
                spell(item, &mut text);
            }
            text.push(b'\n');
        }
        out.write_all(&text)?;
        count -= batch.len() as u64;
    }
    Ok(())
}
