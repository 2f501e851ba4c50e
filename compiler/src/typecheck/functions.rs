//! Functions, the making of records, and quantifiers.

use super::Checker;
use super::lookup::Usage;
use crate::typed::{Domain, Expr, ExprKind, Range, Reads, Value};
use afsmc_grammar::ast::{self, Call, Span, ValueKind};
use afsmc_runtime::Type;
use afsmc_runtime::table::Aggregate;

impl Checker<'_, '_> {
    pub(super) fn function(&mut self, written: &ast::Signature, body: &ast::Expr) -> Option<Value> {
        let (signature, name) = (self.signature(written), written.name.clone());
        signature.fields.iter().for_each(|field| self.bind_as(&field.name, field.ty().cloned(), Reads::BOUND));
        let body = match &signature.result {
            Some(_) => self.expect(body, &signature.result_type()?, &format_args!("`{}`", name.text)),
            None => self.expr(body, None),
        }?;
        let (kind, ty, reads) = (ValueKind::Function, body.ty.clone(), body.reads.without(Reads::BOUND));
        let (value, signature) = (Some(body), Some(signature));
        Some(Value { name, kind, is_public: false, ty, annotation: None, value, signature, reads, fields: Vec::new() })
    }

    /// The machine's own functions come before its records, and those before the built-in functions.
    pub(super) fn call(&mut self, call: &Call, hint: Option<&Type>) -> Option<Expr> {
        let (name, span) = (&call.name, call.span);
        let function =
            self.values().filter_map(|values| values.get(&name.text)).find(|entry| self.is_function(entry.id));
        if let Some(entry) = function {
            entry.is_used.set(true);
            self.mention(name, entry.span);
            let result = self.use_value(entry.id, name);
            let args =
                self.arguments(call, self.machine.values[entry.id].as_ref().and_then(|own| own.signature.clone()))?;
            let Expr { ty, reads, .. } = result?;
            let reads = reads | Reads::of(args.values.iter().flatten());
            return Some(Expr { kind: ExprKind::Call(entry.id, args), ty, span, reads });
        }
        if self.names.records.get(&name.text).is_none() {
            return self.builtin(call, hint);
        }
        let id = self.find(&self.names.records, ("record", ""), name, Usage::Counts)?;
        let args = self.arguments(call, Some(self.machine.records[id].clone()))?;
        Some(Expr {
            reads: Reads::of(args.values.iter().flatten()),
            kind: ExprKind::Record(id, args),
            ty: Type::Record(id),
            span,
        })
    }

    pub(super) fn is_function(&self, key: crate::typed::ValueKey) -> bool {
        let of_table = || self.machine.values[key].as_ref().is_some_and(|value| value.kind == ValueKind::Function);
        if self.input.declarations.values.has(key) {
            self.input.declarations.values[key].kind == ValueKind::Function
        } else {
            of_table()
        }
    }

    pub(super) fn quantifier(
        &mut self,
        ast::Quantifier { word, item, domain, body }: &ast::Quantifier,
        span: Span,
    ) -> Option<Expr> {
        let (aggregate, ty) = match word.text.as_str() {
            "any" => (Aggregate::Any, Some(Type::Bool)),
            "all" => (Aggregate::All, Some(Type::Bool)),
            "count" => (Aggregate::Count, Some(Type::INT)),
            _ => (Aggregate::Sum, None),
        };
        let is_closed = self.scope.locals.iter().all(|local| local.reads != Reads::BOUND);
        let domain = match &domain.end {
            Some(end) => {
                let range = self.range_of(&domain.first, end);
                self.bind_as(item, Some(Type::INT), Reads::NOTHING);
                range.map(Domain::Range)
            }
            None => {
                let list = self.listed(&domain.first, &word.text);
                self.bind_as(item, list.as_ref().and_then(|list| list.ty.item().cloned()), Reads::BOUND);
                list.map(Domain::List)
            }
        };
        let body = if ty.is_some() { self.condition(body) } else { self.quantity(body, "`sum`") };
        self.scope.locals.pop();
        let (domain, body) = (domain?, body?);
        let reads = if let Domain::List(list) = &domain { list.reads | body.reads } else { body.reads };
        let (reads, ty) =
            (if is_closed { reads.without(Reads::BOUND) } else { reads }, ty.unwrap_or_else(|| body.ty.clone()));
        Some(Expr { kind: ExprKind::Fold(aggregate, item.clone(), Box::new(domain), Box::new(body)), ty, span, reads })
    }

    fn listed(&mut self, list: &ast::Expr, word: &str) -> Option<Expr> {
        let list = self.expr(list, None)?;
        if list.ty.item().is_none() {
            let message = format!("`{word}` goes through a list or a range, but this is {}", self.describe(&list.ty));
            return self.mismatch(
                list.span,
                message,
                "give it a list, or a range such as `0..4`; `split` makes a list of a text",
            );
        }
        Some(list)
    }

    pub(super) fn range_of(&mut self, start: &ast::Expr, (end, has_end): &(ast::Expr, bool)) -> Option<Range> {
        let [start, end] = [start, end].map(|bound| self.constant(bound, &Type::INT, &"a range's bound"));
        Some(Range { start: start?, end: end?, has_end: *has_end })
    }
}
