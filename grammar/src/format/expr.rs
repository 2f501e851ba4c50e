//! The style of expressions. A long one breaks after its loosest operators, or inside its brackets.

use super::writer::Writer;
use super::{Pair, parts};
use crate::ast::Operator;
use crate::parser::Rule;

impl<'a> Writer<'a> {
    /// Operands and operators, whose further lines are indented so many levels.
    pub(super) fn expr(&mut self, tokens: &[Pair<'a>], indent: usize) {
        let Some(loosest) = tokens.iter().filter_map(operator_of).min_by_key(|operator| operator.binding()) else {
            return self.operand(tokens);
        };
        let is_joint = |token: &Pair<'_>| operator_of(token).is_some_and(|own| own.binding() == loosest.binding());
        let is_implication = loosest == Operator::Implies;
        let indent = indent.max(usize::from(is_implication));
        self.group(|writer| {
            let mut operands = tokens.split(is_joint);
            writer.expr(operands.next().unwrap_or_default(), indent.max(1));
            for (joint, operand) in tokens.iter().filter(|token| is_joint(token)).zip(operands) {
                writer.sign(" ");
                writer.token_before_comments(joint);
                if loosest.compares() {
                    writer.after_a_space(|writer| writer.expr(operand, indent.max(1)));
                } else {
                    writer.indented(indent, |writer| {
                        writer.break_or(" ");
                        writer.expr(operand, usize::from(!is_implication));
                    });
                }
            }
        });
    }

    fn operand(&mut self, tokens: &[Pair<'a>]) {
        match tokens {
            [] => {}
            [not, rest @ ..] if not.as_rule() == Rule::kw_not => {
                self.token(not);
                self.after_a_space(|writer| writer.operand(rest));
            }
            [first, rest @ ..] => {
                self.node(first);
                self.operand(rest);
            }
        }
    }

    /// The expression after `=` or `:`. If it is too long it begins a line, unless it has brackets to break in.
    pub(super) fn value(&mut self, expr: &Pair<'a>) {
        let tokens: Vec<_> = parts(expr).collect();
        if let [only] = &tokens[..]
            && matches!(only.as_rule(), Rule::list | Rule::function | Rule::matches | Rule::quantifier | Rule::group)
        {
            return self.after_a_space(|writer| writer.node(only));
        }
        self.group(|writer| {
            writer.indented(1, |writer| {
                writer.break_or(" ");
                writer.expr(&tokens, 0);
            });
        });
    }

    /// A range's bound, which cannot go on over a line end.
    pub(super) fn bound(&mut self, tokens: &[Pair<'a>]) {
        for token in tokens {
            let space = if token.as_rule() == Rule::arithmetic { " " } else { "" };
            self.sign(space);
            self.node(token);
            self.sign(space);
        }
    }

    /// An `if` expression. If it is too long, each `else` begins a line.
    pub(super) fn conditional(&mut self, parts: &[Pair<'a>]) {
        self.group(|writer| {
            for (position, branch) in parts.split_inclusive(|part| part.as_rule() == Rule::close_brace).enumerate() {
                let (head, braced) = branch.split_at(branch.len() - 3);
                if position > 0 {
                    writer.break_or(" ");
                }
                for part in head {
                    writer.node(part);
                    writer.space();
                }
                writer.group(|writer| writer.enclosed(braced, " ", Self::joined));
            }
        });
    }

    /// Brackets with a list between them: on one line, or an item a line. Numbers fill their lines.
    pub(super) fn bracketed(&mut self, parts: &[Pair<'a>]) {
        let padding = if parts[0].as_rule() == Rule::open_brace { " " } else { "" };
        let is_number = |item: &Pair<'_>| {
            item.as_rule() == Rule::expr
                && super::parts(item).all(|token| matches!(token.as_rule(), Rule::number | Rule::negate))
        };
        self.group(|writer| {
            writer.enclosed(parts, padding, |writer, items| {
                let Some(last) = items.last() else { return };
                if items.iter().all(is_number) {
                    writer.filled(items, 0);
                } else {
                    for item in &items[..items.len() - 1] {
                        writer.node(item);
                        writer.sign(",");
                        writer.break_or(" ");
                    }
                    writer.node(last);
                }
                // No comma follows `..`, or the last argument of `matches` and its like.
                let is_plain = parts[0].as_rule() != Rule::open_paren && last.as_rule() != Rule::other_fields;
                if is_plain || matches!(last.as_rule(), Rule::argument | Rule::field) {
                    writer.sign_if_broken(",");
                }
            });
        });
    }

    /// Two brackets, and what `inside` makes of the parts between them.
    pub(super) fn enclosed(
        &mut self,
        parts: &[Pair<'a>],
        padding: &'static str,
        inside: impl FnOnce(&mut Self, &[Pair<'a>]),
    ) {
        let [open, inner @ .., close] = parts else { return };
        self.token(open);
        self.indented(1, |writer| {
            if !inner.is_empty() {
                writer.break_or(padding);
                inside(writer, inner);
            }
            writer.comments();
        });
        if !inner.is_empty() {
            self.break_or(padding);
        }
        self.token(close);
    }
}

fn operator_of(token: &Pair<'_>) -> Option<Operator> {
    Operator::spelt(token.as_str()).filter(|_| matches!(token.as_rule(), Rule::operator | Rule::arithmetic))
}
