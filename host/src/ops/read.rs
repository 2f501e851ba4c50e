//! The op `read`: a piece of a file, ending where a reader would pause.

use crate::error::HostError;
use afsmc_runtime::clipped;
use rustix::fs::{Mode, OFlags};
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

/// The longest piece. A larger `bytes` means this.
const MAX_PIECE_BYTES: usize = 16 << 20;
/// Enough to finish any character or line end, and to see what follows it.
const LOOKAHEAD: usize = 12;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// The folder below which `read` may open files.
#[derive(Clone, Debug)]
pub struct Root(PathBuf);

/// The fields of the reply `chunk`.
#[derive(Debug, PartialEq)]
pub(crate) struct Chunk {
    pub(crate) text: String,
    pub(crate) next: i64,
    pub(crate) last: bool,
}

impl Root {
    /// The folder at this path, which must exist.
    pub fn new(path: impl AsRef<Path>) -> Result<Self, HostError> {
        let folder = path.as_ref().canonicalize().and_then(|folder| folder.read_dir().map(|_| folder));
        folder.map(Self).map_err(|source| HostError::Read { path: path.as_ref().into(), source })
    }

    /// Reads about `bytes` from an offset. `is_private` names files that stay closed although they are below the root.
    pub(crate) fn read(
        &self,
        path: &str,
        (from, bytes): (i64, i64),
        is_private: impl Fn(&Path) -> bool,
    ) -> Result<Chunk, String> {
        // One message for both, so that a machine cannot find out what exists elsewhere.
        let real = self.0.join(path).canonicalize().ok().filter(|real| real.starts_with(&self.0));
        let chunk = match real {
            None => Err(io::Error::other("there is no such file below the root")),
            Some(real) if is_private(&real) => Err(io::Error::other("it is the run's store")),
            Some(real) => open_regular(&real).and_then(|file| piece(&file, from, bytes)),
        };
        chunk.map_err(|cause| format!("cannot read `{}`: {cause}", clipped(path, 200)))
    }
}

fn open_regular(path: &Path) -> io::Result<File> {
    let irregular = || io::Error::other("it is not a regular file");
    // Opening a device can itself do something, and the file may be swapped after this look.
    path.metadata()?.is_file().then_some(()).ok_or_else(irregular)?;
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    if file.metadata()?.is_file() { Ok(file) } else { Err(irregular()) }
}

fn piece(file: &File, from: i64, bytes: i64) -> io::Result<Chunk> {
    let from = u64::try_from(from).map_err(|_| io::Error::other(format!("`from` is {from}, which is negative")))?;
    let length = file.metadata()?.len();
    let from = from.min(length);
    let wanted = bytes.clamp(1, MAX_PIECE_BYTES as i64) as usize;
    let mut window = vec![0; (length - from).min((wanted + LOOKAHEAD) as u64) as usize];
    file.read_exact_at(&mut window, from)?;
    let skipped = match from {
        0 if window.starts_with(BYTE_ORDER_MARK) => BYTE_ORDER_MARK.len(),
        0 => 0,
        // An offset inside a character means the next one.
        _ => window.iter().take(3).take_while(|&&byte| byte & 0xC0 == 0x80).count(),
    };
    let (start, window) = (from + skipped as u64, &window[skipped..]);
    let text = window.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    let text = text.split('\0').next().unwrap_or_default();
    if text.len() < wanted.min(window.len()) {
        let at = start + text.len() as u64;
        return Err(io::Error::other(format!("at byte {at} it is not UTF-8 text; save it as UTF-8")));
    }
    let end = if start + (wanted as u64) < length { resting_point(text, wanted) } else { text.len() };
    let next = start + end as u64;
    Ok(Chunk { text: text[..end].replace("\r\n", "\n"), next: next as i64, last: next == length })
}

/// Where to end within `wanted` bytes: at a paragraph, a sentence, a line, a word, or at least after one character.
fn resting_point(text: &str, wanted: usize) -> usize {
    let mut most = text.floor_char_boundary(wanted);
    if text[..most].ends_with('\r') && text[most..].starts_with('\n') {
        most -= 1;
    }
    let is_blank_line = |before: &str| before.trim_end_matches([' ', '\t', '\r']).ends_with('\n');
    let ends_sentence =
        |before: &str| before.trim_end_matches(['"', '\'', ')', '”', '’', '\r']).ends_with(['.', '!', '?']);
    let rank = |at: usize, character: char| match character {
        '\n' if is_blank_line(&text[..at]) => 4,
        '\n' | ' ' if ends_sentence(&text[..at]) => 3,
        '。' | '！' | '？' => 3,
        '\n' => 2,
        ' ' | '\t' => 1,
        _ => 0,
    };
    let ends = text[..most].char_indices().map(|(at, character)| (rank(at, character), at + character.len_utf8()));
    // A better place is worth a shorter piece, but not a sliver.
    let best = ends.filter(|&(_, end)| end >= most / 8).max();
    best.map_or_else(|| if text.starts_with("\r\n") { 2 } else { text.ceil_char_boundary(1) }, |(_, end)| end)
}
