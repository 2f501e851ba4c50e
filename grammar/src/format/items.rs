//! The style of declarations, handlers and blocks.

use super::writer::Writer;
use super::{Pair, parts};
use crate::parser::Rule;
use crate::tokens::is_leaf;

/// The most statements that may share a line.
const MOST_IN_A_LINE: usize = 2;

impl<'a> Writer<'a> {
    pub(super) fn file(&mut self, file: &Pair<'a>) {
        let items: Vec<_> = parts(file).collect();
        let mut start = 0;
        // An `allow` goes with what follows it.
        for run in items.split_inclusive(|item| item.as_rule() != Rule::allow) {
            if start > 0 && (stands_apart(&items[start - 1]) || run.iter().any(stands_apart)) {
                self.need_blank_line();
            }
            for item in run {
                self.break_between_lines("");
                self.node(item);
            }
            start += run.len();
        }
    }

    pub(super) fn node(&mut self, pair: &Pair<'a>) {
        if pair.as_rule() == Rule::text || is_leaf(pair) {
            return self.token(pair);
        }
        let parts: Vec<_> = parts(pair).collect();
        match pair.as_rule() {
            Rule::expr => self.expr(&parts, 1),
            Rule::conditional => self.conditional(&parts),
            Rule::branch => self.branch(&parts),
            Rule::on | Rule::after | Rule::always | Rule::arm => self.handler(&parts),
            Rule::block | Rule::test_block => self.group(|writer| writer.block(&parts, is_short(pair))),
            Rule::body => self.group(|writer| writer.block(&parts, false)),
            Rule::probe | Rule::decide | Rule::op_call | Rule::enumeration | Rule::record => {
                self.headed(pair.as_rule(), &parts)
            }
            Rule::leadsto => self.group(|writer| {
                let (head, clauses) = parts.split_at(3);
                writer.words(head);
                writer.indented(1, |writer| {
                    for clause in clauses {
                        writer.break_or(" ");
                        writer.node(clause);
                    }
                });
            }),
            Rule::consequence => {
                self.token(&parts[0]);
                self.after_a_space(|writer| writer.node(&parts[1]));
            }
            Rule::test => {
                self.words(&parts[..2]);
                self.space();
                self.group(|writer| writer.block(&super::parts(&parts[2]).collect::<Vec<_>>(), false));
            }
            Rule::choice => {
                let (line, examples) = parts.split_at(3);
                self.words(line);
                examples.iter().for_each(|part| self.after_a_space(|writer| writer.node(part)));
            }
            Rule::list | Rule::arguments => self.bracketed(&parts),
            Rule::signature | Rule::call | Rule::function | Rule::matches => {
                self.token(&parts[0]);
                let (fields, result) = parts[1..].split_at(position(&parts[1..], Rule::result));
                match fields {
                    [] => {}
                    [arguments] => self.node(arguments),
                    bracketed => self.bracketed(bracketed),
                }
                result.iter().for_each(|result| self.after_a_space(|writer| writer.node(result)));
            }
            Rule::group | Rule::subscript => self.group(|writer| writer.enclosed(&parts, "", Self::joined)),
            Rule::bound => self.bound(&parts),
            Rule::ty | Rule::path | Rule::target | Rule::text_arm | Rule::ok_arm => self.joined(&parts),
            Rule::place | Rule::member | Rule::domain => self.joined(&parts),
            Rule::copies => self.group(|writer| writer.enclosed(&parts, "", Self::words)),
            Rule::quantifier => {
                self.token(&parts[0]);
                self.group(|writer| {
                    writer.enclosed(&parts[1..], "", |writer, inner| {
                        writer.words(&inner[..2]);
                        writer.after_a_space(|writer| writer.joined(&inner[2..4]));
                        writer.value(&inner[4]);
                    })
                });
            }
            Rule::value_arm => {
                let (binding, threshold) = parts.split_at(4);
                self.joined(binding);
                threshold.iter().for_each(|part| self.after_a_space(|writer| writer.node(part)));
            }
            Rule::answer => {
                self.token(&parts[0]);
                parts[1..].iter().for_each(|part| self.after_a_space(|writer| writer.node(part)));
            }
            Rule::list_ty => {
                self.token(&parts[0]);
                self.sign("<");
                self.joined(&parts[1..]);
            }
            _ => self.words(&parts),
        }
    }

