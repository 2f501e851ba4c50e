//! Lowers blocks.

use super::Lowering;
use super::mentions::Sought;
use super::scope::Local;
use super::values::Slot;
use crate::Code;
use afsmc_grammar::ast::{self, ExprKind, Name};
use afsmc_runtime::table::Statement;
use afsmc_runtime::{BlockId, EventId, LocalId, Type, VarId};

impl Lowering<'_> {
    /// Lowers blocks that run one after the other. With no statement in them, there is no block.
    pub(super) fn blocks<'b>(&mut self, blocks: impl IntoIterator<Item = &'b [ast::Statement]>) -> Option<BlockId> {
        let statements: Vec<Statement> = blocks.into_iter().flat_map(|block| self.statements(block)).collect();
        (!statements.is_empty()).then(|| self.parts.blocks.push(statements))
    }

    fn statements(&mut self, block: &[ast::Statement]) -> Vec<Statement> {
        let outer = self.scope.locals.len();
        let statements = block.iter().filter_map(|statement| self.statement(statement)).collect();
        for local in self.scope.locals.split_off(outer) {
            let is_doubtful = self.loaded.doubtful_names.contains(&local.name.text);
            if !local.is_used && !is_doubtful && !local.name.text.starts_with('_') {
                self.report(
                    Code::Unused,
                    local.name.span,
                    format!("`{}` is never read", local.name.text),
                    "remove it, or use it",
                );
            }
        }
        statements
    }

    fn statement(&mut self, statement: &ast::Statement) -> Option<Statement> {
        Some(match statement {
            ast::Statement::Assign(name, value) => {
                let Some(var) = self.assignable(name) else {
                    if !matches!(value.kind, ExprKind::Name(_) | ExprKind::List(_))
                        && self.names.values.peek(&name.text).is_some()
                    {
                        self.expr(value, None);
                    }
                    return None;
                };
                Statement::Assign(
                    var,
                    self.stored(value, &self.parts.vars[var].ty.clone(), &format!("`{}`", name.text))?,
                )
            }
            ast::Statement::Let(name, ty, value) => {
                let value = match ty {
                    Some(ty) => self.ty(ty).and_then(|ty| self.stored(value, &ty, &format!("`{}`", name.text))),
                    None => self.expr(value, None),
                };
                let local = self.bind(name, value.map(|value| self.type_of(value).clone()));
                Statement::Let(local, value?)
            }
            ast::Statement::If(branches, otherwise) => {
                let branches: Vec<_> = branches
                    .iter()
                    .map(|(condition, block)| {
                        let (condition, block) = (self.condition(condition), self.statements(block));
                        Some((condition?, self.parts.blocks.push(block)))
                    })
                    .collect();
                let otherwise = self.blocks([&otherwise[..]]);
                Statement::If(branches.into_iter().collect::<Option<_>>()?, otherwise)
            }
            ast::Statement::Raise(call) => {
                self.mention(&call.name, Sought::Event);
                // Raising an event does not make it used: something must still handle it.
                let event = self.names.events.peek(&call.name.text).or_else(|| self.event(&call.name));
                if event == Some(EventId::DONE) {
                    return self.mismatch(
                        call.name.span,
                        "only a `final` state raises `done`",
                        "go to a `final` state, or declare an event of your own",
                    );
                }
                let args = self.arguments(call, event.map(|event| self.parts.events[event].signature.clone()));
                Statement::Raise(event?, args?)
            }
            ast::Statement::Do(call) => {
                let op = self.op(&call.name);
                let args = self.arguments(call, op.map(|op| self.parts.ops[op].clone()));
                Statement::Do(op?, args?)
            }
        })
    }

    /// Gives a name to a value for the rest of the block.
    pub(super) fn bind(&mut self, name: &Name, ty: Option<Type>) -> LocalId {
        self.mention_local(name, ty.as_ref());
        let id = self.parts.locals.push(name.text.clone());
        self.scope.locals.push(Local { name: name.clone(), meaning: ty.map(|ty| (id, ty)), is_used: false });
        id
    }

    fn assignable(&mut self, name: &Name) -> Option<VarId> {
        let local = self.scope.locals.iter().rfind(|local| local.name.text == name.text).map(|local| local.name.span);
        self.mention(name, local.map_or(Sought::Var, Sought::Declared));
        let keyword = match self.names.values.peek(&name.text) {
            _ if local.is_some() => "let",
            None => {
                return self
                    .unknown("var", name, &format!("var {} = ..", name.text), |names| names.values.names().collect());
            }
            Some(entry) => match self.define(entry, name)? {
                Slot::Var(var) => return Some(var),
                Slot::Named(id) if self.parts.named[id].is_param => "param",
                Slot::Named(_) => "let",
            },
        };
        self.mismatch(
            name.span,
            format!("`{}` is a `{keyword}`, so it cannot be assigned", name.text),
            "declare it with `var`, at the top level",
        )
    }
}
