//! A machine that is ready to run, from source or from a built table.

use crate::error::HostError;
use crate::files::{Opened, open};
use crate::findings::Findings;
#[cfg(feature = "models")]
use crate::model::{ModelChoice, Models};
use afsmc_compiler::{Compilation, Diagnostic, NoFiles, Program, Setting, Sources};
use afsmc_runtime::Table;
use afsmc_runtime::listing::table_text;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// A machine that has passed the static checks. Any number of sessions can run it.
#[derive(Clone, Debug)]
pub struct Definition {
    table: Arc<Table>,
    /// A built table has no source.
    source: Option<Arc<Compiled>>,
    /// How to compile it again with other params.
    recipe: Option<Recipe>,
    settings: Vec<Setting>,
}

#[derive(Debug)]
#[cfg_attr(not(feature = "prove"), expect(dead_code, reason = "only a proof's findings point into source"))]
struct Compiled {
    program: Program,
    sources: Arc<Sources>,
    warnings: Vec<Diagnostic>,
}

#[derive(Clone, Debug)]
enum Recipe {
    Text(Arc<str>),
    File(PathBuf),
}

impl Definition {
    /// Compiles source text, with new values for some of its params. It can name no other file.
    pub fn compile(source: &str, params: &[(&str, &str)]) -> Result<Self, HostError> {
        Self::follow(Recipe::Text(source.into()), settings(params), |_| {})
    }

    /// Opens a source file or a built table. Only a source file can take params.
    pub fn open(path: impl AsRef<Path>, params: &[(&str, &str)]) -> Result<Self, HostError> {
        Self::open_showing(path.as_ref(), &settings(params), |_| {})
    }

    /// The same, and shows what compiling gave, with its warnings.
    pub fn open_showing(path: &Path, settings: &[Setting], show: impl FnOnce(&Compilation)) -> Result<Self, HostError> {
        Self::follow(Recipe::File(path.into()), settings.into(), show)
    }

    fn follow(recipe: Recipe, settings: Vec<Setting>, show: impl FnOnce(&Compilation)) -> Result<Self, HostError> {
        let opened = match &recipe {
            Recipe::File(path) => open(path, &settings)?,
            Recipe::Text(text) => {
                Opened::Source(afsmc_compiler::compile(Path::new("source"), text.as_bytes(), &settings, &mut NoFiles))
            }
        };
        if let Opened::Source(compilation) = &opened {
            show(compilation);
        }
        let definition = Self::of(opened)?;
        Ok(Self { recipe: definition.source.as_ref().map(|_| recipe), settings, ..definition })
    }

    /// The machine that a file holds, unless it has errors.
    pub fn of(opened: Opened) -> Result<Self, HostError> {
        let (table, source) = match opened {
            Opened::Built(table) => (table, None),
            Opened::Source(Compilation { sources, diagnostics, program: Some(program) }) => {
                (program.table.clone(), Some(Arc::new(Compiled { program, sources, warnings: diagnostics })))
            }
            Opened::Source(failed) => {
                return Err(HostError::Mistakes(Findings::draw(&failed.diagnostics, &failed.sources)));
            }
        };
        Ok(Self { table, source, recipe: None, settings: Vec::new() })
    }

    /// The params that it was given values for.
    pub fn settings(&self) -> &[Setting] {
        &self.settings
    }

    /// The same machine with these settings in place of its own. Nothing if it has no source to compile.
    pub fn with_settings(&self, settings: Vec<Setting>) -> Option<Result<Self, HostError>> {
        self.recipe.clone().map(|recipe| Self::follow(recipe, settings, |_| {}))
    }

    /// Proves the machine's properties as `afsmc check` does, and gives its warnings. A built table has none.
    #[cfg(feature = "prove")]
    pub fn prove(&self) -> Result<Findings, HostError> {
        let Some(Compiled { program, sources, warnings }) = self.source.as_deref() else {
            let proof = afsmc_prover::prove(&self.table, &Default::default(), &mut |_| {});
            let findings = Findings::of_lines(proof.failures(&self.table).into_iter().map(|failure| failure.text));
            return if findings.is_empty() { Ok(findings) } else { Err(HostError::Mistakes(findings)) };
        };
        let found =
            [warnings.clone(), program.prove(afsmc_prover::DEFAULT_MAX_STATES, &mut |_| {}).diagnostics].concat();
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
