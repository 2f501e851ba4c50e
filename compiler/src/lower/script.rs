//! Lowers the lines of tests.

use super::Lowering;
use super::mentions::Sought;
use super::scope::Reads;
use super::values::{Progress, Slot, ValueEntry};
use crate::load::Loaded;
use crate::script::{Action, Command, Script};
use crate::{Code, Diagnostic, Sources};
use afsmc_grammar::ast::{self, Span, TestAnswer, TestLine, TestLineKind};
use afsmc_runtime::table::{Expr, Extent, Parts};
use afsmc_runtime::{Arena, EventId, ExprId, Type};

/// The most lines that one test may carry out, with its `repeat`s written out.
const MAX_COMMANDS: u64 = 100_000_000;

/// Lowers lines for a machine that is known only by its parts.
pub(crate) fn lower_script(parts: &Parts, lines: &[TestLine], sources: &Sources) -> Result<Script, Vec<Diagnostic>> {
    let (loaded, mut diagnostics) = (Loaded::default(), Vec::new());
    let mut lowering = Lowering::new(&loaded, sources, &mut diagnostics);
    lowering.adopt(parts);
    let commands = lowering.commands(lines, 1);
    let script = Script::new(lowering.parts, lowering.places.exprs, commands);
    if diagnostics.is_empty() { Ok(script) } else { Err(diagnostics) }
}

/// The `set` lines that a test begins with, and the rest.
pub(crate) fn split_settings(test: &ast::Test) -> (Vec<(&ast::Name, &ast::Expr)>, &[TestLine]) {
    let setting = |line| {
        if let &TestLine { kind: TestLineKind::Set(ref name, ref value), .. } = line {
            Some((name, value))
        } else {
            None
        }
    };
    let settings: Vec<_> = test.lines.iter().map_while(setting).collect();
    let rest = &test.lines[settings.len()..];
    (settings, rest)
}

