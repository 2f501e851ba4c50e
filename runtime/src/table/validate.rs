//! Checks every id and every depth in a table, so that the step may index without a check.
//!
//! Types are not checked again: an operation on the wrong kind of value is a fault.

use super::{Call, Expr, Extent, Function, Parts, Property, PropertyKind, Signature, StateKind, Statement, Trigger};
use crate::{Arena, BlockId, EventId, ExprId, HandlerId, Id, RecordId, StateId, Type};
use alloc::vec::Vec;

/// How deep states, blocks and types may nest.
pub const MAX_NESTING: usize = 200;
/// How deep records and lists may lie inside each other.
pub const MAX_TYPE_DEPTH: usize = 32;
/// The most fields that a record may have, with those of the records in it.
pub const MAX_FIELDS: usize = 10_000;
/// The most choices that a probe may have.
pub const MAX_CHOICES: usize = 255;

type Checked = Result<(), &'static str>;

fn ensure(holds: bool, flaw: &'static str) -> Checked {
    if holds { Ok(()) } else { Err(flaw) }
}

pub(super) fn validate(parts: &Parts) -> Checked {
    names(parts)?;
    records(parts)?;
    declarations(parts)?;
    expressions(parts)?;
    blocks(parts)?;
    tree(parts)?;
    states(parts)?;
    handlers(parts)
}

/// Traces and listings print names as they are.
fn names(parts: &Parts) -> Checked {
    let mut names = signatures(parts)
        .flat_map(|signature| signature.fields.iter().map(|field| &field.name).chain([&signature.name]))
        .chain(parts.probes.iter().flat_map(|probe| probe.choices.iter().map(|choice| &choice.name).chain(&probe.role)))
        .chain(parts.enums.iter().flat_map(|declared| declared.variants.iter().chain([&declared.name])))
        .chain(parts.states.iter().map(|state| &state.name))
        .chain(parts.vars.iter().map(|var| &var.name))
        .chain(parts.named.iter().map(|named| &named.name))
        .chain(parts.locals.iter())
        .chain(parts.renames.iter().flat_map(|(old, new)| [old, new]))
        .chain(parts.public.iter().map(|(name, _)| name))
        .chain(parts.properties.iter().map(|property| &property.name));
    ensure(names.all(|name| !name.contains(char::is_control)), "a name has a control character")
}

fn signatures(parts: &Parts) -> impl Iterator<Item = &Signature> {
    let events = parts.events.iter().map(|event| &event.signature);
    let probes = parts.probes.iter().map(|probe| &probe.signature);
    let functions = parts.functions.iter().map(|function| &function.signature);
    events.chain(parts.ops.iter()).chain(probes).chain(parts.records.iter()).chain(functions)
}

fn records(parts: &Parts) -> Checked {
    let types: Arena<_, Vec<_>> =
        parts.records.iter().map(|record| record.fields.iter().map(|field| &field.ty).collect()).collect();
    ensure(types.iter().flatten().all(|ty: &&Type| is_type(ty, parts)), "a value has a bad type")?;
    ensure(oversized_records(&types).next().is_none(), "a record is too large")
}

/// Of records with fields of these types, those that pass [`MAX_TYPE_DEPTH`] or [`MAX_FIELDS`], as one that holds itself does.
pub fn oversized_records(types: &Arena<RecordId, Vec<&Type>>) -> impl Iterator<Item = RecordId> + use<> {
    let mut extents = types.map(|_| (0, 0));
    for _ in 0..=MAX_TYPE_DEPTH {
        let extent = |ty: &&Type| match core::iter::successors(Some(*ty), |ty| ty.item()).enumerate().last() {
            Some((lists, &Type::Record(id))) => (lists + extents[id].0, extents[id].1),
            other => (other.map_or(0, |(lists, _)| lists), 0),
        };
        let around = |(depth, size): (usize, usize), own: (usize, usize)| {
            (depth.max(own.0 + 1), (size + own.1 + 1).min(MAX_FIELDS + 1))
        };
        extents = types.map(|fields| fields.iter().map(extent).fold((1, 0), around));
    }
    extents.ids().filter(move |&id| extents[id].0 > MAX_TYPE_DEPTH || extents[id].1 > MAX_FIELDS)
}

fn is_type(ty: &Type, parts: &Parts) -> bool {
    match ty {
        Type::Enum(id) => parts.enums.has(*id),
        Type::Record(id) => parts.records.has(*id),
        Type::List(item) => is_type(item, parts),
        Type::Whole(min, max) => min <= max,
        _ => true,
    }
}

fn are_args(args: &[ExprId], signature: &Signature, parts: &Parts) -> bool {
    args.len() == signature.fields.len() && args.iter().all(|&arg| parts.exprs.has(arg))
}

