//! The embedded store: one small file, reopened for each operation, and locked for each write.

pub(crate) mod format;
mod locked;
mod presence;

use super::{Added, Shared, Snapshot, Store, Swap, memory::Records};
use crate::{Error, Result, error::error};
use format::{Contents, Unreadable};
use locked::Locked;
pub(crate) use presence::Presence;
use std::{
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

const MAX_FILE_LEN: u64 = 64 << 20;

#[derive(Debug)]
pub struct FileStore {
    path: PathBuf,
    varies_by: Option<VariesBy>,
}

/// Why the same code or command line may name another file in another process on this host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum VariesBy {
    /// The path is relative.
    Folder,
    /// It is the command's default.
    User,
}

/// The command's default state file. The caller must not close a generator on it while its IDs are
/// ahead of the clock, since another user's generator may start at the next tick.
#[doc(hidden)]
pub fn users_own_file(path: &Path) -> Result<Shared> {
    Ok(Arc::new(FileStore { varies_by: Some(VariesBy::User), ..FileStore::new(path)? }))
}

impl FileStore {
    pub(super) fn new(path: &Path) -> Result<FileStore> {
        let absolute = std::path::absolute(path).map_err(|cause| {
            error!(Config, "the state file has no path: {cause}").caused_by(cause)
        })?;
        Ok(FileStore { path: absolute, varies_by: path.is_relative().then_some(VariesBy::Folder) })
    }

    /// Runs `change` on the records under the lock, and saves them if it changed any.
    fn transact<T>(&self, change: impl Fn(&mut Records) -> Result<T>) -> Result<T> {
        let file = match self.open() {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
                let mut records = Records::default();
                let answer = change(&mut records)?;
                if records.0.is_empty()
                    || self.create(&records).map_err(|cause| self.failed(cause))?
                {
                    return Ok(answer);
                }
                self.open()
            }
            opened => opened,
        };
        let mut file = file.map_err(|cause| self.failed(cause))?;
        let bytes = contents_of(&file.file).map_err(|cause| self.failed(cause))?;
        let contents = format::decode(&bytes).map_err(|why| self.unreadable(why))?;
        let mut records = contents.records.clone();
        let answer = change(&mut records)?;
        if records != contents.records {
            file.save(&records, &contents, bytes.len()).map_err(|cause| self.failed(cause))?;
        }
        Ok(answer)
    }

    fn open(&self) -> io::Result<Locked> {
        Locked::new(self.open_unlocked()?)
    }

    fn open_unlocked(&self) -> io::Result<File> {
        let file = File::options().read(true).write(true).open(&self.path)?;
        if !file.metadata()?.is_file() {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "it is not a regular file"));
        }
        Ok(file)
    }

    /// Links a finished file into place, so that no crash leaves an empty one. False if it lost a race.
    fn create(&self, records: &Records) -> io::Result<bool> {
        let draft = self.path.with_file_name(format!(
            ".casflake-{:x}",
            getrandom::u64().map_err(|cause| io::Error::other(cause.to_string()))?
        ));
        let mut file = File::create_new(&draft)?;
        let written =
            file.write_all(&format::encode(records, 0).repeat(2)).and_then(|()| file.sync_all());
        let linked = written.and_then(|()| fs::hard_link(&draft, &self.path));
        let _ = fs::remove_file(&draft);
        if linked.as_ref().is_err_and(|cause| cause.kind() == io::ErrorKind::AlreadyExists) {
            return Ok(false);
        }
        linked?;
        if let Some(folder) = self.path.parent().filter(|_| cfg!(unix)) {
            File::open(folder)?.sync_all()?;
        }
        Ok(true)
    }

    fn failed(&self, cause: io::Error) -> Error {
        use io::ErrorKind::*;
        let name = self.name();
        match cause.kind() {
            NotFound => error!(Config, "cannot make {name}: make its folder first"),
            WouldBlock => error!(
                StoreUnavailable,
                "{cause} has kept {name} locked for 5 s: let it go on, or end it"
            ),
            PermissionDenied | ReadOnlyFilesystem | IsADirectory | NotADirectory | InvalidInput
            | InvalidFilename | Unsupported => error!(
                StoreUnavailable,
                "cannot use {name}: {cause}; name a file that this user may write, on a local disk"
            )
            .lasting(),
            _ => error!(
                StoreUnavailable,
                "cannot use {name}: {cause}; check the disk, and that it has room"
            ),
        }
        .caused_by(cause)
    }

    fn unreadable(&self, why: Unreadable) -> Error {
        match why {
            Unreadable::OtherVersion => {
                error!(StoreDamaged, "{} has a newer format: upgrade casflake", self.name())
            }
            Unreadable::Damaged => error!(
                StoreDamaged,
                "{} is empty, damaged or not a state file: if it is the right path and the clock is right, delete it to start afresh; that loses its sequences, which must be made again above their last numbers, and a backfill on a worker used before would repeat IDs",
                self.name()
            ),
        }
    }
}

fn contents_of(file: &File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(8192);
    file.take(MAX_FILE_LEN).read_to_end(&mut bytes).map(|_| bytes)
}

impl Locked {
    /// Writes both copies, one at a time, so that a crash at any point leaves one of them whole.
    fn save(&mut self, records: &Records, old: &Contents, file_len: usize) -> io::Result<()> {
        if old.first_is_torn {
            self.write_at(0, &format::encode(&old.records, 0))?;
        }
        let copy = format::encode(records, file_len / 2);
        if copy.len() as u64 > MAX_FILE_LEN / 2 {
            return Err(io::Error::other("it would pass 64 MiB"));
        }
        self.write_at(copy.len() as u64, &copy)?;
        self.write_at(0, &copy)
    }

    fn write_at(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.file.seek(SeekFrom::Start(offset))?;
        self.file.write_all(bytes)?;
        self.file.sync_data()
    }
}

impl Store for FileStore {
    fn name(&self) -> String {
        format!("the state file {}", self.path.display())
    }

    fn read(&self, keys: &[String]) -> Result<Snapshot> {
        // With no lock: a first copy that passes its checksum is the last write, or one that is already
        // durable in the second.
        let bytes = self.open_unlocked().and_then(|file| contents_of(&file));
        let records = match bytes.map(|bytes| format::decode(&bytes)) {
            Ok(Ok(Contents { records, first_is_torn: false })) => records.read(keys),
            _ => self.transact(|records| Ok(records.read(keys)))?,
        };
        Ok(Snapshot { records, unix_ms: None, identity: String::new() })
    }

    fn swap(&self, swaps: &[Swap]) -> Result<bool> {
        self.transact(|records| Ok(records.swap(swaps)))
    }

    fn add(&self, key: &str, amount: u64, guard_key: &str) -> Result<Option<Added>> {
        self.transact(|records| records.add(key, amount, guard_key, ""))
    }

    fn raise(&self, key: &str, at_least: u64) -> Result<()> {
        self.transact(|records| {
            records.raise(key, at_least);
            Ok(())
        })
    }

    fn keys(&self, prefix: &str) -> Result<Vec<String>> {
        self.transact(|records| Ok(records.keys(prefix)))
    }

    fn is_local(&self) -> bool {
        true
    }

    fn never_had(&self, key: &str) -> bool {
        Presence::new(self).is_alone(key)
    }

    fn state_file(&self) -> Option<&FileStore> {
        Some(self)
    }
}
