//! Writes tokens to a page, and with them the comments that stood between them.
//!
//! A comment ends its line, so the grammar allows a line end wherever there was one. It is written with whatever
//! comes next, which puts it outside the groups that its token ended.

use super::Pair;
use super::page::{Mark, Page};

pub(super) struct Writer<'a> {
    page: Page<'a>,
    source: &'a str,
    /// What stood after the last token, and is not written yet.
    held: Vec<Aside<'a>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Aside<'a> {
    /// A comment on the line of the token before it.
    Trailing(&'a str),
    OwnLine(&'a str),
    BlankLine,
}

impl<'a> Writer<'a> {
    pub(super) fn new(source: &'a str) -> Self {
        let mut writer = Self { page: Page::default(), source, held: Vec::new() };
        writer.hold_asides(0);
        writer
    }

    pub(super) fn finish(mut self) -> String {
        self.end_line();
        self.page.print()
    }

    pub(super) fn token(&mut self, token: &Pair<'a>) {
        self.comments();
        self.token_before_comments(token);
    }

    /// Writes a token that belongs at the end of a line, ahead of the comments that stood before it.
    pub(super) fn token_before_comments(&mut self, token: &Pair<'a>) {
        self.page.push(Mark::Text(token.as_str()));
        self.hold_asides(token.as_span().end());
    }

    /// Writes a sign that is no token of the source.
    pub(super) fn sign(&mut self, sign: &'static str) {
        self.page.push(Mark::Text(sign));
    }

    pub(super) fn sign_if_broken(&mut self, sign: &'static str) {
        self.page.push(Mark::IfBroken(sign));
    }

    /// A space, which only a comment turns into a line end.
    pub(super) fn space(&mut self) {
        if !self.has_comments() {
            self.sign(" ");
        }
        self.comments();
    }

    /// Writes something after a space, or indented if a comment puts it on a line of its own.
    pub(super) fn after_a_space(&mut self, write: impl FnOnce(&mut Self)) {
        self.indented(usize::from(self.has_comments()), |writer| {
            writer.space();
            write(writer);
        });
    }

    /// A line end if the group is broken, and otherwise `flat`.
    pub(super) fn break_or(&mut self, flat: &'static str) {
        self.comments();
        self.page.push(Mark::Break(flat));
    }

    /// The same between the lines of a block, where blank lines are kept.
    pub(super) fn break_between_lines(&mut self, flat: &'static str) {
        self.asides();
        self.page.push(Mark::Break(flat));
    }

    /// Writes the comments that are left at the end of a block.
    pub(super) fn end_line(&mut self) {
        self.held.pop_if(|aside| *aside == Aside::BlankLine);
        self.asides();
    }

    /// Drops the blank line at the start of a block.
    pub(super) fn drop_blank_line(&mut self) {
        let next = self.start_of_next_line();
        if self.held.get(next) == Some(&Aside::BlankLine) {
            self.held.remove(next);
        }
    }

    /// Sees to it that a blank line comes before the next token. Its comments stay with it.
    pub(super) fn need_blank_line(&mut self) {
        if !self.held.contains(&Aside::BlankLine) {
            self.held.insert(self.start_of_next_line(), Aside::BlankLine);
        }
    }

    pub(super) fn group(&mut self, write: impl FnOnce(&mut Self)) {
        self.page.push(Mark::Begin);
        write(self);
        self.page.push(Mark::End);
    }

    pub(super) fn break_groups(&mut self) {
        self.page.break_groups();
    }

    pub(super) fn indented(&mut self, levels: usize, write: impl FnOnce(&mut Self)) {
        (0..levels).for_each(|_| self.page.push(Mark::Indent));
        write(self);
        (0..levels).for_each(|_| self.page.push(Mark::Outdent));
    }

    fn has_comments(&self) -> bool {
        self.held.iter().any(|aside| *aside != Aside::BlankLine)
    }

    /// Writes the comments that are held, without blank lines.
    pub(super) fn comments(&mut self) {
        self.held.retain(|aside| *aside != Aside::BlankLine);
        self.asides();
    }

    fn asides(&mut self) {
        for aside in self.held.drain(..) {
            let marks: &[Mark<'a>] = match aside {
                Aside::Trailing(comment) => &[Mark::Comment(comment), Mark::Lines(1)],
                Aside::OwnLine(comment) => &[Mark::Lines(1), Mark::Comment(comment), Mark::Lines(1)],
                Aside::BlankLine => &[Mark::Lines(2)],
            };
            marks.iter().for_each(|&mark| self.page.push(mark));
        }
    }

    fn start_of_next_line(&self) -> usize {
        usize::from(matches!(self.held.first(), Some(Aside::Trailing(_))))
    }

    /// Reads from an offset up to the next token. The style has its own commas and semicolons.
    fn hold_asides(&mut self, offset: usize) {
        let (mut rest, mut is_first_line) = (&self.source[offset..], offset > 0);
        loop {
            let line = rest.trim_start_matches([' ', '\t', '\u{a0}', '\u{feff}']);
            rest = line.trim_start_matches([' ', '\t', '\u{a0}', '\u{feff}', ';', ',']);
            if rest.starts_with("//") {
                let (comment, after) = rest.split_at(rest.find('\n').unwrap_or(rest.len()));
                let kind = if is_first_line && self.held.is_empty() { Aside::Trailing } else { Aside::OwnLine };
                self.held.push(kind(comment.trim_end()));
                rest = after;
            } else if line.starts_with('\n') && !is_first_line && self.held.last() != Some(&Aside::BlankLine) {
                self.held.push(Aside::BlankLine);
            }
            let Some(next_line) = rest.strip_prefix('\n') else { return };
            (rest, is_first_line) = (next_line, false);
        }
    }
}