fn declarations(parts: &Parts) -> Checked {
    let has_built_ins = parts.events.has(EventId::DONE)
        && parts.events[EventId::ERROR].signature.fields.iter().map(|field| &field.ty).eq([&Type::Text]);
    ensure(has_built_ins, "a built-in event is missing")?;
    let fields = signatures(parts).flat_map(|signature| {
        let fields = signature.fields.iter().map(|field| (&field.ty, field.default.as_ref()));
        fields.chain(signature.result.iter().map(|ty| (ty, None)))
    });
    for (ty, value) in fields.chain(parts.vars.iter().map(|var| (&var.ty, Some(&var.initial)))) {
        ensure(is_type(ty, parts) && value.is_none_or(|value| ty.admits(value, parts)), "a value has a bad type")?;
    }
    for probe in parts.probes.iter() {
        let allowed =
            if probe.max_tokens.is_some() || probe.signature.result.is_some() { 0..=0 } else { 2..=MAX_CHOICES };
        ensure(allowed.contains(&probe.choices.len()), "a probe has a bad number of choices")?;
        let examples_fit = probe.examples.iter().all(|example| {
            example.args.len() == probe.signature.fields.len()
                && example.choice.is_none_or(|choice| (choice as usize) < probe.choices.len())
                && example
                    .value
                    .as_ref()
                    .is_none_or(|value| probe.signature.result.as_ref().is_some_and(|ty| ty.admits(value, parts)))
        });
        ensure(examples_fit, "an example does not fit its probe")?;
    }
    let has_parameters = |function: &Function| {
        function.parameters.len() == function.signature.fields.len()
            && function.parameters.iter().all(|&own| parts.locals.has(own))
    };
    ensure(parts.functions.iter().all(has_parameters), "a function lacks a parameter")?;
    let named = parts.named.iter().map(|named| named.expr).chain(parts.functions.iter().map(|function| function.body));
    let public = parts.public.iter().map(|&(_, expr)| expr);
    let mut roots = named.chain(public).chain(parts.properties.iter().flat_map(Property::exprs));
    let is_negative = |property: &Property| matches!(property.kind, PropertyKind::LeadsTo { within: Some(..0), .. });
    ensure(!parts.properties.iter().any(is_negative), "a bound is negative")?;
    ensure(roots.all(|expr| parts.exprs.has(expr)), "a declaration has no expression")
}

fn expressions(parts: &Parts) -> Checked {
    let mut extents = Arena::<ExprId, Extent>::default();
    for typed in parts.exprs.iter() {
        ensure(typed.expr.operands().all(|operand| extents.has(operand)), "an operand comes after its expression")?;
        let extent = Extent::around(typed.expr.operands().map(|operand| extents[operand]));
        extents.push(extent.ok_or("an expression is too large")?);
        let refers_well = match typed.expr {
            Expr::Var(id) => parts.vars.has(id),
            Expr::Named(id, _) => parts.named.has(id),
            Expr::Local(id) | Expr::Item(id) | Expr::Fold(_, id, ..) => parts.locals.has(id),
            Expr::Field(id, field) => {
                parts.events.has(id) && (field as usize) < parts.events[id].signature.fields.len()
            }
            Expr::In(id) | Expr::Was(id) | Expr::Active(id) => parts.states.has(id),
            Expr::Got(id) | Expr::ForEach(id, _) | Expr::ForSome(id, _) => parts.events.has(id),
            Expr::Did(id) | Expr::ForEachOp(id, _) | Expr::ForSomeOp(id, _) => parts.ops.has(id),
            Expr::OpField(id, field) => parts.ops.has(id) && (field as usize) < parts.ops[id].fields.len(),
            Expr::Matches(_, id) => parts.patterns.has(id),
            Expr::Text(op, _) => op.pattern().is_none_or(|id| parts.patterns.has(id)),
            _ => true,
        };
        ensure(refers_well && is_type(&typed.ty, parts), "an expression refers to nothing")?;
    }
    Ok(())
}

fn blocks(parts: &Parts) -> Checked {
    let mut depths = Arena::<BlockId, usize>::default();
    // A block with one owner cannot make the work double at each level.
    let mut owned = parts.blocks.map(|_| false);
    for block in parts.blocks.iter() {
        let mut depth = 1;
        for statement in block {
            let refers_well = match statement {
                Statement::Assign(var, value) => parts.vars.has(*var) && parts.exprs.has(*value),
                Statement::Let(local, value) => parts.locals.has(*local) && parts.exprs.has(*value),
                Statement::Raise(id, args) => {
                    parts.events.has(*id) && are_args(args, &parts.events[*id].signature, parts)
                }
                Statement::Do(id, args) => parts.ops.has(*id) && are_args(args, &parts.ops[*id], parts),
                Statement::If(branches, otherwise) => {
                    for inner in branches.iter().map(|&(_, inner)| inner).chain(*otherwise) {
                        ensure(
                            depths.has(inner) && !core::mem::replace(&mut owned[inner], true),
                            "a block is misplaced",
                        )?;
                        depth = depth.max(depths[inner] + 1);
                    }
                    branches.iter().all(|&(condition, _)| parts.exprs.has(condition))
                }
            };
            ensure(refers_well, "a statement refers to nothing")?;
        }
        ensure(depth <= MAX_NESTING, "blocks nest too deep")?;
        depths.push(depth);
    }
    Ok(())
}

