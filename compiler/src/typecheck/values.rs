//! `param`, `var` and top-level `let`. Each is checked when it is first read, so their order is free.

use super::Checker;
use super::scope::{Context, Scope};
use crate::diagnostic::{Code, Report};
use crate::resolve;
use crate::typed::{Expr, ExprKind, ModuleKey, Reads, Value, ValueKey};
use afsmc_grammar::ast::{self, Name, ValueKind};
use afsmc_runtime::Type;
use std::fmt::Display;

/// A `--set`.
#[derive(Debug)]
pub(crate) struct Override {
    pub(crate) name: Name,
    /// The value read as an expression, if it is one.
    pub(crate) literal: Option<ast::Expr>,
    /// The value read as a text without quotes.
    pub(crate) bare_text: ast::Expr,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Status {
    Waiting,
    Started,
    Finished,
}

impl Checker<'_, '_> {
    pub(super) fn define_values(&mut self) {
        for (key, value) in self.input.declarations.values.entries() {
            if self.define(key, value.name).is_some() && value.is_public {
                self.names.modules[value.module].values.mark_used(&value.name.text);
                self.read_value(key, value.name);
            }
        }
        for set in self.input.overrides {
            self.param(&set.name);
        }
    }

    /// The type of the `param` that a `--set` or a test's `set` names.
    pub(super) fn param(&mut self, name: &Name) -> Option<Type> {
        let (names, declared) = (self.names.machine(), &self.input.declarations.values);
        self.offer(name, |_| names.values.spans(|key| declared[key].kind == ValueKind::Param));
        let Some(entry) = names.values.get(&name.text) else {
            let params =
                declared.iter().filter(|value| value.kind == ValueKind::Param && value.module == ModuleKey::MACHINE);
            return self.unknown_member(&names.name.text, "param", name, params.map(|value| value.name.text.as_str()));
        };
        self.mention(name, entry.span);
        if declared[entry.id].kind != ValueKind::Param {
            let message = format!("`{}` is not a `param`, so it cannot be set", name.text);
            return self.mismatch(name.span, message, "declare it with `param`");
        }
        Some(self.define(entry.id, name)?.ty.clone())
    }

    /// Checks a value's declaration, unless that has been done.
    pub(super) fn define(&mut self, key: ValueKey, used_as: &Name) -> Option<&Value> {
        match std::mem::replace(&mut self.statuses[key], Status::Finished) {
            Status::Finished => {}
            Status::Started => {
                let help = match self.input.declarations.values[key].kind {
                    ValueKind::Function => {
                        "a function cannot call itself; go through a list with `any`, `all`, `count` or `sum`"
                    }
                    _ => {
                        "a value cannot depend on itself; to use an earlier value, keep it in a `var` and assign to that"
                    }
                };
                return self.mismatch(used_as.span, format!("`{}` is defined in terms of itself", used_as.text), help);
            }
            Status::Waiting => {
                self.statuses[key] = Status::Started;
                let declared = self.input.declarations.values[key];
                let (value, scope) = self.within(Scope::of(Context::Let), |checker| {
                    checker.inside(declared.module, |checker| match declared.signature {
                        Some(signature) => checker.function(signature, declared.value?),
                        None => checker.value(declared),
                    })
                });
                self.machine.values[key] = value.map(|value| Value { fields: scope.fields, ..value });
                self.statuses[key] = Status::Finished;
            }
        }
        self.machine.values[key].as_ref()
    }

    fn value(&mut self, declared: resolve::Value<'_>) -> Option<Value> {
        let (kind, is_public, name) = (declared.kind, declared.is_public, declared.name.clone());
        let place = format_args!("`{}`", declared.name.text);
        let annotation = match declared.ty {
            Some(ty) => Some(self.annotation(ty)?),
            None => None,
        };
        let value = declared.value.and_then(|value| match &annotation {
            Some(annotation) => self.expect(value, &annotation.ty, &place),
            None => self.expr(value, None),
        });
        let ty =
            annotation.as_ref().map(|annotation| &annotation.ty).or(value.as_ref().map(|value| &value.ty))?.clone();
        let (reads, value) = match kind {
            // With its type known, the var is still good for checking its uses.
            ValueKind::Var => (Reads::CONTEXT, value.and_then(|value| self.known_at_start(value, &place))),
            ValueKind::Param if declared.module != ModuleKey::MACHINE => {
                (Reads::NOTHING, value.and_then(|default| self.require_constant(default, &place, Code::TypeMismatch)))
            }
            ValueKind::Param => {
                let value = self.replacement(&name, &ty, &place).unwrap_or(value)?;
                (Reads::NOTHING, Some(self.require_constant(value, &place, Code::TypeMismatch)?))
            }
            ValueKind::Let | ValueKind::Function => (value.as_ref()?.reads, value),
        };
        Some(Value { name, kind, is_public, ty, annotation, value, signature: None, reads, fields: Vec::new() })
    }

