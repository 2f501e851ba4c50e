//! What a machine says to its user, written as it comes.

use crate::terminal::{FAINT, Palette, STRONG, printable};
use afsmc_host::Speech;
use anstyle::Style;
use std::io::{self, Write};

pub(super) struct Voice {
    palette: Palette,
    /// What begins each line of a thought, and of anything else.
    gutters: [String; 2],
    /// Whether the last line written is a thought's, if it has no end yet.
    open_line: Option<bool>,
    /// Line ends are held back until more follows, so that a passage ends in no blank line.
    held_line_ends: usize,
    /// The last response, which a machine may well `emit` after it has been streamed.
    response: String,
    is_turn_open: bool,
    has_generated: bool,
}

impl Voice {
    pub(super) fn new(palette: Palette, thought_gutter: String, gutter: String) -> Self {
        let gutters = [thought_gutter, gutter];
        Self {
            palette,
            gutters,
            open_line: None,
            held_line_ends: 0,
            response: String::new(),
            is_turn_open: false,
            has_generated: false,
        }
    }

    pub(super) fn say(&mut self, speech: Speech<'_>, out: &mut impl Write) -> io::Result<()> {
        let is_generated = matches!(speech, Speech::Thought(_) | Speech::Response(_));
        self.has_generated |= is_generated;
        if is_generated && !std::mem::replace(&mut self.is_turn_open, true) {
            self.response.clear();
        }
        match speech {
            Speech::Thought(text) => self.write(text, true, FAINT, out),
            Speech::Response(text) => {
                self.response += text;
                self.write(text, false, Style::new(), out)
            }
            Speech::End => {
                self.is_turn_open = false;
                self.end_line(out)
            }
            Speech::Emitted(text) | Speech::Question(text) if text.trim() == self.response.trim() => {
                self.response.clear();
                Ok(())
            }
            Speech::Emitted(text) | Speech::Question(text) => {
                self.end_line(out)?;
                self.write(text, false, if speech == Speech::Question(text) { STRONG } else { Style::new() }, out)?;
                self.end_line(out)
            }
        }
    }

    /// Whether a model's text has been streamed here, and so need not be shown again.
    pub(super) fn has_generated(&self) -> bool {
        self.has_generated
    }

    /// Whether a line would be cut by anything else that is written now.
    pub(super) fn is_speaking(&self) -> bool {
        self.is_turn_open
    }

    /// Makes way for something else.
    pub(super) fn end_line(&mut self, out: &mut impl Write) -> io::Result<()> {
        self.held_line_ends = 0;
        self.open_line.take().map_or(Ok(()), |_| writeln!(out))
    }

    fn write(&mut self, text: &str, is_thought: bool, style: Style, out: &mut impl Write) -> io::Result<()> {
        if self.open_line.is_some_and(|was_thought| was_thought != is_thought) {
            self.end_line(out)?;
        }
        let gutter = &self.gutters[usize::from(!is_thought)];
        for (position, line) in text.split('\n').enumerate() {
            self.held_line_ends += usize::from(position > 0 && self.open_line.is_some());
            let line = if self.open_line.is_none() && self.is_turn_open { line.trim_start() } else { line };
            let line = printable(line.trim_end_matches('\r').replace('\t', "    "));
            if line.is_empty() {
                continue;
            }
            let line_start = self.palette.paint(FAINT, gutter);
            if self.open_line.replace(is_thought).is_none() {
                write!(out, "{line_start}")?;
            }
            (0..std::mem::take(&mut self.held_line_ends)).try_for_each(|_| write!(out, "\n{line_start}"))?;
            write!(out, "{}", self.palette.paint(style, line))?;
        }
        Ok(())
    }
}
