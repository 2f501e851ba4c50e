//! Values and constants. Each value is lowered when it is first read.

use super::Lowerer;
use crate::diagnostic::{Code, Report};
use crate::typed::{self, InstanceKey, Message, ValueKey};
use afsmc_grammar::ast::{Span, ValueKind};
use afsmc_runtime::table::{Expr, Function, Named, Parts, Var};
use afsmc_runtime::{ExprId, FaultKind, FunctionId, Id, NamedId, Seam, Type, Value, VarId, evaluate};
use std::fmt::Display;

/// The most that the params, the vars' first values and the other constants may hold together.
const MAX_CONSTANT_BYTES: usize = 64 << 20;

/// Where a declared value is in the table.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    id: SlotId,
    status: Status,
}

#[derive(Clone, Copy)]
enum SlotId {
    Var(VarId),
    Named(NamedId),
    Function(FunctionId),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Status {
    Waiting,
    Started,
    Lowered,
    Failed,
}

impl<'a> Lowerer<'a> {
    /// Gives the current instance's values their places.
    pub(super) fn declare_values(&mut self) {
        for &key in &self.machine.modules[self.instances[self.instance].module].values {
            let Some(declared @ typed::Value { kind, ty, .. }) = &self.machine.values[key] else {
                self.slots
                    .insert((self.instance, key), Slot { id: SlotId::Named(NamedId::at(0)), status: Status::Failed });
                continue;
            };
            let (name, is_machine) = (self.full_name(&declared.name), self.instance == InstanceKey::MACHINE);
            self.paths.values.extend((!is_machine).then(|| (name.clone(), (self.instance, key))));
            let id = match kind {
                ValueKind::Var => {
                    let initial = ty.plainest(&self.parts);
                    self.initial.vars.push(initial.clone());
                    self.source_map.vars.push(declared.name.span);
                    SlotId::Var(self.parts.vars.push(Var { name, ty: ty.clone(), initial }))
                }
                ValueKind::Function => SlotId::Function(self.parts.functions.push(Function {
                    signature: Default::default(),
                    parameters: Vec::new(),
                    body: ExprId::at(0),
                })),
                _ => {
                    let is_param = *kind == ValueKind::Param && is_machine;
                    SlotId::Named(self.parts.named.push(Named { name, is_param, expr: ExprId::at(0) }))
                }
            };
            self.slots.insert((self.instance, key), Slot { id, status: Status::Waiting });
        }
    }

    /// The same for a finished table, whose keys go through its vars, its other values and its functions.
    pub(super) fn adopt_values(&mut self, parts: &Parts) {
        let vars = parts.vars.entries().map(|(id, var)| (SlotId::Var(id), &var.name));
        let named = parts.named.entries().map(|(id, named)| (SlotId::Named(id), &named.name));
        let functions = parts.functions.entries().map(|(id, own)| (SlotId::Function(id), &own.signature.name));
        for (position, (id, name)) in vars.chain(named).chain(functions).enumerate() {
            let key = (InstanceKey::MACHINE, ValueKey::at(position));
            self.slots.insert(key, Slot { id, status: Status::Lowered });
            self.paths.values.extend(name.contains('.').then(|| (name.clone(), key)));
        }
    }

    pub(super) fn define_values(&mut self, keys: &[ValueKey]) {
        for (key, value) in keys.iter().filter_map(|&key| Some((key, self.machine.values[key].as_ref()?))) {
            if self.define(self.owned(key)).is_some() && value.is_public {
                let (name, read) = (self.full_name(&value.name), self.read_value(self.owned(key), value.name.span));
                self.parts.public.extend(read.map(|expr| (name, expr)));
            }
        }
    }

    /// A value with the instance that has it: the current one, or else the machine.
    pub(super) fn owned(&self, key: ValueKey) -> (InstanceKey, ValueKey) {
        (if self.slots.contains_key(&(self.instance, key)) { self.instance } else { InstanceKey::MACHINE }, key)
    }

