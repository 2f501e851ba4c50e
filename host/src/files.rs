//! Reads a machine from disk, as source or as a built table.

use crate::error::HostError;
use afsmc_compiler::{Compilation, ExampleFile, Files, MAX_FILE_BYTES, Setting, compile};
use afsmc_runtime::Table;
use afsmc_runtime::table::Probe;
use std::fs::{File, Metadata};
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::UNIX_EPOCH;

/// A built table holds its examples as JSON, which may be several times their size in a file.
const MAX_TABLE_BYTES: usize = 8 * MAX_FILE_BYTES;

/// What a file turned out to hold.
#[derive(Debug)]
pub enum Opened {
    /// Source, now compiled, with whatever is wrong with it.
    Source(Compilation),
    /// A table from `afsmc build`.
    Built(Arc<Table>),
}

/// Opens a source file or a built table. Only source can take settings: a table was proved with its own.
pub fn open(path: &Path, settings: &[Setting]) -> Result<Opened, HostError> {
    let failure = |source| HostError::Read { path: path.into(), source };
    let (mut file, mut bytes) = (File::open(path).map_err(failure)?, Vec::new());
    read_past(&mut file, MAX_FILE_BYTES, &mut bytes).map_err(failure)?;
    if !Table::is_built(&bytes) {
        return Ok(Opened::Source(compile(path, &bytes, settings, &mut Disk)));
    }
    if !settings.is_empty() {
        return Err(HostError::NeedsSource { path: path.into(), needs: "`--set`" });
    }
    read_past(&mut file, MAX_TABLE_BYTES, &mut bytes).map_err(failure)?;
    let table = Table::from_built(&bytes).map_err(|source| HostError::Table { path: path.into(), source })?;
    Ok(Opened::Built(Arc::new(table)))
}

/// Reads labelled examples for a probe, from JSON Lines or CSV.
pub fn open_examples(path: &Path, table: &Table, probe: &Probe) -> Result<ExampleFile, HostError> {
    Ok(ExampleFile::read(path, &read_file(path)?, table, probe))
}

/// A file's bytes, or enough of them for the compiler to see that it is too large.
pub fn read_file(path: &Path) -> Result<Vec<u8>, HostError> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|mut file| read_past(&mut file, MAX_FILE_BYTES, &mut bytes));
    read.map(|()| bytes).map_err(|source| HostError::Read { path: path.into(), source })
}

/// Replaces a file in one move, so that a failure leaves the old one as it was. It keeps its permissions and links.
pub fn write_whole(path: &Path, contents: &str) -> Result<(), HostError> {
    let write = || {
        // A device or a pipe, such as `/dev/stdout`, must be written to and not replaced.
        let old = path.metadata().ok();
        if old.as_ref().is_some_and(|old| !old.is_file()) {
            return std::fs::write(path, contents);
        }
        if old.as_ref().is_some_and(|old| old.permissions().readonly()) {
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, "it is read-only"));
        }
        let path = path.canonicalize().unwrap_or_else(|_| path.into());
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let mut file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
        if let Some(old) = &old {
            // Only root may give a file away; for anyone else it becomes their own.
            let _ = std::os::unix::fs::fchown(file.as_file(), Some(old.uid()), Some(old.gid()));
            file.as_file().set_permissions(old.permissions())?;
        }
        file.write_all(contents.as_bytes())?;
        file.as_file().sync_all()?;
        // A move would part the file from its other names, so it is written over while the copy is safe on disk.
        if old.is_some_and(|old| old.nlink() > 1) {
            return std::fs::write(&path, contents).map_err(|cause| {
                file.disable_cleanup(true);
                io::Error::other(format!("{cause}; the new text is in `{}`", file.path().display()))
            });
        }
        file.persist(&path).map(drop).map_err(|failure| failure.error)
    };
    write().map_err(|source| HostError::Write { path: path.into(), source })
}

/// What stays the same when a file is renamed, and not when it is copied. Empty where the file system does not tell.
pub(crate) fn identity_of(metadata: &Metadata) -> String {
    let born = metadata.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    born.map(|born| format!("{} {}", metadata.ino(), born.as_nanos())).unwrap_or_default()
}

/// Reads to the end, or just far enough to show that the file passes the limit.
fn read_past(file: &mut File, limit: usize, bytes: &mut Vec<u8>) -> io::Result<()> {
    file.take(limit as u64 + 1).read_to_end(bytes).map(drop)
}

struct Disk;

impl Files for Disk {
    fn read(&mut self, path: &Path) -> io::Result<(PathBuf, Vec<u8>)> {
        // A pipe or a terminal could keep the tool waiting for ever.
        if !path.metadata()?.is_file() {
            return Err(io::Error::other("it is not an ordinary file"));
        }
        let mut bytes = Vec::new();
        read_past(&mut File::open(path)?, MAX_FILE_BYTES, &mut bytes)?;
        Ok((path.canonicalize()?, bytes))
    }
}
