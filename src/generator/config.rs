//! Settings as text: from the environment, a file or the command line.

use super::{Builder, Generator};
use crate::{
    Result,
    error::{ensure, error, quoted},
    offload::offload,
};
use std::{fmt, ops::Range, time::Duration};

const NAMES: [&str; 13] = [
    "store",
    "unguarded",
    "worker",
    "workers",
    "worker_count",
    "layout",
    "namespace",
    "max_lead",
    "max_wait",
    "max_rollback",
    "max_grant",
    "coarse_clock",
    "per_thread",
];

/// A generator's settings, read from text. With the `serde` feature it is also read from a table of them.
///
/// | Setting | Variable | Such as |
/// |---|---|---|
/// | `store` | `CASFLAKE_STORE` | `postgres://db/app`, `/var/lib/myapp/ids.state` |
/// | `unguarded` | `CASFLAKE_UNGUARDED` | `true`, to have [no store](Builder::unguarded) |
/// | `worker` | `CASFLAKE_WORKER` | `7`, or a StatefulSet pod's name, as in `orders-7` |
/// | `workers` | `CASFLAKE_WORKERS` | `8..16`, which leaves 16 out, or `8..=15` |
/// | `worker_count` | `CASFLAKE_WORKER_COUNT` | `8` |
/// | `layout` | `CASFLAKE_LAYOUT` | `twitter` |
/// | `namespace` | `CASFLAKE_NAMESPACE` | `orders` |
/// | `max_lead`, `max_wait`, `max_rollback`, `max_grant` | `CASFLAKE_MAX_LEAD` and so on | `250ms`, `3h` |
/// | `coarse_clock`, `per_thread` | `CASFLAKE_COARSE_CLOCK`, `CASFLAKE_PER_THREAD` | `true` |
///
/// [`Builder`] says what each means. An empty value counts as none. A pod's worker is its number
/// times `worker_count`.
#[derive(Clone, Default)]
#[must_use]
pub struct Config {
    store: Option<String>,
    is_unguarded: bool,
    /// Which setting gave the workers.
    workers_from: Option<&'static str>,
    /// A pod's number, which is its worker once `worker_count` is known.
    pod: Option<u64>,
    builder: Builder,
}

impl Config {
    /// Reads the `CASFLAKE_*` variables.
    ///
    /// # Errors
    ///
    /// [`Config`](crate::ErrorKind::Config) if a variable is malformed, or both `CASFLAKE_WORKER`
    /// and `CASFLAKE_WORKERS` are set. The message names the variable.
    pub fn from_env() -> Result<Config> {
        Config::from_env_or(&[])
    }

    /// Like [`from_env`](Self::from_env), but these settings override their variables, as
    /// command-line options would. Either of `worker` and `workers` overrides both variables.
    ///
    /// # Errors
    ///
    /// As [`from_env`](Self::from_env) and [`set`](Self::set).
    pub fn from_env_or(settings: &[(&str, &str)]) -> Result<Config> {
        let is_given = |name: &str| {
            let are_rivals =
                |other: &str| [name, other].iter().all(|name| ["worker", "workers"].contains(name));
            settings.iter().any(|setting| setting.0 == name || are_rivals(setting.0))
        };
        let mut config = Config::default();
        for name in NAMES.into_iter().filter(|name| !is_given(name)) {
            let variable = format!("CASFLAKE_{}", name.to_ascii_uppercase());
            let value = std::env::var_os(&variable).unwrap_or_default();
            let text = value.to_str().ok_or_else(|| error!(Config, "{variable} is not UTF-8"))?;
            config = config
                .apply(name, text)
                .map_err(|why| error!(Config, "{variable} is {}: {why}", quoted(text)))?;
        }
        settings.iter().try_fold(config, |config, (name, text)| config.set(name, text))
    }

    /// Sets one setting from its text.
    ///
    /// # Errors
    ///
    /// [`Config`](crate::ErrorKind::Config) if there is no such setting, the text is malformed, or
    /// `worker` and `workers` would both be set. Ranges are checked by [`open`](Self::open).
    pub fn set(self, name: &str, text: &str) -> Result<Config> {
        let known = NAMES.into_iter().find(|known| *known == name);
        let name = known.ok_or_else(|| {
            error!(Config, "{} is not a setting: use {}", quoted(name), NAMES.join(", "))
        })?;
        self.apply(name, text).map_err(|why| error!(Config, "{name} is {}: {why}", quoted(text)))
    }

