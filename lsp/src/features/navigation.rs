//! From a name to its declaration, its other uses and its description.

use super::{Subject, markdown};
use crate::lines::Lines;
use crate::snapshot::Snapshot;
use crate::vfs::{Vfs, identity_of};
use afsmc_compiler::SymbolKind;
use afsmc_grammar::ast::{Import, Span};
use lsp_types::{Contents, DocumentHighlight, Hover, Location, Position};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

pub(crate) fn definition(subject: Subject<'_>, position: Position) -> Option<Location> {
    let Some((_, symbol)) = subject.name_at(position) else { return named_file(subject, position) };
    subject.snapshot.location(subject.workspace, subject.snapshot.symbol(symbol).span?)
}

/// The top of the file, for the path after `use` or `examples`.
fn named_file(Subject { workspace, document, snapshot }: Subject<'_>, position: Position) -> Option<Location> {
    let offset = Lines::of(&document.text).offset(&document.text, position) as u32;
    let file = afsmc_grammar::parse_file(&document.text, 0).tree;
    let used = file.imports.iter().filter_map(|import| if let Import::File(path) = import { Some(path) } else { None });
    let mut paths = used.chain(file.probes.iter().flat_map(|probe| &probe.example_files).map(|file| &file.path));
    let path = paths.find(|path| (path.span.start..path.span.end).contains(&offset))?;
    let identity = identity_of(&document.path.parent()?.join(&path.text));
    snapshot.file_named(&identity).map(|_| Location { uri: workspace.uri(&identity), range: Default::default() })
}

pub(crate) fn highlights(subject: Subject<'_>, position: Position) -> Option<Vec<DocumentHighlight>> {
    let (_, symbol) = subject.name_at(position)?;
    let names =
        subject.snapshot.analysis.symbols.names.iter().filter(|&&(span, own)| own == symbol && subject.holds(span));
    Some(names.map(|&(span, _)| DocumentHighlight { range: subject.snapshot.range(span), kind: None }).collect())
}

pub(crate) fn hover(subject: Subject<'_>, position: Position) -> Option<Hover> {
    let (snapshot, (span, symbol)) = (subject.snapshot, subject.name_at(position)?);
    let symbol = snapshot.symbol(symbol);
    // A longer fence than any in the detail keeps a user's text inside it.
    let fence = "`".repeat(3 + symbol.detail.matches('`').count());
    let parent =
        symbol.parent.filter(|_| symbol.kind != SymbolKind::Variant).map(|parent| &snapshot.symbol(parent).name);
    let paragraphs = [
        Some(format!("{fence}afsm\n{}\n{fence}", symbol.detail)),
        snapshot.documentation(symbol),
        parent.map(|parent| format!("In `{parent}`.")),
        symbol.span.is_none().then(|| "Built in.".into()),
    ];
    let text = paragraphs.into_iter().flatten().collect::<Vec<_>>().join("\n\n");
    Some(Hover { contents: Contents::MarkupContent(markdown(text)), range: Some(snapshot.range(span)) })
}

pub(crate) fn references(subject: Subject<'_>, position: Position, with_declaration: bool) -> Option<Vec<Location>> {
    let (_, symbol) = subject.name_at(position)?;
    let others = sharing_machines(subject, symbol);
    let declaration = subject.snapshot.symbol(symbol).span.filter(|_| !with_declaration);
    let uses = uses(subject.snapshot, symbol, &others).into_values();
    let uses = uses.filter(|&(snapshot, span)| !std::ptr::eq(snapshot, subject.snapshot) || Some(span) != declaration);
    Some(uses.filter_map(|(snapshot, span)| snapshot.location(subject.workspace, span)).collect())
}

/// The other machines that read a file in which a symbol is named. Nobody else can read a machine's own file.
pub(super) fn sharing_machines(Subject { workspace, snapshot, .. }: Subject<'_>, symbol: usize) -> Vec<Snapshot> {
    let names = snapshot.analysis.all_names().into_iter();
    let shared =
        names.filter(|&(span, own)| own == symbol && (snapshot.file_of(span) > 0 || snapshot.analysis.is_library));
    let files: BTreeSet<&Path> = shared.filter_map(|(span, _)| Some(snapshot.place(span)?.0)).collect();
    if files.is_empty() {
        return Vec::new();
    }
    workspace
        .machines_reading(files)
        .filter(|other| other.identities().next() != snapshot.identities().next())
        .collect()
}

/// Every place that names a symbol, by its file and offset, in its own machine and in others.
pub(super) fn uses<'a>(
    own: &'a Snapshot,
    symbol: usize,
    others: &'a [Snapshot],
) -> BTreeMap<(&'a Path, usize), (&'a Snapshot, Span)> {
    let declared = own.symbol(symbol).span.and_then(|span| own.place(span));
    let theirs = others.iter().filter_map(|other| {
        let mut symbols = other.analysis.symbols.all.iter();
        Some((
            other,
            symbols
                .position(|theirs| declared.is_some() && theirs.span.and_then(|span| other.place(span)) == declared)?,
        ))
    });
    let mut uses = BTreeMap::new();
    for (snapshot, symbol) in std::iter::once((own, symbol)).chain(theirs) {
        for (span, _) in snapshot.analysis.all_names().into_iter().filter(|&(_, named)| named == symbol) {
            if let Some((file, range)) = snapshot.place(span) {
                uses.entry((file, range.start)).or_insert((snapshot, span));
            }
        }
    }
    uses
}
