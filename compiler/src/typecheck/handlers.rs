//! `on`, `after`, `always`, and the arms of a `decide`.

use super::Checker;
use super::lookup::Usage;
use super::scope::{Context, Scope};
use crate::diagnostic::Code;
use crate::typed::{Decide, Handler, StateKey, Trigger};
use afsmc_grammar::ast::{self, Name, Span};
use afsmc_runtime::{ProbeId, Type};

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
        handlers.extend(decide.arms.iter().map(|arm| self.handler(state, arm, probe)));
        let fallbacks = || decide.arms.iter().filter(|arm| matches!(arm.trigger, ast::Trigger::Else));
        if let Some(guard) = fallbacks().find_map(|arm| arm.guard.as_ref()) {
            let help =
                "`else` must take every answer that is left; send it to a state that chooses with `always if ..`";
            self.report(Code::MissingElse, guard.span, "an `else` cannot have a guard", help);
        } else if fallbacks().next().is_none() && !decide.is_damaged {
            let help = "end it with `else -> STATE`, for when the model is unsure or fails";
            self.report(Code::MissingElse, decide.call.span, "this `decide` has no `else`", help);
        }
        Some(Decide { probe: probe?, args: args?, guard })
    }

    pub(super) fn handler(&mut self, source: StateKey, handler: &ast::Handler, probe: Option<ProbeId>) -> Handler {
        let stays_inside = handler.targets.iter().any(|target| target.is_inside);
        let check = |checker: &mut Self| Handler {
            span: handler.span,
            trigger: checker.trigger(handler, probe),
            guard: handler.guard.as_ref().and_then(|guard| checker.condition(guard)),
            targets: checker.targets(handler.targets.iter().map(|target| &target.name), stays_inside.then_some(source)),
            stays_inside,
            block: checker.block(&handler.block),
        };
        self.within(Scope::default(), check).0
    }

    /// Checks what a handler waits for, and opens the scope to what that lets it read.
    fn trigger(&mut self, handler: &ast::Handler, probe: Option<ProbeId>) -> Option<Trigger> {
        if !matches!(handler.trigger, ast::Trigger::On(_) | ast::Trigger::After(_) | ast::Trigger::Always) {
            self.scope.context = Context::Arm;
        }
        Some(match &handler.trigger {
            ast::Trigger::On(names) => {
                let names = self.distinct("event", names, |name| name);
                self.scope.handled = names.iter().filter_map(|name| self.event(name, Usage::Counts)).collect();
                self.scope.is_doubtful = self.scope.handled.len() < names.len();
                Trigger::On(self.scope.handled.clone())
            }
            ast::Trigger::After(delay) => {
                Trigger::After(self.expect(delay, &Type::Duration, &"the time after `after`")?)
            }
            ast::Trigger::Always => Trigger::Always,
            ast::Trigger::Else => Trigger::Else,
            ast::Trigger::Choice(name, threshold) => {
                let threshold = threshold.as_ref().and_then(|threshold| self.figure(threshold, "a threshold"));
                Trigger::Choice(probe.and_then(|probe| self.choice(probe, name)), threshold)
            }
            ast::Trigger::Entropy(limit) => {
                let limit = self.figure(limit, "a limit on the entropy");
                probe.and_then(|probe| self.require_choices(probe, true, handler.span));
                Trigger::Entropy(limit?)
            }
            ast::Trigger::Text(name) => {
                self.bind(name, Some(Type::Text));
                self.require_choices(probe?, false, handler.span)?;
                Trigger::Text(name.clone())
            }
        })
    }

    pub(super) fn choice(&mut self, probe: ProbeId, name: &Name) -> Option<u32> {
        self.require_choices(probe, true, name.span)?;
        let probe = &self.machine.probes[probe];
        let (owner, choices) = (probe.signature.name.clone(), probe.choices.clone());
        self.member((&owner.text, "choice"), name, choices.iter()).map(|position| position as u32)
    }

    /// Checks that a probe picks among choices, or that it generates a text.
    pub(super) fn require_choices(&mut self, probe: ProbeId, wanted: bool, span: Span) -> Option<()> {
        let probe = &self.machine.probes[probe];
        let (flaw, help) = match (probe.generates, probe.choices.is_empty(), wanted) {
            (true, true, true) => ("generates a text, and has no choices", "its arms are `text(t)` and `else`"),
            (false, false, false) => (
                "picks a choice, and generates no text",
                "name one of its choices, or give it `max_tokens` in their place",
            ),
            (false, true, _) => return None,
            _ => return Some(()),
        };
        self.mismatch(span, format!("`{}` {flaw}", probe.signature.name.text), help)
    }
}
