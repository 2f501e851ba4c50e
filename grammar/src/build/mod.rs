//! Builds the tree from pest's pairs.

mod declarations;
mod expr;
mod recovery;
mod states;
mod tests_block;

pub(crate) use expr::operator_of;

use crate::ast::{Allow, Name, Span};
use crate::escape::unescape;
use crate::explain::{self, Context};
use crate::parser::{Afsm, Rule};
use crate::{MAX_NESTING, Parsed, SyntaxError};
use pest::Parser;
use std::ops::Range;

type Pair<'a> = pest::iterators::Pair<'a, Rule>;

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
    pub(crate) fn parse<Tree: Default>(
        rule: Rule,
        text: &'a str,
        base: u32,
        build: impl FnOnce(&mut Self, Pair<'a>) -> Tree,
    ) -> Parsed<Tree> {
        let (errors, skipped, allows) = Default::default();
        let mut builder = Self {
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
        let (tree, failed) = match Afsm::parse(rule, text) {
            Ok(mut pairs) => (pairs.next().map(|pair| build(&mut builder, pair)).unwrap_or_default(), false),
            Err(error) => {
                builder.errors.push(explain::from_pest(&error, Context::Expr, text, base));
                (Tree::default(), true)
            }
        };
        builder.report_unclosed_brace();
        let is_shapeless = failed || builder.has_unclosed_brace || builder.skipped.len() > recovery::MOST_EXPLAINED;
        Parsed { tree, errors: builder.errors, skipped: builder.skipped, is_shapeless }
    }

    fn span_of(&self, range: Range<usize>) -> Span {
        Span { start: self.base + range.start as u32, end: self.base + range.end as u32 }
    }

    /// A pair's own text. pest's span would take in the space and the comment after it.
    fn span(&self, pair: &Pair<'_>) -> Span {
        let mut last = pair.clone();
        while let Some(inner) = last.clone().into_inner().rfind(|inner| !inner.as_str().is_empty()) {
            last = inner;
        }
        self.span_of(pair.as_span().start()..last.as_span().end())
    }

    fn name(&self, pair: &Pair<'_>) -> Name {
        let span = pair.as_span();
        Name { text: pair.as_str().into(), span: self.span_of(span.start()..span.end()) }
    }

    /// The first name among a pair's children.
    fn name_in(&self, pair: &Pair<'a>) -> Name {
        child(pair, Rule::name).map(|name| self.name(&name)).unwrap_or_default()
    }

    fn names_in(&self, pair: &Pair<'a>) -> Vec<Name> {
        children(pair, Rule::name).map(|name| self.name(&name)).collect()
    }

    /// The first quoted string among a pair's children.
    fn string_in(&mut self, pair: &Pair<'a>) -> Name {
        let Some(string) = child(pair, Rule::string) else { return Name::default() };
        let inside = string.as_span().start() + 1..string.as_span().end() - 1;
        Name { text: self.unescaped(inside), span: self.span(&string) }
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
    fn once<T>(&mut self, slot: &mut Option<T>, value: T, pair: &Pair<'a>) {
        match (&slot, pair.clone().into_inner().next()) {
            (Some(_), Some(keyword)) => {
                let message = format!("a second `{}` here", keyword.as_str());
                self.error(self.span(&keyword), message, "there may be only one; remove this one or the first");
                self.skipped.push(self.span(pair));
            }
            _ => *slot = Some(value),
        }
    }

    /// Builds something that lies one level deeper, unless that is too deep.
    fn nested<T>(&mut self, pair: &Pair<'a>, build: impl FnOnce(&mut Self) -> T) -> Option<T> {
        if self.nesting == MAX_NESTING {
            let start = pair.as_span().start();
            self.errors.push(explain::too_deep(self.span_of(start..start)));
            self.skipped.push(self.span(pair));
            return None;
        }
        self.nesting += 1;
        let built = build(self);
        self.nesting -= 1;
        Some(built)
    }
}

fn children<'a>(pair: &Pair<'a>, rule: Rule) -> impl Iterator<Item = Pair<'a>> + use<'a> {
    pair.clone().into_inner().filter(move |inner| inner.as_rule() == rule)
}

fn child<'a>(pair: &Pair<'a>, rule: Rule) -> Option<Pair<'a>> {
    children(pair, rule).next()
}

fn has(pair: &Pair<'_>, rule: Rule) -> bool {
    child(pair, rule).is_some()
}

/// What the pair's keyword stands for, where it may be one of three.
fn by_keyword<T>(pair: &Pair<'_>, meanings: [(Rule, T); 2], otherwise: T) -> T {
    meanings.into_iter().find(|(keyword, _)| has(pair, *keyword)).map_or(otherwise, |(_, meaning)| meaning)
}
