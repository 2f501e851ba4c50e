//! The cache of what was fitted: a file for each key, with a checksum.

use std::fs;
use std::path::{Path, PathBuf};

use ring::digest::{Context, SHA256, SHA256_OUTPUT_LEN};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{EngineError, Result};
use crate::files::{hex, lock, write_whole};

/// Changes whenever the files' layout or the way to their contents does.
const FORMAT: u32 = 1;
/// Every edit of a probe leaves a file behind, so only the newest are kept.
const MOST_FILES: usize = 200;
const EXTENSION: &str = "fit";

/// The value that is kept in `cache` under `key`. A missing or damaged one is made, and is
/// stored if there was anything to make.
pub(crate) fn cached<T: Serialize + DeserializeOwned>(
    cache: &Path,
    key: &impl Serialize,
    make: impl FnOnce() -> Result<Option<T>>,
) -> Result<Option<T>> {
    let key = seal(&[], &encode(&(FORMAT, env!("CARGO_PKG_VERSION"), key)));
    let folder = cache.join("probes");
    let path = folder.join(hex(&key[..16])).with_extension(EXTENSION);
    let intact = || {
        let bytes = fs::read(&path).ok()?;
        let (sum, body) = bytes.split_at_checked(SHA256_OUTPUT_LEN)?;
        postcard::from_bytes(Some(body).filter(|body| sum == seal(&key, body))?).ok()
    };
    if let Some(value) = intact() {
        return Ok(Some(value));
    }
    let _lock = lock(&path.with_extension("lock"))?;
    // Another process may have made it while this one waited.
    if let Some(value) = intact() {
        return Ok(Some(value));
    }
    let Some(value) = make()? else { return Ok(None) };
    let body = encode(&value);
    write_whole(&path, |file| {
        let mut write = |bytes| std::io::Write::write_all(file, bytes).map_err(EngineError::writing(&path));
        write(&seal(&key, &body)).and_then(|()| write(&body))
    })?;
    forget_oldest(&folder);
    Ok(Some(value))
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

fn forget_oldest(folder: &Path) {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut paths: Vec<PathBuf> = paths.filter(|path| path.extension().is_some_and(|end| end == EXTENSION)).collect();
    paths.sort_by_cached_key(|path| path.metadata().and_then(|file| file.modified()).ok());
    for path in paths.iter().rev().skip(MOST_FILES) {
        // What cannot be removed only takes room.
        let _ = fs::remove_file(path).and_then(|()| fs::remove_file(path.with_extension("lock")));
    }
}
