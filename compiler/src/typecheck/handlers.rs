//! `on`, `after`, `always`, and the arms of a `decide` or a `call`.

use super::Checker;
use super::lookup::Usage;
use super::scope::{Context, Scope};
use crate::diagnostic::Code;
use crate::typed::{Call, Decide, Handler, StateKey, Trigger};
use afsmc_grammar::ast::{self, Name, Span};
use afsmc_runtime::{OpId, ProbeId, Type};

/// What a handler is an arm of. The probe or the op may be unknown.
#[derive(Clone, Copy)]
pub(super) enum Request {
    None,
    Decide(Option<ProbeId>),
    Call(Option<OpId>),
}

/// What a probe answers with.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Answers {
    Choice,
    Text,
    Value,
}

impl Checker<'_, '_> {
    /// Adds the arms to the state's handlers.
    pub(super) fn decide(
        &mut self,
        state: StateKey,
        decide: &ast::Decide,
        handlers: &mut Vec<Handler>,
    ) -> Option<Decide> {
        let probe = self.probe(&decide.call.name, Usage::Counts);
        let args = self.arguments(&decide.call, probe.map(|probe| self.machine.probes[probe].signature.clone()));
        let guard = decide.guard.as_ref().and_then(|guard| self.condition(guard));
        handlers.extend(decide.arms.iter().map(|arm| self.handler(state, arm, Request::Decide(probe))));
        self.require_else(decide, "decide", "the model is unsure or fails");
        Some(Decide { probe: probe?, args: args?, guard })
    }

    /// The same for a `call`.
    pub(super) fn op_call(&mut self, state: StateKey, call: &ast::OpCall, handlers: &mut Vec<Handler>) -> Option<Call> {
        let (request, name) = (&call.request, &call.request.call.name);
        let op = self.op(name, Usage::Counts);
        if op.is_some_and(|op| self.input.loaded.is_standard(self.machine.ops[op].name.span)) {
            let help = format!("write `do {}(..)`; a standard op replies with an event, if at all", name.text);
            self.report(
                Code::TypeMismatch,
                name.span,
                format!("`{}` is a standard op, so it cannot be called", name.text),
                help,
            );
        }
        let args = self.arguments(&request.call, op.map(|op| self.machine.ops[op].clone()));
        let guard = request.guard.as_ref().and_then(|guard| self.condition(guard));
        let [timeout, backoff] = [(&call.timeout, "timeout"), (&call.backoff, "backoff")]
            .map(|(time, word)| self.expect(time.as_ref()?, &Type::Duration, &format_args!("the time after `{word}`")));
        let retry = call.retry.as_ref().and_then(|count| self.constant(count, &Type::INT, &"the number after `retry`"));
        if let (None, Some(backoff)) = (&call.retry, &call.backoff) {
            self.report(
                Code::Unused,
                backoff.span,
                "without `retry`, there is no pause",
                "add `retry N`, or remove `backoff`",
            );
        }
        handlers.extend(request.arms.iter().map(|arm| self.handler(state, arm, Request::Call(op))));
        self.require_else(request, "call", "the last try has failed");
        Some(Call { op: op?, args: args?, guard, timeout, retry, backoff })
    }

    fn require_else(&mut self, request: &ast::Decide, keyword: &str, case: &str) {
        let fallbacks = || request.arms.iter().filter(|arm| matches!(arm.trigger, ast::Trigger::Else));
        if let Some(guard) = fallbacks().find_map(|arm| arm.guard.as_ref()) {
            let help =
                "`else` must take every answer that is left; send it to a state that chooses with `always if ..`";
            self.report(Code::MissingElse, guard.span, "an `else` cannot have a guard", help);
        } else if fallbacks().next().is_none() && !request.is_damaged {
            let help = format!("end it with `else -> STATE`, for when {case}");
            self.report(Code::MissingElse, request.call.span, format!("this `{keyword}` has no `else`"), help);
        }
    }

    pub(super) fn handler(&mut self, source: StateKey, handler: &ast::Handler, request: Request) -> Handler {
        let stays_inside = handler.targets.iter().any(|target| target.is_inside);
        let check = |checker: &mut Self| Handler {
            span: handler.span,
            trigger: match request {
                Request::None => checker.trigger(&handler.trigger),
                Request::Decide(probe) => checker.decide_arm(handler, probe),
                Request::Call(op) => checker.call_arm(handler, op),
            },
            guard: handler.guard.as_ref().and_then(|guard| checker.condition(guard)),
            targets: checker
                .targets(handler.targets.iter().map(|target| &target.state), stays_inside.then_some(source)),
            stays_inside,
            block: checker.block(&handler.block),
        };
        // Only an instance's index is in scope here.
        let locals = self.scope.locals.clone();
        self.within(Scope { locals, ..Scope::default() }, check).0
    }

