//! Semantic tokens, which give colours to an editor that has no grammar for the language.

use super::Subject;
use afsmc_compiler::SymbolKind;
use afsmc_grammar::TokenKind;
use serde_json::{Value as Json, json};

/// The protocol's names for the kinds of token, in the order of [`Colour`].
pub(crate) const LEGEND: [&str; 11] = [
    "keyword",
    "number",
    "string",
    "comment",
    "class",
    "enum",
    "enumMember",
    "variable",
    "event",
    "function",
    "property",
];

#[derive(Clone, Copy)]
enum Colour {
    Keyword,
    Number,
    Text,
    Comment,
    State,
    Enum,
    Variant,
    Value,
    Event,
    Function,
    Field,
}

pub(crate) fn colours(Subject { document, snapshot, .. }: Subject<'_>) -> Option<Json> {
    let file = snapshot.file_named(&document.identity)?;
    let (text, mut data, mut last) = (snapshot.text(file), Vec::new(), lsp_types::Position::default());
    for (range, kind) in afsmc_grammar::tokens(text) {
        let colour = match kind {
            TokenKind::Keyword => Colour::Keyword,
            TokenKind::Number => Colour::Number,
            TokenKind::Text => Colour::Text,
            TokenKind::Comment => Colour::Comment,
            TokenKind::Name => match snapshot.analysis.symbols.at(snapshot.span(file, range.clone()).start) {
                Some((_, symbol)) => colour_of(snapshot.symbol(symbol).kind),
                None => continue,
            },
        };
        // A token may not go on over a line end.
        let mut start = range.start;
        for line in text[range].split('\n') {
            let place = snapshot.range(snapshot.span(file, start..start + line.len()));
            let column = place.start.character - if place.start.line == last.line { last.character } else { 0 };
            if !line.is_empty() {
                data.extend([
                    place.start.line - last.line,
                    column,
                    place.end.character - place.start.character,
                    colour as u32,
                    0,
                ]);
                last = place.start;
            }
            start += line.len() + 1;
        }
    }
    Some(json!({"data": data}))
}

fn colour_of(kind: SymbolKind) -> Colour {
    match kind {
        SymbolKind::Machine | SymbolKind::State | SymbolKind::Component => Colour::State,
        SymbolKind::Enum | SymbolKind::Record => Colour::Enum,
        SymbolKind::Variant | SymbolKind::Choice => Colour::Variant,
        SymbolKind::Param | SymbolKind::Var | SymbolKind::Let | SymbolKind::Local => Colour::Value,
        SymbolKind::Event | SymbolKind::InternalEvent => Colour::Event,
        SymbolKind::Op | SymbolKind::Probe | SymbolKind::Function | SymbolKind::Property | SymbolKind::Test => {
            Colour::Function
        }
        SymbolKind::Field => Colour::Field,
    }
}
