//! `param`, `var` and top-level `let`. Each is lowered when it is first read, so their order is free.

use super::Lowering;
use super::coerce::widened;
use super::mentions::Sought;
use super::scope::{Place, Reads, Scope};
use crate::Code;
use afsmc_grammar::ast::{self, ExprKind, Name, Span, ValueKind};
use afsmc_runtime::table::{Expr, Named, Var};
use afsmc_runtime::{EventId, ExprId, FaultKind, NamedId, Seam, Type, Value, VarId, evaluate};

/// The most that the params, the vars' first values and the other constants may hold together.
const MAX_CONSTANT_BYTES: usize = 64 << 20;

pub(super) struct ValueEntry<'a> {
    pub(super) slot: Slot,
    pub(super) progress: Progress<'a>,
    /// The fields that a `let` reads.
    pub(super) needs: Vec<(EventId, u32)>,
}

#[derive(Clone, Copy)]
pub(super) enum Slot {
    Var(VarId),
    Named(NamedId),
}

#[derive(Clone, Copy)]
pub(super) enum Progress<'a> {
    Waiting(&'a ast::Value),
    Started,
    Done,
    Failed,
}

impl<'a> Lowering<'a> {
    pub(super) fn declare_values(&mut self, values: &'a [ast::Value]) {
        let placeholder = self.push(Expr::Const(false.into()), Type::Bool, Span::default());
        for (value, expr) in values.iter().zip(placeholder.into_iter().cycle()) {
            let name = value.name.text.clone();
            let outcome = self.names.values.declare(&value.name, self.names.value_entries.len());
            self.is_first("value", &value.name, outcome);
            let slot = if value.kind == ValueKind::Var {
                self.initial.vars.push(false.into());
                self.places.vars.push(value.name.span);
                Slot::Var(self.parts.vars.push(Var { name, ty: Type::Bool, initial: false.into() }))
            } else {
                Slot::Named(self.parts.named.push(Named { name, is_param: value.kind == ValueKind::Param, expr }))
            };
            self.names.value_entries.push(ValueEntry { slot, progress: Progress::Waiting(value), needs: Vec::new() });
        }
    }

    pub(super) fn define_values(&mut self, values: &[ast::Value]) {
        for (entry, value) in values.iter().enumerate() {
            if self.define(entry, &value.name).is_some() && value.is_public {
                self.names.values.find(&value.name.text);
                let read = self.read_value(entry, &value.name);
                self.parts.public.extend(read.map(|expr| (value.name.text.clone(), expr)));
            }
        }
        for set in self.overrides {
            self.param(&set.name);
        }
    }

    /// The type of the `param` that a `--set` or a test's `set` names.
    pub(super) fn param(&mut self, name: &Name) -> Option<Type> {
        self.mention(name, Sought::Param);
        let declared = |name: &str| self.loaded.file.values.iter().find(|value| value.name.text == name);
        match (self.names.values.peek(&name.text), declared(&name.text)) {
            (Some(entry), Some(ast::Value { kind: ValueKind::Param, ty, .. })) => {
                let Slot::Named(id) = self.define(entry, name)? else { return None };
                let inferred = widened(&self.parts.exprs[self.parts.named[id].expr].ty);
                ty.as_ref().map_or(Some(inferred), |ty| self.ty(ty))
            }
            (Some(_), _) => self.mismatch(
                name.span,
                format!("`{}` is not a `param`, so it cannot be set", name.text),
                "declare it with `param`",
            ),
            (None, _) => {
                let params: Vec<String> =
                    self.parts.named.iter().filter(|named| named.is_param).map(|named| named.name.clone()).collect();
                let machine = self.parts.name().to_owned();
                self.unknown_member(&machine, "param", name, &params)
            }
        }
    }

    /// Lowers a value's declaration, unless that has been done.
    pub(super) fn define(&mut self, entry: usize, used_as: &Name) -> Option<Slot> {
        let slot = self.names.value_entries[entry].slot;
        match self.names.value_entries[entry].progress {
            Progress::Done => Some(slot),
            Progress::Failed => None,
            Progress::Started => {
                self.names.value_entries[entry].progress = Progress::Failed;
                let help =
                    "a value cannot depend on itself; to use an earlier value, keep it in a `var` and assign to that";
                self.mismatch(used_as.span, format!("`{}` is defined in terms of itself", used_as.text), help)
            }
            Progress::Waiting(value) => {
                self.names.value_entries[entry].progress = Progress::Started;
                let scope = Scope { place: Place::Let, ..Scope::default() };
                let (defined, scope) = self.within(scope, |lowering| lowering.define_now(slot, value));
                let entry = &mut self.names.value_entries[entry];
                entry.needs = scope.needs;
                entry.progress = if defined.is_some() { Progress::Done } else { Progress::Failed };
                defined.map(|()| slot)
            }
        }
    }

    fn define_now(&mut self, slot: Slot, declared: &ast::Value) -> Option<()> {
        let place = format!("`{}`", declared.name.text);
        let written = match &declared.ty {
            Some(ty) => Some(self.ty(ty)?),
            None => None,
        };
        let expr = match &written {
            Some(ty) => self.stored(&declared.value, ty, &place),
            None => self.expr(&declared.value, None),
        };
        let ty = written.or_else(|| Some(widened(&self.parts.exprs[expr?].ty)))?;
        match (slot, declared.kind) {
            (Slot::Var(id), _) => {
                // With its type known, the var is still good for checking its uses.
                let initial = expr.and_then(|expr| self.initial_value(expr, &place)).unwrap_or_else(|| ty.plainest());
                self.initial.vars[id] = initial.clone();
                self.parts.vars[id] = Var { name: declared.name.text.clone(), ty, initial };
            }
            (Slot::Named(id), ValueKind::Param) => {
                let expr = self.replacement(&declared.name, &ty, &place).unwrap_or(expr)?;
                let value = self.fold(expr, &place, Code::TypeMismatch)?;
                self.parts.named[id].expr = self.literal(value, ty, self.places.exprs[expr])?;
            }
            (Slot::Named(id), _) => self.parts.named[id].expr = expr?,
        }
        Some(())
    }

