//! What generators on one host know of each other, whatever becomes of their state files.
//!
//! Each holds shared locks on single bytes of a folder. Such a lock outlives the file, ends with its
//! process, and blocks nobody. They exist only on 64-bit Linux.
//!
//! - One byte, chosen by the file's name, of its folder and of the root folder, tells a file that
//!   never existed from one that was deleted under a running generator.
//! - For a relative path or the command's default file, one byte of the root folder for each worker,
//!   in a stretch chosen by the worker and at a place chosen by the file, shows a worker that is in
//!   use through another file.

use super::{FileStore, VariesBy};
use std::{
    fs::File,
    ops::Range,
    path::{Path, PathBuf},
};

pub(crate) struct Presence {
    path: PathBuf,
    varies_by: Option<VariesBy>,
    announced: Vec<File>,
    reserved: Option<File>,
}

impl Presence {
    pub fn new(store: &FileStore) -> Presence {
        Presence {
            path: store.path.clone(),
            varies_by: store.varies_by,
            announced: Vec::new(),
            reserved: None,
        }
    }

    pub fn varies_by(&self) -> Option<VariesBy> {
        self.varies_by
    }

    fn bytes_for(&self, key: &str) -> impl Iterator<Item = (Option<File>, u64)> {
        [self.path.parent().unwrap_or(&self.path), Path::new("/")].into_iter().map(move |folder| {
            let name = self.path.strip_prefix(folder).unwrap_or(&self.path).as_os_str();
            let byte = crc32fast::hash(&[name.as_encoded_bytes(), key.as_bytes()].concat());
            (File::open(folder).ok(), byte.into())
        })
    }

    /// Shows that a generator which has seen the record under `key` lives.
    pub fn announce(&mut self, key: &str) {
        let locked = self
            .bytes_for(key)
            .filter_map(|(folder, byte)| folder.filter(|folder| share(folder, byte)));
        self.announced = locked.collect();
    }

    /// Whether it is certain that no living generator has announced `key`.
    pub fn is_alone(&self, key: &str) -> bool {
        self.bytes_for(key).all(|(folder, byte)| {
            folder.and_then(|folder| is_locked(&folder, byte..byte + 1)) == Some(false)
        })
    }

    /// For each worker's key: its stretch, and this file's byte in that.
    fn stretches(&self, keys: &[String]) -> impl Iterator<Item = (Range<u64>, u64)> {
        let path = self.path.canonicalize().unwrap_or_else(|_| self.path.clone());
        let place = u64::from(crc32fast::hash(path.as_os_str().as_encoded_bytes()) >> 2) + 1;
        keys.iter().map(move |key| {
            let start = (1 << 32 | u64::from(crc32fast::hash(key.as_bytes()))) << 30;
            (start..start + (1 << 30), start + place % (1 << 30))
        })
    }

    pub fn is_reserved_elsewhere(&self, keys: &[String]) -> bool {
        let Ok(root) = File::open("/") else { return false };
        let mut around =
            self.stretches(keys).flat_map(|(all, own)| [all.start..own, own + 1..all.end]);
        around.any(|bytes| !bytes.is_empty() && is_locked(&root, bytes) == Some(true))
    }

    /// Takes these workers in place of the last ones. It locks first and looks second, so of two
    /// that race, at least one fails.
    pub fn reserve(&mut self, keys: &[String]) -> bool {
        let root = File::open("/").ok();
        let root = root.filter(|root| self.stretches(keys).all(|(_, own)| share(root, own)));
        let is_free = !self.is_reserved_elsewhere(keys);
        if is_free {
            self.reserved = root;
        }
        is_free
    }
}

fn share(folder: &File, byte: u64) -> bool {
    ask(folder, byte..byte + 1, true).is_some()
}

/// `None` if that cannot be known.
fn is_locked(folder: &File, bytes: Range<u64>) -> Option<bool> {
    ask(folder, bytes, false)
}

#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
fn ask(folder: &File, bytes: Range<u64>, takes_lock: bool) -> Option<bool> {
    let (command, kind) = if takes_lock {
        (libc::F_OFD_SETLK, libc::F_RDLCK)
    } else {
        (libc::F_OFD_GETLK, libc::F_WRLCK)
    };
    let (l_start, l_len) = (bytes.start as i64, (bytes.end - bytes.start) as i64);
    let mut lock = libc::flock { l_type: kind as i16, l_whence: 0, l_start, l_len, l_pid: 0 };
    // SAFETY: the descriptor is open, and both commands take a pointer to a valid `flock`.
    let status =
        unsafe { libc::fcntl(std::os::fd::AsRawFd::as_raw_fd(folder), command, &raw mut lock) };
    (status == 0).then_some(i32::from(lock.l_type) != libc::F_UNLCK)
}

#[cfg(not(all(target_os = "linux", target_pointer_width = "64")))]
fn ask(_: &File, _: Range<u64>, _: bool) -> Option<bool> {
    None
}
