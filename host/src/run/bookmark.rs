//! How far a stored run has read a file, and whether that is still the same file.

use crate::lines::{InputLine, LineReader, MAX_LINE_BYTES};
use crate::store::{InputKey, Store};
use crate::stream::Stream;
use crate::{HostError, StoreError};

use serde::{Deserialize, Serialize};
use std::fs::{File, Metadata};
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// A hash is chained block by block, so that it can go on without the blocks before.
const BLOCK: usize = 4096;
/// The coarsest clock that a file system has. A file younger than this could change again without its time changing.
const SETTLED: Duration = Duration::from_secs(2);

/// Follows the lines that are taken from a file.
pub(super) struct Bookmark {
    key: InputKey,
    mark: Mark,
    is_stored: bool,
    /// The read that the last line ended in.
    window: Window,
}

/// The last line taken, as it is stored.
#[derive(Default, Serialize, Deserialize)]
struct Mark {
    line: u64,
    start: u64,
    /// After the first byte of its line end, if it has one.
    end: u64,
    /// The hash of the whole blocks before `end`, and that of all the bytes.
    blocks: u64,
    hash: u64,
    /// The file's size and times. While they stay the same, it need not be read to know that it has.
    stamp: Option<String>,
}

/// The hash of a file's start.
#[derive(Clone, Default)]
pub(super) struct Fingerprint {
    length: u64,
    blocks: u64,
    tail: Vec<u8>,
}

/// The bytes of one read, and the hash of those before them.
#[derive(Default)]
pub(super) struct Window {
    before: Fingerprint,
    bytes: Vec<u8>,
}

/// A file that remembers its last read.
pub(super) struct Watched {
    file: File,
    window: Window,
}

impl Bookmark {
    /// Finds where to go on in a file: after the last stored line if all up to there is unchanged, else at its start.
    pub(super) fn open(
        mut file: File,
        path: &Path,
        stream: Stream,
        store: &Store,
    ) -> Result<(Self, LineReader<Watched>), HostError> {
        let unreadable = |source| HostError::Read { path: path.into(), source };
        let (metadata, real_path) =
            (file.metadata().map_err(unreadable)?, path.canonicalize().unwrap_or_else(|_| path.into()));
        // A folder that holds both can be moved as a whole.
        let name =
            store.real_path().parent().and_then(|folder| real_path.strip_prefix(folder).ok()).unwrap_or(&real_path);
        let born = metadata.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        let identity = born.map(|born| format!("{} {}", metadata.ino(), born.as_nanos())).unwrap_or_default();
        let key = InputKey { stream, name: name.to_string_lossy().into(), identity };
        let stamp = stamp_of(&metadata);

        let mut found = None;
        for mark in store.marks::<Mark>(&key)?.into_iter().filter(|mark| mark.end <= metadata.len()) {
            let is_untouched = stamp.is_some() && mark.stamp == stamp;
            let from = if is_untouched { mark.end - mark.end % BLOCK as u64 } else { 0 };
            let blocks = if is_untouched { mark.blocks } else { 0 };
            let read = Fingerprint { length: from, blocks, tail: Vec::new() }
                .read_to(&mut file, mark.end)
                .map_err(unreadable)?;
            if read.hash() == mark.hash {
                found = Some((mark, read));
                break;
            }
        }
        let (mark, read) = found.unwrap_or_default();
        let reader = reader_after(file, &mark, read.clone()).map_err(unreadable)?;
        let window = Window { before: read, bytes: Vec::new() };
        Ok((Self { key, is_stored: mark.end == 0, mark: Mark { stamp, ..mark }, window }, reader))
    }

    /// Whether any line of the file has been taken.
    pub(super) fn is_begun(&self) -> bool {
        self.mark.end > 0
    }

    /// The lines that follow end in this read.
    pub(super) fn enter(&mut self, window: Window) {
        self.settle_hash();
        self.window = window;
    }

    pub(super) fn pass(&mut self, line: &InputLine) {
        (self.mark.line, self.mark.start, self.mark.end) = (line.number, line.bytes.start, line.bytes.end);
        self.is_stored = false;
    }

    pub(super) fn save(&mut self, store: &mut Store) -> Result<(), StoreError> {
        if std::mem::replace(&mut self.is_stored, true) {
            return Ok(());
        }
        self.settle_hash();
        store.set_mark(&self.key, &self.mark)
    }

    fn settle_hash(&mut self) {
        let Window { before, bytes } = &mut self.window;
        if let Some(count) = self.mark.end.checked_sub(before.length).filter(|&count| count <= bytes.len() as u64) {
            before.update(bytes.drain(..count as usize).as_slice());
            (self.mark.blocks, self.mark.hash) = (before.blocks, before.hash());
        }
    }
}

fn stamp_of(metadata: &Metadata) -> Option<String> {
    let changed = Duration::new(metadata.ctime().try_into().ok()?, metadata.ctime_nsec().try_into().ok()?);
    let is_settled = SystemTime::now().duration_since(UNIX_EPOCH + changed).is_ok_and(|age| age > SETTLED);
    is_settled.then(|| format!("{} {} {}", metadata.ino(), metadata.len(), changed.as_nanos()))
}

/// A last line that had no line end is read again if it has grown, since what was taken was then only a part of it.
fn reader_after(mut file: File, mark: &Mark, read: Fingerprint) -> io::Result<LineReader<Watched>> {
    file.seek(SeekFrom::Start(mark.end.saturating_sub(1)))?;
    let mut rest = BufReader::new(&file).bytes().map_while(Result::ok);
    let last = rest.next().filter(|_| mark.end > 0).unwrap_or(b'\n');
    let is_line_end = |byte: &u8| matches!(byte, b'\n' | b'\r');
    let may_grow = !is_line_end(&last) && mark.end - mark.start <= MAX_LINE_BYTES as u64;
    let has_grown = may_grow && rest.take_while(|byte| !is_line_end(byte)).any(|byte| !byte.is_ascii_whitespace());
    let (before, line, last) = match has_grown {
        true => (Fingerprint::default().read_to(&mut file, mark.start)?, mark.line - 1, b'\n'),
        false => (read, mark.line, last),
    };
    let offset = file.seek(SeekFrom::Start(before.length))?;
    Ok(LineReader::after(Watched { file, window: Window { before, bytes: Vec::new() } }, offset, line, last))
}

impl Fingerprint {
    fn update(&mut self, mut bytes: &[u8]) {
        self.length += bytes.len() as u64;
        while let Some((rest_of_block, more)) = bytes.split_at_checked(BLOCK - self.tail.len()) {
            self.tail.extend(rest_of_block);
            (self.blocks, bytes) = (self.hash(), more);
            self.tail.clear();
        }
        self.tail.extend(bytes);
    }

    fn read_to(mut self, file: &mut File, end: u64) -> io::Result<Self> {
        file.seek(SeekFrom::Start(self.length))?;
        io::copy(&mut BufReader::with_capacity(1 << 16, file.take(end - self.length)), &mut self)?;
        Ok(self)
    }

    fn hash(&self) -> u64 {
        xxh3_64_with_seed(&self.tail, self.blocks)
    }
}

impl Write for Fingerprint {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Watched {
    /// The last read.
    pub(super) fn take_window(&mut self) -> Window {
        let (before, bytes) = (self.window.before.clone(), std::mem::take(&mut self.window.bytes));
        self.window.before.update(&bytes);
        Window { before, bytes }
    }
}

impl Read for Watched {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read(buffer)?;
        self.window.bytes.extend(&buffer[..count]);
        Ok(count)
    }
}
