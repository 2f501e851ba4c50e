//! Expressions, with a check wherever a value may be outside the range of its place.

use super::Lowerer;
use super::ranges::{hull, result_type};
use super::statements::Local;
use crate::diagnostic::{Code, Report};
use crate::typed::{self, ExprKind, Message, Operation, Reads, StateName, StateQuery};
use afsmc_grammar::ast::Span;
use afsmc_runtime::table::{Expr, Extent, Pattern, TextOp, Typed};
use afsmc_runtime::{Binary, EventId, ExprId, PatternId, StateId, Type, Value};
use std::fmt::Display;

impl<'a> Lowerer<'a> {
    pub(super) fn expr(&mut self, expr: &'a typed::Expr) -> Option<ExprId> {
        let (span, ty) = (expr.span, &expr.ty);
        match &expr.kind {
            ExprKind::Leaf(Expr::Const(value)) => self.literal(value.clone(), ty.clone(), span),
            &ExprKind::Leaf(Expr::Field(event, field)) => {
                self.push(Expr::Field(event, field), self.field_type(event, field), span)
            }
            &ExprKind::Leaf(Expr::OpField(op, field)) => {
                self.push(Expr::OpField(op, field), self.parts.ops[op].fields[field as usize].ty.clone(), span)
            }
            ExprKind::Leaf(leaf) => self.push(leaf.clone(), ty.clone(), span),
            ExprKind::Local(declared) => match self.locals.get(declared)?.clone() {
                Local::Read(read, ty) => self.push(read, ty, span),
                Local::Index(index) => self.literal(Value::Whole(index), Type::INT, span),
            },
            _ => self.deeper(span, |lowerer| lowerer.compound(expr)),
        }
    }

    fn compound(&mut self, expr: &'a typed::Expr) -> Option<ExprId> {
        let (span, ty) = (expr.span, &expr.ty);
        match &expr.kind {
            ExprKind::Leaf(_) | ExprKind::Local(_) => None,
            ExprKind::Value(key) => self.read_value(self.owned(*key), span),
            ExprKind::Path(path) => self.follow(path, span, &|lowerer, name| {
                let value = lowerer.paths.values.get(name).copied().or_else(|| lowerer.missing(name, span))?;
                lowerer.read_value(value, span)
            }),
            ExprKind::State(query, state) => match &state.name {
                StateName::Own(key) => self.query(*query, *self.states.get(&(self.instance, *key))?, span),
                StateName::Path(path) => self.follow(path, span, &|lowerer, name| {
                    let state = lowerer.paths.states.get(name).copied().or_else(|| lowerer.missing(name, span))?;
                    lowerer.query(*query, state, span)
                }),
            },
            ExprKind::Call(key, args) => {
                let function = self.function(*key, span)?;
                self.use_function(function, args, span)
            }
            &ExprKind::Record(id, ref args) => {
                self.define_record(id);
                let fields = self.arguments(args, |parts| &parts.records[id])?;
                self.push(Expr::Record(fields), ty.clone(), span)
            }
            ExprKind::Fold(aggregate, name, domain, body) => self.fold(*aggregate, (name, domain), body, expr),
            ExprKind::Apply(operation @ (Operation::Matches | Operation::Find | Operation::Replace), operands) => {
                let (text, pattern) = (self.expr(&operands[0]), self.pattern(&operands[1]));
                let search = match (operation, operands.get(2)) {
                    // A `$` in a text from outside stands for itself.
                    (_, Some(with)) => Expr::Text(
                        TextOp::Replace(pattern?, with.reads == Reads::NOTHING),
                        vec![text?, self.expr(with)?],
                    ),
                    (Operation::Find, _) => Expr::Text(TextOp::Find(pattern?), vec![text?]),
                    _ => Expr::Matches(text?, pattern?),
                };
                self.push(search, ty.clone(), span)
            }
            ExprKind::Apply(operation, operands) => {
                let operands: Vec<_> = operands.iter().map(|operand| self.expr(operand)).collect();
                self.push_narrowed(apply(*operation, operands.into_iter().collect::<Option<_>>()?)?, ty, span)
            }
        }
    }

    fn query(&mut self, query: StateQuery, state: StateId, span: Span) -> Option<ExprId> {
        let active = match query {
            StateQuery::In => return self.push(Expr::In(state), Type::Bool, span),
            StateQuery::Was => return self.push(Expr::Was(state), Type::Bool, span),
            StateQuery::Active => self.push(Expr::Active(state), Type::Text, span)?,
        };
        // A component knows its states by their own names.
        match self.instances[self.instance].prefix.chars().count() {
            0 => Some(active),
            length => {
                let start = self.literal(Value::Whole(length as i64), Type::INT, span)?;
                self.push(Expr::Slice(active, Some(start), None), Type::Text, span)
            }
        }
    }

    /// An operation, with as narrow a range as its operands allow.
    pub(super) fn push_narrowed(&mut self, expr: Expr, ty: &Type, span: Span) -> Option<ExprId> {
        let ty = result_type(&expr, ty, &self.parts);
        self.push(expr, ty, span)
    }

    fn deeper<T>(&mut self, span: Span, lower: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        if self.depth == Extent::MAX_DEPTH {
            return self.diagnostics.too_large(span);
        }
        self.depth += 1;
        let lowered = lower(self);
        self.depth -= 1;
        lowered
    }

    pub(super) fn push(&mut self, expr: Expr, ty: Type, span: Span) -> Option<ExprId> {
        let Some(extent) = Extent::around(expr.operands().map(|operand| self.extents[operand])) else {
            return self.diagnostics.too_large(span);
        };
        self.extents.push(extent);
        self.source_map.exprs.push(span);
        Some(self.parts.exprs.push(Typed { expr, ty }))
    }

