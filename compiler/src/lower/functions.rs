//! Writes out the uses of functions, and the quantifiers over ranges.

use super::Lowerer;
use super::statements::Local;
use crate::diagnostic::{Code, Report};
use crate::typed::{self, Arguments, Domain, Range};
use afsmc_grammar::ast::{Name, Span};
use afsmc_runtime::listing::expr_text;
use afsmc_runtime::table::{Aggregate, Expr, Function, Logic, Named, Parts};
use afsmc_runtime::{Binary, ExprId, FunctionId, Type, Value};
use foldhash::HashMap;

/// So many terms are joined in a row. More are put in brackets, to keep the expression shallow.
const LONGEST_ROW: usize = 16;

/// A function's body, on its way to having arguments in place of its parameters.
struct Substitution<'s> {
    function: FunctionId,
    args: &'s [ExprId],
    span: Span,
    done: HashMap<ExprId, ExprId>,
}

impl<'a> Lowerer<'a> {
    pub(super) fn define_function(&mut self, declared: &'a typed::Value) -> Option<Function> {
        let (written, body) = (declared.signature.as_ref()?, declared.value.as_ref()?);
        let mut signature = self.signature(written);
        let fields = written.fields.iter().zip(&signature.fields);
        let parameters = fields.map(|(written, field)| self.bind(&written.name, field.ty.clone())).collect();
        signature.name = self.full_name(&declared.name);
        let body = match &signature.result {
            Some(ty) => self.stored(body, ty, &format_args!("`{}`", signature.name))?,
            None => self.expr(body)?,
        };
        Some(Function { signature, parameters, body })
    }

    pub(super) fn use_function(&mut self, function: FunctionId, args: &'a Arguments, span: Span) -> Option<ExprId> {
        let args = self.arguments(args, |parts| &parts.functions[function].signature)?;
        let mut substitution = Substitution { function, args: &args, span, done: HashMap::default() };
        let body = self.substitute(self.parts.functions[function].body, &mut substitution)?;
        let shown: Vec<_> = args.iter().map(|&arg| expr_text(&self.parts, arg)).collect();
        let name = format!("{}({})", self.parts.functions[function].signature.name, shown.join(", "))
            .replace(char::is_control, "?");
        self.write_out(name.len(), span)?;
        let named = self.parts.named.push(Named { name, is_param: false, expr: body });
        self.push(Expr::Named(named, body), self.parts.exprs[body].ty.clone(), span)
    }

    /// What holds no parameter is shared, and the rest is copied.
    fn substitute(&mut self, id: ExprId, substitution: &mut Substitution<'_>) -> Option<ExprId> {
        let (original, span) = (&self.parts.exprs[id].expr, substitution.span);
        let parameters = &self.parts.functions[substitution.function].parameters;
        if let Some(position) = parameters.iter().position(|&own| *original == Expr::Local(own)) {
            return Some(substitution.args[position]);
        }
        if let Some(&done) = substitution.done.get(&id).or(original.operands().next().is_none().then_some(&id)) {
            return Some(done);
        }
        let mut copy = original.clone();
        self.write_out(4 * copy.operands().count(), span)?;
        for operand in copy.operands_mut() {
            *operand = self.substitute(*operand, substitution)?;
        }
        let done = if copy == self.parts.exprs[id].expr {
            id
        } else if substitution.args.iter().any(|&arg| is_captured(&self.parts, arg, &copy)) {
            let help = "inside it that would be the field of another time; give the function the condition's own `got` or `did`, or none";
            return self.diagnostics.fail(
                Code::TypeMismatch,
                span,
                "this function picks an event or an op by itself, so it cannot be given a field of that",
                help,
            );
        } else {
            let own = self.source_map.exprs[id];
            self.push(copy, self.parts.exprs[id].ty.clone(), if own == Span::default() { span } else { own })?
        };
        substitution.done.insert(id, done);
        Some(done)
    }

    /// The numbers of a range. Each counts as a writing out of this source.
    pub(super) fn range(&mut self, range: &'a Range, each: Span) -> Option<std::ops::RangeInclusive<i64>> {
        let [start, end] = [&range.start, &range.end].map(|bound| self.constant(bound)?.as_whole());
        let (first, last) = (start?, i128::from(end?) - i128::from(!range.has_end));
        let count = usize::try_from((last + 1 - i128::from(first)).max(0)).unwrap_or(usize::MAX);
        self.write_out(
            count.saturating_mul((each.end - each.start) as usize + 4),
            range.start.span.to(range.end.span),
        )?;
        Some(if count == 0 { std::ops::RangeInclusive::new(1, 0) } else { first..=last as i64 })
    }

    pub(super) fn fold(
        &mut self,
        aggregate: Aggregate,
        (name, domain): (&Name, &'a Domain),
        body: &'a typed::Expr,
        whole: &typed::Expr,
    ) -> Option<ExprId> {
        let (ty, span) = (&whole.ty, whole.span);
        let range = match domain {
            Domain::Range(range) => self.range(range, body.span)?,
            Domain::List(list) => {
                let (list, item) = (self.expr(list)?, self.parts.locals.push(name.text.clone()));
                let item_type = self.parts.exprs[list].ty.item()?.clone();
                self.types.insert(name.span, item_type.clone());
                self.locals.insert(name.span, Local::Read(Expr::Item(item), item_type));
                let body = self.expr(body)?;
                return self.push_narrowed(Expr::Fold(aggregate, item, list, body), ty, span);
            }
        };
        let term = |index| {
            self.locals.insert(name.span, Local::Index(index));
            let term = self.expr(body)?;
            if aggregate != Aggregate::Count {
                return Some(term);
            }
            let [one, zero] = [1, 0].map(|number| self.literal(Value::Whole(number), Type::INT, span));
            self.push_narrowed(Expr::If(term, one?, zero?), ty, span)
        };
        let mut terms: Vec<ExprId> = range.map(term).collect::<Option<_>>()?;
        let join = |left, right| match aggregate {
            Aggregate::Any => Expr::Logic(Logic::Or, left, right),
            Aggregate::All => Expr::Logic(Logic::And, left, right),
            Aggregate::Count | Aggregate::Sum => Expr::Binary(Binary::Add, left, right),
        };
        while terms.len() > 1 {
            let row = |row: &[ExprId]| {
                row[1..].iter().try_fold(row[0], |left, &right| self.push_narrowed(join(left, right), ty, span))
            };
            terms = terms.chunks(LONGEST_ROW).map(row).collect::<Option<_>>()?;
        }
        let none = if aggregate == Aggregate::All { true.into() } else { ty.plainest(&self.parts) };
        terms.pop().or_else(|| self.literal(none, ty.clone(), span))
    }
}

/// Whether an argument reads a field of what this expression picks.
fn is_captured(parts: &Parts, arg: ExprId, around: &Expr) -> bool {
    match (around, &parts.exprs[arg].expr) {
        (Expr::ForEach(picked, _) | Expr::ForSome(picked, _), Expr::Field(event, _)) => picked == event,
        (Expr::ForEachOp(picked, _) | Expr::ForSomeOp(picked, _), Expr::OpField(op, _)) => picked == op,
        (Expr::ForEach(..) | Expr::ForSome(..) | Expr::ForEachOp(..) | Expr::ForSomeOp(..), own) => {
            own.operands().any(|operand| is_captured(parts, operand, around))
        }
        _ => false,
    }
}
