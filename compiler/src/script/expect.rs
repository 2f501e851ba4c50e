//! Checks an `expect`, and shows what was expected against what there is.

use super::{Action, Effects, Script};
use crate::diagnostic::quoted_list;
use crate::listing::{args_text, expr_text, facts_text};
use crate::{Code, Diagnostic};
use afsmc_grammar::ast::Span;
use afsmc_runtime::table::{Expr, Logic};
use afsmc_runtime::{ExprId, OpId, RunState, Value};

impl Script {
    pub(super) fn check(
        &self,
        expectation: &Action,
        span: Span,
        state: &RunState,
        effects: &Effects,
    ) -> Result<(), Box<Diagnostic>> {
        let (span, expected, actual) = match expectation {
            Action::Expect(condition) => {
                let Some(false_part) = self.false_part(*condition, state, effects)? else { return Ok(()) };
                let mut facts = facts_text(&self.parts, false_part, state);
                facts.extend(self.reads_ops(false_part).then(|| self.ops_text(effects)));
                let facts = Some(facts.join(", ")).filter(|facts| !facts.is_empty());
                (self.spans[false_part], expr_text(&self.parts, false_part), facts.unwrap_or_else(|| "false".into()))
            }
            Action::ExpectOutcome(name) => {
                if effects.outcomes.contains(&name.as_str())
                    || effects.failure.as_ref().is_some_and(|(failure, _)| failure == name)
                {
                    return Ok(());
                }
                let reason = effects.reason.as_ref().map(|reason| format!(" ({reason})"));
                (span, name.clone(), effects.outcomes.join(", ") + &reason.unwrap_or_default())
            }
            Action::ExpectOp(op, args) => {
                let wanted = args
                    .iter()
                    .map(|arg| arg.map(|arg| self.value(arg, state)).transpose())
                    .collect::<Result<Vec<_>, _>>()?;
                let fits = |args: &[Value]| {
                    wanted.iter().zip(args).all(|(wanted, arg)| wanted.as_ref().is_none_or(|wanted| wanted == arg))
                };
                if effects.ops.iter().any(|(done, args)| done == op && fits(args)) {
                    return Ok(());
                }
                (span, self.op_text(*op, wanted.iter().map(Option::as_ref)), self.ops_text(effects))
            }
            Action::ExpectNoOp(op) if effects.ops.iter().any(|(done, _)| done == op) => {
                (span, format!("no {}", self.parts.ops[*op].name), self.ops_text(effects))
            }
            _ => return Ok(()),
        };
        let mut failure = Diagnostic::new(Code::TestFailed, span, "this does not hold", "");
        failure.notes = vec![format!("expected: {expected}"), format!("  actual: {actual}")];
        let surprise = effects.failure.as_ref().map(|(_, reason)| reason).or(effects.reason.as_ref());
        if let Some((input, reason)) =
            self.last_input.zip(surprise).filter(|_| !matches!(expectation, Action::ExpectOutcome(_)))
        {
            failure.related(input, reason);
        }
        Err(Box::new(failure))
    }

    /// The first part of an `and` that does not hold.
    fn false_part(
        &self,
        condition: ExprId,
        state: &RunState,
        effects: &Effects,
    ) -> Result<Option<ExprId>, Box<Diagnostic>> {
        match self.parts.exprs[condition].expr {
            Expr::Logic(Logic::And, left, right) => self
                .false_part(left, state, effects)?
                .map_or_else(|| self.false_part(right, state, effects), |part| Ok(Some(part))),
            _ => {
                let ops = if self.reads_ops(condition) { &effects.ops[..] } else { &[] };
                Ok((self.value_after(condition, state, ops)? == false.into()).then_some(condition))
            }
        }
    }

    fn reads_ops(&self, id: ExprId) -> bool {
        let expr = &self.parts.exprs[id].expr;
        matches!(expr, Expr::Did(_)) || expr.operands().any(|operand| self.reads_ops(operand))
    }

    fn op_text<'a>(&self, op: OpId, args: impl Iterator<Item = Option<&'a Value>>) -> String {
        format!("do {}", args_text(&self.parts, &self.parts.ops[op], args))
    }

    fn ops_text(&self, effects: &Effects) -> String {
        let ops: Vec<String> = effects.ops.iter().map(|(op, args)| self.op_text(*op, args.iter().map(Some))).collect();
        if ops.is_empty() { "no op".into() } else { quoted_list(ops.iter().map(String::as_str)).replace('`', "") }
    }
}
