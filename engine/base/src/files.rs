//! Reading model files, and writing cache files so that nobody sees half of one.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

use crate::error::{EngineError, Result};

/// Reads a text file, without the byte order mark that some editors add.
pub fn read_text(path: &Path) -> Result<String> {
    let text = fs::read_to_string(path).map_err(EngineError::reading(path))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// Reads a JSON file.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    serde_json::from_str(&read_text(path)?).map_err(|cause| EngineError::damaged(path, cause))
}

/// Waits for other processes to let go of `path`. The lock lasts as long as the returned file.
pub fn lock_file(path: &Path) -> Result<File> {
    create_parent(path)?;
    // NFS gives an exclusive lock only on a file that is open for writing.
    let file = File::create(path).map_err(EngineError::writing(path))?;
    file.lock().map(|()| file).map_err(|cause| EngineError::Lock { path: path.into(), cause })
}

/// Makes `path` appear whole or not at all. The caller holds a [`lock_file`].
///
/// The draft has a fixed name, so that what a killed process leaves is reused and never piles up.
pub fn write_whole(path: &Path, fill: impl FnOnce(&mut File) -> Result<()>) -> Result<()> {
    create_parent(path)?;
    let failed = EngineError::writing(path);
    let draft = path.with_added_extension("draft");
    let mut options = File::options();
    let mut file = options.read(true).write(true).create(true).truncate(true).open(&draft).map_err(failed)?;
    let filled = fill(&mut file).and_then(|()| file.sync_all().map_err(failed));
    drop(file);
    let outcome = filled.and_then(|()| fs::rename(&draft, path).map_err(failed));
    if outcome.is_err() {
        // The first failure is the one to report.
        let _ = fs::remove_file(&draft);
    }
    outcome
}

/// Makes the folder that is to hold `path`.
pub fn create_parent(path: &Path) -> Result<()> {
    let parent = path.parent().unwrap_or(path);
    fs::create_dir_all(parent).map_err(EngineError::writing(parent))
}

/// An environment variable, where an empty one counts as unset.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// A path from the environment, with `~` and `$NAME` expanded: a `.env` file or a service's unit leaves them as written.
pub fn path_variable(name: &str) -> Option<PathBuf> {
    let home = || std::env::home_dir()?.into_os_string().into_string().ok();
    variable(name).map(|path| shellexpand::full_with_context_no_errors(&path, home, variable).as_ref().into())
}

/// The folder in which the user's programs keep their caches.
pub fn user_cache() -> PathBuf {
    let home = || std::env::home_dir().unwrap_or_default().join(".cache");
    path_variable("XDG_CACHE_HOME").unwrap_or_else(home)
}

/// Bytes as lower-case hexadecimal digits.
pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
