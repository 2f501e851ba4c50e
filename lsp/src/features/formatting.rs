//! `afsmc fmt`, as an edit.

use super::Subject;
use crate::lines::Lines;
use lsp_types::{Position, Range, TextEdit};

/// Nothing, for a document with syntax errors. Its line ends are the editor's business.
pub(crate) fn formatting(Subject { document, .. }: Subject<'_>) -> Option<Vec<TextEdit>> {
    let new_text = afsmc_compiler::format(&document.path, document.text.as_bytes()).ok()?;
    if new_text == document.text.replace("\r\n", "\n") {
        return Some(Vec::new());
    }
    let end = Lines::of(&document.text).position(document.text.len());
    Some(vec![TextEdit { range: Range { start: Position::default(), end }, new_text }])
}
