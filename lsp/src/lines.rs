//! Between byte offsets and the protocol's positions, which count lines and UTF-16 units.

use lsp_types::Position;

pub(crate) struct Lines {
    starts: Vec<usize>,
    /// The end of each character that has more bytes than units, and how many more the text has up to there.
    surplus: Vec<(usize, usize)>,
}

impl Lines {
    pub(crate) fn of(text: &str) -> Self {
        let (mut starts, mut surplus, mut total) = (vec![0], Vec::new(), 0);
        for (offset, character) in text.char_indices() {
            let end = offset + character.len_utf8();
            if character == '\n' || character == '\r' && !text[end..].starts_with('\n') {
                starts.push(end);
            } else if !character.is_ascii() {
                total += character.len_utf8() - character.len_utf16();
                surplus.push((end, total));
            }
        }
        Self { starts, surplus }
    }

    pub(crate) fn position(&self, offset: usize) -> Position {
        let line = self.starts.partition_point(|&start| start <= offset) - 1;
        Position { line: line as u32, character: (self.units(offset) - self.units(self.starts[line])) as u32 }
    }

    /// A position past the end of its line, or of the text, means that end.
    pub(crate) fn offset(&self, text: &str, position: Position) -> usize {
        let Some(&start) = self.starts.get(position.line as usize) else { return text.len() };
        let mut units = 0;
        let is_past = |character: char| {
            units += character.len_utf16();
            units > position.character as usize || matches!(character, '\n' | '\r')
        };
        text[start..].find(is_past).map_or(text.len(), |length| start + length)
    }

    /// Where the line that holds an offset begins.
    pub(crate) fn line_start(&self, offset: usize) -> usize {
        self.starts[self.position(offset).line as usize]
    }

    fn units(&self, offset: usize) -> usize {
        let before = &self.surplus[..self.surplus.partition_point(|&(end, _)| end <= offset)];
        offset - before.last().map_or(0, |&(_, surplus)| surplus)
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
