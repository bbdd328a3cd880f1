//! Time-ordered 64-bit IDs that stay unique across threads, hosts, crashes and clock faults.
//!
//! ```
//! # let folder = tempfile::tempdir().unwrap();
//! # let path = folder.path().join("ids.state");
//! use casflake::Generator;
//!
//! // The worker is a number that no other host uses. The file remembers how far it has got.
//! let ids = Generator::builder().worker(7).open(path)?; // such as "/var/lib/myapp/ids.state"
//!
//! let id = ids.next_id()?;
//! assert_eq!(ids.layout().decode(id).worker(), 7);
//! # Ok::<(), casflake::Error>(())
//! ```
//!
//! In a fleet, write `Generator::builder().open("postgres://db/app")`, and the database hands out
//! the worker numbers. Either way, an ID costs one compare-and-swap, with no lock and no I/O.
//!
//! If you are new here, read [Getting started](manual::guide), the first page of
//! [the manual](manual).
//!
//! | For | Start at |
//! |---|---|
//! | Snowflake IDs | [`Generator`] and its [`Builder`] |
//! | What their bits mean, and other systems' IDs | [`Layout`] |
//! | IDs as text, bytes and distinct types | [`Id`], [`TypedId`], [`PrefixedId`] |
//! | One generator for a service, set up by its environment | [`Generator::from_env`], [`global`] |
//! | Short numbers from a database | [`Segments`], [`Counter`] |
//! | Tests | [`Generator::for_tests`], [`ManualClock`] |
//! | Support for another database | [`store`] |
//!
//! UUIDs, the databases and the integrations with other crates are behind
//! [features](manual::service#features), none of which is on by default.

mod admin;
mod background;
mod clock;
mod driver;
mod error;
mod fork;
mod generator;
mod grant;
mod id;
mod integrations;
mod issuer;
mod layout;
#[cfg(doc)]
pub mod manual;
mod observe;
mod offload;
#[cfg(any(feature = "uuid", feature = "trace-context"))]
mod random;
mod run;
mod sequence;
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod simulation;
mod stash;
pub mod store;
mod sync;
#[cfg(test)]
mod tests;
#[cfg(feature = "trace-context")]
mod trace;
#[cfg(feature = "uuid")]
mod uuid;
mod wait;
mod word;

pub use admin::{Backfill, SequenceState, StoreStatus, StoredSequence, WorkerState, WorkerStatus};
pub use clock::{Clock, ManualClock};
pub use error::{Error, ErrorKind, Result};
pub use fork::after_restore;
pub use generator::{
    Block, BlockIter, Builder, Config, Generator, Installed, Local, Status, global,
};
pub use grant::Process;
pub use id::{Base32, Decimal, Id, Prefix, PrefixedId, PrefixedText, TypedId};
pub use layout::{Layout, Parts, SqlDialect};
pub use sequence::{Counter, LocalSegments, Segment, Segments, SequenceBuilder, SequenceStatus};

#[cfg(feature = "uuid")]
pub use self::uuid::{fill_uuid_v4, fill_uuid_v7, uuid_v4, uuid_v7, uuid_v7_per_thread};
#[cfg(feature = "public-id")]
pub use id::{PrefixedPublicId, PublicId, PublicIdKey};
#[cfg(feature = "opentelemetry")]
pub use integrations::opentelemetry::TraceIds;
#[cfg(feature = "rayon")]
pub use integrations::rayon::BlockParIter;
#[cfg(feature = "serde")]
pub use integrations::serde::as_number;
#[cfg(feature = "trace-context")]
pub use trace::{span_id, trace_id};
