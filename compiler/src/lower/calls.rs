//! Writes a `call` out as handlers and vars: one that sends the op, a time-out, and a pause before each further try.

use super::Lowerer;
use crate::diagnostic::{Code, Report};
use crate::typed;
use afsmc_grammar::ast::Span;
use afsmc_runtime::duration::SECOND;
use afsmc_runtime::table::{Call, Comparison, Expr, Handler, Retry, Statement, Trigger, Var};
use afsmc_runtime::{Binary, ExprId, HandlerId, StateId, Type, Value, VarId};

const DEFAULT_TIMEOUT: i64 = 60 * SECOND;
const DEFAULT_BACKOFF: i64 = SECOND;
const MAX_RETRIES: i64 = 1_000;
/// The pause stops doubling after so many times. From a second, it is 34 years by then.
const MOST_DOUBLINGS: u32 = 30;

impl<'a> Lowerer<'a> {
    pub(super) fn call(&mut self, state: StateId, call: &'a typed::Call) -> Option<Call> {
        let (op, span) = (call.op, call.args.span);
        let args = self.arguments(&call.args, |parts| &parts.ops[op]);
        let guard = call.guard.as_ref().and_then(|guard| self.expr(guard));
        let timeout = self.time(&call.timeout, DEFAULT_TIMEOUT, ("the time after `timeout`", 1), span);
        let backoff = self.time(&call.backoff, DEFAULT_BACKOFF, ("the time after `backoff`", 0), span);
        let (count, args) = (call.retry.as_ref().map_or(Some(0), |count| self.retries(count))?, args?);
        let mut send = vec![Statement::Do(op, args.clone())];
        let mut retry = None;
        if count > 0 {
            // Every try has the first one's arguments, since it has its id.
            let attempt = self.implicit_var(state, "try", Type::Whole(0, i64::from(count) + 1), span);
            let fields = self.parts.ops[op].fields.clone();
            let kept: Vec<_> = fields
                .into_iter()
                .map(|field| self.implicit_var(state, &format!("try.{}", field.name), field.ty, span))
                .collect();
            let again = Statement::Do(op, kept.iter().map(|&var| self.read_var(var, span)).collect::<Option<_>>()?);
            let (one, tries) = (self.whole(1, span)?, self.read_var(attempt, span)?);
            send = kept.iter().zip(&args).map(|(&var, &arg)| Statement::Assign(var, arg)).collect();
            send.extend([Statement::Assign(attempt, one), again.clone()]);
            let last = self.whole(count.into(), span)?;
            let has_next = self.push(Expr::Compare(Comparison::AtMost, tries, last), Type::Bool, span)?;
            let next = self.push(Expr::Binary(Binary::Add, tries, one), Type::Whole(1, i64::from(count) + 2), span)?;
            let next =
                self.push(Expr::Checked(next, "the try's number".into()), self.parts.vars[attempt].ty.clone(), span)?;
            let pause = Trigger::After(self.pause(backoff?, tries, count, span)?);
            let pause = self.implicit_handler(
                state,
                pause,
                Some(has_next),
                vec![Statement::Assign(attempt, next), again],
                span,
            );
            retry = Some(Retry { count, backoff: backoff?, pause, vars: [attempt].into_iter().chain(kept).collect() });
        }
        let send = self.implicit_handler(state, Trigger::Send, guard, send, span);
        let timeout = self.implicit_handler(state, Trigger::After(timeout?), None, Vec::new(), span);
        Some(Call { op, args, send, timeout, retry })
    }

    /// A duration, which must be at least so long if it is constant.
    fn time(
        &mut self,
        written: &'a Option<typed::Expr>,
        default: i64,
        (what, least): (&str, i64),
        span: Span,
    ) -> Option<ExprId> {
        let Some(time) = written else { return self.literal(default.into(), Type::Duration, span) };
        if time.reads == typed::Reads::NOTHING {
            self.duration(time, what, least)?;
        }
        self.expr(time)
    }

    fn retries(&mut self, written: &'a typed::Expr) -> Option<u32> {
        let count = self.constant(written)?.as_whole()?;
        if !(0..=MAX_RETRIES).contains(&count) {
            let message = format!("`retry` is from 0 to {MAX_RETRIES}, but this is {count}");
            return self.diagnostics.fail(
                Code::Limit,
                written.span,
                message,
                "to try for ever, let `else` lead to a state that waits, and then comes back",
            );
        }
        Some(count as u32)
    }

    /// `if tries == 1 { backoff } else if tries == 2 { backoff * 2 } else ..`, which the prover reads exactly.
    fn pause(&mut self, backoff: ExprId, tries: ExprId, count: u32, span: Span) -> Option<ExprId> {
        let mut later = None;
        for doublings in (0..count.min(MOST_DOUBLINGS + 1)).rev() {
            let factor = self.whole(1 << doublings, span)?;
            let own = if doublings == 0 {
                backoff
            } else {
                self.push(Expr::Binary(Binary::Multiply, backoff, factor), Type::Duration, span)?
            };
            let Some(otherwise) = later.replace(own) else { continue };
            let number = self.whole(i64::from(doublings) + 1, span)?;
            let is_this = self.push(Expr::Compare(Comparison::Equal, tries, number), Type::Bool, span)?;
            later = Some(self.push(Expr::If(is_this, own, otherwise), Type::Duration, span)?);
        }
        later
    }

    fn whole(&mut self, number: i64, span: Span) -> Option<ExprId> {
        self.literal(Value::Whole(number), Type::INT, span)
    }

    fn read_var(&mut self, var: VarId, span: Span) -> Option<ExprId> {
        self.push(Expr::Var(var), self.parts.vars[var].ty.clone(), span)
    }

    /// Its name is none that a source can spell.
    fn implicit_var(&mut self, state: StateId, name: &str, ty: Type, span: Span) -> VarId {
        let (name, initial) = (format!("{}:{name}", self.parts.states[state].name), ty.plainest(&self.parts));
        self.initial.vars.push(initial.clone());
        self.source_map.vars.push(span);
        self.parts.vars.push(Var { name, ty, initial })
    }

    fn implicit_handler(
        &mut self,
        source: StateId,
        trigger: Trigger,
        guard: Option<ExprId>,
        block: Vec<Statement>,
        span: Span,
    ) -> HandlerId {
        let block = (!block.is_empty()).then(|| self.parts.blocks.push(block));
        self.source_map.handlers.push(span);
        self.parts.handlers.push(Handler { source, trigger, guard, targets: Vec::new(), stays_inside: false, block })
    }
}
