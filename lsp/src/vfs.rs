//! The virtual file system: the editor's open documents, over the files on disk.

use afsmc_compiler::MAX_FILE_BYTES;
use lsp_types::Uri;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// Files by [identity](identity_of).
pub(crate) trait Vfs {
    /// The text of a file that the editor has open.
    fn open_text(&self, identity: &Path) -> Option<&str>;

    /// The editor's own spelling, for a file that it has open.
    fn uri(&self, identity: &Path) -> Uri;

    fn stamp(&self, identity: &Path) -> Stamp;

    fn read(&self, identity: &Path) -> io::Result<Vec<u8>> {
        if let Some(text) = self.open_text(identity) {
            return Ok(text.into());
        }
        if identity.is_relative() {
            return Err(io::Error::other("the file that names it has not been saved yet"));
        }
        // Reading a pipe or a device could hold up every request.
        if !identity.metadata()?.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let mut bytes = Vec::new();
        std::fs::File::open(identity)?.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}

/// Changes whenever a file's contents do.
#[derive(PartialEq)]
pub(crate) enum Stamp {
    Open(u64),
    OnDisk(Option<(SystemTime, u64)>),
}

impl Stamp {
    pub(crate) fn on_disk(identity: &Path) -> Self {
        Self::OnDisk(identity.metadata().ok().and_then(|metadata| Some((metadata.modified().ok()?, metadata.len()))))
    }
}

/// A name that is the same by whichever path the file is reached.
pub(crate) fn identity_of(path: &Path) -> PathBuf {
    path.canonicalize().ok().filter(|_| path.is_absolute()).unwrap_or_else(|| path.components().collect())
}
