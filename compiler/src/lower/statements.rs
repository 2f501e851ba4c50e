//! Blocks, and the arguments of calls.

use super::Lowerer;
use crate::typed::{self, Arguments, Part};
use afsmc_grammar::ast::{Name, Span};
use afsmc_runtime::table::{Expr, Parts, Signature, Statement};
use afsmc_runtime::{Binary, BlockId, ExprId, LocalId, Type, Value};

/// What a name in a block, a function or a quantifier stands for.
#[derive(Clone)]
pub(super) enum Local {
    Read(Expr, Type),
    /// One number of a range that is being written out.
    Index(i64),
}

impl<'a> Lowerer<'a> {
    /// With no statement, there is no block.
    pub(super) fn block(&mut self, block: &'a [typed::Statement]) -> Option<BlockId> {
        let statements = self.statements(block);
        self.block_of(statements)
    }

    pub(super) fn block_of(&mut self, statements: Vec<Statement>) -> Option<BlockId> {
        (!statements.is_empty()).then(|| self.parts.blocks.push(statements))
    }

    pub(super) fn statements(&mut self, block: &'a [typed::Statement]) -> Vec<Statement> {
        block.iter().filter_map(|statement| self.statement(statement)).collect()
    }

    fn statement(&mut self, statement: &'a typed::Statement) -> Option<Statement> {
        Some(match statement {
            typed::Statement::Assign(key, way, value) => {
                let var = self.var(*key)?;
                let (name, ty) = (self.parts.vars[var].name.clone(), self.parts.vars[var].ty.clone());
                if way.is_empty() {
                    return Some(Statement::Assign(var, self.stored(value, &ty, &format_args!("`{name}`"))?));
                }
                let span = way
                    .iter()
                    .find_map(|step| if let Part::Item(index) = step { Some(index.span) } else { None })
                    .unwrap_or(value.span);
                let whole = self.push(Expr::Var(var), ty, span)?;
                Statement::Assign(var, self.with(whole, way, value, (&name, span))?)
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

    /// The whole, with a value at the end of a way into it. `place` names the whole.
    fn with(
        &mut self,
        whole: ExprId,
        way: &'a [Part],
        value: &'a typed::Expr,
        (place, span): (&str, Span),
    ) -> Option<ExprId> {
        let ((step, rest), ty) = (way.split_first()?, self.parts.exprs[whole].ty.clone());
        let (index, part, place, part_type) = match step {
            &Part::Field(position) => {
                let field = self.parts.records[ty.record()?].fields[position as usize].clone();
                let index = self.literal(Value::Whole(position.into()), Type::INT, span)?;
                (index, Expr::Member(whole, position), format!("{place}.{}", field.name), field.ty)
            }
            Part::Item(index) => {
                let index = self.expr(index)?;
                (index, Expr::Binary(Binary::Index, whole, index), format!("{place}[..]"), ty.item()?.clone())
            }
        };
        let item = match rest {
            [] => self.stored(value, &part_type, &format_args!("`{place}`"))?,
            _ => self.push(part, part_type, span).and_then(|part| self.with(part, rest, value, (&place, span)))?,
        };
        self.push(Expr::With(whole, index, item), ty, span)
    }

    pub(super) fn bind(&mut self, name: &Name, ty: Type) -> LocalId {
        let id = self.parts.locals.push(name.text.clone());
        self.locals.insert(name.span, Local::Read(Expr::Local(id), ty.clone()));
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