    pub(super) fn joined(&mut self, parts: &[Pair<'a>]) {
        parts.iter().for_each(|part| self.node(part));
    }

    /// Parts with a space between them. Several of one kind are a list.
    fn words(&mut self, parts: &[Pair<'a>]) {
        let mut before = None;
        for run in parts.chunk_by(|one, next| one.as_rule() == next.as_rule()) {
            let rule = run[0].as_rule();
            match (before.replace(rule), rule) {
                (Some(Rule::equals | Rule::colon), Rule::expr) => self.value(&run[0]),
                (None, _) | (_, Rule::colon | Rule::copies) => self.filled(run, 1),
                (Some(Rule::colon), _) => self.after_a_space(|writer| writer.joined(run)),
                _ => {
                    self.space();
                    self.filled(run, 1);
                }
            }
        }
    }

    /// Items with commas between them, as many on a line as fit.
    pub(super) fn filled(&mut self, items: &[Pair<'a>], indent: usize) {
        self.node(&items[0]);
        for item in &items[1..] {
            self.sign(",");
            self.indented(indent, |writer| {
                writer.group(|writer| {
                    writer.break_or(" ");
                    writer.node(item);
                });
            });
        }
    }

    fn handler(&mut self, parts: &[Pair<'a>]) {
        let (head, block) = parts.split_at(position(parts, Rule::block));
        self.head(head, if block.is_empty() { 1 } else { 2 });
        for block in block {
            self.space();
            self.node(block);
        }
    }

    /// What stands before a block. If it is too long, its guard and its arrow each begin a line.
    fn head(&mut self, parts: &[Pair<'a>], indent: usize) {
        let (trigger, clauses) = parts.split_at(
            [Rule::guard, Rule::targets, Rule::call_option]
                .map(|rule| position(parts, rule))
                .into_iter()
                .min()
                .unwrap_or(0),
        );
        self.group(|writer| {
            writer.words(trigger);
            writer.indented(indent, |writer| {
                for clause in clauses {
                    writer.break_or(" ");
                    writer.node(clause);
                }
            });
        });
    }

    /// A declaration whose braces are its own children.
    fn headed(&mut self, rule: Rule, parts: &[Pair<'a>]) {
        let (head, braced) = parts.split_at(position(parts, Rule::open_brace));
        self.head(head, 2);
        self.space();
        if matches!(rule, Rule::enumeration | Rule::record) {
            self.bracketed(braced)
        } else {
            self.group(|writer| writer.block(braced, false))
        }
    }

    /// An `if` statement. Its blocks are all on its one line, or none is.
    fn branch(&mut self, parts: &[Pair<'a>]) {
        let is_chain = parts.iter().filter(|part| part.as_rule() == Rule::kw_if).count() > 1;
        self.group(|writer| {
            writer.token(&parts[0]);
            for part in &parts[1..] {
                writer.space();
                let inner: Vec<_> = super::parts(part).collect();
                match part.as_rule() {
                    Rule::block => writer.block(&inner, is_short(part) && !is_chain),
                    Rule::expr => writer.expr(&inner, 2),
                    _ => writer.token(part),
                }
            }
        });
    }

    /// Braces and the lines between them, as a part of the caller's group.
    fn block(&mut self, parts: &[Pair<'a>], may_share_a_line: bool) {
        let [open, lines @ .., close] = parts else { return };
        self.token(open);
        self.drop_blank_line();
        if !may_share_a_line && !lines.is_empty() {
            self.break_groups();
        }
        self.indented(1, |writer| {
            for (position, line) in lines.iter().enumerate() {
                writer.break_between_lines(if position == 0 { " " } else { "; " });
                writer.node(line);
            }
            writer.end_line();
        });
        self.break_or(" ");
        self.token(close);
    }
}

/// Where the first part of this kind is, or else the end.
fn position(parts: &[Pair<'_>], rule: Rule) -> usize {
    parts.iter().position(|part| part.as_rule() == rule).unwrap_or(parts.len())
}

/// Whether a block has few statements, and none with a block of its own.
fn is_short(block: &Pair<'_>) -> bool {
    let lines = || parts(block).filter(|part| !matches!(part.as_rule(), Rule::open_brace | Rule::close_brace));
    lines().nth(MOST_IN_A_LINE).is_none() && lines().all(|line| !matches!(line.as_rule(), Rule::branch | Rule::repeat))
}

/// Whether an item at the top level has a blank line on either side.
fn stands_apart(item: &Pair<'_>) -> bool {
    let has_lines = |body: Pair<'_>| body.as_rule() == Rule::body && parts(&body).nth(2).is_some();
    matches!(item.as_rule(), Rule::machine | Rule::probe | Rule::test) || parts(item).any(has_lines)
}
