//! What may be typed at the cursor: the grammar gives the keywords, and the type checker gives the names.

use super::{Subject, markdown};
use crate::lines::Lines;
use crate::snapshot::{Drafts, Snapshot};
use afsmc_compiler::{Offer, SymbolKind};
use afsmc_grammar::Cursor;
use lsp_types::{CompletionItem, CompletionItemKind as Kind, Documentation, Position, Range, TextEdit};
use std::collections::HashSet;

pub(crate) fn completions(
    Subject { workspace, document, snapshot }: Subject<'_>,
    position: Position,
) -> Vec<CompletionItem> {
    let lines = Lines::of(&document.text);
    let (before, after) = document.text.split_at(lines.offset(&document.text, position));
    let is_in_word = |character: char| afsmc_grammar::is_word(character.encode_utf8(&mut [0; 4]));
    // Only a warning's code has hyphens.
    let is_code = before[lines.line_start(before.len())..].trim_start().starts_with("allow ");
    let kept = before.trim_end_matches(|character| is_in_word(character) || is_code && character == '-');
    let Cursor { keywords, mended } = Cursor::between(kept, after);
    let mended = mended
        .map(|text| Snapshot::take(workspace, &snapshot.root, &Drafts::from([(document.identity.clone(), text)])));
    let names =
        mended.iter().flat_map(|mended| mended.analysis.symbols.offers.iter().map(move |&offer| name(mended, offer)));
    let items = names.chain(keywords.into_iter().map(|(keyword, form)| word(keyword, form)));

    let (range, mut seen) =
        (Range { start: lines.position(kept.len()), end: lines.position(before.len()) }, HashSet::new());
    let finished = |(rank, item): (usize, CompletionItem)| CompletionItem {
        sort_text: Some(format!("{rank:06}")),
        text_edit: Some(
            TextEdit { range, new_text: item.insert_text.clone().unwrap_or_else(|| item.label.clone()) }.into(),
        ),
        ..item
    };
    items.filter(|item| seen.insert(item.label.clone())).enumerate().map(finished).collect()
}

fn word(word: &str, form: &str) -> CompletionItem {
    let detail = (!form.is_empty()).then(|| form.into());
    CompletionItem { label: word.into(), kind: Some(Kind::Keyword), detail, ..CompletionItem::default() }
}

fn name(snapshot: &Snapshot, offer: Offer) -> CompletionItem {
    let (symbol, is_label) = match offer {
        Offer::Word(text, form) => return word(text, form),
        Offer::Symbol(symbol) => (snapshot.symbol(symbol), false),
        Offer::Label(field) => (snapshot.symbol(field), true),
    };
    let kind = match symbol.kind {
        SymbolKind::Machine | SymbolKind::State | SymbolKind::Component => Kind::Class,
        SymbolKind::Record => Kind::Struct,
        SymbolKind::Enum => Kind::Enum,
        SymbolKind::Variant | SymbolKind::Choice => Kind::EnumMember,
        SymbolKind::Param | SymbolKind::Let => Kind::Constant,
        SymbolKind::Var | SymbolKind::Local => Kind::Variable,
        SymbolKind::Event | SymbolKind::InternalEvent => Kind::Event,
        SymbolKind::Op | SymbolKind::Probe | SymbolKind::Function => Kind::Function,
        SymbolKind::Field | SymbolKind::Property | SymbolKind::Test => Kind::Field,
    };
    CompletionItem {
        label: if is_label { format!("{}:", symbol.name) } else { symbol.name.clone() },
        insert_text: is_label.then(|| format!("{}: ", symbol.name)),
        kind: Some(kind),
        detail: Some(symbol.detail.clone()),
        documentation: snapshot.documentation(symbol).map(|text| Documentation::MarkupContent(markdown(text))),
        ..CompletionItem::default()
    }
}
