//! From the arguments to a store, for the subcommands that use one.

use crate::{
    args::LayoutSource,
    failure::{Failure, Outcome},
};
use casflake::{
    Generator, Layout, SequenceBuilder,
    store::{IntoStore, Store, Table},
};
use etcetera::BaseStrategy;
use std::{path::PathBuf, sync::Arc};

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
