//! `init` and `workers`.

use crate::{
    Out,
    args::{Init, LayoutSource, Workers},
    failure::{Failure, Outcome},
    time_text,
};
use casflake::{
    Generator, Layout, Segments, SequenceBuilder, WorkerState,
    store::{IntoStore, Store, Table},
};
use etcetera::BaseStrategy;
use std::{io::Write, path::PathBuf, sync::Arc};

/// The given store, or else a file in the user's state folder.
pub fn store(given: Option<PathBuf>) -> Outcome<Arc<dyn Store>> {
    Ok(match given {
        Some(store) => store.into_store(),
        None => casflake::store::users_own_file(&default_file()?),
    }?)
}

pub fn sequences<S: Send + 'static>(
    builder: SequenceBuilder<S>,
    namespace: &str,
    table: Option<impl Into<Table>>,
) -> SequenceBuilder<S> {
    table
        .into_iter()
        .fold(builder.namespace(namespace), |builder, table| builder.table(table.into()))
}

/// Sets the layout to the one that a store has recorded, if one is named.
pub fn take_layout(source: &LayoutSource, layout: &mut Layout) -> Outcome {
    let Some(path) = &source.store else { return Ok(()) };
    let (store, namespace) = (path.into_store()?, &source.namespace.namespace);
    let recorded =
        Generator::builder().namespace(namespace).worker_range(0..0).inspect(store.clone())?.layout;
    *layout = recorded.ok_or_else(|| {
        Failure::Input(format!(
            "no generator has used the namespace {namespace:?} of {}: pass --layout",
            store.name()
        ))
    })?;
    Ok(())
}

fn default_file() -> Outcome<PathBuf> {
    let default = || {
        let folders = etcetera::choose_base_strategy().map_err(|cause| cause.to_string())?;
        let folder = folders.state_dir().unwrap_or_else(|| folders.cache_dir()).join("casflake");
        std::fs::create_dir_all(&folder)
            .map_err(|cause| format!("{}: {cause}", folder.display()))?;
        Ok(folder.join("ids.state"))
    };
    default().map_err(|cause: String| {
        Failure::Input(format!("there is no state folder ({cause}): pass --store"))
    })
}

pub fn init(args: Init, out: &mut Out) -> Outcome {
    let (store, namespace) = (store(args.store)?, &args.namespace.namespace);
    let mut sequences = sequences(Segments::builder(), namespace, args.table);
    if let Some(max_rate) = args.max_rate {
        sequences = sequences.max_rate(max_rate);
    }
    let made = |is_new| match args.max_rate {
        _ if is_new => "is ready".to_owned(),
        Some(max_rate) => format!("exists, and may now give {max_rate} numbers a second"),
        None => "exists, and is unchanged".into(),
    };
    let (kind, name, outcome) = match (&args.sequence, args.above) {
        (Some(name), Some(above)) => {
            sequences.resume_above(store.clone(), name, above)?;
            ("sequence", name, format!("continues above {above}"))
        }
        (Some(name), None) => {
            let is_new = sequences.init(store.clone(), name)?;
            if is_new && args.max_rate.is_none() && args.table.is_none() && !store.is_local() {
                crate::warn(
                    "with no --max-rate, this sequence stops after a failover until someone resumes it",
                );
            }
            ("sequence", name, made(is_new))
        }
        (None, _) => (
            "namespace",
            namespace,
            made(Generator::builder().namespace(namespace).init(store.clone())?),
        ),
    };
    Ok(if args.json {
        writeln!(
            out,
            "{}",
            serde_json::json!({ kind: name, "store": store.name(), "outcome": outcome })
        )
    } else {
        writeln!(out, "the {kind} {name:?} on {} {outcome}", store.name())
    }?)
}

pub fn workers(args: Workers, out: &mut Out) -> Outcome {
    let config = casflake::Config::default().set("workers", &args.workers.unwrap_or_default())?;
    let builder = config.builder().namespace(&args.namespace.namespace);
    let store = store(args.store)?;
    let workers = builder.workers(store.clone())?;
    if workers.is_empty() {
        crate::warn(format_args!(
            "{} has no workers in the namespace {:?}",
            store.name(),
            args.namespace.namespace
        ));
    }
    if !args.json {
        writeln!(out, "worker  state     mark                      free at")?;
    }
    for status in workers {
        let (worker, state) = (status.worker, format!("{:?}", status.state).to_lowercase());
        let mark = time_text(status.mark_unix_ms).filter(|_| status.state != WorkerState::Backfill);
        let free_at =
            time_text(status.free_at_unix_ms).filter(|_| status.state == WorkerState::Waiting);
        if args.json {
            writeln!(
                out,
                "{}",
                serde_json::json!({ "worker": worker, "state": state, "mark": mark, "free_at": free_at, "standby": status.is_standby })
            )?;
        } else {
            writeln!(
                out,
                "{worker:>6}  {state:<8}  {:<24}  {}",
                mark.as_deref().unwrap_or("-"),
                free_at.as_deref().unwrap_or("-")
            )?;
        }
    }
    Ok(())
}
