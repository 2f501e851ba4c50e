//! The pipeline: parse, resolve, check the types, lower.

use crate::diagnostic::Report;
use crate::load::{Files, Loaded, load};
use crate::lower::{Lowered, SourceMap, lower};
use crate::resolve::{Mentions, resolve};
use crate::symbols::index;
use crate::typecheck::{self, Override};
use crate::{Code, Diagnostic, Sources, Symbols, lints};
use afsmc_grammar::ast::{Expr, ExprKind, Name};
use afsmc_runtime::{StateId, Table};
use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;
use tracing::{debug, debug_span};

/// More findings than this help nobody, and take long to draw.
const MAX_DIAGNOSTICS: usize = 500;

/// The result of compiling.
#[derive(Debug)]
pub struct Compilation {
    /// The texts that the diagnostics point into.
    pub sources: Arc<Sources>,
    /// Every mistake that can be found without exploring, in the order of the text.
    pub diagnostics: Vec<Diagnostic>,
    /// The machine, unless there are errors.
    pub program: Option<Program>,
}

/// A machine that has passed the static checks.
#[derive(Debug)]
pub struct Program {
    /// What runs.
    pub table: Arc<Table>,
    pub(crate) places: Box<SourceMap>,
    pub(crate) sources: Arc<Sources>,
    pub(crate) loaded: Arc<Loaded>,
    pub(crate) overrides: Arc<[Override]>,
}

/// `NAME=VALUE`: a new value for a `param`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Setting {
    /// The param.
    pub name: String,
    /// Its value as a literal. A text needs no quotes.
    pub value: String,
}

impl FromStr for Setting {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
        Ok(Self { name: name.trim().into(), value: value.into() })
    }
}

/// Compiles the contents of the file at `path`.
pub fn compile(path: &Path, contents: &[u8], settings: &[Setting], files: &mut dyn Files) -> Compilation {
    let (mut sources, mut diagnostics) = (Sources::default(), Vec::new());
    let loaded =
        Arc::new(debug_span!("parse").in_scope(|| load(path, contents, files, &mut sources, &mut diagnostics)));
    let overrides: Arc<[Override]> = settings.iter().map(|setting| read_setting(setting, &mut sources)).collect();
    let sources = Arc::new(sources);
    let program = if loaded.is_shapeless {
        None
    } else {
        Program::build(&sources, &loaded, &overrides, &[], &mut diagnostics, None)
    };
    Compilation { diagnostics: tidy(diagnostics, &loaded), sources, program }
}

impl Program {
    /// Takes parsed files through the other stages. Each runs in spite of mistakes, to find its own.
    pub(crate) fn build(
        sources: &Arc<Sources>,
        loaded: &Arc<Loaded>,
        overrides: &Arc<[Override]>,
        settings: &[(&Name, &Expr)],
        diagnostics: &mut Vec<Diagnostic>,
        symbols: Option<&mut Symbols>,
    ) -> Option<Self> {
        let mut mentions = symbols.is_some().then(Mentions::default);
        let (declarations, names) = &debug_span!("resolve").in_scope(|| resolve(loaded, sources, diagnostics));
        let input = typecheck::Input { loaded, sources, declarations, names, overrides, settings };
        let machine = debug_span!("typecheck").in_scope(|| typecheck::check(input, diagnostics, mentions.as_mut()));
        let lowered = debug_span!("lower").in_scope(|| lower(&machine, loaded, sources, diagnostics));
        if let Some((symbols, mentions)) = symbols.zip(mentions) {
            *symbols = index(&loaded.file, sources, names, mentions, &lowered);
        }
        let Lowered { parts, source_map, .. } = lowered;
        debug!(states = parts.states.len(), expressions = parts.exprs.len(), findings = diagnostics.len(), "lowered");
        if diagnostics.iter().any(Diagnostic::is_error) {
            return None;
        }
        let table = match Table::new(parts) {
            Ok(table) => Arc::new(table),
            Err(error) => {
                let message = format!("the compiler made a table that the runtime refuses: {error}");
                return diagnostics.fail(
                    Code::Limit,
                    source_map.states[StateId::ROOT],
                    message,
                    "please report this, with the file",
                );
            }
        };
        diagnostics.extend(lints::unused(&loaded.file, names, sources));
        diagnostics.extend(lints::region_restarts(&table, &source_map.handlers));
        let (sources, loaded, overrides) = (sources.clone(), loaded.clone(), overrides.clone());
        Some(Self { table, places: Box::new(source_map), sources, loaded, overrides })
    }

    /// The same machine with some params set otherwise.
    pub(crate) fn with(&self, params: &[(&Name, &Expr)]) -> Result<Self, Vec<Diagnostic>> {
        let mut diagnostics = Vec::new();
        Self::build(&self.sources, &self.loaded, &self.overrides, params, &mut diagnostics, None).ok_or_else(|| {
            diagnostics.retain(Diagnostic::is_error);
            diagnostics
        })
    }
}

fn read_setting(setting: &Setting, sources: &mut Sources) -> Override {
    let source = sources.add("--set".into(), &format!("{}={}", setting.name, setting.value));
    let equals = source.text.find('=').unwrap_or_default();
    let span = source.span(equals + 1..source.text.len());
    let parsed = afsmc_grammar::parse_expr(&source.text[equals + 1..], span.start);
    Override {
        name: Name { text: setting.name.clone(), span: source.span(0..equals) },
        literal: parsed.tree.filter(|_| parsed.errors.is_empty()),
        bare_text: Expr { span, kind: ExprKind::Text(setting.value.clone()) },
    }
}

/// Drops the warnings that an `allow` covers, and puts the rest in the order of the text.
pub(crate) fn tidy(mut diagnostics: Vec<Diagnostic>, loaded: &Loaded) -> Vec<Diagnostic> {
    diagnostics.retain(|diagnostic| diagnostic.is_error() || !loaded.allows(diagnostic.code, diagnostic.span));
    diagnostics.sort_by_key(|diagnostic| diagnostic.span.start);
    diagnostics.dedup();
    // What is wrong in a component is so in many of its instances, and the first speaks for them.
    let mut seen = foldhash::HashSet::default();
    let is_in_component = |span| loaded.file.components.iter().any(|component| component.span.contains(span));
    diagnostics.retain(|finding| seen.insert((finding.span, finding.code.name())) || !is_in_component(finding.span));
    if diagnostics.len() > MAX_DIAGNOSTICS {
        // Errors come before warnings in what is kept, so that cutting the list never turns a failure into a pass.
        diagnostics.sort_by_key(|diagnostic| !diagnostic.is_error());
        let more = diagnostics.drain(MAX_DIAGNOSTICS..).count();
        diagnostics.sort_by_key(|diagnostic| diagnostic.span.start);
        diagnostics[MAX_DIAGNOSTICS - 1].notes.push(format!("not shown: {}", crate::counted(more, "more finding")));
    }
    diagnostics
}
