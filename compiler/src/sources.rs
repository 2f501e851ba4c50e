//! The files of one compilation. Their bytes are numbered end to end, so a span needs no file id.

use afsmc_grammar::ast::Span;
use std::ops::Range;

/// Every text that a diagnostic may point into.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    files: Vec<Source>,
}

#[derive(Clone, Debug)]
pub(crate) struct Source {
    pub(crate) name: String,
    pub(crate) text: String,
    pub(crate) base: u32,
    line_starts: Vec<usize>,
}

/// A place as people name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location<'a> {
    /// The file's name.
    pub file: &'a str,
    /// The line, from 1.
    pub line: usize,
    /// The character within the line, from 1.
    pub column: usize,
}

impl std::fmt::Display for Location<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}:{}", self.file.replace(char::is_control, "?"), self.line, self.column)
    }
}

impl Sources {
    /// Adds a text, without its byte order mark and with `\n` for every line end.
    pub(crate) fn add(&mut self, name: String, text: &str) -> &Source {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        let base = self.files.last().map_or(0, |last| last.base + last.text.len() as u32 + 1);
        let line_starts = std::iter::once(0).chain(text.match_indices('\n').map(|(offset, _)| offset + 1)).collect();
        self.files.push(Source { name, text, base, line_starts });
        &self.files[self.files.len() - 1]
    }

    /// How many bytes all the texts have.
    pub(crate) fn size(&self) -> usize {
        self.files.last().map_or(0, |last| last.base as usize + last.text.len())
    }

    pub(crate) fn index_of(&self, span: Span) -> usize {
        self.files.partition_point(|file| file.base <= span.start).saturating_sub(1)
    }

    pub(crate) fn file(&self, index: usize) -> &Source {
        &self.files[index]
    }

    /// Each file's name and text, and the offset at which its spans begin.
    pub fn texts(&self) -> impl Iterator<Item = (&str, &str, u32)> {
        self.files.iter().map(|file| (file.name.as_str(), file.text.as_str(), file.base))
    }

    /// The text that a span covers.
    pub fn text(&self, span: Span) -> &str {
        let file = self.file(self.index_of(span));
        &file.text[span.range_from(file.base)]
    }

    /// Where a span begins.
    pub fn locate(&self, span: Span) -> Location<'_> {
        let file = self.file(self.index_of(span));
        let offset = span.range_from(file.base).start;
        Location { file: &file.name, line: file.line_of(offset) + 1, column: file.column_of(offset) }
    }
}

impl Source {
    /// The line that holds a byte, from 0.
    pub(crate) fn line_of(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|&start| start <= offset) - 1
    }

    pub(crate) fn column_of(&self, offset: usize) -> usize {
        self.text[self.line_starts[self.line_of(offset)]..offset].chars().count() + 1
    }

    /// A line's bytes, without its end.
    pub(crate) fn line(&self, line: usize) -> Option<Range<usize>> {
        Some(*self.line_starts.get(line)?..self.line_starts.get(line + 1).map_or(self.text.len(), |next| next - 1))
    }

    pub(crate) fn span(&self, range: Range<usize>) -> Span {
        Span { start: self.base + range.start as u32, end: self.base + range.end as u32 }
    }
}