    fn define(&mut self, value @ (instance, key): (InstanceKey, ValueKey)) -> Option<SlotId> {
        let Slot { id, mut status } = *self.slots.get(&value)?;
        if matches!(status, Status::Waiting | Status::Started) {
            let declared = self.machine.values[key].as_ref()?;
            if status == Status::Started {
                self.circular(&declared.name.text, declared.name.span);
                return None;
            }
            self.slots.insert(value, Slot { id, status: Status::Started });
            let defined = self.inside(instance, None, |lowerer| lowerer.define_now(id, key, declared));
            status = defined.map_or(Status::Failed, |()| Status::Lowered);
            self.slots.insert(value, Slot { id, status });
        }
        (status == Status::Lowered).then_some(id)
    }

    /// The type checker finds the other circles, but not those through a record's default or an instance's argument.
    pub(super) fn circular(&mut self, name: &str, span: Span) {
        let help = "give one of the values on the way a literal of its own";
        self.diagnostics.report(Code::TypeMismatch, span, format!("`{name}` is defined in terms of itself"), help);
    }

    fn define_now(&mut self, id: SlotId, key: ValueKey, declared: &'a typed::Value) -> Option<()> {
        let name = self.full_name(&declared.name);
        let place = format_args!("`{name}`");
        let ty = declared.annotation.as_ref().map_or_else(|| declared.ty.clone(), |annotation| self.ty(annotation));
        let value = declared.value.as_ref();
        match id {
            SlotId::Var(id) => {
                let initial = value.and_then(|value| self.stored_constant(value, &ty, &place));
                let initial = initial.unwrap_or_else(|| ty.plainest(&self.parts));
                self.initial.vars[id] = initial.clone();
                (self.parts.vars[id].ty, self.parts.vars[id].initial) = (ty.clone(), initial);
            }
            SlotId::Named(id) if declared.kind == ValueKind::Param => {
                let instance = &self.instances[self.instance];
                let position = key.index() - self.machine.modules[instance.module].values[0].index();
                let given = instance.site.and_then(|site| Some((site, site.args.values.get(position)?.as_ref()?)));
                let (constant, span) = match given {
                    Some((site, arg)) => (
                        self.inside(site.outer, site.index, |outer| outer.stored_constant(arg, &ty, &place))?,
                        arg.span,
                    ),
                    None => (self.stored_constant(value?, &ty, &place)?, value?.span),
                };
                self.parts.named[id].expr = self.literal(constant, ty.clone(), span)?;
            }
            SlotId::Named(id) if declared.annotation.is_some() => {
                self.parts.named[id].expr = self.stored(value?, &ty, &place)?
            }
            SlotId::Named(id) => self.parts.named[id].expr = self.expr(value?)?,
            SlotId::Function(id) => self.parts.functions[id] = self.define_function(declared)?,
        }
        self.types.insert(declared.name.span, ty);
        Some(())
    }

    /// The var that a key stands for.
    pub(super) fn var(&mut self, key: ValueKey) -> Option<VarId> {
        if let SlotId::Var(id) = self.define(self.owned(key))? { Some(id) } else { None }
    }

    pub(super) fn function(&mut self, key: ValueKey, span: Span) -> Option<FunctionId> {
        self.check_fields(key, span)?;
        if let SlotId::Function(id) = self.define(self.owned(key))? { Some(id) } else { None }
    }

    /// An expression that reads a declared value.
    pub(super) fn read_value(&mut self, value: (InstanceKey, ValueKey), span: Span) -> Option<ExprId> {
        let id = match self.define(value)? {
            SlotId::Var(id) => return self.push(Expr::Var(id), self.parts.vars[id].ty.clone(), span),
            SlotId::Named(id) => id,
            SlotId::Function(_) => return None,
        };
        self.check_fields(value.1, span)?;
        let body = self.parts.named[id].expr;
        self.push(Expr::Named(id, body), self.parts.exprs[body].ty.clone(), span)
    }

