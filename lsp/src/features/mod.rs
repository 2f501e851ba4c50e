//! What an editor can ask for, a file each.

mod colours;
mod completion;
mod diagnostics;
mod formatting;
mod navigation;
mod outline;
mod rename;

pub(crate) use colours::{LEGEND, colours};
pub(crate) use completion::completions;
pub(crate) use diagnostics::reports;
pub(crate) use formatting::formatting;
pub(crate) use navigation::{definition, highlights, hover, references};
pub(crate) use outline::outline;
pub(crate) use rename::{prepare_rename, rename};

use crate::snapshot::Snapshot;
use crate::workspace::{Document, Workspace};
use afsmc_grammar::ast::Span;
use lsp_types::{MarkupContent, MarkupKind, Position};

/// The document that a request is about.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    workspace: &'a Workspace,
    document: &'a Document,
    snapshot: &'a Snapshot,
}

impl<'a> Subject<'a> {
    pub(crate) fn of(workspace: &'a Workspace, document: &'a Document) -> Option<Self> {
        Some(Self { workspace, document, snapshot: document.snapshot.as_deref()? })
    }

    fn name_at(self, position: Position) -> Option<(Span, usize)> {
        self.snapshot.name_at(&self.document.identity, position)
    }

    /// Whether a span lies in the document, and not in another file of its machine.
    fn holds(self, span: Span) -> bool {
        self.snapshot.place(span).is_some_and(|(file, _)| file.as_os_str() == self.document.identity.as_os_str())
    }
}

fn markdown(value: String) -> MarkupContent {
    MarkupContent { kind: MarkupKind::Markdown, value }
}
