//! Lowering: turns the [typed tree](crate::typed) into the parts of a table.
//!
//! It works out the constants, and the range of every whole number, so it finds the mistakes that depend on values.
//! One gives `None`, which its users pass on in silence.

mod calls;
mod expr;
mod probes;
mod ranges;
mod script;
mod statements;
mod states;
mod values;

pub(crate) use script::{Action, Command};

use crate::diagnostic::{Code, Diagnostic, Report};
use crate::load::Loaded;
use crate::sources::Sources;
use crate::typed::{self, Machine, StateKey, ValueKey};
use afsmc_grammar::ast::{self, Span};
use afsmc_runtime::table::{Event, Extent, Field, Parts, Property, PropertyKind, Signature};
use afsmc_runtime::{
    Arena, EventId, ExprId, HandlerId, Id, LocalId, ProbeId, PropertyId, RunState, StateId, Type, VarId,
};
use foldhash::HashMap;
use values::Slot;

/// Where each part of a table is written.
#[derive(Debug, Default)]
pub(crate) struct SourceMap {
    pub(crate) states: Arena<StateId, Span>,
    /// Each state's `decide` or `call`, or its name if it has none.
    pub(crate) decides: Arena<StateId, Span>,
    pub(crate) events: Arena<EventId, Span>,
    pub(crate) probes: Arena<ProbeId, Span>,
    pub(crate) handlers: Arena<HandlerId, Span>,
    pub(crate) exprs: Arena<ExprId, Span>,
    pub(crate) properties: Arena<PropertyId, Span>,
    pub(crate) vars: Arena<VarId, Span>,
}

/// What lowering gives. After a mistake its parts are good only for describing the declarations.
#[derive(Default)]
pub(crate) struct Lowered {
    pub(crate) parts: Parts,
    pub(crate) source_map: SourceMap,
    /// The type of each value and local, by the span of its name.
    pub(crate) types: HashMap<Span, Type>,
}

struct Lowerer<'a> {
    machine: &'a Machine<'a>,
    diagnostics: &'a mut Vec<Diagnostic>,
    parts: Parts,
    source_map: SourceMap,
    types: HashMap<Span, Type>,
    states: Arena<StateKey, StateId>,
    slots: Arena<ValueKey, Slot>,
    locals: HashMap<Span, LocalId>,
    extents: Arena<ExprId, Extent>,
    /// The events of the `on` that is being lowered.
    handled: &'a [EventId],
    /// The context at the start, for working out constants.
    initial: RunState,
    /// The bytes of the constants that have been worked out, or nothing once one has passed a limit.
    constant_bytes: Option<usize>,
    /// How many expressions are being lowered inside each other, through `let`s too.
    depth: u32,
}

pub(crate) fn lower(
    machine: &Machine<'_>,
    loaded: &Loaded,
    sources: &Sources,
    diagnostics: &mut Vec<Diagnostic>,
) -> Lowered {
    let parts = Parts { enums: machine.enums.clone(), uses_std: loaded.uses_std, ..Parts::default() };
    let mut lowerer = Lowerer::new(machine, parts, diagnostics);
    lowerer.declare_states();
    lowerer.declare_values();
    lowerer.signatures();
    lowerer.define_values();
    machine.probes.iter().for_each(|probe| lowerer.probe(probe, loaded, sources));
    machine.states.ids().for_each(|state| lowerer.define_state(state));
    machine.properties.iter().for_each(|property| _ = lowerer.property(property));
    lowerer.check_tests();
    let Lowerer { parts, source_map, types, .. } = lowerer;
    Lowered { parts, source_map, types }
}