    /// The value that a param has been set to, if it has: checked, unless it has a mistake.
    fn replacement(&mut self, param: &Name, ty: &Type, place: &dyn Display) -> Option<Option<Expr>> {
        if let Some((_, value)) = self.input.settings.iter().rfind(|(name, _)| name.text == param.text) {
            return Some(self.expect(value, ty, place));
        }
        let set = self.input.overrides.iter().rfind(|set| set.name.text == param.text)?;
        Some(match &set.literal {
            Some(literal) if *ty != Type::Text || matches!(literal.kind, ast::ExprKind::Text(_)) => {
                self.expect(literal, ty, place)
            }
            None if *ty != Type::Text => {
                let message = format!("this is not a value for {place}, which is {}", self.describe(ty));
                let help = "write it as in a source file, such as `3`, `0.5`, `2s`, `true` or `[1, 2]`";
                self.mismatch(set.bare_text.span, message, help)
            }
            _ => self.expect(&set.bare_text, ty, place),
        })
    }

    /// An expression that reads a declared value.
    pub(super) fn read_value(&mut self, key: ValueKey, name: &Name) -> Option<Expr> {
        if self.define(key, name)?.kind == ValueKind::Function {
            let help = format!("give it its arguments: `{}(..)`", name.text);
            return self.mismatch(name.span, format!("`{}` is a function", name.text), help);
        }
        self.use_value(key, name)
    }

    /// The same, where it may be a function.
    pub(super) fn use_value(&mut self, key: ValueKey, name: &Name) -> Option<Expr> {
        let value = self.define(key, name)?;
        let (ty, reads, fields) = (value.ty.clone(), value.reads, value.fields.clone());
        let words = if reads.any_of(Reads::STEP) { "`was` or `got`" } else { "`did`" };
        self.require_step(reads, name.span, &format_args!("`{}` uses {words}, so it", name.text))?;
        if reads.any_of(Reads::RUN) {
            fields
                .into_iter()
                .try_for_each(|(message, field)| self.require_field(message, field, name.span).map(drop))?;
        }
        Some(Expr { kind: ExprKind::Value(key), ty, span: name.span, reads })
    }

    /// Whether a value that shares its name with an enum's value is itself of the type wanted.
    pub(super) fn is_declared_as(&mut self, key: ValueKey, name: &Name, wanted: Option<&Type>) -> bool {
        self.statuses[key] != Status::Started && self.define(key, name).is_some_and(|value| Some(&value.ty) == wanted)
    }

    /// Whether a value that shares its name with an event, an op or an enum is a record.
    pub(super) fn is_record(&mut self, key: ValueKey, name: &Name) -> bool {
        !self.machine.records.is_empty()
            && self.statuses[key] != Status::Started
            && self.define(key, name).is_some_and(|value| matches!(value.ty, Type::Record(_)))
    }

    /// An expression that must be constant.
    pub(super) fn constant(&mut self, expr: &ast::Expr, ty: &Type, place: &dyn Display) -> Option<Expr> {
        self.constant_or(Code::TypeMismatch, expr, ty, place)
    }

    /// The same for a threshold and its like, which have a code of their own.
    pub(super) fn figure(&mut self, expr: &ast::Expr, place: &str) -> Option<Expr> {
        self.constant_or(Code::BadThreshold, expr, &Type::Float, &place)
    }

    fn constant_or(&mut self, code: Code, expr: &ast::Expr, ty: &Type, place: &dyn Display) -> Option<Expr> {
        let scope = Scope { locals: std::mem::take(&mut self.scope.locals), ..Scope::of(Context::Let) };
        let (expr, scope) = self.within(scope, |checker| checker.expect(expr, ty, place));
        self.scope.locals = scope.locals;
        self.require_constant(expr?, place, code)
    }

    pub(super) fn require_constant(&mut self, expr: Expr, place: &dyn Display, code: Code) -> Option<Expr> {
        if expr.reads != Reads::NOTHING {
            let help = "it may use literals and `param`s, but nothing that changes during a run";
            return self.diagnostics.fail(code, expr.span, format!("{place} must be constant"), help);
        }
        Some(expr)
    }

    fn known_at_start(&mut self, expr: Expr, place: &dyn Display) -> Option<Expr> {
        if expr.reads.any_of(Reads::RUN | Reads::STEP | Reads::OPS) {
            let help = "before the start no state is active and no event has come; assign it in an `entry` block";
            return self.mismatch(expr.span, format!("{place} needs a value that is known before the start"), help);
        }
        Some(expr)
    }
}
