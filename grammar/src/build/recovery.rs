//! Walks the lines of a block, and deals with those that are not what the block holds.

use super::{Builder, Node};
use crate::ast::{Allow, Name, Span};
use crate::explain::{self, Context};
use crate::parser::Rule;
use std::ops::Range;

/// A file with more mistakes than this is in some other language, and explaining each takes long.
pub(super) const MOST_EXPLAINED: usize = 10_000;

impl<'a> Builder<'a> {
    /// Calls `build` on each well-formed line of a block, and says whether every line was one.
    pub(super) fn each_line(
        &mut self,
        block: Node<'a>,
        context: Context,
        mut build: impl FnMut(&mut Self, Node<'a>),
    ) -> bool {
        let skipped_before = self.skipped.len();
        let mut allowed: Vec<Name> = Vec::new();
        let mut opening = None;
        let mut lines = block.children().peekable();
        while let Some(line) = lines.next() {
            match line.rule() {
                Rule::junk => {
                    let mut junk = line.range();
                    let mut brackets = open_brackets(line.text());
                    while let Some(more) = lines.next_if(|next| self.continues(&junk, brackets, *next)) {
                        junk.end = more.range().end;
                        brackets += open_brackets(more.text());
                    }
                    self.skip(junk, context);
                    allowed.clear();
                }
                Rule::stray_brace => self.error(
                    self.span(line),
                    "this `}` closes nothing",
                    "remove it, or add the `{` that it belongs to",
                ),
                Rule::allow => allowed.extend(line.child(Rule::code).map(|code| self.name(code))),
                Rule::open_brace => opening = Some(line),
                Rule::close_brace | Rule::unclosed => self.note_closing(opening.take(), line),
                Rule::kw_probe | Rule::signature | Rule::kw_decide | Rule::call | Rule::guard | Rule::EOI => {}
                Rule::kw_call | Rule::call_option => {}
                rule => {
                    if !allowed.is_empty() {
                        let covers =
                            if rule == Rule::machine { self.span_of(0..self.text.len()) } else { self.span(line) };
                        self.allows.extend(allowed.drain(..).map(|code| Allow { code, covers }));
                    }
                    build(self, line);
                }
            }
        }
        for code in allowed {
            self.error(
                code.span,
                "nothing follows this `allow`",
                "put it on the line above the declaration or handler that it is for",
            );
        }
        self.skipped.len() == skipped_before
    }

    /// Whether a further bad line is only the rest of the same mistake.
    fn continues(&self, junk: &Range<usize>, brackets: isize, next: Node<'a>) -> bool {
        const JOINTS: [&str; 5] = ["and", "or", "implies", "else", "like"];
        let (before, after) = (self.text[junk.clone()].trim_end(), next.text());
        let last_word = before.rsplit(char::is_whitespace).next().unwrap_or_default();
        let first_word = after.split(char::is_whitespace).next().unwrap_or_default();
        let is_joined = before.ends_with([',', '=', '+', '*'])
            || after.starts_with(['{', '+', '-', '*'])
            || JOINTS.contains(&last_word)
            || JOINTS.contains(&first_word) && !after.contains("->");
        next.rule() == Rule::junk && (is_joined || brackets > 0) && !explain::starts_a_line(first_word)
    }

    fn skip(&mut self, junk: Range<usize>, context: Context) {
        let span = self.span_of(junk.clone());
        if self.errors.len() < MOST_EXPLAINED {
            self.errors.push(explain::explain(self.text[junk].trim_end(), span.start, context));
        }
        self.skipped.push(span);
    }

    /// When a `}` is missing, each block takes the next one's, so indentation shows where it began.
    fn note_closing(&mut self, opening: Option<Node<'a>>, closing: Node<'a>) {
        let Some(opening) = opening else { return };
        let is_unclosed = closing.rule() == Rule::unclosed;
        self.has_unclosed_brace |= is_unclosed;
        let (open_at, close_at) = (opening.range().start, closing.range().start);
        let is_outdented = || {
            let indent = self.text[open_at..close_at].trim_end_matches([' ', '\t']);
            indent.ends_with('\n') && close_at - open_at - indent.len() < indentation(self.text, open_at)
        };
        if self.suspect_brace.is_none() && (is_unclosed || is_outdented()) {
            self.suspect_brace = Some(self.span(opening));
        }
    }

    pub(super) fn report_unclosed_brace(&mut self) {
        let Some(brace) = self.suspect_brace.filter(|_| self.has_unclosed_brace) else { return };
        // A bad line may have taken the `}` with it, and is then the one mistake.
        let swallows_the_rest = |span: &&Span| span.range_from(self.base).end == self.text.len();
        let swallowed_from = self.skipped.iter().find(swallows_the_rest).map(|span| span.start);
        self.errors.retain(|error| {
            error.span.start <= brace.start || swallowed_from.is_some_and(|from| error.span.start >= from)
        });
        if swallowed_from.is_none() {
            self.error(brace, "this `{` is never closed", "add the `}` that ends its block");
        }
    }
}

fn open_brackets(text: &str) -> isize {
    text.matches(['(', '[']).count() as isize - text.matches([')', ']']).count() as isize
}

fn indentation(text: &str, offset: usize) -> usize {
    let line = text[..offset].rsplit('\n').next().unwrap_or_default();
    line.len() - line.trim_start_matches([' ', '\t']).len()
}
