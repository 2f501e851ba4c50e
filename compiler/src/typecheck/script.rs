//! The lines of tests.

use super::Checker;
use super::handlers::Answers;
use super::lookup::Usage;
use super::scope::{Context, Scope};
use crate::diagnostic::{Code, Report};
use crate::typed::{Test, TestLine, TestLineKind as Kind};
use afsmc_grammar::ast::{self, Span, TestAnswer, TestLineKind as Written};
use afsmc_runtime::{EventId, ProbeId, Type};

/// The `set` lines that a test begins with, and the rest.
pub(crate) fn split_settings(test: &ast::Test) -> (Vec<(&ast::Name, &ast::Expr)>, &[ast::TestLine]) {
    let settings = test.lines.iter().map_while(|line| match &line.kind {
        Written::Set(name, value) => Some((name, value)),
        _ => None,
    });
    let settings: Vec<_> = settings.collect();
    let rest = &test.lines[settings.len()..];
    (settings, rest)
}

impl Checker<'_, '_> {
    pub(super) fn test(&mut self, test: &ast::Test) -> Test {
        let (settings, lines) = split_settings(test);
        let setting = |(name, value)| {
            let ty = self.param(name)?;
            self.constant(value, &ty, &format_args!("`{}`", name.text))
        };
        Test { settings: settings.into_iter().filter_map(setting).collect(), lines: self.test_lines(lines) }
    }

    pub(super) fn test_lines(&mut self, lines: &[ast::TestLine]) -> Vec<TestLine> {
        lines.iter().filter_map(|line| Some(TestLine { span: line.span, kind: self.test_line(line)? })).collect()
    }

    fn test_line(&mut self, line: &ast::TestLine) -> Option<Kind> {
        Some(match &line.kind {
            Written::Set(..) => {
                let help = "move it to the top of the test; for a run, use `--set`";
                return self.diagnostics.fail(Code::Syntax, line.span, "`set` comes before the machine starts", help);
            }
            Written::Send(call) => {
                self.offer(&call.name, |checker| {
                    checker.names.events.spans(|id| !checker.machine.events[id].is_internal)
                });
                let event = self.event(&call.name, Usage::DoesNotCount);
                // A test stands in for the host too, which sends `error` when an op fails.
                if event.is_some_and(|event| self.machine.events[event].is_internal && event != EventId::ERROR) {
                    let message = format!("`{}` is internal, so only the machine may raise it", call.name.text);
                    return self.mismatch(call.name.span, message, "send an input that leads to it");
                }
                let args = self.arguments(call, event.map(|event| self.machine.events[event].signature.clone()));
                Kind::Send(event?, args?)
            }
            Written::Wait(duration) => Kind::Wait(self.expect(duration, &Type::Duration, &"the time after `wait`")?),
            Written::Answer(probe, answer) => self.answer(probe, answer, line.span)?,
            Written::Reply(op, result) => self.reply(op, result, line.span)?,
            Written::Repeat(count, lines) => {
                Kind::Repeat(self.constant(count, &Type::INT, &"the number after `repeat`"), self.test_lines(lines))
            }
            Written::Expect(condition) => {
                Kind::Expect(self.within(Scope::of(Context::Expect), |checker| checker.condition(condition)).0?)
            }
            Written::ExpectOutcome(outcome) => Kind::ExpectOutcome(outcome.text.clone()),
            Written::ExpectOp(call) => {
                let op = self.op(&call.name, Usage::DoesNotCount)?;
                Kind::ExpectOp(op, self.given_arguments(call, Some(self.machine.ops[op].clone()))?)
            }
            Written::ExpectNoOp(name) => Kind::ExpectNoOp(self.op(name, Usage::DoesNotCount)?),
        })
    }

    fn value_answer(&mut self, probe: ProbeId, value: &ast::Expr, confidence: &ast::Expr) -> Option<Kind> {
        self.require_answers(probe, Answers::Value, value.span)?;
        let value = self.expect(value, &self.machine.probes[probe].signature.result_type()?, &"the answer");
        let confidence = self.figure(confidence, "a confidence");
        Some(Kind::Give(probe, value?, confidence?))
    }

    fn reply(
        &mut self,
        name: &ast::Name,
        result: &Result<Option<ast::Expr>, Option<ast::Expr>>,
        span: Span,
    ) -> Option<Kind> {
        let op = self.op(name, Usage::DoesNotCount)?;
        let (signature, name) = (self.machine.ops[op].clone(), &name.text);
        let result = match (result, signature.result.is_some()) {
            (Err(why), _) => Err(why.as_ref().and_then(|why| self.expr(why, None))),
            (Ok(None), false) => Ok(None),
            (Ok(Some(value)), true) => Ok(Some(self.expect(value, &signature.result_type()?, &"the reply")?)),
            (Ok(Some(value)), false) => {
                return self.mismatch(
                    value.span,
                    format!("`{name}` gives no value"),
                    format!("write `reply {name}` alone"),
                );
            }
            (Ok(None), true) => {
                let message = format!("the reply to `{name}` needs {}", self.describe(&signature.result_type()?));
                return self.mismatch(span, message, format!("add it after the name, or write `reply {name} error`"));
            }
        };
        Some(Kind::Reply(op, result))
    }

    fn answer(&mut self, probe: &ast::Name, answer: &TestAnswer, span: Span) -> Option<Kind> {
        let probe = self.probe(probe, Usage::DoesNotCount)?;
        let result = self.machine.probes[probe].signature.result_type();
        Some(match answer {
            TestAnswer::Choice(word, confidence) if result.is_some() => {
                let value = afsmc_grammar::parse_expr(&word.text, word.span.start).tree;
                self.value_answer(
                    probe,
                    &value.unwrap_or(ast::Expr { span, kind: ast::ExprKind::Name(word.clone()) }),
                    confidence,
                )?
            }
            TestAnswer::Value(value, confidence) => self.value_answer(probe, value, confidence)?,
            TestAnswer::Choice(name, confidence) => {
                let (choice, confidence) = (self.choice(probe, name), self.figure(confidence, "a confidence"));
                Kind::Choose(probe, choice?, confidence?)
            }
            TestAnswer::Text(text) => {
                Kind::Generate(probe, self.require_answers(probe, Answers::Text, span).and(self.expr(text, None))?)
            }
            TestAnswer::Error => Kind::Fail(probe),
        })
    }
}