    /// The value that a param has been set to, if it has: lowered, unless it has a mistake.
    fn replacement(&mut self, param: &Name, ty: &Type, place: &str) -> Option<Option<ExprId>> {
        if let Some((_, value)) = self.further.iter().rfind(|(name, _)| name.text == param.text) {
            return Some(self.stored(value, ty, place));
        }
        let set = self.overrides.iter().rfind(|set| set.name.text == param.text)?;
        Some(match &set.literal {
            Some(literal) if *ty != Type::Text || matches!(literal.kind, ExprKind::Text(_)) => {
                self.stored(literal, ty, place)
            }
            None if *ty != Type::Text => {
                let message = format!("this is not a value for {place}, which is {}", self.describe(ty));
                self.mismatch(
                    set.bare_text.span,
                    message,
                    "write it as in a source file, such as `3`, `0.5`, `2s`, `true` or `[1, 2]`",
                )
            }
            _ => self.stored(&set.bare_text, ty, place),
        })
    }

    /// An expression that reads a declared value.
    pub(super) fn read_value(&mut self, entry: usize, name: &Name) -> Option<ExprId> {
        let id = match self.define(entry, name)? {
            Slot::Var(id) => return self.push(Expr::Var(id), self.parts.vars[id].ty.clone(), name.span),
            Slot::Named(id) => id,
        };
        let body = self.parts.named[id].expr;
        if self.traits[body].1.any_of(Reads::STEP) {
            self.require_step(name.span, &format!("`{}` uses `was` or `got`, so it", name.text))?;
        }
        for (event, field) in self.names.value_entries[entry].needs.clone() {
            if self.require_field(event, field, name.span)?
                != self.parts.events[event].signature.fields[field as usize].ty
            {
                let message = format!("`{}` reads a field whose range differs between these events", name.text);
                return self.mismatch(name.span, message, "write one handler for each event");
            }
        }
        self.push(Expr::Named(id, body), self.parts.exprs[body].ty.clone(), name.span)
    }

    /// The value of an expression that must be constant. `code` is for one that is not.
    pub(super) fn constant(&mut self, expr: &ast::Expr, ty: &Type, place: &str, code: Code) -> Option<Value> {
        let (expr, _) =
            self.within(Scope { place: Place::Let, ..Scope::default() }, |lowering| lowering.stored(expr, ty, place));
        self.fold(expr?, place, code)
    }

    pub(super) fn fold(&mut self, expr: ExprId, place: &str, code: Code) -> Option<Value> {
        if self.traits[expr].1 != Reads::default() {
            let help = "it may use literals and `param`s, but nothing that changes during a run";
            self.report(code, self.places.exprs[expr], format!("{place} must be constant"), help);
            return None;
        }
        self.initial_value(expr, place)
    }

    fn initial_value(&mut self, expr: ExprId, place: &str) -> Option<Value> {
        let span = self.places.exprs[expr];
        if self.traits[expr].1.any_of(Reads::RUN | Reads::STEP) {
            let help = "before the start no state is active and no event has come; assign it in an `entry` block";
            return self.mismatch(span, format!("{place} needs a value that is known before the start"), help);
        }
        let bytes = self.constant_bytes.take()?;
        let fault = match evaluate(&self.parts, &self.initial, expr, Seam::default()) {
            Ok(value) if bytes + value.size() <= MAX_CONSTANT_BYTES => {
                self.constant_bytes = Some(bytes + value.size());
                return Some(value);
            }
            Ok(_) => {
                let message = format!("with this, the constants pass the limit of {} MiB", MAX_CONSTANT_BYTES >> 20);
                self.report(Code::Limit, span, message, "send large values to the machine as input");
                return None;
            }
            Err(fault) => fault,
        };
        let is_past_limit = matches!(fault.kind, FaultKind::TooLarge | FaultKind::Overwork);
        let code = if is_past_limit { Code::Limit } else { Code::OutOfRange };
        self.constant_bytes = Some(bytes).filter(|_| !is_past_limit);
        let message = fault.describe(&self.parts).to_string();
        let finding = self.report(
            code,
            fault.at.map_or(span, |at| self.places.exprs[at]),
            message,
            "this is worked out before the start; change the value, or the range",
        );
        finding.witness = (code == Code::OutOfRange).then(Vec::new);
        None
    }
}

impl Lowering<'_> {
    /// Whether a value that shares its name with an enum's value is itself of the type wanted.
    pub(super) fn is_declared_as(&mut self, entry: usize, wanted: Option<&Type>) -> bool {
        let defined = match self.names.value_entries[entry].progress {
            Progress::Waiting(declared) => self.define(entry, &declared.name),
            Progress::Done => Some(self.names.value_entries[entry].slot),
            Progress::Started | Progress::Failed => None,
        };
        defined.is_some_and(|slot| match slot {
            Slot::Var(id) => wanted == Some(&self.parts.vars[id].ty),
            Slot::Named(id) => wanted == Some(self.type_of(self.parts.named[id].expr)),
        })
    }
}
