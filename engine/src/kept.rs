//! The cache of what is slow to work out: a file for each key, with a checksum.

use std::fs;
use std::path::{Path, PathBuf};

use ring::digest::{Context, SHA256, SHA256_OUTPUT_LEN};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{EngineError, Result};
use crate::files::{hex, lock, write_whole};

/// Changes whenever the files' layout or the way to their contents does.
const FORMAT: u32 = 2;
/// Every edit of a probe leaves a file behind, so only the newest are kept.
const MOST_FILES: usize = 200;

/// A folder in the cache, and the extension of its files.
pub(crate) type Shelf = (&'static str, &'static str);
pub(crate) const FITS: Shelf = ("probes", "fit");
pub(crate) const TOKENIZERS: Shelf = ("tokenizers", "bpe");

/// The value that is kept in `cache` under `key`. A missing or damaged one is made and stored.
pub(crate) fn cached<T: Serialize + DeserializeOwned>(
    cache: &Path,
    shelf: Shelf,
    key: &impl Serialize,
    make: impl FnOnce() -> Result<T>,
) -> Result<T> {
    cached_if(cache, shelf, key, make, |_| true)
}

/// As [`cached`], but a value is stored only if it `is_final`.
pub(crate) fn cached_if<T: Serialize + DeserializeOwned>(
    cache: &Path,
    (folder, extension): Shelf,
    key: &impl Serialize,
    make: impl FnOnce() -> Result<T>,
    is_final: impl FnOnce(&T) -> bool,
) -> Result<T> {
    let key = seal(&[], &encode(&(FORMAT, env!("CARGO_PKG_VERSION"), key)));
    let folder = cache.join(folder);
    let path = folder.join(hex(&key[..16])).with_extension(extension);
    let intact = || {
        let bytes = fs::read(&path).ok()?;
        let (sum, body) = bytes.split_at_checked(SHA256_OUTPUT_LEN)?;
        postcard::from_bytes(Some(body).filter(|body| sum == seal(&key, body))?).ok()
    };
    if let Some(value) = intact() {
        return Ok(value);
    }
    let _lock = lock(&path.with_extension("lock"))?;
    // Another process may have made it while this one waited.
    if let Some(value) = intact() {
        return Ok(value);
    }
    let value = make()?;
    if !is_final(&value) {
        return Ok(value);
    }
    let body = encode(&value);
    write_whole(&path, |file| {
        let mut write = |bytes| std::io::Write::write_all(file, bytes).map_err(EngineError::writing(&path));
        write(&seal(&key, &body)).and_then(|()| write(&body))
    })?;
    forget_oldest(&folder, extension);
    Ok(value)
}

fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_allocvec(value).expect("plain data of known length can be encoded")
}

/// A checksum that also ties the contents to their key.
fn seal(key: &[u8], body: &[u8]) -> Vec<u8> {
    let mut hasher = Context::new(&SHA256);
    hasher.update(key);
    hasher.update(body);
    hasher.finish().as_ref().into()
}

fn forget_oldest(folder: &Path, extension: &str) {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut paths: Vec<PathBuf> = paths.filter(|path| path.extension().is_some_and(|end| end == extension)).collect();
    paths.sort_by_cached_key(|path| path.metadata().and_then(|file| file.modified()).ok());
    for path in paths.iter().rev().skip(MOST_FILES) {
        // What cannot be removed only takes room.
        let _ = fs::remove_file(path).and_then(|()| fs::remove_file(path.with_extension("lock")));
    }
}