/// Lowers lines for a finished table. Gives its parts with their expressions added.
pub(crate) fn lower_lines(
    parts: &Parts,
    lines: &[typed::TestLine],
    diagnostics: &mut Vec<Diagnostic>,
) -> (Lowered, Vec<Command>) {
    let machine = Machine::default();
    let mut lowerer = Lowerer::new(&machine, parts.clone(), diagnostics);
    lowerer.states = parts.states.ids().collect();
    lowerer.slots = parts.vars.ids().map(Slot::var).chain(parts.named.ids().map(Slot::named)).collect();
    lowerer.source_map.exprs = parts.exprs.map(|_| Span::default());
    for typed in parts.exprs.iter() {
        let extent = Extent::around(typed.expr.operands().map(|operand| lowerer.extents[operand]));
        lowerer.extents.push(extent.unwrap_or_default());
    }
    let commands = lowerer.commands(lines, 1);
    let Lowerer { parts, source_map, types, .. } = lowerer;
    (Lowered { parts, source_map, types }, commands)
}

impl<'a> Lowerer<'a> {
    fn new(machine: &'a Machine<'a>, parts: Parts, diagnostics: &'a mut Vec<Diagnostic>) -> Self {
        let (source_map, types, states, slots, locals, extents, initial) = Default::default();
        let (handled, constant_bytes, depth) = (&[][..], Some(0), 0);
        Self {
            machine,
            diagnostics,
            parts,
            source_map,
            types,
            states,
            slots,
            locals,
            extents,
            handled,
            initial,
            constant_bytes,
            depth,
        }
    }

    fn signatures(&mut self) {
        for (id, event) in self.machine.events.entries() {
            let signature = self.signature(&event.signature);
            self.parts.events.push(Event { signature, internal: event.is_internal });
            let is_built_in = id.index() <= EventId::DONE.index();
            self.source_map.events.push(if is_built_in {
                self.source_map.states[StateId::ROOT]
            } else {
                event.signature.name.span
            });
        }
        self.parts.ops = self.machine.ops.iter().map(|op| self.signature(op)).collect();
    }

    fn signature(&mut self, signature: &'a typed::Signature) -> Signature {
        let field = |field: &'a typed::Field| {
            let name = field.name.text.clone();
            let Some(annotation) = &field.annotation else { return Field { name, ty: Type::Bool, default: None } };
            let ty = self.ty(annotation);
            self.types.insert(field.name.span, ty.clone());
            let default = field
                .default
                .as_ref()
                .and_then(|default| self.stored_constant(default, &ty, &format_args!("`{name}`")));
            Field { default: default.or_else(|| field.has_default.then(|| ty.plainest())), name, ty }
        };
        let fields = signature.fields.iter().map(field).collect();
        let result = signature.result.iter().flatten().next().map(|result| self.ty(result));
        Signature { name: signature.name.text.clone(), fields, result }
    }

    /// A declared type with its range. One that has a mistake is `int`.
    fn ty(&mut self, annotation: &'a typed::Annotation) -> Type {
        let Some([low, high]) = annotation.range.as_deref() else { return annotation.ty.clone() };
        let [min, max] = [low, high].map(|bound| self.constant(bound)?.as_whole());
        match min.zip(max) {
            Some((min, max)) if min <= max => return ranges::with_range(&annotation.ty, min, max),
            Some((min, max)) => {
                let message = format!("the range {min}..={max} is empty");
                self.diagnostics.report(
                    Code::TypeMismatch,
                    low.span.to(high.span),
                    message,
                    "put the smaller bound first",
                );
            }
            None => {}
        }
        annotation.ty.clone()
    }

    fn property(&mut self, property: &'a typed::Property) -> Option<()> {
        let kind = match property.kind {
            ast::PropertyKind::Invariant => PropertyKind::Invariant,
            ast::PropertyKind::Reachable => PropertyKind::Reachable,
            ast::PropertyKind::Recoverable => PropertyKind::Recoverable,
            ast::PropertyKind::LeadsTo => {
                let within =
                    property.within.as_ref().and_then(|within| self.duration(within, "the time after `within`", 0));
                PropertyKind::LeadsTo { premise: self.expr(property.premise.as_ref()?)?, within }
            }
        };
        let expr = self.expr(&property.condition)?;
        self.parts.properties.push(Property { name: property.name.text.clone(), kind, expr });
        self.source_map.properties.push(property.name.span);
        Some(())
    }
}
