//! Blocks, and the arguments of calls.

use super::Lowerer;
use crate::typed::{self, Arguments};
use afsmc_grammar::ast::Name;
use afsmc_runtime::table::{Parts, Signature, Statement};
use afsmc_runtime::{BlockId, ExprId, LocalId, Type};

impl<'a> Lowerer<'a> {
    /// With no statement, there is no block.
    pub(super) fn block(&mut self, block: &'a [typed::Statement]) -> Option<BlockId> {
        let statements = self.statements(block);
        (!statements.is_empty()).then(|| self.parts.blocks.push(statements))
    }

    fn statements(&mut self, block: &'a [typed::Statement]) -> Vec<Statement> {
        block.iter().filter_map(|statement| self.statement(statement)).collect()
    }

    fn statement(&mut self, statement: &'a typed::Statement) -> Option<Statement> {
        Some(match statement {
            typed::Statement::Assign(key, value) => {
                let (var, name) = (self.var(*key)?, &self.machine.values[*key].as_ref()?.name.text);
                Statement::Assign(var, self.stored(value, &self.parts.vars[var].ty.clone(), &format_args!("`{name}`"))?)
            }
            typed::Statement::Let(name, annotation, value) => {
                let value = match annotation.as_ref().map(|annotation| self.ty(annotation)) {
                    Some(ty) => self.stored(value, &ty, &format_args!("`{}`", name.text))?,
                    None => self.expr(value)?,
                };
                Statement::Let(self.bind(name, self.parts.exprs[value].ty.clone()), value)
            }
            typed::Statement::If(branches, otherwise) => {
                let branch = |(condition, block): &'a (Option<_>, Vec<_>)| {
                    let (condition, block) =
                        (condition.as_ref().and_then(|condition| self.expr(condition)), self.statements(block));
                    Some((condition?, self.parts.blocks.push(block)))
                };
                Statement::If(branches.iter().filter_map(branch).collect(), self.block(otherwise))
            }
            typed::Statement::Raise(event, args) => {
                Statement::Raise(*event, self.arguments(args, |parts| &parts.events[*event].signature)?)
            }
            typed::Statement::Do(op, args) => Statement::Do(*op, self.arguments(args, |parts| &parts.ops[*op])?),
        })
    }

    pub(super) fn bind(&mut self, name: &Name, ty: Type) -> LocalId {
        let id = self.parts.locals.push(name.text.clone());
        self.locals.insert(name.span, id);
        self.types.insert(name.span, ty);
        id
    }

    /// An argument for every field of a signature, defaults included.
    pub(super) fn arguments(
        &mut self,
        args: &'a Arguments,
        signature: impl Fn(&Parts) -> &Signature,
    ) -> Option<Vec<ExprId>> {
        let given = self.given_arguments(args, &signature)?;
        let or_default = |(position, arg): (usize, Option<ExprId>)| {
            let field = &signature(&self.parts).fields[position];
            let default = arg.is_none().then(|| field.default.clone().zip(Some(field.ty.clone()))).flatten();
            default.map_or(arg, |(default, ty)| self.literal(default, ty, args.span))
        };
        given.into_iter().enumerate().map(or_default).collect()
    }

    /// For each field, its argument if one is given.
    pub(super) fn given_arguments(
        &mut self,
        args: &'a Arguments,
        signature: impl Fn(&Parts) -> &Signature,
    ) -> Option<Vec<Option<ExprId>>> {
        let argument = |(position, arg): (usize, &'a Option<typed::Expr>)| {
            let Some(arg) = arg else { return Some(None) };
            let Signature { name, fields, .. } = signature(&self.parts);
            let (ty, place) = (fields[position].ty.clone(), format!("`{name}.{}`", fields[position].name));
            self.stored(arg, &ty, &place).map(Some)
        };
        args.values.iter().enumerate().map(argument).collect()
    }
}