    fn check_fields(&mut self, key: ValueKey, span: Span) -> Option<()> {
        // A `let` has one type, so it cannot stand for fields of several ranges.
        if let [_, _, ..] = self.handled
            && let Some(declared) = &self.machine.values[key]
            && declared.fields.iter().any(|&(message, field)| {
                matches!(message, Message::Event(event) if self.field_type(event, field) != self.parts.events[event].signature.fields[field as usize].ty)
            })
        {
            let message = format!("`{}` reads a field whose range differs between these events", declared.name.text);
            return self.diagnostics.fail(Code::TypeMismatch, span, message, "write one handler for each event");
        }
        Some(())
    }

    /// The value of an expression that is known before the start.
    pub(super) fn constant(&mut self, expr: &'a typed::Expr) -> Option<Value> {
        let expr = self.expr(expr)?;
        self.evaluate(expr)
    }

    /// The same for a place of this type.
    pub(super) fn stored_constant(&mut self, expr: &'a typed::Expr, ty: &Type, place: &dyn Display) -> Option<Value> {
        let expr = self.stored(expr, ty, place)?;
        self.evaluate(expr)
    }

    /// A constant duration of at least 0 or 1 microseconds.
    pub(super) fn duration(&mut self, expr: &'a typed::Expr, what: &str, least: i64) -> Option<i64> {
        let micros = self.constant(expr)?.as_whole()?;
        if micros < least {
            let message = format!("{what} must be {} 0s", if least > 0 { "more than" } else { "at least" });
            return self.diagnostics.fail(Code::TypeMismatch, expr.span, message, "give a longer time");
        }
        Some(micros)
    }

    /// A constant from 0 to `max`.
    pub(super) fn threshold(&mut self, expr: &'a typed::Expr, what: &str, max: f64) -> Option<f64> {
        let value = self.constant(expr)?.as_float()?;
        if !(0.0..=max).contains(&value) {
            let range = if max == 1.0 { "from 0 to 1" } else { "at least 0" };
            let is_percentage = value > 1.0 && value <= 100.0;
            let help = if is_percentage {
                format!("for {value}%, write `{}`", value / 100.0)
            } else {
                format!("give a number {range}")
            };
            return self.diagnostics.fail(
                Code::BadThreshold,
                expr.span,
                format!("{what} is {range}, but this is {value}"),
                help,
            );
        }
        Some(value)
    }

    fn evaluate(&mut self, expr: ExprId) -> Option<Value> {
        let (span, bytes) = (self.source_map.exprs[expr], self.constant_bytes.take()?);
        let fault = match evaluate(&self.parts, &self.initial, expr, Seam::default()) {
            Ok(value) if bytes + value.size() <= MAX_CONSTANT_BYTES => {
                self.constant_bytes = Some(bytes + value.size());
                return Some(value);
            }
            Ok(_) => {
                let message = format!("with this, the constants pass the limit of {} MiB", MAX_CONSTANT_BYTES >> 20);
                return self.diagnostics.fail(Code::Limit, span, message, "send large values to the machine as input");
            }
            Err(fault) => fault,
        };
        let is_past_limit = matches!(fault.kind, FaultKind::TooLarge | FaultKind::Overwork);
        let code = if is_past_limit { Code::Limit } else { Code::OutOfRange };
        self.constant_bytes = Some(bytes).filter(|_| !is_past_limit);
        let (span, message) =
            (fault.at.map_or(span, |at| self.source_map.exprs[at]), fault.describe(&self.parts).to_string());
        let finding = self.diagnostics.report(
            code,
            span,
            message,
            "this is worked out before the start; change the value, or the range",
        );
        finding.witness = (code == Code::OutOfRange).then(Vec::new);
        None
    }
}
