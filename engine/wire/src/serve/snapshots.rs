//! Snapshot files, which stay below one folder.
//!
//! A file is [`LABEL`], the client's stream id after its length as a u16, and a conversation's snapshot.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use crate::frame::Payload;
use afsmc_engine::is_snapshot;
use afsmc_engine::{EngineError, Result};

const LABEL: &[u8] = b"afsmc served 1\n";

/// The folder for snapshots, with its links resolved, if there is one.
#[derive(Clone)]
pub(super) struct SnapshotFolder(Option<PathBuf>);

impl SnapshotFolder {
    pub(super) fn new(root: Option<&Path>) -> Result<Self> {
        let resolve = |root: &Path| {
            let folder = root.read_dir().and_then(|_| root.canonicalize());
            folder.map_err(|cause| EngineError::Serve(format!("`{}` cannot be the root: {cause}", root.display())))
        };
        root.map(resolve).transpose().map(Self)
    }

    /// Writes the file whole or not at all, for its owner alone. It replaces nothing but a snapshot.
    pub(super) fn save(&self, name: &str, stream: &str, snapshot: impl FnOnce() -> Result<Vec<u8>>) -> Result<()> {
        let write = || {
            let path = self.resolve(name)?;
            let replaces = match open(&path) {
                Err(failure) if failure.kind() == ErrorKind::NotFound => false,
                opened => opened.map(|_| true)?,
            };
            let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
            draft.write_all(&Payload::new().bytes(LABEL).text(stream).map_err(io::Error::other)?.0)?;
            draft.write_all(&snapshot().map_err(io::Error::other)?)?;
            draft.as_file().sync_all()?;
            let placed = if replaces { draft.persist(&path) } else { draft.persist_noclobber(&path) };
            placed.map(drop).map_err(|failure| failure.error)
        };
        write().map_err(|cause| EngineError::BadRequest(format!("cannot save `{name:.200}`: {cause}")))
    }

    /// The stream id and the snapshot in a file.
    pub(super) fn load(&self, name: &str) -> Result<(String, Vec<u8>)> {
        let read = || {
            let (mut file, mut length, mut snapshot) = (open(&self.resolve(name)?)?, [0; 2], Vec::new());
            file.read_exact(&mut length)?;
            let stream = io::read_to_string((&file).take(u16::from_le_bytes(length).into()))?;
            file.read_to_end(&mut snapshot)?;
            if is_snapshot(&snapshot) { Ok((stream, snapshot)) } else { Err(io::Error::other("it is damaged")) }
        };
        read().map_err(|cause| EngineError::BadRequest(format!("cannot load `{name:.200}`: {cause}")))
    }

    /// Where a name leads, if that is below the root. The file itself need not be there.
    fn resolve(&self, name: &str) -> io::Result<PathBuf> {
        let root = self.0.as_ref().ok_or_else(|| io::Error::other("the server was started without `--root`"))?;
        let path = root.join(name);
        let within_its_folder = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
        // One message for all of it, so that a client learns nothing of the files outside.
        let found = if path.is_symlink() { path.canonicalize().ok() } else { within_its_folder() };
        let found = found.filter(|found| found.starts_with(root) && !found.is_symlink());
        found.ok_or_else(|| io::Error::other("it does not lead into a folder below `--root`"))
    }
}

/// Opens a snapshot's file, and reads past its label.
fn open(path: &Path) -> io::Result<File> {
    // Opening a pipe would wait for ever.
    let file = path.metadata()?.is_file().then(|| File::open(path)).transpose()?;
    let mut label = [0; LABEL.len()];
    let file = file.filter(|mut file| file.read_exact(&mut label).is_ok() && label == LABEL);
    file.ok_or_else(|| io::Error::other("what is there is not a snapshot"))
}
