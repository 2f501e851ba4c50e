//! Values and constants. Each value is lowered when it is first read.

use super::Lowerer;
use crate::diagnostic::{Code, Report};
use crate::typed::{self, Message, ValueKey};
use afsmc_grammar::ast::{Span, ValueKind};
use afsmc_runtime::table::{Expr, Named, Var};
use afsmc_runtime::{ExprId, FaultKind, Id, NamedId, Seam, Type, Value, VarId, evaluate};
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
}

#[derive(Clone, Copy, PartialEq)]
enum Status {
    Waiting,
    Lowered,
    Failed,
}

impl Slot {
    pub(super) fn var(id: VarId) -> Self {
        Self { id: SlotId::Var(id), status: Status::Lowered }
    }

    pub(super) fn named(id: NamedId) -> Self {
        Self { id: SlotId::Named(id), status: Status::Lowered }
    }
}

impl<'a> Lowerer<'a> {
    pub(super) fn declare_values(&mut self) {
        self.slots = self.machine.values.map(|value| {
            let Some(typed::Value { name, kind, ty, .. }) = value else {
                return Slot { id: SlotId::Named(NamedId::at(0)), status: Status::Failed };
            };
            let id = if *kind == ValueKind::Var {
                self.initial.vars.push(ty.plainest());
                self.source_map.vars.push(name.span);
                SlotId::Var(self.parts.vars.push(Var {
                    name: name.text.clone(),
                    ty: ty.clone(),
                    initial: ty.plainest(),
                }))
            } else {
                let (name, is_param) = (name.text.clone(), *kind == ValueKind::Param);
                SlotId::Named(self.parts.named.push(Named { name, is_param, expr: ExprId::at(0) }))
            };
            Slot { id, status: Status::Waiting }
        });
    }

    pub(super) fn define_values(&mut self) {
        for (key, value) in self.machine.values.entries().filter_map(|(key, value)| Some((key, value.as_ref()?))) {
            if self.define(key).is_some() && value.is_public {
                let read = self.read_value(key, value.name.span);
                self.parts.public.extend(read.map(|expr| (value.name.text.clone(), expr)));
            }
        }
    }

    fn define(&mut self, key: ValueKey) -> Option<SlotId> {
        let Slot { id, status } = self.slots[key];
        if status == Status::Waiting {
            self.slots[key].status = Status::Failed;
            let handled = std::mem::take(&mut self.handled);
            let defined = self.define_now(id, self.machine.values[key].as_ref()?);
            self.handled = handled;
            self.slots[key].status = defined.map_or(Status::Failed, |()| Status::Lowered);
        }
        (self.slots[key].status == Status::Lowered).then_some(id)
    }

    fn define_now(&mut self, id: SlotId, declared: &'a typed::Value) -> Option<()> {
        let place = format_args!("`{}`", declared.name.text);
        let ty = declared.annotation.as_ref().map_or_else(|| declared.ty.clone(), |annotation| self.ty(annotation));
        let value = declared.value.as_ref();
        match id {
            SlotId::Var(id) => {
                let initial =
                    value.and_then(|value| self.stored_constant(value, &ty, &place)).unwrap_or_else(|| ty.plainest());
                self.initial.vars[id] = initial.clone();
                self.parts.vars[id] = Var { name: declared.name.text.clone(), ty: ty.clone(), initial };
            }
            SlotId::Named(id) if declared.kind == ValueKind::Param => {
                let constant = self.stored_constant(value?, &ty, &place)?;
                self.parts.named[id].expr = self.literal(constant, ty.clone(), value?.span)?;
            }
            SlotId::Named(id) if declared.annotation.is_some() => {
                self.parts.named[id].expr = self.stored(value?, &ty, &place)?
            }
            SlotId::Named(id) => self.parts.named[id].expr = self.expr(value?)?,
        }
        self.types.insert(declared.name.span, ty);
        Some(())
    }

    /// The var that a key stands for.
    pub(super) fn var(&mut self, key: ValueKey) -> Option<VarId> {
        if let SlotId::Var(id) = self.define(key)? { Some(id) } else { None }
    }

    /// An expression that reads a declared value.
    pub(super) fn read_value(&mut self, key: ValueKey, span: Span) -> Option<ExprId> {
        let id = match self.define(key)? {
            SlotId::Var(id) => return self.push(Expr::Var(id), self.parts.vars[id].ty.clone(), span),
            SlotId::Named(id) => id,
        };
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
        let body = self.parts.named[id].expr;
        self.push(Expr::Named(id, body), self.parts.exprs[body].ty.clone(), span)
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
