//! `workers`.

use crate::{Out, args::Workers, failure::Outcome, stores, time_text};
use casflake::WorkerState;
use std::io::Write;

pub fn run(args: Workers, out: &mut Out) -> Outcome {
    let config = casflake::Config::default().set("workers", &args.workers.unwrap_or_default())?;
    let builder = config.builder().namespace(&args.namespace.namespace);
    let store = stores::store(args.store)?;
    let workers = builder.workers(store.clone())?;
    if workers.is_empty() {
        crate::warn(format_args!(
            "{} has no workers in the namespace {:?}",
            store.name(),
            args.namespace.namespace
        ));
    }
    if !args.json {
        writeln!(out, "worker  state     reserved until            free at")?;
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
