//! Reads a machine from disk, as source or as a built table.

use crate::HostError;
use afsmc_compiler::{Compilation, ExampleFile, Files, MAX_FILE_BYTES, Setting, compile};
use afsmc_runtime::Table;
use afsmc_runtime::table::Probe;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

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
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|mut file| read_past(&mut file, MAX_FILE_BYTES, &mut bytes));
    read.map_err(|source| HostError::Read { path: path.into(), source })?;
    Ok(ExampleFile::read(path, &bytes, table, probe))
}

/// Replaces a file in one move, so that a failure leaves the old one as it was.
pub fn write_whole(path: &Path, contents: &str) -> Result<(), HostError> {
    let write = || {
        // A device or a pipe, such as `/dev/stdout`, must be written to and not replaced.
        if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
            return std::fs::write(path, contents);
        }
        let path = path.canonicalize().unwrap_or_else(|_| path.into());
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let mut file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
        file.write_all(contents.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(&path).map(drop).map_err(|failure| failure.error)
    };
    write().map_err(|source| HostError::Write { path: path.into(), source })
}

/// Reads to the end, or just far enough to show that the file passes the limit.
fn read_past(file: &mut File, limit: usize, bytes: &mut Vec<u8>) -> io::Result<()> {
    file.take(limit as u64 + 1).read_to_end(bytes).map(drop)
}

struct Disk;

impl Files for Disk {
    fn read(&mut self, path: &Path) -> io::Result<(PathBuf, Vec<u8>)> {
        let mut bytes = Vec::new();
        read_past(&mut File::open(path)?, MAX_FILE_BYTES, &mut bytes)?;
        Ok((path.canonicalize()?, bytes))
    }
}
