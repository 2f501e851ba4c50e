//! A machine that is ready to run, from source or from a built table.

use crate::{HostError, Opened, open};
#[cfg(feature = "models")]
use crate::{ModelChoice, Models};
use afsmc_compiler::listing::table_text;
use afsmc_compiler::{Compilation, DEFAULT_MAX_STATES, Diagnostic, NoFiles, Program, Setting, Sources, render};
use afsmc_runtime::Table;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

/// A machine that has passed the static checks. Any number of sessions can run it.
#[derive(Debug)]
pub struct Definition {
    table: Arc<Table>,
    /// A built table has no source, and was proved when it was built.
    source: Option<(Program, Arc<Sources>, Vec<Diagnostic>)>,
}

/// Findings as `afsmc check` draws them, without colour.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Findings(String);

impl Definition {
    /// Compiles source text, with new values for some of its params. It can name no other file.
    pub fn compile(source: &str, params: &[(&str, &str)]) -> Result<Self, HostError> {
        Self::of(Opened::Source(afsmc_compiler::compile(
            Path::new("source"),
            source.as_bytes(),
            &settings(params),
            &mut NoFiles,
        )))
    }

    /// Opens a source file or a built table. Only a source file can take params.
    pub fn open(path: impl AsRef<Path>, params: &[(&str, &str)]) -> Result<Self, HostError> {
        Self::of(open(path.as_ref(), &settings(params))?)
    }

    /// The machine that a file holds, unless it has errors.
    pub fn of(opened: Opened) -> Result<Self, HostError> {
        match opened {
            Opened::Built(table) => Ok(Self { table, source: None }),
            Opened::Source(Compilation { sources, diagnostics, program: Some(program) }) => {
                Ok(Self { table: program.table.clone(), source: Some((program, sources, diagnostics)) })
            }
            Opened::Source(failed) => Err(HostError::Mistakes(Findings::draw(&failed.diagnostics, &failed.sources))),
        }
    }

    /// Proves the machine's properties as `afsmc check` does, and gives its warnings.
    pub fn prove(&self) -> Result<Findings, HostError> {
        let Some((program, sources, warnings)) = &self.source else { return Ok(Findings::default()) };
        let found = [warnings.clone(), program.prove(DEFAULT_MAX_STATES, &mut |_| {}).diagnostics].concat();
        let findings = Findings::draw(&found, sources);
        if found.iter().any(Diagnostic::is_error) { Err(HostError::Mistakes(findings)) } else { Ok(findings) }
    }

    /// The stable text of `afsmc graph --format table`.
    pub fn snapshot(&self) -> String {
        table_text(&self.table)
    }

    /// The compiled table.
    pub fn table(&self) -> &Arc<Table> {
        &self.table
    }

    /// Loads a model for every probe, by a spec such as `--model` takes. [`Models::load`] has more options.
    #[cfg(feature = "models")]
    pub fn load_model(&self, spec: &str) -> Result<Models, HostError> {
        Models::load(&self.table, &[ModelChoice { role: None, spec: spec.into() }], &Default::default(), |_| |_| {})
    }
}

fn settings(params: &[(&str, &str)]) -> Vec<Setting> {
    params.iter().map(|&(name, value)| Setting { name: name.into(), value: value.into() }).collect()
}

impl Findings {
    fn draw(diagnostics: &[Diagnostic], sources: &Sources) -> Self {
        Self(diagnostics.iter().map(|diagnostic| render::human(diagnostic, sources, false)).collect())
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
