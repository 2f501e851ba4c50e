//! Formats one file, or says why it must be left alone.

use crate::load::{MAX_SOURCE_BYTES, parse_source};
use crate::program::tidy;
use crate::{Code, Diagnostic, Sources};
use std::path::Path;

/// Why a file cannot be formatted.
#[derive(Debug)]
pub struct Unformatted {
    /// Its mistakes.
    pub diagnostics: Vec<Diagnostic>,
    /// The text that they point into.
    pub sources: Sources,
}

/// The contents of the file at `path`, in the one style. Only its syntax need be right.
pub fn format(path: &Path, contents: &[u8]) -> Result<String, Unformatted> {
    let (mut sources, mut diagnostics) = (Sources::default(), Vec::new());
    parse_source(path, contents, &mut sources, &mut diagnostics);
    if diagnostics.is_empty() {
        let source = sources.file(0);
        let (code, message, help) = match afsmc_grammar::format(&source.text) {
            Some(text) if text.len() <= MAX_SOURCE_BYTES => return Ok(text),
            Some(_) => (
                Code::Limit,
                format!("once formatted, the file would pass the limit of {} MiB", MAX_SOURCE_BYTES >> 20),
                "move a part of it into a file that it uses",
            ),
            None => (
                Code::Syntax,
                "once formatted, the file would be read differently".into(),
                "a line may begin with a name that could go on from the line above, such as `or`; rename that",
            ),
        };
        diagnostics.push(Diagnostic::new(code, source.span(0..0), message, help));
    }
    Err(Unformatted { diagnostics: tidy(diagnostics, &Default::default()), sources })
}
