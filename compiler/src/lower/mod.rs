//! Lowering: turns the [typed tree](crate::typed) into the parts of a table.
//!
//! It works out the constants, and the range of every whole number, so it finds the mistakes that depend on values.
//! One gives `None`, which its users pass on in silence.

mod calls;
mod components;
mod expr;
mod functions;
mod probes;
mod ranges;
mod renames;
mod script;
mod statements;
mod states;
mod values;

pub(crate) use script::{Action, Command};

use crate::diagnostic::{Code, Diagnostic, Report};
use crate::load::Loaded;
use crate::sources::Sources;
use crate::typed::{self, InstanceKey, Machine, StateKey, ValueKey};
use afsmc_grammar::ast::{self, Span};
use afsmc_runtime::table::{Event, Extent, Field, Parts, Property, PropertyKind, Signature};
use afsmc_runtime::{
    Arena, EventId, ExprId, HandlerId, Id, ProbeId, PropertyId, RecordId, RunState, StateId, Type, VarId,
};
use components::{Instance, Paths};
use foldhash::HashMap;
use statements::Local;
use values::{Slot, Status};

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
    instances: Arena<InstanceKey, Instance<'a>>,
    /// The one whose code is being lowered.
    instance: InstanceKey,
    states: HashMap<(InstanceKey, StateKey), StateId>,
    slots: HashMap<(InstanceKey, ValueKey), Slot>,
    paths: Paths,
    records: Arena<RecordId, Status>,
    locals: HashMap<Span, Local>,
    /// About how many bytes of source the instances, functions and ranges would take, as far as they are written out.
    written_out: usize,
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
    let parts = Parts {
        enums: machine.enums.clone(),
        records: machine.records.map(outline),
        uses_std: loaded.uses_std,
        ..Parts::default()
    };
    let mut lowerer = Lowerer::new(machine, parts, diagnostics);
    lowerer.records = machine.records.map(|_| Status::Waiting);
    lowerer.declare_values();
    let states = lowerer.declare_states();
    machine.records.ids().for_each(|record| lowerer.define_record(record));
    lowerer.signatures();
    lowerer.in_each_instance(|lowerer, module| lowerer.define_values(&module.values));
    machine.probes.iter().for_each(|probe| lowerer.probe(probe, loaded, sources));
    states.into_iter().for_each(|state| lowerer.define_state(state));
    lowerer.in_each_instance(|lowerer, module| module.properties.iter().for_each(|own| _ = lowerer.property(own)));
    lowerer.renames(&loaded.file.renames);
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
    lowerer.records = parts.records.map(|_| Status::Lowered);
    for (id, state) in parts.states.entries() {
        lowerer.place_state(StateKey::at(id.index()), id, &state.name);
    }
    lowerer.adopt_values(parts);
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
        let (source_map, types, states, slots, paths, records, locals, written_out, extents, initial) =
            Default::default();
        let (handled, constant_bytes, depth) = (&[][..], Some(0), 0);
        Self {
            machine,
            diagnostics,
            parts,
            source_map,
            types,
            instances: [Instance::MACHINE].into_iter().collect(),
            instance: InstanceKey::MACHINE,
            states,
            slots,
            paths,
            records,
            written_out,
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
            Field { default: default.or_else(|| field.has_default.then(|| ty.plainest(&self.parts))), name, ty }
        };
        let fields = signature.fields.iter().map(field).collect();
        let result = signature.result.iter().flatten().next().map(|result| self.ty(result));
        Signature { name: signature.name.text.clone(), fields, result, is_open: signature.is_open }
    }

    /// Gives a record's fields their ranges and defaults, unless that has been done.
    fn define_record(&mut self, id: RecordId) {
        match std::mem::replace(&mut self.records[id], Status::Lowered) {
            Status::Waiting => {
                self.records[id] = Status::Started;
                let record = &self.machine.records[id];
                self.parts.records[id] = self.inside(InstanceKey::MACHINE, None, |lowerer| lowerer.signature(record));
                self.records[id] = Status::Lowered;
            }
            Status::Started => {
                let name = &self.machine.records[id].name;
                self.circular(&name.text, name.span);
            }
            _ => {}
        }
    }

    /// A declared type with its range. One that has a mistake is `int`.
    fn ty(&mut self, annotation: &'a typed::Annotation) -> Type {
        annotation.ty.record().into_iter().for_each(|record| self.define_record(record));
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
        self.parts.properties.push(Property { name: self.full_name(&property.name), kind, expr });
        self.source_map.properties.push(property.name.span);
        Some(())
    }
}

/// A record without its ranges and defaults, which may need values that hold other records.
fn outline(record: &typed::Signature) -> Signature {
    let field = |field: &typed::Field| Field {
        name: field.name.text.clone(),
        ty: field.ty().cloned().unwrap_or(Type::Bool),
        default: None,
    };
    Signature {
        name: record.name.text.clone(),
        fields: record.fields.iter().map(field).collect(),
        result: None,
        is_open: false,
    }
}
