//! Where a stream's lines come from.

use crate::HostError;
use rustix::fs::{Mode, OFlags};
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

/// A file, a pipe or any other reader that a run takes lines from.
pub struct Source(pub(super) Kind);

pub(super) enum Kind {
    Reader(Box<dyn Read + Send>),
    File(File, PathBuf),
    /// It does not block.
    Pipe(File, PathBuf),
}

impl Source {
    /// Any reader, which ends when it does.
    pub fn reader(input: impl Read + Send + 'static) -> Self {
        Self(Kind::Reader(Box::new(input)))
    }

    /// A file for the run's input. If it is a FIFO, this waits for a writer, and the input ends when that one leaves.
    pub fn input(path: impl AsRef<Path>) -> Result<Self, HostError> {
        Self::open(path.as_ref(), OFlags::empty(), |file, _| Kind::Reader(Box::new(file)))
    }

    /// A file for the run's events. If it is a FIFO, nothing waits for it, and writers may come and go.
    pub fn events(path: impl AsRef<Path>) -> Result<Self, HostError> {
        Self::open(path.as_ref(), OFlags::NONBLOCK, Kind::Pipe)
    }

    fn open(path: &Path, flags: OFlags, irregular: impl FnOnce(File, PathBuf) -> Kind) -> Result<Self, HostError> {
        let open = || {
            let file = File::from(rustix::fs::open(path, flags | OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())?);
            match file.metadata()? {
                metadata if metadata.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
                metadata if metadata.is_file() => Ok(Kind::File(file, path.into())),
                _ => Ok(irregular(file, path.into())),
            }
        };
        open().map(Self).map_err(|source| HostError::Read { path: path.into(), source })
    }
}