impl Lowering<'_> {
    /// Takes over a finished machine, so that further expressions can use its names.
    fn adopt(&mut self, parts: &Parts) {
        self.parts = parts.clone();
        // The machine's source is not at hand.
        self.places.states = parts.states.map(|_| Span::default());
        self.places.probes = parts.probes.map(|_| Span::default());
        let mut needs = Arena::<ExprId, Vec<(EventId, u32)>>::default();
        for typed in parts.exprs.iter() {
            let operands = || typed.expr.operands().map(|operand| self.traits[operand]);
            let extent = Extent::around(operands().map(|(extent, _)| extent)).unwrap_or_default();
            self.traits.push((extent, operands().fold(Reads::by(&typed.expr), |reads, (_, more)| reads | more)));
            self.places.exprs.push(Span::default());
            // One field is enough to tell that a `let` cannot be read outside a handler.
            let field = if let Expr::Field(event, field) = typed.expr { Some((event, field)) } else { None };
            needs.push(
                field
                    .or_else(|| typed.expr.operands().find_map(|operand| needs[operand].first().copied()))
                    .into_iter()
                    .collect(),
            );
        }
        let names = &mut self.names;
        parts.states.entries().skip(1).for_each(|(id, state)| names.states.build_in(&state.name, id));
        parts.events.entries().for_each(|(id, event)| names.events.build_in(&event.signature.name, id));
        parts.ops.entries().for_each(|(id, op)| names.ops.build_in(&op.name, id));
        parts.probes.entries().for_each(|(id, probe)| names.probes.build_in(&probe.signature.name, id));
        parts.enums.entries().for_each(|(id, declared)| names.enums.build_in(&declared.name, id));
        let vars = parts.vars.entries().map(|(id, var)| (&var.name, Slot::Var(id), Vec::new()));
        let named = parts.named.entries().map(|(id, named)| (&named.name, Slot::Named(id), needs[named.expr].clone()));
        for (name, slot, needs) in vars.chain(named) {
            names.values.build_in(name, names.value_entries.len());
            names.value_entries.push(ValueEntry { slot, progress: Progress::Done, needs });
        }
        parts.enums.ids().for_each(|id| self.name_variants(id));
        self.finished_events = parts.events.len();
    }

    /// Looks for mistakes in the tests. They are lowered again when they run, with their own settings.
    pub(super) fn check_tests(&mut self, tests: &[ast::Test]) {
        self.distinct("test", tests, |test| &test.name);
        for test in tests {
            let (settings, lines) = split_settings(test);
            for (name, value) in settings {
                self.param(name).and_then(|ty| {
                    self.constant(value, &super::coerce::widened(&ty), &format!("`{}`", name.text), Code::TypeMismatch)
                });
            }
            self.commands(lines, 1);
        }
    }

    /// Lowers lines that are carried out so many times.
    fn commands(&mut self, lines: &[TestLine], times: u64) -> Vec<Command> {
        let mut commands = Vec::new();
        for line in lines {
            let mut body = Vec::new();
            commands.extend(self.action(line, times, &mut body).map(|action| Command { span: line.span, action }));
            commands.append(&mut body);
        }
        commands
    }

    fn action(&mut self, line: &TestLine, times: u64, body: &mut Vec<Command>) -> Option<Action> {
        Some(match &line.kind {
            TestLineKind::Set(..) => {
                self.report(
                    Code::Syntax,
                    line.span,
                    "`set` comes before the machine starts",
                    "move it to the top of the test; for a run, use `--set`",
                );
                return None;
            }
            TestLineKind::Send(call) => {
                self.mention(&call.name, Sought::Input);
                let event = self.names.events.peek(&call.name.text).or_else(|| self.event(&call.name));
                // A test stands in for the host too, which sends `error` when an op fails.
                if event.is_some_and(|event| self.parts.events[event].internal && event != EventId::ERROR) {
                    let message = format!("`{}` is internal, so only the machine may raise it", call.name.text);
                    return self.mismatch(call.name.span, message, "send an input that leads to it");
                }
                let args = self.arguments(call, event.map(|event| self.parts.events[event].signature.clone()));
                // A value outside a field's range makes the input invalid, as it does in a run.
                let unchecked =
                    |arg: ExprId| if let Expr::Checked(inner, _) = self.parts.exprs[arg].expr { inner } else { arg };
                Action::Send(event?, args?.into_iter().map(unchecked).collect())
            }
            TestLineKind::Wait(duration) => {
                Action::Wait(self.stored(duration, &Type::Duration, "the time after `wait`")?)
            }
            TestLineKind::Answer(probe, answer) => self.answer(probe, answer, line.span)?,
            TestLineKind::Repeat(count, lines) => {
                let count = self.repetitions(count, times);
                *body = self.commands(lines, times * u64::from(count.unwrap_or(1)));
                Action::Repeat(count?, body.len())
            }
            TestLineKind::Expect(condition) => Action::Expect(self.condition(condition)?),
            TestLineKind::ExpectOutcome(outcome) => Action::ExpectOutcome(outcome.text.clone()),
            TestLineKind::ExpectOp(call) => {
                self.mention(&call.name, Sought::Op);
                let op = self.names.ops.peek(&call.name.text).or_else(|| self.op(&call.name));
                let signature = op.map(|op| self.parts.ops[op].clone());
                Action::ExpectOp(op?, self.given_arguments(call, signature.as_ref())?)
            }
            TestLineKind::ExpectNoOp(name) => {
                self.mention(name, Sought::Op);
                Action::ExpectNoOp(self.names.ops.peek(&name.text).or_else(|| self.op(name))?)
            }
        })
    }

    fn answer(&mut self, probe: &ast::Name, answer: &TestAnswer, span: Span) -> Option<Action> {
        self.mention(probe, Sought::Probe);
        let probe = self.names.probes.peek(&probe.text).or_else(|| self.probe(probe))?;
        Some(match answer {
            TestAnswer::Choice(name, confidence) => {
                let (choice, confidence) = (self.choice(probe, name), self.threshold(confidence, "a confidence", 1.0));
                Action::Choose(probe, choice?, confidence?)
            }
            TestAnswer::Text(text) => {
                Action::Generate(probe, self.require_choices(probe, false, span).and(self.expr(text, None))?)
            }
            TestAnswer::Error => Action::Fail(probe),
        })
    }

    fn repetitions(&mut self, written: &ast::Expr, times: u64) -> Option<u32> {
        let count =
            self.constant(written, &Type::INT, "the number after `repeat`", Code::TypeMismatch)?.as_whole()?.max(0);
        if count.unsigned_abs().saturating_mul(times.max(1)) > MAX_COMMANDS {
            self.report(
                Code::Limit,
                written.span,
                format!("this repeats more than the limit of {MAX_COMMANDS} times"),
                "repeat it less often",
            );
            return None;
        }
        Some(count as u32)
    }
}
