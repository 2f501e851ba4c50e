//! The words, literals and comments of a text, for highlighting.

use crate::parser::{Afsm, Rule};
use pest::Parser;
use pest::iterators::Pair;
use std::ops::Range;

/// What a token is, as far as the grammar can tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    /// A word that the grammar expects there.
    Keyword,
    /// Any other word.
    Name,
    /// A number or a duration.
    Number,
    /// A piece of a quoted text, outside its interpolations.
    Text,
    /// A comment.
    Comment,
}

/// A file's tokens in order, without its signs and the lines that have mistakes.
pub fn tokens(text: &str) -> Vec<(Range<usize>, TokenKind)> {
    let Some(file) = Afsm::parse(Rule::file, text).ok().and_then(|mut pairs| pairs.next()) else { return Vec::new() };
    let token = |pair: Pair<'_, Rule>| {
        let range = pair.as_span().start()..pair.as_span().end();
        let kind = match pair.as_rule() {
            // Its opening quote is no pair of its own.
            Rule::text => return Some((range.start..range.start + 1, TokenKind::Text)),
            Rule::characters | Rule::doubled_brace | Rule::close_quote | Rule::string | Rule::pattern => {
                TokenKind::Text
            }
            Rule::name | Rule::word | Rule::code | Rule::stored_name => TokenKind::Name,
            Rule::number => TokenKind::Number,
            Rule::junk => return None,
            _ if is_leaf(&pair) && pair.as_str().starts_with(char::is_alphabetic) => TokenKind::Keyword,
            _ => return None,
        };
        Some((range, kind))
    };
    let mut tokens: Vec<_> = file.clone().into_inner().flatten().filter_map(token).collect();
    tokens.extend(comments(&file).map(|range| (range, TokenKind::Comment)));
    tokens.sort_by_key(|(range, _)| range.start);
    tokens
}

/// Where a file's comments are, without the space after them. pest keeps none, so they are in the gaps.
pub(crate) fn comments<'a>(file: &Pair<'a, Rule>) -> impl Iterator<Item = Range<usize>> + use<'a> {
    let (text, mut end) = (file.as_str(), 0);
    let leaves = file.clone().into_inner().flatten().filter(is_leaf).map(|leaf| leaf.as_span());
    leaves.flat_map(move |leaf| {
        let mut next_line = std::mem::replace(&mut end, leaf.end());
        text[next_line..leaf.start()].split_inclusive('\n').filter_map(move |line| {
            next_line += line.len();
            let start = next_line - line.len();
            Some(start + line.find("//")?..start + line.trim_end().len())
        })
    })
}

pub(crate) fn is_leaf(pair: &Pair<'_, Rule>) -> bool {
    pair.clone().into_inner().is_empty()
}