    /// A constant. A whole number gets the range of just itself.
    pub(super) fn literal(&mut self, value: Value, ty: Type, span: Span) -> Option<ExprId> {
        let ty = match (ty, &value) {
            (Type::Whole(..), &Value::Whole(number)) => Type::Whole(number, number),
            (ty, _) => ty,
        };
        self.push(Expr::Const(value), ty, span)
    }

    /// Under `on e, f`, a field has the range of all those of its name.
    pub(super) fn field_type(&self, event: EventId, position: u32) -> Type {
        let fields_of = |event: EventId| &self.parts.events[event].signature.fields;
        let field = &fields_of(event)[position as usize];
        let namesakes =
            self.handled.iter().flat_map(|&other| fields_of(other)).filter(|theirs| theirs.name == field.name);
        namesakes.fold(field.ty.clone(), |ty, theirs| hull(&ty, &theirs.ty))
    }

    /// A value for a place of this type.
    pub(super) fn stored(&mut self, expr: &'a typed::Expr, ty: &Type, place: &dyn Display) -> Option<ExprId> {
        // Checking only the new items keeps `xs + [x]` from going through the whole list.
        let stored = match (&expr.kind, ty) {
            (ExprKind::Apply(Operation::List, items), Type::List(item_ty)) => {
                let place = format_args!("an item of {place}");
                let items: Vec<_> = items.iter().map(|item| self.stored(item, item_ty, &place)).collect();
                Expr::List(items.into_iter().collect::<Option<_>>()?)
            }
            (ExprKind::Apply(Operation::Binary(Binary::Join), sides), Type::List(_))
                if matches!(sides[1].kind, ExprKind::Apply(Operation::List, _)) =>
            {
                let [left, right] =
                    self.deeper(expr.span, |lowerer| Some([0, 1].map(|side| lowerer.stored(&sides[side], ty, place))))?;
                Expr::Binary(Binary::Join, left?, right?)
            }
            _ => {
                let value = self.expr(expr)?;
                if hull(&self.parts.exprs[value].ty, ty) == *ty {
                    return Some(value);
                }
                Expr::Checked(value, place.to_string())
            }
        };
        self.push(stored, ty.clone(), expr.span)
    }

    fn pattern(&mut self, written: &'a typed::Expr) -> Option<PatternId> {
        let source = self.constant(written)?.as_text()?.to_owned();
        if let Some((id, _)) = self.parts.patterns.entries().find(|(_, pattern)| pattern.source() == source) {
            return Some(id);
        }
        let bytes: usize = self.parts.patterns.iter().map(Pattern::bytes).sum();
        match Pattern::try_from(source) {
            Ok(pattern) if bytes + pattern.bytes() > Pattern::MAX_TOTAL_BYTES => {
                self.constant_bytes = None;
                let message =
                    format!("with this, the patterns pass the limit of {} MiB", Pattern::MAX_TOTAL_BYTES >> 20);
                self.diagnostics.fail(
                    Code::Limit,
                    written.span,
                    message,
                    "use fewer, or lower the counts in their `{..}`",
                )
            }
            Ok(pattern) => Some(self.parts.patterns.push(pattern)),
            Err(flaw) => {
                let flaw = flaw.lines().last().unwrap_or_default().trim_start_matches("error: ");
                let help = "patterns are as in Rust's regex crate; put `\\` before a sign that should stand for itself";
                self.diagnostics.fail(
                    Code::Syntax,
                    written.span,
                    format!("this is not a regular expression: {flaw}"),
                    help,
                )
            }
        }
    }
}

fn apply(operation: Operation, operands: Vec<ExprId>) -> Option<Expr> {
    Some(match (operation, &operands[..]) {
        (Operation::ForEach(Message::Event(event)), &[body]) => Expr::ForEach(event, body),
        (Operation::ForSome(Message::Event(event)), &[body]) => Expr::ForSome(event, body),
        (Operation::ForEach(Message::Op(op)), &[body]) => Expr::ForEachOp(op, body),
        (Operation::ForSome(Message::Op(op)), &[body]) => Expr::ForSomeOp(op, body),
        (Operation::Not, &[operand]) => Expr::Not(operand),
        (Operation::Logic(logic), &[left, right]) => Expr::Logic(logic, left, right),
        (Operation::Compare(comparison), &[left, right]) => Expr::Compare(comparison, left, right),
        (Operation::If, &[condition, then, otherwise]) => Expr::If(condition, then, otherwise),
        (Operation::Unary(op), &[operand]) => Expr::Unary(op, operand),
        (Operation::Binary(op), &[left, right]) => Expr::Binary(op, left, right),
        (Operation::Negate, &[operand]) => Expr::Negate(operand),
        (Operation::Abs, &[operand]) => Expr::Abs(operand),
        (Operation::Slice { has_start, has_end }, &[whole, ref bounds @ ..]) => Expr::Slice(
            whole,
            bounds.first().copied().filter(|_| has_start),
            bounds.last().copied().filter(|_| has_end),
        ),
        (Operation::Member(field), &[record]) => Expr::Member(record, field),
        (Operation::Sqrt, &[operand]) => Expr::Sqrt(operand),
        (Operation::Floor, &[operand]) => Expr::Floor(operand),
        (Operation::Ceil, &[operand]) => Expr::Ceil(operand),
        (Operation::Text(op), _) => Expr::Text(op, operands),
        (Operation::Min, _) => Expr::Min(operands),
        (Operation::Max, _) => Expr::Max(operands),
        (Operation::List, _) => Expr::List(operands),
        (Operation::Format, _) => Expr::Format(operands),
        _ => return None,
    })
}
