//! Compiles a file for an editor: as far as it goes, and with what each name refers to.

use crate::example_file::{Cell, cells, choice_of};
use crate::load::{Files, load, machine_parts};
use crate::program::tidy;
use crate::{Code, Diagnostic, Program, Sources, SymbolKind, Symbols};
use afsmc_grammar::ast::{Name, Span};
use afsmc_runtime::Type;
use std::path::Path;
use std::sync::Arc;

/// All that is known of a file without exploring it.
#[derive(Debug)]
pub struct Analysis {
    /// The texts that everything else points into.
    pub sources: Arc<Sources>,
    /// Its mistakes, in the order of the text.
    pub diagnostics: Vec<Diagnostic>,
    /// The machine, unless there are errors. For a library, one that holds only its declarations.
    pub program: Option<Arc<Program>>,
    /// It has no `machine` line, and holds only what other files may `use`.
    pub is_library: bool,
    /// Its names.
    pub symbols: Symbols,
}

/// Analyses the contents of the file at `path`.
pub fn analyse(path: &Path, contents: &[u8], files: &mut dyn Files) -> Analysis {
    let (mut sources, mut diagnostics, mut symbols) = (Sources::default(), Vec::new(), Symbols::default());
    let mut loaded = load(path, contents, files, &mut sources, &mut diagnostics);
    let is_library = loaded.file.machine.is_none() && machine_parts(&loaded.file).is_none();
    if is_library {
        loaded.file.machine = Some(Name::default());
    }
    let (sources, loaded, reported) = (Arc::new(sources), Arc::new(loaded), diagnostics.len());
    let program = Program::build(&sources, &loaded, &Arc::default(), &[], &mut diagnostics, Some(&mut symbols));
    if loaded.is_shapeless {
        diagnostics.truncate(reported);
    }
    diagnostics.retain(|diagnostic| !is_library || diagnostic.code != Code::Unused);
    Analysis { diagnostics: tidy(diagnostics, &loaded), program: program.map(Arc::new), is_library, sources, symbols }
}

impl Analysis {
    /// [`Symbols::names`], and the labels, columns and enums' values in example files, if there are no errors.
    pub fn all_names(&self) -> Vec<(Span, usize)> {
        let mut names = self.symbols.names.clone();
        let Some(program) = &self.program else { return names };
        for (declared, probe) in program.loaded.file.probes.iter().zip(program.table.probes.iter()) {
            let Some((_, owner)) = self.symbols.at(declared.signature.name.span.start) else { continue };
            let members = |kind| self.symbols.members(owner).filter(move |(_, symbol)| symbol.kind == kind);
            let [fields, choices] = [SymbolKind::Field, SymbolKind::Choice]
                .map(|kind| members(kind).map(|(position, _)| position).collect::<Vec<_>>());
            for file in &declared.example_files {
                let Some(&index) = program.loaded.example_files.get(&file.path.span) else { continue };
                let source = self.sources.file(index);
                names.extend(cells(source, file, probe).into_iter().filter_map(|Cell { range, column, value }| {
                    let symbol = match (probe.signature.fields.get(column), value) {
                        (_, None) => *fields.get(column)?,
                        (None, Some(label)) => choices[choice_of(&label, probe).ok()?? as usize],
                        (Some(field), Some(value)) => {
                            let Type::Enum(id) = field.ty else { return None };
                            let variants = &program.loaded.file.enums.get(afsmc_runtime::Id::index(id))?.variants;
                            self.symbols.at(variants.iter().find(|variant| variant.text == value)?.span.start)?.1
                        }
                    };
                    Some((source.span(range), symbol))
                }));
            }
        }
        names.sort_unstable();
        names
    }
}
