//! A document's declarations, as a tree.

use super::Subject;
use afsmc_compiler::SymbolKind;
use lsp_types::{DocumentSymbol, SymbolKind as Kind};

pub(crate) fn outline(subject: Subject<'_>) -> Vec<DocumentSymbol> {
    let (snapshot, symbols) = (subject.snapshot, &subject.snapshot.analysis.symbols.all);
    let (mut held, mut top) = (vec![Vec::new(); symbols.len()], Vec::new());
    // From the end, so that each symbol's children are there before it.
    for (position, symbol) in symbols.iter().enumerate().rev() {
        let Some(span) = symbol.span.filter(|&span| subject.holds(span)) else { continue };
        let kind = match symbol.kind {
            SymbolKind::Local => continue,
            SymbolKind::Machine => Kind::Module,
            SymbolKind::State | SymbolKind::Component => Kind::Class,
            SymbolKind::Record => Kind::Struct,
            SymbolKind::Enum => Kind::Enum,
            SymbolKind::Variant | SymbolKind::Choice => Kind::EnumMember,
            SymbolKind::Param | SymbolKind::Let => Kind::Constant,
            SymbolKind::Var => Kind::Variable,
            SymbolKind::Event | SymbolKind::InternalEvent => Kind::Event,
            SymbolKind::Op | SymbolKind::Probe | SymbolKind::Function => Kind::Function,
            SymbolKind::Field => Kind::Field,
            SymbolKind::Property => Kind::Property,
            SymbolKind::Test => Kind::Method,
        };
        // Editors refuse a blank name, which a test may have.
        let name = if symbol.name.trim().is_empty() { &symbol.detail } else { &symbol.name };
        let (range, selection) = (snapshot.range(symbol.extent.unwrap_or(span)), snapshot.range(span));
        let children = Some(in_order(std::mem::take(&mut held[position]))).filter(|children| !children.is_empty());
        let node = DocumentSymbol::new(
            name.clone(),
            Some(symbol.detail.lines().collect()),
            kind,
            None,
            None,
            range,
            selection,
            children,
        );
        symbol.parent.map_or(&mut top, |parent| &mut held[parent]).push(node);
    }
    in_order(top)
}

fn in_order(mut nodes: Vec<DocumentSymbol>) -> Vec<DocumentSymbol> {
    nodes.sort_by_key(|node| node.selection_range.start);
    nodes
}
