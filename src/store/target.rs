//! From what a caller passes to `open`, to a store.

use super::{Store, file::FileStore, password::sets_a_password};
use crate::{
    Error, Result,
    error::{ensure, error},
};
use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

/// What `open` takes: a path, a URL, a sqlx pool, or any [`Store`].
///
/// Text with `://` in it is a URL, and never a path. A pool only lends its connection options: the
/// store makes connections of its own.
pub trait IntoStore {
    /// Makes the store, without connecting to it or creating its file.
    ///
    /// # Errors
    ///
    /// [`Config`](crate::ErrorKind::Config) if a URL is malformed, needs a feature that is off, or
    /// has TLS settings that cannot be obeyed; or if a path is empty, or looks like a server's
    /// address or an unexpanded variable.
    fn into_store(self) -> Result<Arc<dyn Store>>;
}

impl<S: Store> IntoStore for S {
    fn into_store(self) -> Result<Arc<dyn Store>> {
        Ok(Arc::new(self))
    }
}

impl IntoStore for Arc<dyn Store> {
    fn into_store(self) -> Result<Arc<dyn Store>> {
        Ok(self)
    }
}

impl IntoStore for &Path {
    fn into_store(self) -> Result<Arc<dyn Store>> {
        match self.to_str().and_then(|text| Some((text.split_once("://")?.0, text))) {
            Some((scheme, url)) => connect(&scheme.trim().to_ascii_lowercase(), url.trim()),
            None => check_path(self).and_then(|()| FileStore::new(self)?.into_store()),
        }
    }
}

/// Refuses what was meant for a server, and never repeats it, since it may hold a password.
fn check_path(path: &Path) -> Result<()> {
    let text = path.to_string_lossy().trim().to_ascii_lowercase();
    let first_part = text.trim_start_matches("//").split(['/', '\\']).next().unwrap_or_default();
    let is_drive = first_part.len() == 2 || cfg!(windows) && first_part.find(':') == Some(1);
    // A host and port, a user and password, or a scheme that lacks its slashes.
    let is_address = first_part.split_once(':').is_some_and(|(start, rest)| {
        let is_port = rest.rsplit(':').next().is_some_and(|port| port.parse::<u16>().is_ok());
        let schemes =
            ["postgres", "postgresql", "mysql", "mariadb", "redis", "rediss", "valkey", "jdbc"];
        !is_drive && (is_port || text.contains('@') || schemes.contains(&start))
    });
    let is_host = first_part == "localhost" || first_part.parse::<std::net::IpAddr>().is_ok();
    // A folder that exists may have any name.
    let unproven = path.file_name().filter(|_| path.parent().is_some_and(Path::is_dir));
    let has_settings = text.starts_with("host=")
        || sets_a_password(&unproven.unwrap_or(path.as_os_str()).to_string_lossy());
    let is_variable = first_part.starts_with('$')
        || first_part.len() > 2 && first_part.starts_with('%') && first_part.ends_with('%');
    let is_server =
        is_address || is_host || has_settings || text.starts_with("//") && first_part.contains('@');
    ensure!(
        !is_variable || path.exists(),
        Config,
        "the store starts with a variable that was not expanded, and not with a path or a URL: remove the single quotes around it"
    );
    ensure!(
        !is_server || !text.contains(['@', '=']) && path.exists(),
        Config,
        "the store is neither a URL nor a likely path: write it as scheme://user:password@host/database, or start a path with ./"
    );
    Ok(())
}

macro_rules! like_a_path {
    ($($target:ty),+) => {$(
        impl IntoStore for $target {
            fn into_store(self) -> Result<Arc<dyn Store>> {
                Path::new(&self).into_store()
            }
        }
    )+};
}

like_a_path!(&str, String, &String, PathBuf, &PathBuf);

const REDIS_SCHEMES: [&str; 7] =
    ["redis", "rediss", "redis+unix", "redis+sentinel", "rediss+sentinel", "valkey", "valkeys"];

/// No message here repeats any of the URL, since even its scheme may be a mistyped password.
fn connect(scheme: &str, _url: &str) -> Result<Arc<dyn Store>> {
    match scheme {
        #[cfg(feature = "postgres")]
        "postgres" | "postgresql" => {
            super::sql::SqlStore::<sqlx::Postgres>::connect(&_url.parse()?)?.into_store()
        }
        #[cfg(feature = "mysql")]
        "mysql" | "mariadb" => {
            super::sql::SqlStore::<sqlx::MySql>::connect(&_url.parse()?)?.into_store()
        }
        #[cfg(feature = "redis")]
        _ if REDIS_SCHEMES.contains(&scheme) => {
            super::redis::RedisStore::new(&_url.parse()?)?.into_store()
        }
        _ => Err(cannot_open(scheme)),
    }
}

fn cannot_open(scheme: &str) -> Error {
    let feature = match scheme {
        "postgres" | "postgresql" => "postgres",
        "mysql" | "mariadb" => "mysql",
        _ if REDIS_SCHEMES.contains(&scheme) => "redis",
        _ => {
            return error!(
                Config,
                "the store's URL has an unknown scheme: start it with postgres://, mysql://, redis://, rediss:// or redis+sentinel://"
            );
        }
    };
    error!(Config, "this build cannot open that URL: turn on casflake's feature `{feature}`")
}