/// The states must be numbered as a walk from the top meets them.
fn tree(parts: &Parts) -> Checked {
    let root = parts.states.first().ok_or("it has no state")?;
    ensure(root.parent.is_none() && root.kind == StateKind::Plain, "the machine is not a plain state")?;
    for (id, state) in parts.states.entries().skip(1) {
        let parent = state.parent.ok_or("a state has no parent")?;
        ensure(parts.lineage(StateId::at(id.index() - 1)).any(|outer| outer == parent), "a state is misplaced")?;
        ensure(matches!(parts.states[parent].kind, StateKind::Plain | StateKind::Parallel), "a leaf has a child")?;
        ensure(parts.lineage(parent).count() <= MAX_NESTING, "states nest too deep")?;
    }
    Ok(())
}

fn are_targets_below(targets: &[StateId], top: StateId, parts: &Parts) -> bool {
    targets.is_sorted()
        && targets
            .iter()
            .all(|&target| parts.states.has(target) && parts.lineage(target).skip(1).any(|outer| outer == top))
}

fn is_call(call: &Call, state: StateId, parts: &Parts) -> bool {
    let trigger = |id| {
        parts
            .handlers
            .get(HandlerId::index(id))
            .filter(|own| own.source == state && own.targets.is_empty())
            .map(|own| &own.trigger)
    };
    parts.ops.has(call.op)
        && are_args(&call.args, &parts.ops[call.op], parts)
        && trigger(call.send) == Some(&Trigger::Send)
        && call.handlers().skip(1).all(|timer| matches!(trigger(timer), Some(Trigger::After(_))))
        && call.vars().iter().all(|&var| parts.vars.has(var))
        && call.retry.as_ref().is_none_or(|retry| parts.exprs.has(retry.backoff) && retry.pause != call.timeout)
}

fn states(parts: &Parts) -> Checked {
    for (id, state) in parts.states.entries() {
        let owner = if state.kind.is_history() { state.parent.unwrap_or(id) } else { id };
        let refers_well = are_targets_below(&state.initial, owner, parts)
            && state.entry.into_iter().chain(state.exit).all(|block| parts.blocks.has(block))
            && state.defers.iter().all(|&event| parts.events.has(event))
            && state.decide.as_ref().is_none_or(|decide| {
                parts.probes.has(decide.probe)
                    && decide.guard.is_none_or(|guard| parts.exprs.has(guard))
                    && are_args(&decide.args, &parts.probes[decide.probe].signature, parts)
            });
        ensure(refers_well, "a state refers to nothing")?;
        ensure(
            state.call.as_ref().is_none_or(|call| state.decide.is_none() && is_call(call, id, parts)),
            "a call is malformed",
        )?;
    }
    Ok(())
}

fn handlers(parts: &Parts) -> Checked {
    let mut has_else = parts.states.map(|state| !state.has_request());
    for handler in parts.handlers.iter() {
        ensure(parts.states.has(handler.source), "a handler has no state")?;
        let probe = parts.probe_of(handler.source).map(|probe| &parts.probes[probe]);
        let waits_well = match &handler.trigger {
            Trigger::On(events) => events.iter().all(|&event| parts.events.has(event)),
            Trigger::After(delay) => parts.exprs.has(*delay),
            Trigger::Always => true,
            Trigger::Choice(choice, _) => probe.is_some_and(|probe| (*choice as usize) < probe.choices.len()),
            Trigger::Text(_) | Trigger::Value(..) | Trigger::Entropy(_) | Trigger::Else => probe.is_some(),
            Trigger::Send | Trigger::Ok(_) | Trigger::Failed(_) => parts.states[handler.source].call.is_some(),
        };
        let top = if handler.stays_inside { handler.source } else { StateId::ROOT };
        let refers_well = are_targets_below(&handler.targets, top, parts)
            && handler.guard.is_none_or(|guard| parts.exprs.has(guard))
            && handler.trigger.local().is_none_or(|local| parts.locals.has(local))
            && handler.block.is_none_or(|block| parts.blocks.has(block));
        ensure(waits_well && refers_well, "a handler refers to nothing")?;
        has_else[handler.source] |=
            matches!(handler.trigger, Trigger::Else | Trigger::Failed(_)) && handler.guard.is_none();
    }
    ensure(has_else.iter().all(|&has_else| has_else), "a `decide` or a `call` has no `else`")
}
