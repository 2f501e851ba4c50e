//! Where a stream's lines come from.

use super::pipe::PipeKind;
use crate::error::HostError;
use rustix::fs::{Mode, OFlags};
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

/// A file, a pipe or any other reader that a run takes lines from.
pub struct Source {
    pub(super) kind: Kind,
    pub(super) first_line: Option<u64>,
}

pub(super) enum Kind {
    Reader(Box<dyn Read + Send>),
    /// With its path, by which a store knows it again.
    File(File, Option<PathBuf>),
    Pipe(File, PipeKind),
}

impl Source {
    /// Any reader, which ends when it does.
    pub fn reader(input: impl Read + Send + 'static) -> Self {
        Self { kind: Kind::Reader(Box::new(input)), first_line: None }
    }

    /// The process's standard input. Unlike a reader, it can be left without losing a line.
    pub fn stdin() -> Result<Self, HostError> {
        let file = File::from(io::stdin().as_fd().try_clone_to_owned().map_err(HostError::Input)?);
        let file_type = file.metadata().map_err(HostError::Input)?.file_type();
        let kind = match file_type.is_file() {
            true => Kind::File(file, None),
            // There `poll` knows no terminal, and misses a FIFO's writer leaving.
            false if cfg!(target_os = "macos") && !file_type.is_socket() => Kind::Reader(Box::new(file)),
            false => Kind::Pipe(file, PipeKind::Shared),
        };
        Ok(Self { kind, first_line: None })
    }

    /// A file for the run's input. If it is a FIFO, this waits for a writer, and the input ends when that one leaves.
    pub fn input(path: impl AsRef<Path>) -> Result<Self, HostError> {
        Self::open(path.as_ref(), OFlags::empty(), PipeKind::OneWriter)
    }

    /// A file for the run's events. If it is a FIFO, nothing waits for it, and writers may come and go.
    pub fn events(path: impl AsRef<Path>) -> Result<Self, HostError> {
        Self::open(path.as_ref(), OFlags::NONBLOCK, PipeKind::ManyWriters(path.as_ref().into()))
    }

    /// Begins at the line of this number, wherever a store would have gone on.
    pub fn starting_at(self, line: u64) -> Self {
        Self { first_line: Some(line), ..self }
    }

    fn open(path: &Path, flags: OFlags, pipe: PipeKind) -> Result<Self, HostError> {
        let open = || {
            let file = File::from(rustix::fs::open(path, flags | OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())?);
            match file.metadata()? {
                metadata if metadata.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
                metadata if metadata.is_file() => Ok(Kind::File(file, Some(path.into()))),
                _ => Ok(rustix::fs::fcntl_setfl(&file, OFlags::NONBLOCK).map(|()| Kind::Pipe(file, pipe))?),
            }
        };
        open()
            .map(|kind| Self { kind, first_line: None })
            .map_err(|source| HostError::Read { path: path.into(), source })
    }
}
