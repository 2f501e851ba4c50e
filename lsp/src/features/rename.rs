//! Renames a symbol in every file, and only if every name then still refers to what it did.
//!
//! That is found out by compiling the result. So clashes, shadowing and words with a meaning of their own need no
//! rules here.

use super::Subject;
use super::navigation::{sharing_machines, uses};
use crate::snapshot::{Drafts, Snapshot};
use crate::vfs::Vfs;
use afsmc_compiler::{Diagnostic, SymbolKind};
use afsmc_grammar::ast::Span;
use lsp_types::{Position, Range, TextEdit, WorkspaceEdit};
use std::collections::HashMap;

pub(crate) fn prepare_rename(subject: Subject<'_>, position: Position) -> Result<Option<Range>, String> {
    Ok(renamable(subject, position)?.map(|(span, _)| subject.snapshot.range(span)))
}

pub(crate) fn rename(
    subject: Subject<'_>,
    position: Position,
    new_name: &str,
) -> Result<Option<WorkspaceEdit>, String> {
    let Some((_, symbol)) = renamable(subject, position)? else { return Ok(None) };
    let is_choice = subject.snapshot.symbol(symbol).kind == SymbolKind::Choice;
    if !afsmc_grammar::is_word(new_name) || !is_choice && new_name.starts_with(|first: char| first.is_ascii_digit()) {
        return Err(format!("`{new_name}` is not a name: use letters, digits and `_`, and do not begin with a digit"));
    }
    let others = sharing_machines(subject, symbol);
    others.iter().try_for_each(require_no_errors)?;
    let uses: Vec<_> = uses(subject.snapshot, symbol, &others).into_iter().collect();
    let (mut drafts, mut changes) = (Drafts::new(), HashMap::new());
    for in_file in uses.chunk_by(|((one, _), _), ((next, _), _)| one == next) {
        let ((file, _), (snapshot, span)) = in_file[0];
        let (text, mut draft, mut copied) = (snapshot.text(snapshot.file_of(span)), String::new(), 0);
        for &((_, start), (_, span)) in in_file {
            draft.extend([&text[copied..start], new_name]);
            copied = start + (span.end - span.start) as usize;
        }
        drafts.insert(file.into(), draft + &text[copied..]);
        let edits = in_file
            .iter()
            .map(|&(_, (snapshot, span))| TextEdit { range: snapshot.range(span), new_text: new_name.into() });
        changes.insert(subject.workspace.uri(file), edits.collect());
    }
    for before in std::iter::once(subject.snapshot).chain(&others) {
        let after = Snapshot::take(subject.workspace, &before.root, &drafts);
        require_same_meaning(before, &after).map_err(|cause| format!("it cannot be called `{new_name}`: {cause}"))?;
    }
    Ok(Some(WorkspaceEdit { changes: Some(changes), ..WorkspaceEdit::default() }))
}

fn renamable(subject: Subject<'_>, position: Position) -> Result<Option<(Span, usize)>, String> {
    let Some((span, symbol)) = subject.name_at(position) else { return Ok(None) };
    let declared = subject.snapshot.symbol(symbol);
    match declared.span.map(|span| subject.snapshot.place(span)) {
        _ if declared.kind == SymbolKind::Test => Ok(None),
        None => Err(format!("`{}` is built in, so it cannot be renamed", declared.name)),
        Some(None) => Err(format!("`{}` comes from `use std`, so it cannot be renamed", declared.name)),
        Some(Some(_)) => require_no_errors(subject.snapshot).map(|()| Some((span, symbol))),
    }
}

/// A line with a mistake may hide a use.
fn require_no_errors(snapshot: &Snapshot) -> Result<(), String> {
    first_error(snapshot).map_or(Ok(()), |error| Err(format!("fix this first, so that no use is missed: {error}")))
}

fn require_same_meaning(before: &Snapshot, after: &Snapshot) -> Result<(), String> {
    if let Some(error) = first_error(after) {
        return Err(error);
    }
    let (old, new) = (before.analysis.all_names(), after.analysis.all_names());
    let same = old.iter().zip(&new).take_while(|((_, was), (_, is))| was == is).count();
    match old.get(same).or(old.last().filter(|_| new.len() > same)) {
        Some(&(span, _)) => Err(format!("a name near {} would change its meaning", before.file_and_line(span))),
        None => Ok(()),
    }
}

fn first_error(snapshot: &Snapshot) -> Option<String> {
    let Diagnostic { message, span, .. } = snapshot.analysis.diagnostics.iter().find(|finding| finding.is_error())?;
    Some(format!("{message} ({})", snapshot.file_and_line(*span)))
}