    /// Checks what a handler waits for, and opens the scope to what that lets it read.
    fn trigger(&mut self, trigger: &ast::Trigger) -> Option<Trigger> {
        Some(match trigger {
            ast::Trigger::On(names) => {
                let names = self.distinct("event", names, |name| name);
                self.scope.handled = names.iter().filter_map(|name| self.event(name, Usage::Counts)).collect();
                self.scope.is_doubtful = self.scope.handled.len() < names.len();
                Trigger::On(self.scope.handled.clone())
            }
            ast::Trigger::After(delay) => {
                Trigger::After(self.expect(delay, &Type::Duration, &"the time after `after`")?)
            }
            _ => Trigger::Always,
        })
    }

    fn decide_arm(&mut self, arm: &ast::Handler, probe: Option<ProbeId>) -> Option<Trigger> {
        self.scope.context = Context::Arm;
        let mut threshold =
            |written: &Option<_>| written.as_ref().and_then(|threshold| self.figure(threshold, "a threshold"));
        Some(match &arm.trigger {
            ast::Trigger::Choice(name, written) => {
                let threshold = threshold(written);
                Trigger::Choice(probe.and_then(|probe| self.choice(probe, name)), threshold)
            }
            ast::Trigger::Value(name, written) => {
                let threshold = threshold(written);
                self.bind(name, probe.and_then(|probe| self.machine.probes[probe].signature.result_type()));
                self.require_answers(probe?, Answers::Value, arm.span)?;
                Trigger::Value(probe?, name.clone(), threshold)
            }
            ast::Trigger::Entropy(limit) => {
                let limit = self.figure(limit, "a limit on the entropy");
                probe.and_then(|probe| self.require_answers(probe, Answers::Choice, arm.span));
                Trigger::Entropy(limit?)
            }
            ast::Trigger::Text(name) => {
                self.bind(name, Some(Type::Text));
                self.require_answers(probe?, Answers::Text, arm.span)?;
                Trigger::Text(name.clone())
            }
            ast::Trigger::Ok(name) => {
                self.bind(name, None);
                return self.mismatch(
                    arm.span,
                    "`ok(..)` is an arm of a `call`",
                    "a probe that gives a value has the arm `value(..)`",
                );
            }
            _ => Trigger::Else,
        })
    }

    fn call_arm(&mut self, arm: &ast::Handler, op: Option<OpId>) -> Option<Trigger> {
        let signature = op.map(|op| self.machine.ops[op].clone());
        match &arm.trigger {
            ast::Trigger::Else => {
                let reason = Name { text: "reason".into(), span: Span { end: arm.span.start, ..arm.span } };
                self.bind(&reason, Some(Type::Text));
                Some(Trigger::Failed(reason))
            }
            ast::Trigger::Choice(name, None) if name.text == "ok" => Some(Trigger::Ok(op?, None)),
            ast::Trigger::Ok(name) => {
                self.bind(name, signature.as_ref().and_then(|signature| signature.result_type()));
                let signature = signature?;
                if signature.result.is_none() {
                    let help =
                        format!("write `ok` alone, or declare what it gives: `op {}(..) -> TYPE`", signature.name.text);
                    return self.mismatch(name.span, format!("`{}` gives no value", signature.name.text), help);
                }
                Some(Trigger::Ok(op?, Some(name.clone())))
            }
            other => {
                if let ast::Trigger::Text(name) | ast::Trigger::Value(name, _) = other {
                    self.bind(name, None);
                }
                self.mismatch(
                    arm.span,
                    "this is no arm of a `call`",
                    "its arms are `ok`, `ok(NAME)` and `else`, which can read `reason`",
                )
            }
        }
    }

    pub(super) fn choice(&mut self, probe: ProbeId, name: &Name) -> Option<u32> {
        self.require_answers(probe, Answers::Choice, name.span)?;
        let probe = &self.machine.probes[probe];
        let (owner, choices) = (probe.signature.name.clone(), probe.choices.clone());
        self.member((&owner.text, "choice"), name, choices.iter()).map(|position| position as u32)
    }

    /// Checks that a probe picks among choices, generates a text, or gives a value.
    pub(super) fn require_answers(&mut self, probe: ProbeId, wanted: Answers, span: Span) -> Option<()> {
        let probe = &self.machine.probes[probe];
        let own = match (probe.signature.result.is_some(), probe.generates, probe.choices.is_empty()) {
            (true, false, true) => Answers::Value,
            (false, true, true) => Answers::Text,
            (false, false, false) => Answers::Choice,
            // Its declaration has been reported.
            _ => return None,
        };
        let (does, help) = match (own, wanted) {
            _ if own == wanted => return Some(()),
            (Answers::Text, _) => ("generates a text", "its arms are `text(t)` and `else`"),
            (Answers::Value, _) => (
                "gives a value",
                "its arms are `value(v) >= P` and `else`; a test writes `answer PROBE VALUE CONFIDENCE`",
            ),
            (_, Answers::Text) => ("picks a choice", "name one of its choices, or give it `max_tokens` in their place"),
            _ => ("picks a choice", "name one of its choices, or give it `-> TYPE` in their place"),
        };
        let lacks = ["has no choices", "generates no text", "gives no value"][wanted as usize];
        self.mismatch(span, format!("`{}` {does}, and {lacks}", probe.signature.name.text), help)
    }
}
