//! Draws diagnostics: in full for people, a line each, or as JSON.

mod human;

pub use human::human;

use crate::diagnostic::sanitise;
use crate::{Diagnostic, Sources};
use serde::Serialize;
use std::sync::Arc;

/// One line: `file:line:column: error[code]: message`.
pub fn short(diagnostic: &Diagnostic, sources: &Sources) -> String {
    let (severity, code) = (diagnostic.code.severity().name(), diagnostic.code.name());
    let message = sanitise(&diagnostic.message).replace('\n', " ");
    format!("{}: {severity}[{code}]: {message}\n", sources.locate(diagnostic.span))
}

/// The cause, the notes and the way out, a line each, for an editor that marks the place itself.
pub fn plain(diagnostic: &Diagnostic) -> String {
    let help = (!diagnostic.help.is_empty()).then(|| format!("help: {}", diagnostic.help));
    let parts = std::iter::once(&diagnostic.message).chain(&diagnostic.notes).chain(&help);
    parts.map(|part| sanitise(part)).collect::<Vec<_>>().join("\n")
}

/// One line of JSON.
pub fn json(diagnostic: &Diagnostic, sources: &Sources) -> String {
    #[derive(Serialize)]
    struct Finding<'a> {
        code: &'a str,
        severity: &'a str,
        message: String,
        file: &'a str,
        line: usize,
        column: usize,
        help: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        property: Option<&'a str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        witness: Option<Lines<'a>>,
        #[serde(rename = "loop", skip_serializing_if = "Option::is_none")]
        repeated: Option<Lines<'a>>,
    }
    let place = sources.locate(diagnostic.span);
    let finding = Finding {
        code: diagnostic.code.name(),
        severity: diagnostic.code.severity().name(),
        message: sanitise(&diagnostic.message),
        file: place.file,
        line: place.line,
        column: place.column,
        help: sanitise(&diagnostic.help),
        property: diagnostic.property.as_deref(),
        witness: diagnostic.witness.as_deref().map(Lines),
        repeated: diagnostic.repeated.as_deref().map(Lines),
    };
    serde_json::to_string(&finding).unwrap_or_default() + "\n"
}

/// Lines of JSON, as a list of their objects.
struct Lines<'a>(&'a [Arc<str>]);

impl Serialize for Lines<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer
            .collect_seq(self.0.iter().flat_map(|line| serde_json::from_str::<&serde_json::value::RawValue>(line)))
    }
}
