//! Blocks.

use super::Checker;
use super::lookup::Usage;
use crate::diagnostic::Code;
use crate::typed::{Part, Statement, ValueKey};
use afsmc_grammar::ast::{self, ExprKind, Name, ValueKind};
use afsmc_runtime::{EventId, Type};

impl Checker<'_, '_> {
    pub(super) fn block(&mut self, block: &[ast::Statement]) -> Vec<Statement> {
        let outer = self.scope.locals.len();
        let statements = block.iter().filter_map(|statement| self.statement(statement)).collect();
        for local in self.scope.locals.split_off(outer) {
            let name = &local.name.text;
            if !local.is_used && !self.input.loaded.doubtful_names.contains(name) && !name.starts_with('_') {
                self.report(Code::Unused, local.name.span, format!("`{name}` is never read"), "remove it, or use it");
            }
        }
        statements
    }

    fn statement(&mut self, statement: &ast::Statement) -> Option<Statement> {
        Some(match statement {
            ast::Statement::Assign(place, value) => {
                let Some((var, parts, ty)) = self.place(place) else {
                    let is_known =
                        matches!(&place.kind, ExprKind::Name(name) if self.value_named(&name.text).is_some());
                    if is_known && !matches!(value.kind, ExprKind::Name(_) | ExprKind::List(_)) {
                        self.expr(value, None);
                    }
                    return None;
                };
                Statement::Assign(
                    var,
                    parts,
                    self.expect(value, &ty, &format_args!("`{}`", self.input.sources.text(place.span)))?,
                )
            }
            ast::Statement::Let(name, ty, value) => {
                let annotation = ty.as_ref().map(|ty| self.annotation(ty));
                let value = match &annotation {
                    Some(Some(annotation)) => self.expect(value, &annotation.ty, &format_args!("`{}`", name.text)),
                    Some(None) => None,
                    None => self.expr(value, None),
                };
                self.bind(name, value.as_ref().map(|value| value.ty.clone()));
                Statement::Let(name.clone(), annotation.flatten(), value?)
            }
            ast::Statement::If(branches, otherwise) => {
                let branches = branches.iter().map(|(condition, block)| (self.condition(condition), self.block(block)));
                Statement::If(branches.collect(), self.block(otherwise))
            }
            ast::Statement::Raise(call) => {
                let event = self.event(&call.name, Usage::DoesNotCount);
                if event == Some(EventId::DONE) {
                    let help = "go to a `final` state, or declare an event of your own";
                    return self.mismatch(call.name.span, "only a `final` state raises `done`", help);
                }
                let args = self.arguments(call, event.map(|event| self.machine.events[event].signature.clone()));
                Statement::Raise(event?, args?)
            }
            ast::Statement::Do(call) => {
                let op = self.op(&call.name, Usage::Counts);
                let args = self.arguments(call, op.map(|op| self.machine.ops[op].clone()));
                Statement::Do(op?, args?)
            }
        })
    }

    /// A var or a part of one, with its type.
    fn place(&mut self, place: &ast::Expr) -> Option<(ValueKey, Vec<Part>, Type)> {
        let (var, mut parts, part, ty) = match &place.kind {
            ExprKind::Name(name) => return self.assignable(name).map(|(var, ty)| (var, Vec::new(), ty)),
            ExprKind::Member(whole, _) if self.is_instance(whole) => {
                let help = "raise an event that the component handles, and let it assign there";
                return self.mismatch(place.span, "only its own code assigns an instance's vars", help);
            }
            ExprKind::Member(whole, name) => {
                let (var, parts, whole) = self.place(whole)?;
                let (position, ty) = self.field_of(&whole, name)?;
                (var, parts, Part::Field(position), ty)
            }
            ExprKind::Index(whole, index) => {
                let (found, index) = (self.place(whole), self.expect(index, &Type::INT, &"an index"));
                let (var, parts, ty) = found?;
                let Some(item) = ty.item() else {
                    let message = format!("only a list has items, but this is {}", self.describe(&ty));
                    return self.mismatch(whole.span, message, "assign the whole of it");
                };
                (var, parts, Part::Item(index?), item.clone())
            }
            ExprKind::Error => return None,
            _ => {
                return self.mismatch(
                    place.span,
                    "a slice cannot be assigned",
                    "assign the whole, as in `xs = xs[..i] + ys + xs[j..]`",
                );
            }
        };
        parts.push(part);
        Some((var, parts, ty))
    }

    fn assignable(&mut self, name: &Name) -> Option<(ValueKey, Type)> {
        let (values, declared) = (&self.own().values, &self.input.declarations.values);
        self.offer(name, |_| values.spans(|key| declared[key].kind == ValueKind::Var));
        let local = self.scope.locals.iter().rfind(|local| local.name.text == name.text).map(|local| local.name.span);
        let keyword = match (local, values.get(&name.text)) {
            (Some(local), _) => {
                self.mention(name, local);
                "let"
            }
            (None, None) if self.value_named(&name.text).is_some() => {
                let help =
                    "raise an event, and let the machine assign it in its handler; or declare a `var` in the component";
                return self.mismatch(
                    name.span,
                    format!("a component cannot assign the machine's `{}`", name.text),
                    help,
                );
            }
            (None, None) => return self.unknown("var", name, &format!("var {} = ..", name.text), values.names()),
            (None, Some(entry)) => {
                self.mention(name, entry.span);
                let value = self.define(entry.id, name)?;
                match value.kind {
                    ValueKind::Var => return Some((entry.id, value.ty.clone())),
                    ValueKind::Param => "param",
                    ValueKind::Let | ValueKind::Function => "let",
                }
            }
        };
        let message = format!("`{}` is a `{keyword}`, so it cannot be assigned", name.text);
        self.mismatch(name.span, message, "declare it with `var`, at the top level")
    }
}
