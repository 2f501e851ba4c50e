//! The file that is shown, as it was last saved.

use crate::checks::Checks;
use afsmc_compiler::{Diagnostic, Setting, Sources};
use afsmc_host::{HostError, Opened, open};
use afsmc_runtime::Table;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

#[derive(Default)]
pub(crate) struct Document {
    /// Nothing if the file has errors.
    pub(crate) table: Option<Arc<Table>>,
    /// A built table has none.
    pub(crate) sources: Arc<Sources>,
    /// What is found without exploring.
    pub(crate) diagnostics: Vec<Diagnostic>,
    pub(crate) checks: Option<Checks>,
    /// Why the file could not be read.
    pub(crate) failure: Option<String>,
    stamps: Vec<(PathBuf, Stamp)>,
}

/// When a file was written, and its size.
type Stamp = Option<(SystemTime, u64)>;

fn stamp(path: &Path) -> Stamp {
    let metadata = path.metadata().ok()?;
    Some((metadata.modified().ok()?, metadata.len()))
}

impl Document {
    pub(crate) fn open(path: &Path, settings: &[Setting], max_states: usize) -> Result<Self, HostError> {
        // Taken first, so that a save during the reading is noticed.
        let mut stamps = vec![(path.to_owned(), stamp(path))];
        let document = match open(path, settings)? {
            Opened::Built(table) => Self {
                checks: Some(Checks::of_table(table.clone(), max_states)),
                table: Some(table),
                ..Self::default()
            },
            Opened::Source(compilation) => Self {
                table: compilation.program.as_ref().map(|program| program.table.clone()),
                checks: compilation.program.map(|program| Checks::of_program(program, max_states)),
                sources: compilation.sources,
                diagnostics: compilation.diagnostics,
                ..Self::default()
            },
        };
        stamps.extend(document.sources.texts().skip(1).map(|(name, ..)| (name.into(), stamp(name.as_ref()))));
        Ok(Self { stamps, ..document })
    }

    pub(crate) fn unreadable(path: &Path, failure: &HostError) -> Self {
        Self { failure: Some(failure.to_string()), stamps: vec![(path.into(), stamp(path))], ..Self::default() }
    }

    /// Whether the file, or one that it uses, has been saved since.
    pub(crate) fn is_stale(&self) -> bool {
        self.stamps.iter().any(|(path, known)| stamp(path) != *known)
    }
}
