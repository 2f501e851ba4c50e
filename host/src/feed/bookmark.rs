//! How far a stored run has read a file, and whether that is still the same file.

use super::decode::Decoder;
use crate::error::HostError;
use crate::files::identity_of;
use crate::journal::{Journal, RunId};
use crate::lines::{InputLine, LineReader, MAX_LINE_BYTES};
use crate::stream::Stream;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use std::fs::{File, Metadata};
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// A hash is chained block by block, so that it can go on without the blocks before.
const BLOCK: usize = 4096;
/// The coarsest clock that a file system has. A file younger than this could change again without its time changing.
const SETTLED: Duration = Duration::from_secs(2);
/// So many lines in a row show that a changed file is an edit of the one that was read.
const LAST_LINES: usize = 3;

/// Follows the lines that are taken from a file.
pub(super) struct Bookmark {
    /// The name of the journal's part.
    part: String,
    mark: Mark,
    is_stored: bool,
    /// The read that the last line ended in.
    window: Window,
}

/// The last line taken. Part of the store's format.
#[derive(Default, Serialize, Deserialize)]
struct Mark {
    /// The file's path, from the store's folder if it is inside that.
    name: String,
    /// What stays the same when the file is renamed, and the same of the store.
    identity: String,
    store: Option<String>,
    /// The hashes of the file's first line, and of the last few others that were taken.
    first: Option<u64>,
    #[serde(default)]
    last: Vec<u64>,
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
    /// Finds where to go on in a file, unless it is to be read `afresh`. It refuses a file of which it cannot tell.
    pub(super) fn open(
        mut file: File,
        path: &Path,
        decoder: &Decoder,
        afresh: bool,
        journal: &(dyn Journal + 'static),
    ) -> Result<(Self, LineReader<Watched>), HostError> {
        let unreadable = |source| HostError::Read { path: path.into(), source };
        let (metadata, real_path) =
            (file.metadata().map_err(unreadable)?, path.canonicalize().unwrap_or_else(|_| path.into()));
        // A folder that holds both can be moved as a whole.
        let name =
            journal.real_path().parent().and_then(|folder| real_path.strip_prefix(folder).ok()).unwrap_or(&real_path);
        let own = Mark {
            name: name.to_string_lossy().into(),
            identity: identity_of(&metadata),
            store: journal.real_path().metadata().ok().as_ref().map(identity_of),
            stamp: stamp_of(&metadata),
            ..Mark::default()
        };
        let stream = Stream::from(decoder.origin);
        let prefix = format!("input/{}/", stream as u8);
        let marks = if afresh { Vec::new() } else { journal.parts(RunId::LONE, &prefix)? };
        let doubt = |mark: &Mark, doubt| HostError::InputInDoubt {
            path: path.into(),
            doubt,
            option: if stream == Stream::Events { "--events-from-line" } else { "--from-line" },
            line: mark.line,
        };
        let (mark, read) =
            match own.find(marks.into_iter().rev().map(|(_, mark)| mark), &mut file).map_err(unreadable)? {
                Found::Same(mark, read) => (mark, read),
                Found::New => Default::default(),
                Found::Doubtful(mark, flaw) => return Err(doubt(&mark, flaw)),
            };
        let (mark, read) = match grown_line(&mut file, &mark).map_err(unreadable)? {
            None => (mark, read),
            // The start of an object was only invalid, so the whole may still act.
            Some(part)
                if decoder.takes_json()
                    && serde_json::from_slice::<IgnoredAny>(&part).is_err_and(|flaw| flaw.is_eof()) =>
            {
                let read = Fingerprint::default().read_to(&mut file, mark.start).map_err(unreadable)?;
                (
                    Mark {
                        line: mark.line - 1,
                        end: mark.start,
                        blocks: read.blocks,
                        hash: read.hash(),
                        last: Vec::new(),
                        ..mark
                    },
                    read,
                )
            }
            Some(_) => {
                return Err(doubt(&mark, "has a last line that was taken without its line end, and has grown since"));
            }
        };
        let reader = reader_after(file, &mark, read.clone()).map_err(unreadable)?;
        let part = format!("{prefix}{}/{}", own.identity, own.name);
        let is_stored =
            (&mark.name, &mark.identity, &mark.store) == (&own.name, &own.identity, &own.store) || mark.end == 0;
        let mark = Mark { name: own.name, identity: own.identity, store: own.store, stamp: own.stamp, ..mark };
        Ok((Self { part, is_stored, mark, window: Window { before: read, bytes: Vec::new() } }, reader))
    }

    /// The number of the last line taken, or 0.
    pub(super) fn line(&self) -> u64 {
        self.mark.line
    }

    /// The lines that follow end in this read.
    pub(super) fn enter(&mut self, window: Window) {
        self.settle_hash();
        self.window = window;
    }

    #[inline]
    pub(super) fn pass(&mut self, line: &InputLine) {
        let (mark, hash) = (&mut self.mark, xxh3_64(line.text.as_bytes()));
        if mark.end == 0 {
            mark.first = Some(hash);
        } else {
            mark.last.drain(..(mark.last.len() + 1).saturating_sub(LAST_LINES));
            mark.last.push(hash);
        }
        (mark.line, mark.start, mark.end) = (line.number, line.bytes.start, line.bytes.end);
        self.is_stored = false;
    }

    pub(super) fn save(&mut self, journal: &mut (dyn Journal + 'static)) {
        if !std::mem::replace(&mut self.is_stored, true) {
            self.settle_hash();
            journal.put(RunId::LONE, &self.part, &self.mark);
        }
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

/// What a file is to a store.
enum Found {
    /// One that it has read up to a mark, with the hash of that much.
    Same(Mark, Fingerprint),
    New,
    /// It may be either; this finishes the sentence "The file ...".
    Doubtful(Mark, &'static str),
}

impl Mark {
    /// Judges the file of this mark by the stored ones, the latest first.
    fn find(&self, marks: impl Iterator<Item = Self>, file: &mut File) -> io::Result<Found> {
        let is_itself = |mark: &Self| !self.identity.is_empty() && mark.identity == self.identity;
        // A store that has been copied finds all its files anew, and perhaps in another folder.
        let has_moved = |mark: &Self| mark.store != self.store;
        let is_namesake = |mark: &Self| Path::new(&mark.name).file_name() == Path::new(&self.name).file_name();
        let (mut itself, mut in_place, mut namesakes) = (None, None, Vec::new());
        for mark in marks {
            if is_itself(&mark) {
                itself.get_or_insert(mark);
            } else if mark.name == self.name {
                in_place.get_or_insert(mark);
            } else if has_moved(&mark) && is_namesake(&mark) {
                namesakes.push(mark);
            }
        }
        if let Some(mark) = itself.or(in_place) {
            return Ok(match mark.read_in(file, &self.stamp)? {
                Some(read) if mark.identity == self.identity || has_moved(&mark) => Found::Same(mark, read),
                Some(_) => Found::Doubtful(mark, "begins as the file that was read, but has been replaced since"),
                None if mark.has_lines_in(file)? => Found::Doubtful(mark, "has changed in the part that was read"),
                None => Found::New,
            });
        }
        for mark in namesakes {
            if let Some(read) = mark.read_in(file, &self.stamp)? {
                return Ok(Found::Same(mark, read));
            }
        }
        Ok(Found::New)
    }

    /// The hash of a file up to this mark, if that much is as it was.
    fn read_in(&self, file: &mut File, stamp: &Option<String>) -> io::Result<Option<Fingerprint>> {
        let start = match stamp.is_some() && self.stamp == *stamp {
            true => Fingerprint { length: self.end - self.end % BLOCK as u64, blocks: self.blocks, tail: Vec::new() },
            false => Fingerprint::default(),
        };
        Ok(Some(start.read_to(file, self.end)?).filter(|read| read.length == self.end && read.hash() == self.hash))
    }

    /// Whether a file begins with the first line that was taken, or has the last ones anywhere.
    fn has_lines_in(&self, file: &mut File) -> io::Result<bool> {
        file.rewind()?;
        let (mut reader, mut seen) = (LineReader::new(file), Vec::new());
        while let Some(lines) = reader.read()? {
            for hash in lines.iter().map(|line| xxh3_64(line.text.as_bytes())) {
                let begins_alike = seen.is_empty() && self.first.is_none_or(|first| first == hash);
                seen.drain(..seen.len().saturating_sub(LAST_LINES));
                seen.push(hash);
                if begins_alike || (!self.last.is_empty() && seen.ends_with(&self.last)) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}

fn is_line_end(byte: &u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

/// What was taken of the last line, if that had no line end and is longer now.
fn grown_line(file: &mut File, mark: &Mark) -> io::Result<Option<Vec<u8>>> {
    if mark.end == mark.start || mark.end - mark.start > MAX_LINE_BYTES as u64 {
        return Ok(None);
    }
    let mut taken = vec![0; (mark.end - mark.start) as usize];
    file.seek(SeekFrom::Start(mark.start))?;
    file.read_exact(&mut taken)?;
    let mut rest = BufReader::new(file).bytes().map_while(Result::ok).take_while(|byte| !is_line_end(byte));
    let has_grown = !taken.last().is_some_and(is_line_end) && rest.any(|byte| !byte.is_ascii_whitespace());
    Ok(has_grown.then_some(taken))
}

fn reader_after(mut file: File, mark: &Mark, before: Fingerprint) -> io::Result<LineReader<Watched>> {
    let mut last = [b'\n'];
    if mark.end > 0 {
        file.read_exact_at(&mut last, mark.end - 1)?;
    }
    file.seek(SeekFrom::Start(mark.end))?;
    Ok(LineReader::after(Watched { file, window: Window { before, bytes: Vec::new() } }, mark.end, mark.line, last[0]))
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
