//! Resolves names, checks types and fills in a table's parts, in one walk over the tree.
//!
//! Whatever is wrong is reported where it is met and gives `None`, which its users pass on in
//! silence. So every mistake is found, and none that only follows from another.

mod calls;
mod coerce;
mod declarations;
mod expr;
mod functions;
mod handlers;
mod index;
mod mentions;
mod names;
mod operators;
mod probes;
mod scope;
mod script;
mod statements;
mod states;
mod unused;
mod values;

pub(crate) use coerce::widened;
pub(crate) use script::{lower_script, split_settings};

use crate::load::Loaded;
use crate::{Code, Diagnostic, Sources, Symbols};
use afsmc_grammar::ast::{self, Name, Span};
use afsmc_runtime::table::{Extent, Parts};
use afsmc_runtime::{Arena, EventId, ExprId, HandlerId, ProbeId, PropertyId, RunState, StateId, VarId};
use mentions::Mentions;
use names::Names;
use scope::{Reads, Scope};

/// Where each part of a table is written.
#[derive(Clone, Debug, Default)]
pub(crate) struct Places {
    pub(crate) states: Arena<StateId, Span>,
    /// Each state's `decide`, or its name if it has none.
    pub(crate) decides: Arena<StateId, Span>,
    pub(crate) events: Arena<EventId, Span>,
    pub(crate) probes: Arena<ProbeId, Span>,
    pub(crate) handlers: Arena<HandlerId, Span>,
    pub(crate) exprs: Arena<ExprId, Span>,
    pub(crate) properties: Arena<PropertyId, Span>,
    pub(crate) vars: Arena<VarId, Span>,
}

/// A `--set`.
#[derive(Debug)]
pub(crate) struct Override {
    pub(crate) name: Name,
    /// The value read as an expression, if it is one.
    pub(crate) literal: Option<ast::Expr>,
    /// The value read as a text without quotes.
    pub(crate) bare_text: ast::Expr,
}

struct Lowering<'a> {
    loaded: &'a Loaded,
    sources: &'a Sources,
    overrides: &'a [Override],
    /// Values for params that go before the overrides.
    further: &'a [(&'a Name, &'a ast::Expr)],
    diagnostics: &'a mut Vec<Diagnostic>,
    parts: Parts,
    places: Places,
    names: Names<'a>,
    /// Kept only for an editor.
    mentions: Option<Mentions>,
    scope: Scope,
    traits: Arena<ExprId, (Extent, Reads)>,
    /// The context at the start, for working out constants.
    initial: RunState,
    /// How many events have their fields yet.
    finished_events: usize,
    /// How many expressions are being lowered inside each other, through `let`s too.
    depth: u32,
    /// The bytes of the constants that have been worked out, or nothing once one has passed a limit.
    constant_bytes: Option<usize>,
}

/// Lowers a machine, unless it or the diagnostics so far have errors.
pub(crate) fn lower(
    loaded: &Loaded,
    sources: &Sources,
    overrides: &[Override],
    further: &[(&Name, &ast::Expr)],
    diagnostics: &mut Vec<Diagnostic>,
    symbols: Option<&mut Symbols>,
) -> Option<(Parts, Places)> {
    let file = &loaded.file;
    let mentions = symbols.is_some().then(Mentions::default);
    let mut lowering = Lowering { overrides, further, mentions, ..Lowering::new(loaded, sources, diagnostics) };
    lowering.parts.uses_std = loaded.uses_std;
    lowering.declare_enums(&file.enums);
    lowering.declare_states(file);
    lowering.declare_values(&file.values);
    lowering.declare_events(&file.events);
    lowering.declare_ops(&file.ops);
    lowering.define_values(&file.values);
    lowering.declare_probes(&file.probes);
    lowering.define_states(file);
    lowering.declare_properties(&file.properties);
    let lowered = (lowering.parts.clone(), lowering.places.clone());
    lowering.check_tests(&file.tests);
    lowering.check_allows(&file.allows);
    if let Some((symbols, mentions)) = symbols.zip(lowering.mentions.take()) {
        *symbols = index::symbols(&lowering, &mentions);
    }
    if lowering.has_errors() {
        return None;
    }
    lowering.report_unused(file);
    Some(lowered)
}

impl<'a> Lowering<'a> {
    fn new(loaded: &'a Loaded, sources: &'a Sources, diagnostics: &'a mut Vec<Diagnostic>) -> Self {
        let (parts, places, names, scope, traits, initial) = Default::default();
        Self {
            loaded,
            sources,
            overrides: &[],
            further: &[],
            diagnostics,
            parts,
            places,
            names,
            mentions: None,
            scope,
            traits,
            initial,
            finished_events: 0,
            depth: 0,
            constant_bytes: Some(0),
        }
    }

    fn has_errors(&self) -> bool {
        self.diagnostics.iter().any(Diagnostic::is_error)
    }

    fn report(
        &mut self,
        code: Code,
        span: Span,
        message: impl Into<String>,
        help: impl Into<String>,
    ) -> &mut Diagnostic {
        self.diagnostics.push_mut(Diagnostic::new(code, span, message, help))
    }

    /// Reports a `type-mismatch`, for a caller that has nothing to give.
    fn mismatch<T>(&mut self, span: Span, message: impl Into<String>, help: impl Into<String>) -> Option<T> {
        self.report(Code::TypeMismatch, span, message, help);
        None
    }

    fn event_name(&self, event: EventId) -> &str {
        &self.parts.events[event].signature.name
    }
}
