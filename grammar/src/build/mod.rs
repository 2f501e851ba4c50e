//! Builds the syntax tree from pest's parse tree.

mod declarations;
mod expr;
mod recovery;
mod states;
mod tests_block;
mod tree;

use crate::ast::{Allow, Name, Span};
use crate::escape::unescape;
use crate::explain::{self, Context};
use crate::parser::{Afsm, Rule};
use crate::{MAX_NESTING, Parsed, SyntaxError};
use pest::Parser;
use std::ops::Range;
use tree::{Node, Tree};

pub(crate) struct Builder<'a> {
    text: &'a str,
    base: u32,
    errors: Vec<SyntaxError>,
    skipped: Vec<Span>,
    allows: Vec<Allow>,
    /// The `{` most likely to be the one that lacks its `}`, and whether one does.
    suspect_brace: Option<Span>,
    has_unclosed_brace: bool,
    nesting: usize,
    operators: usize,
}

impl<'a> Builder<'a> {
    pub(crate) fn parse<Built: Default>(
        rule: Rule,
        text: &str,
        base: u32,
        build: impl for<'t> FnOnce(&mut Builder<'t>, Node<'t>) -> Built,
    ) -> Parsed<Built> {
        let parsed = Afsm::parse(rule, text).map(|pairs| Tree::new(text, pairs));
        let (errors, skipped, allows) = Default::default();
        let mut builder = Builder {
            text,
            base,
            errors,
            skipped,
            allows,
            suspect_brace: None,
            has_unclosed_brace: false,
            nesting: 0,
            operators: 0,
        };
        let (tree, failed) = match &parsed {
            Ok(tree) => (tree.root().map(|node| build(&mut builder, node)).unwrap_or_default(), false),
            Err(error) => {
                builder.errors.push(explain::from_pest(error, Context::Expr, text, base));
                (Built::default(), true)
            }
        };
        builder.report_unclosed_brace();
        let is_shapeless = failed || builder.has_unclosed_brace || builder.skipped.len() > recovery::MOST_EXPLAINED;
        Parsed { tree, errors: builder.errors, skipped: builder.skipped, is_shapeless }
    }

    fn span_of(&self, range: Range<usize>) -> Span {
        Span { start: self.base + range.start as u32, end: self.base + range.end as u32 }
    }

    fn span(&self, node: Node<'_>) -> Span {
        self.span_of(node.own_range())
    }

    fn name(&self, node: Node<'_>) -> Name {
        Name { text: node.text().into(), span: self.span_of(node.range()) }
    }

    /// The first name among a node's children.
    fn name_in(&self, node: Node<'a>) -> Name {
        node.child(Rule::name).map(|name| self.name(name)).unwrap_or_default()
    }

    fn names_in(&self, node: Node<'a>) -> Vec<Name> {
        node.all(Rule::name).map(|name| self.name(name)).collect()
    }

    /// The first quoted string among a node's children.
    fn string_in(&mut self, node: Node<'a>) -> Name {
        let Some(string) = node.child(Rule::string) else { return Name::default() };
        let inside = string.range().start + 1..string.range().end - 1;
        Name { text: self.unescaped(inside), span: self.span(string) }
    }

    fn unescaped(&mut self, range: Range<usize>) -> String {
        unescape(&self.text[range.clone()]).unwrap_or_else(|bad| {
            let bad = range.start + bad.start..range.start + bad.end;
            let message = format!("`{}` is not an escape", &self.text[bad.clone()]);
            self.error(
                self.span_of(bad),
                message,
                "write `\\\\` for a backslash; the others are `\\n`, `\\t`, `\\\"` and `\\u{..}`",
            );
            self.text[range].into()
        })
    }

    fn error(&mut self, span: Span, message: impl Into<String>, help: impl Into<String>) {
        self.errors.push(SyntaxError { span, message: message.into(), help: help.into(), is_limit: false });
    }

    /// Keeps the first of something that may be written only once.
    fn once<T>(&mut self, slot: &mut Option<T>, value: T, node: Node<'a>) {
        match (&slot, node.children().next()) {
            (Some(_), Some(keyword)) => {
                let message = format!("a second `{}` here", keyword.text());
                self.error(self.span(keyword), message, "there may be only one; remove this one or the first");
                self.skipped.push(self.span(node));
            }
            _ => *slot = Some(value),
        }
    }

    /// Builds something that lies one level deeper, unless that is too deep.
    fn nested<T>(&mut self, node: Node<'a>, build: impl FnOnce(&mut Self) -> T) -> Option<T> {
        if self.nesting == MAX_NESTING {
            let start = node.range().start;
            self.errors.push(explain::too_deep(self.span_of(start..start)));
            self.skipped.push(self.span(node));
            return None;
        }
        self.nesting += 1;
        let built = build(self);
        self.nesting -= 1;
        Some(built)
    }
}

/// What the node's keyword stands for, where it may be one of three.
fn by_keyword<T>(node: Node<'_>, meanings: [(Rule, T); 2], otherwise: T) -> T {
    meanings.into_iter().find(|(keyword, _)| node.has(*keyword)).map_or(otherwise, |(_, meaning)| meaning)
}
