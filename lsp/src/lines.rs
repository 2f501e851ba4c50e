//! Between byte offsets and the protocol's positions, which count lines and UTF-16 units.

use line_index::{LineIndex, TextSize, WideEncoding, WideLineCol};
use lsp_types::Position;

pub(crate) struct Lines(LineIndex);

impl Lines {
    pub(crate) fn of(text: &str) -> Self {
        // To the protocol a lone `\r` ends a line too.
        Self(LineIndex::new(&text.replace("\r\n", " \n").replace('\r', "\n")))
    }

    pub(crate) fn position(&self, offset: usize) -> Position {
        let wide =
            self.0.try_line_col(TextSize::new(offset as u32)).and_then(|at| self.0.to_wide(WideEncoding::Utf16, at));
        wide.map(|WideLineCol { line, col }| Position { line, character: col }).unwrap_or_default()
    }

    /// A position past the end of its line, or of the text, means that end.
    pub(crate) fn offset(&self, text: &str, Position { line, character }: Position) -> usize {
        let Some(range) = self.0.line(line) else { return text.len() };
        let own = text[range].trim_end_matches(['\r', '\n']);
        let at = self.0.to_utf8(WideEncoding::Utf16, WideLineCol { line, col: character.min(own.len() as u32) });
        usize::from(range.start()) + own.floor_char_boundary(at.map_or(own.len(), |at| at.col as usize))
    }

    /// Where the line that holds an offset begins.
    pub(crate) fn line_start(&self, offset: usize) -> usize {
        self.0.line(self.position(offset).line).map_or(0, |line| line.start().into())
    }
}

#[cfg(test)]
mod tests {
    use super::{Lines, Position};

    #[test]
    fn positions_count_utf16_units_under_every_line_end() {
        let text = "é😀a\r\n€b\rc\n";
        let lines = Lines::of(text);
        for (offset, line, character) in
            [(0, 0, 0), (2, 0, 1), (6, 0, 3), (7, 0, 4), (12, 1, 1), (14, 2, 0), (16, 3, 0)]
        {
            assert_eq!(lines.position(offset), Position { line, character });
            assert_eq!(lines.offset(text, Position { line, character }), offset);
        }
        let clamped =
            [(0, 2), (0, 99), (9, 0)].map(|(line, character)| lines.offset(text, Position { line, character }));
        assert_eq!(clamped, [2, 7, 16]);
    }
}
