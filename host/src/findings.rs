//! What is wrong with a machine, as text.

use afsmc_compiler::{Diagnostic, Sources, render};
use std::fmt;

/// Findings as `afsmc check` draws them, without colour.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Findings(String);

impl Findings {
    pub(crate) fn draw(diagnostics: &[Diagnostic], sources: &Sources) -> Self {
        Self(diagnostics.iter().map(|diagnostic| render::human(diagnostic, sources, false)).collect())
    }

    /// Errors that have no source to point into.
    #[cfg(feature = "prove")]
    pub(crate) fn of_lines(lines: impl Iterator<Item = String>) -> Self {
        Self(lines.map(|line| format!("error: {line}\n")).collect())
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl fmt::Display for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

// `unwrap` and a failing `main` print this, and escapes would ruin the picture.
impl fmt::Debug for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n{self}")
    }
}
