//! The lines of a `test` block, as a source of inputs for a machine. People may also type them into a run.

mod effects;
mod expect;

pub use effects::Effects;

use crate::lower::{Action, Command, lower_lines};
use crate::typecheck::check_lines;
use crate::{Code, Diagnostic, Sources};
use afsmc_grammar::ast::{Span, TestLine};
use afsmc_runtime::json::Line;
use afsmc_runtime::table::Parts;
use afsmc_runtime::{Arena, CallReply, Callee, Content, ExprId, OpId, ProbeId, RunState, Value, evaluate_after};

/// Lines to carry out on a running machine, and how far they have been carried out.
#[derive(Debug)]
pub struct Script {
    /// The machine's parts, with the lines' own expressions added.
    parts: Parts,
    spans: Arena<ExprId, Span>,
    commands: Vec<Command>,
    next: usize,
    /// For each `repeat` in progress, its position and how many rounds are left.
    repeats: Vec<(usize, u32)>,
    /// The line that gave the last input.
    last_input: Option<Span>,
    /// An `expect` has named the failure that the last input led to.
    expects_failure: bool,
}

/// What someone has typed into a run.
#[derive(Debug)]
pub enum Typed {
    /// Lines to carry out.
    Script(Box<Script>),
    /// A `repeat` that has no `}` yet.
    Unfinished,
    /// A mistake, with the way out.
    Mistake(String),
}

impl Typed {
    /// Reads typed lines for a machine.
    pub fn read(parts: &Parts, text: &str) -> Self {
        let mut sources = Sources::default();
        let parsed = afsmc_grammar::parse_test_lines(&sources.add(String::new(), text).text, 0);
        let only_lacks_its_end = parsed.is_shapeless && parsed.skipped.is_empty() && !parsed.tree.is_empty();
        let mistakes = match parsed.errors.is_empty() {
            _ if only_lacks_its_end => return Self::Unfinished,
            true => match Script::compile(parts, &parsed.tree, &sources) {
                Ok(script) => return Self::Script(Box::new(script)),
                Err(mistakes) => mistakes,
            },
            false => parsed.errors.into_iter().map(Diagnostic::from).collect(),
        };
        Self::Mistake(mistakes.first().map(Diagnostic::in_brief).unwrap_or_default())
    }
}

impl Script {
    /// Compiles lines for a machine that is known only by its parts.
    pub(crate) fn compile(parts: &Parts, lines: &[TestLine], sources: &Sources) -> Result<Self, Vec<Diagnostic>> {
        let mut diagnostics = Vec::new();
        let lines = check_lines(parts, lines, sources, &mut diagnostics);
        let (lowered, commands) = lower_lines(parts, &lines, &mut diagnostics);
        if !diagnostics.is_empty() {
            return Err(diagnostics);
        }
        let (parts, spans) = (lowered.parts, lowered.source_map.exprs);
        Ok(Self { parts, spans, commands, next: 0, repeats: Vec::new(), last_input: None, expects_failure: false })
    }

    /// Checks the `expect`s up to the next input, and gives that. `effects` are those of the input before.
    pub fn next_input(&mut self, state: &RunState, effects: &Effects) -> Result<Option<Line>, Box<Diagnostic>> {
        while let Some(position) = self.advance() {
            let Command { span, action } = &self.commands[position];
            let answer =
                |probe: &ProbeId, content: Content| Line::Answer { probe: *probe, state: None, answer: content.into() };
            let line = match action {
                Action::Send(event, args) => {
                    Line::Event(*event, args.iter().map(|&arg| self.value(arg, state)).collect::<Result<_, _>>()?)
                }
                Action::Wait(duration) => Line::Wait(self.value(*duration, state)?.as_whole().unwrap_or_default()),
                Action::Choose(id, choice, confidence) => {
                    let probe = &self.parts.probes[*id];
                    answer(id, Content::choice(probe, &probe.choices[*choice as usize].name, *confidence))
                }
                Action::Generate(probe, text) => {
                    answer(probe, Content::Text(self.value(*text, state)?.as_text().unwrap_or_default().into()))
                }
                Action::Give(probe, value, confidence) => {
                    answer(probe, Content::Value { value: Some(self.value(*value, state)?), confidence: *confidence })
                }
                Action::Reply(op, result) => {
                    let (Ok(written) | Err(written)) = *result;
                    let json = match written {
                        Some(expr) => {
                            serde_json::json!(self.parts.show(&self.value(expr, state)?, &self.parts.exprs[expr].ty))
                        }
                        None => serde_json::Value::Null,
                    };
                    let result =
                        if result.is_ok() { Ok(json) } else { Err(json.as_str().unwrap_or("the op failed").into()) };
                    Line::Reply(CallReply { to: Callee::Op(*op, None), attempt: None, result })
                }
                Action::Fail(probe) => answer(probe, Content::Error("the model failed".into())),
                Action::Repeat(0, length) => {
                    self.next += length;
                    continue;
                }
                Action::Repeat(count, _) => {
                    self.repeats.push((position, *count));
                    continue;
                }
                expectation => {
                    self.check(expectation, *span, state, effects)?;
                    self.expects_failure |=
                        matches!(expectation, Action::ExpectOutcome(name) if name == "fault" || name == "invalid");
                    continue;
                }
            };
            self.last_input = Some(*span);
            return Ok(Some(line));
        }
        Ok(None)
    }

    /// How far it has been carried out: the next command, and each open `repeat` with the rounds left.
    pub fn progress(&self) -> (usize, Vec<(usize, u32)>) {
        (self.next, self.repeats.clone())
    }

    /// Goes on from where a script of the same lines had got to.
    pub fn skip_to(&mut self, (next, mut repeats): (usize, Vec<(usize, u32)>)) {
        repeats.retain(|&(start, rounds)| start < self.commands.len() && rounds > 0);
        (self.next, self.repeats) = (next, repeats);
    }

    /// The position of the next command, going round again at the end of a `repeat`.
    fn advance(&mut self) -> Option<usize> {
        while let Some((start, rounds)) = self.repeats.last_mut() {
            let Action::Repeat(_, length) = self.commands[*start].action else { break };
            if self.next <= *start + length {
                break;
            }
            *rounds -= 1;
            if *rounds > 0 && length > 0 {
                self.next = *start + 1;
            } else {
                self.repeats.pop();
            }
        }
        let position = Some(self.next).filter(|&next| next < self.commands.len())?;
        self.next += 1;
        Some(position)
    }

    /// The line that gave the last input.
    pub(crate) fn last_input(&self) -> Option<Span> {
        self.last_input
    }

    /// Whether an `expect` has named a failure since this was last asked.
    pub(crate) fn take_expected_failure(&mut self) -> bool {
        std::mem::take(&mut self.expects_failure)
    }

    fn value(&self, expr: ExprId, state: &RunState) -> Result<Value, Box<Diagnostic>> {
        self.value_after(expr, state, &[])
    }

    fn value_after(
        &self,
        expr: ExprId,
        state: &RunState,
        ops: &[(OpId, Vec<Value>)],
    ) -> Result<Value, Box<Diagnostic>> {
        evaluate_after(&self.parts, state, expr, ops).map_err(|fault| {
            let message = format!("this cannot be worked out: {}", fault.describe(&self.parts));
            Box::new(Diagnostic::new(Code::TestFailed, self.spans[expr], message, ""))
        })
    }
}
