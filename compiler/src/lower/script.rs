//! The lines of tests, as commands.

use super::Lowerer;
use crate::diagnostic::{Code, Report};
use crate::typed::{self, TestLine, TestLineKind as Kind};
use afsmc_grammar::ast::Span;
use afsmc_runtime::table::Expr;
use afsmc_runtime::{EventId, ExprId, OpId, ProbeId};

/// The most lines that one test may carry out, with its `repeat`s written out.
const MAX_COMMANDS: u64 = 100_000_000;

#[derive(Debug)]
pub(crate) struct Command {
    pub(crate) span: Span,
    pub(crate) action: Action,
}

#[derive(Debug)]
pub(crate) enum Action {
    Send(EventId, Vec<ExprId>),
    Wait(ExprId),
    /// The choice's position, and the confidence.
    Choose(ProbeId, u32, f64),
    Generate(ProbeId, ExprId),
    /// The value, and the confidence.
    Give(ProbeId, ExprId, f64),
    Fail(ProbeId),
    /// The value or the reason, if one is written.
    Reply(OpId, Result<Option<ExprId>, Option<ExprId>>),
    /// How often, and how many of the commands after it.
    Repeat(u32, usize),
    Expect(ExprId),
    /// The outcome's name.
    ExpectOutcome(String),
    /// For each field, the value expected, if one is given.
    ExpectOp(OpId, Vec<Option<ExprId>>),
    ExpectNoOp(OpId),
}

impl<'a> Lowerer<'a> {
    /// Looks for mistakes in the tests, and keeps nothing of them. They are lowered again when they run.
    pub(super) fn check_tests(&mut self) {
        let (exprs, patterns, locals) = (self.parts.exprs.len(), self.parts.patterns.len(), self.parts.locals.len());
        let named = self.parts.named.len();
        let reported = self.diagnostics.len();
        for test in &self.machine.tests {
            test.settings.iter().for_each(|value| _ = self.constant(value));
            self.commands(&test.lines, 1);
        }
        // Which instances there are depends on the params, so a test's index is judged when the test runs.
        self.diagnostics.extract_if(reported.., |finding| finding.code == Code::UnknownName).for_each(drop);
        self.parts.exprs.truncate(exprs);
        self.source_map.exprs.truncate(exprs);
        self.parts.patterns.truncate(patterns);
        self.parts.locals.truncate(locals);
        self.parts.named.truncate(named);
    }

    /// Lowers lines that are carried out so many times.
    pub(super) fn commands(&mut self, lines: &'a [TestLine], times: u64) -> Vec<Command> {
        let mut commands = Vec::new();
        for line in lines {
            let mut body = Vec::new();
            commands.extend(self.action(line, times, &mut body).map(|action| Command { span: line.span, action }));
            commands.append(&mut body);
        }
        commands
    }

    fn action(&mut self, line: &'a TestLine, times: u64, body: &mut Vec<Command>) -> Option<Action> {
        Some(match &line.kind {
            Kind::Send(event, args) => {
                let args = self.arguments(args, |parts| &parts.events[*event].signature)?;
                // A value outside a field's range makes the input invalid, as it does in a run.
                let unchecked =
                    |arg: ExprId| if let Expr::Checked(inner, _) = self.parts.exprs[arg].expr { inner } else { arg };
                Action::Send(*event, args.into_iter().map(unchecked).collect())
            }
            Kind::Wait(duration) => Action::Wait(self.expr(duration)?),
            Kind::Choose(probe, choice, confidence) => {
                Action::Choose(*probe, *choice, self.threshold(confidence, "a confidence", 1.0)?)
            }
            Kind::Generate(probe, text) => Action::Generate(*probe, self.expr(text)?),
            Kind::Give(probe, value, confidence) => {
                Action::Give(*probe, self.expr(value)?, self.threshold(confidence, "a confidence", 1.0)?)
            }
            Kind::Reply(op, result) => {
                let (Ok(written) | Err(written)) = result;
                let lowered = written.as_ref().and_then(|written| self.expr(written));
                Action::Reply(*op, if result.is_ok() { Ok(lowered) } else { Err(lowered) })
            }
            Kind::Fail(probe) => Action::Fail(*probe),
            Kind::Repeat(count, lines) => {
                let count = count.as_ref().and_then(|count| self.repetitions(count, times));
                *body = self.commands(lines, times * u64::from(count.unwrap_or(1)));
                Action::Repeat(count?, body.len())
            }
            Kind::Expect(condition) => Action::Expect(self.expr(condition)?),
            Kind::ExpectOutcome(outcome) => Action::ExpectOutcome(outcome.clone()),
            Kind::ExpectOp(op, args) => Action::ExpectOp(*op, self.given_arguments(args, |parts| &parts.ops[*op])?),
            Kind::ExpectNoOp(op) => Action::ExpectNoOp(*op),
        })
    }

    fn repetitions(&mut self, written: &'a typed::Expr, times: u64) -> Option<u32> {
        let count = self.constant(written)?.as_whole()?.max(0);
        if count.unsigned_abs().saturating_mul(times.max(1)) > MAX_COMMANDS {
            let message = format!("this repeats more than the limit of {MAX_COMMANDS} times");
            return self.diagnostics.fail(Code::Limit, written.span, message, "repeat it less often");
        }
        Some(count as u32)
    }
}