    fn apply(mut self, name: &'static str, text: &str) -> Result<Config, String> {
        let (text, builder) = (text.trim(), self.builder.clone());
        if text.is_empty() {
            return Ok(self);
        }
        if ["worker", "workers"].contains(&name)
            && self.workers_from.replace(name).is_some_and(|other| other != name)
        {
            return Err("worker and workers are both set, so unset one".into());
        }
        match name {
            "store" => self.store = Some(text.into()),
            "unguarded" => self.is_unguarded = truth(text)?,
            "worker" => match text.parse() {
                Ok(worker) => (self.builder, self.pod) = (builder.worker(worker), None),
                Err(_) => self.pod = Some(pod_number(text)?),
            },
            "workers" => self.builder = builder.worker_range(range(text)?),
            "worker_count" => {
                self.builder = builder
                    .worker_count(text.parse().map_err(|_| "write a power of two, such as 8")?)
            }
            "layout" => {
                self.builder =
                    builder.layout(text.parse().map_err(|why: crate::Error| why.to_string())?)
            }
            "namespace" => {
                self.builder = crate::store::Keys::new(text)
                    .map(|_| builder.namespace(text))
                    .map_err(|why| why.to_string())?
            }
            "max_lead" => self.builder = builder.max_lead(duration(text)?),
            "max_wait" => self.builder = builder.max_wait(duration(text)?),
            "max_rollback" => self.builder = builder.max_rollback(duration(text)?),
            "max_grant" => self.builder = builder.max_grant(duration(text)?),
            "coarse_clock" => self.builder.coarse = truth(text)?,
            _ => self.builder.per_thread = truth(text)?,
        }
        Ok(self)
    }

    /// Whether `worker` or `workers` is set.
    pub fn names_workers(&self) -> bool {
        self.workers_from.is_some()
    }

    /// A builder with these settings, to add one that has no text form, or to open another store.
    /// It leaves out `store` and `unguarded`.
    pub fn builder(&self) -> Builder {
        let builder = self.builder.clone();
        self.pod.into_iter().fold(builder, |builder, pod| {
            let first = pod.saturating_mul(builder.worker_count);
            builder.worker(first)
        })
    }

    /// Opens a generator with these settings.
    ///
    /// # Errors
    ///
    /// [`Config`](crate::ErrorKind::Config) if neither `store` nor `unguarded` is set, or both are.
    /// Otherwise as [`Builder::open`] or [`Builder::unguarded`].
    pub fn open(&self) -> Result<Generator> {
        ensure!(
            self.store.is_some() != self.is_unguarded,
            Config,
            "set either store (CASFLAKE_STORE) to a database URL or a file's path, or unguarded (CASFLAKE_UNGUARDED) to true, and not both"
        );
        let builder = self.builder();
        builder.allowed_workers().map_err(|error| error.leading_to("worker, workers or worker_count (CASFLAKE_WORKER, CASFLAKE_WORKERS, CASFLAKE_WORKER_COUNT) is wrong"))?;
        match &self.store {
            Some(store) => builder.open(
                crate::store::IntoStore::into_store(store)
                    .map_err(|error| error.leading_to("store (CASFLAKE_STORE) is wrong"))?,
            ),
            None => builder.unguarded(),
        }
    }

    /// Like [`open`](Self::open), without blocking the executor.
    ///
    /// # Errors
    ///
    /// As [`open`](Self::open).
    pub async fn open_async(self) -> Result<Generator> {
        offload(move || self.open()).await
    }
}

/// The store is left out, since its URL may hold a password.
impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Config").field("builder", &self.builder()).finish_non_exhaustive()
    }
}

/// A Deployment's pod ends in five random characters, which can all be digits, so five digits are refused.
fn pod_number(name: &str) -> Result<u64, &'static str> {
    let number = name
        .rsplit_once('-')
        .filter(|(set, digits)| set.contains(|c: char| c.is_ascii_lowercase()) && digits.len() < 5);
    number
        .and_then(|(_, digits)| digits.parse().ok())
        .ok_or("write a number, or the name of a StatefulSet's pod, such as orders-3")
}

fn range(text: &str) -> Result<Range<u64>, &'static str> {
    let parse = || {
        let (start, end) = text.split_once("..")?;
        let past_end = end
            .trim_start_matches('=')
            .trim()
            .parse::<u64>()
            .ok()?
            .checked_add(end.starts_with('=').into())?;
        Some(start.trim().parse().ok()?..past_end)
    };
    parse().ok_or("write it as 0..8, which leaves 8 out, or as 0..=7")
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let length =
        text.parse::<jiff::SignedDuration>().ok().and_then(|length| length.try_into().ok());
    length
        .or((text == "0").then_some(Duration::ZERO))
        .ok_or("write a length of time with its unit, such as 250ms, 5s or 3h")
}

fn truth(text: &str) -> Result<bool, &'static str> {
    match &*text.to_ascii_lowercase() {
        "true" | "1" | "yes" | "on" => Ok(true),
        "false" | "0" | "no" | "off" => Ok(false),
        _ => Err("write true or false"),
    }
}
