//! Splits a stream into numbered lines, without ever waiting for more than it needs.

use serde::{Deserialize, Serialize};
use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;

/// The longest input line.
pub const MAX_LINE_BYTES: usize = 16 << 20;

/// A line that is not blank.
#[derive(Debug, Serialize, Deserialize)]
pub struct InputLine {
    /// Counted from 1, blank lines included.
    pub number: u64,
    /// Without its line end; only its start, if it has a flaw.
    pub text: String,
    /// Why it is not text.
    pub flaw: Option<String>,
    /// Where it lies in the stream, with the first byte of its line end.
    #[serde(skip)]
    pub(crate) bytes: Range<u64>,
}

/// Reads lines with any line ends, and passes over blank ones and byte order marks.
#[derive(Debug)]
pub struct LineReader<R> {
    input: BufReader<R>,
    unfinished: Vec<u8>,
    number: u64,
    /// How many bytes have been consumed.
    offset: u64,
    /// The last line ended with `\r`, so a `\n` now belongs to it.
    is_after_return: bool,
    /// The current line has been reported as too long, and the rest of it is being passed over.
    is_skipping: bool,
    /// A file may grow after its end was seen, and the rest of a line must not pass for a line.
    has_ended: bool,
}

impl<R: Read> LineReader<R> {
    /// A reader at the first line of `input`.
    pub fn new(input: R) -> Self {
        Self::after(input, 0, 0, b'\n')
    }

    /// A reader whose `input` begins at this offset, after the line of this number, of which it gets the last byte read.
    pub(crate) fn after(input: R, offset: u64, number: u64, last_byte: u8) -> Self {
        Self {
            input: BufReader::with_capacity(1 << 16, input),
            unfinished: Vec::new(),
            number,
            offset,
            is_after_return: last_byte == b'\r',
            is_skipping: !matches!(last_byte, b'\n' | b'\r'),
            has_ended: false,
        }
    }

    pub(crate) fn input_mut(&mut self) -> &mut R {
        self.input.get_mut()
    }

    /// Reads once, and gives the lines that this completes: perhaps none. At the end it gives nothing.
    pub fn read(&mut self) -> io::Result<Option<Vec<InputLine>>> {
        let mut lines = Vec::new();
        if self.has_ended {
            return Ok(None);
        }
        match self.input.fill_buf() {
            Ok([]) if self.unfinished.is_empty() => return Ok(None),
            Ok([]) => {
                self.has_ended = true;
                lines.extend(self.finish_line(false));
            }
            Err(error) if error.kind() != io::ErrorKind::Interrupted => return Err(error),
            _ => {}
        }
        while let Some(&first) = self.input.buffer().first() {
            if std::mem::take(&mut self.is_after_return) && first == b'\n' {
                self.consume(1);
                continue;
            }
            let buffer = self.input.buffer();
            let end = memchr::memchr2(b'\n', b'\r', buffer);
            self.is_after_return = end.is_some_and(|end| buffer[end] == b'\r');
            if !self.is_skipping {
                self.unfinished.extend_from_slice(&buffer[..end.unwrap_or(buffer.len())]);
            }
            self.consume(end.map_or(buffer.len(), |end| end + 1));
            let is_too_long = self.unfinished.len() > MAX_LINE_BYTES;
            if (end.is_some() || is_too_long) && !self.is_skipping {
                lines.extend(self.finish_line(end.is_some()));
            }
            self.is_skipping = (self.is_skipping || is_too_long) && end.is_none();
        }
        Ok(Some(lines))
    }

    fn consume(&mut self, count: usize) {
        self.input.consume(count);
        self.offset += count as u64;
    }

    fn finish_line(&mut self, has_end: bool) -> Option<InputLine> {
        self.number += 1;
        let place = self.offset - self.unfinished.len() as u64 - u64::from(has_end)..self.offset;
        let bytes = std::mem::take(&mut self.unfinished);
        let flawed = |bytes: &[u8], flaw: String| {
            (String::from_utf8_lossy(&bytes[..bytes.len().min(200)]).into_owned(), Some(flaw))
        };
        let (mut text, flaw) = match String::from_utf8(bytes) {
            Ok(text) if text.len() <= MAX_LINE_BYTES && !text.contains('\0') => (text, None),
            other => match other.map_or_else(|error| error.into_bytes(), String::into_bytes) {
                bytes if bytes.len() > MAX_LINE_BYTES => {
                    flawed(&bytes, format!("the line is longer than the limit of {} MiB", MAX_LINE_BYTES >> 20))
                }
                bytes => flawed(&bytes, "the line is not UTF-8 text; save the input as UTF-8".into()),
            },
        };
        // Files joined end to end may each bring a byte order mark.
        if text.starts_with('\u{feff}') {
            text.remove(0);
        }
        (flaw.is_some() || !text.trim().is_empty()).then_some(InputLine {
            number: self.number,
            text,
            flaw,
            bytes: place,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_all(input: impl Read) -> Vec<(u64, String, bool)> {
        let mut reader = LineReader::new(input);
        let lines = std::iter::from_fn(|| reader.read().unwrap()).flatten();
        lines.map(|line| (line.number, line.text.chars().take(3).collect(), line.flaw.is_some())).collect()
    }

    #[test]
    fn every_line_end_counts_once_even_across_reads() {
        let lines = read_all("\u{feff}a\r".as_bytes().chain("\n\r\n b\rc\n  \nd".as_bytes()));
        let expected = [(1, "a"), (3, " b"), (4, "c"), (6, "d")].map(|(number, text)| (number, text.to_owned(), false));
        assert_eq!(lines, expected);
    }

    #[test]
    fn a_last_line_that_grows_is_not_read_as_two() {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        io::Write::write_all(&mut file, b"pay 10").unwrap();
        let mut reader = LineReader::new(file.reopen().unwrap());
        let lines = [reader.read().unwrap().unwrap(), reader.read().unwrap().unwrap()];
        io::Write::write_all(&mut file, b"00\n").unwrap();
        assert!(lines[1][0].text == "pay 10" && reader.read().unwrap().is_none());
    }

    #[test]
    fn a_bad_line_is_one_flaw_and_the_next_is_read() {
        let long = io::repeat(b'x').take(3 * MAX_LINE_BYTES as u64);
        let lines = read_all(long.chain(&b"\n\xff\nok\n"[..]));
        assert_eq!(lines, [(1, "xxx".into(), true), (2, "\u{fffd}".into(), true), (3, "ok".into(), false)]);
    }
}
