//! The disk cache of what is slow to work out: a file for each key, with a checksum.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use crate::error::{EngineError, Result};
use crate::files::{hex, lock_file, write_whole};

/// Changes whenever the files' layout or the way to their contents does.
const FORMAT: u32 = 5;
/// Every edit of a probe leaves a file behind, so only the newest are kept.
const MOST_FILES: usize = 200;

/// A folder in the cache, and the extension of its files.
pub type CacheKind = (&'static str, &'static str);
/// Probes that are fitted to their examples.
pub const FITS: CacheKind = ("probes", "fit");
/// Those that only screen messages for a server.
pub const SCREENS: CacheKind = ("screens", "fit");
/// A server's replies so far in a calibration.
pub const REPLIES: CacheKind = ("probes", "replies");
/// How long a model's pass takes on a device.
pub const TIMINGS: CacheKind = ("devices", "time");
/// Tokenizers in their library's own form.
pub const TOKENIZERS: CacheKind = ("tokenizers", "bpe");

/// The value that is kept in `cache` under `key`. A missing or damaged one is made and stored.
pub fn cached<T: Serialize + DeserializeOwned>(
    cache: &Path,
    kind: CacheKind,
    key: &impl Serialize,
    make: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let entry = CacheEntry::new(cache, kind, key);
    if let Some(value) = entry.read() {
        return Ok(value);
    }
    tracing::debug!(path = %entry.path.display(), "not in the cache");
    let _lock = entry.lock()?;
    // Another process may have made it while this one waited.
    entry.read().map_or_else(|| make().and_then(|value| entry.write(&value).map(|()| value)), Ok)
}

/// The file for one key.
pub struct CacheEntry {
    key: Vec<u8>,
    path: PathBuf,
}

impl CacheEntry {
    /// The entry for `key` below the folder `cache`. It need not exist.
    pub fn new(cache: &Path, (folder, extension): CacheKind, key: &impl Serialize) -> Self {
        let key = seal(&[], &encode(&(FORMAT, env!("CARGO_PKG_VERSION"), key)));
        Self { path: cache.join(folder).join(hex(&key[..16])).with_extension(extension), key }
    }

    /// Its value, unless that is missing or damaged.
    pub fn read<T: DeserializeOwned>(&self) -> Option<T> {
        let bytes = fs::read(&self.path).ok()?;
        let (sum, body) = bytes.split_at_checked(Sha256::output_size())?;
        postcard::from_bytes(Some(body).filter(|body| sum == seal(&self.key, body))?).ok()
    }

    /// Keeps other writers away for as long as the returned file lives.
    pub fn lock(&self) -> Result<fs::File> {
        lock_file(&self.path.with_extension("lock"))
    }

    /// Stores a value, whole or not at all. The caller holds a lock.
    pub fn write(&self, value: &impl Serialize) -> Result<()> {
        let body = encode(value);
        write_whole(&self.path, |file| {
            let mut write = |bytes| std::io::Write::write_all(file, bytes).map_err(EngineError::writing(&self.path));
            write(&seal(&self.key, &body)).and_then(|()| write(&body))
        })?;
        forget_oldest(&self.path);
        Ok(())
    }

    /// Forgets its value.
    pub fn remove(&self) {
        // What cannot be removed only takes room.
        let _ = fs::remove_file(&self.path);
    }
}

fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_allocvec(value).expect("plain data of known length can be encoded")
}

/// A checksum that also ties the contents to their key.
fn seal(key: &[u8], body: &[u8]) -> Vec<u8> {
    Sha256::new().chain_update(key).chain_update(body).finalize().to_vec()
}

fn forget_oldest(newest: &Path) {
    let paths = newest
        .parent()
        .and_then(|folder| fs::read_dir(folder).ok())
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let mut paths: Vec<PathBuf> = paths.filter(|path| path.extension() == newest.extension()).collect();
    paths.sort_by_cached_key(|path| path.metadata().and_then(|file| file.modified()).ok());
    for path in paths.iter().rev().skip(MOST_FILES) {
        // What cannot be removed only takes room.
        let _ = fs::remove_file(path).and_then(|()| fs::remove_file(path.with_extension("lock")));
    }
}
