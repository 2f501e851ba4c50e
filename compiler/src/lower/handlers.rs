//! Lowers `on`, `after`, `always`, and the arms of a `decide`.

use super::Lowering;
use super::mentions::Sought;
use super::scope::{Place, Scope};
use crate::Code;
use afsmc_grammar::ast::{self, Name, Span};
use afsmc_runtime::table::{Decide, Handler, Trigger};
use afsmc_runtime::{ProbeId, StateId, Type};

/// The confidence that an arm without `>= P` needs.
const DEFAULT_THRESHOLD: f64 = 0.8;

impl Lowering<'_> {
    pub(super) fn decide(&mut self, state: StateId, decide: &ast::Decide) {
        self.places.decides[state] = decide.call.span;
        let probe = self.probe(&decide.call.name);
        let args = self.arguments(&decide.call, probe.map(|probe| self.parts.probes[probe].signature.clone()));
        let guard = decide.guard.as_ref().and_then(|guard| self.condition(guard));
        self.parts.states[state].decide = probe.zip(args).map(|(probe, args)| Decide { probe, args, guard });
        for arm in &decide.arms {
            self.handler(state, arm, probe);
        }
        let fallbacks = || decide.arms.iter().filter(|arm| matches!(arm.trigger, ast::Trigger::Else));
        if let Some(guard) = fallbacks().find_map(|arm| arm.guard.as_ref()) {
            let help =
                "`else` must take every answer that is left; send it to a state that chooses with `always if ..`";
            self.report(Code::MissingElse, guard.span, "an `else` cannot have a guard", help);
        } else if fallbacks().next().is_none() && !decide.is_damaged {
            let help = "end it with `else -> STATE`, for when the model is unsure or fails";
            self.report(Code::MissingElse, decide.call.span, "this `decide` has no `else`", help);
        }
    }

    pub(super) fn handler(&mut self, source: StateId, handler: &ast::Handler, probe: Option<ProbeId>) {
        let (lowered, _) = self.within(Scope::default(), |lowering| {
            let trigger = lowering.trigger(handler, probe);
            let guard = handler.guard.as_ref().map_or(Some(None), |guard| lowering.condition(guard).map(Some));
            let stays_inside = handler.targets.iter().any(|target| target.is_inside);
            let targets =
                lowering.targets(handler.targets.iter().map(|target| &target.name), stays_inside.then_some(source));
            let block = lowering.blocks([&handler.block[..]]);
            Some(Handler { source, trigger: trigger?, guard: guard?, targets: targets?, stays_inside, block })
        });
        if let Some(lowered) = lowered {
            self.parts.handlers.push(lowered);
            self.places.handlers.push(handler.span);
        }
    }

    /// Lowers what a handler waits for, and opens the scope to what that lets it read.
    fn trigger(&mut self, handler: &ast::Handler, probe: Option<ProbeId>) -> Option<Trigger> {
        if !matches!(handler.trigger, ast::Trigger::On(_) | ast::Trigger::After(_) | ast::Trigger::Always) {
            self.scope.place = Place::Arm;
        }
        Some(match &handler.trigger {
            ast::Trigger::On(names) => {
                let names = self.distinct("event", names, |name| name);
                self.scope.handled = names.iter().filter_map(|name| self.event(name)).collect();
                self.scope.is_doubtful = self.scope.handled.len() < names.len();
                Trigger::On(self.scope.handled.clone())
            }
            ast::Trigger::After(delay) => {
                Trigger::After(self.stored(delay, &Type::Duration, "the time after `after`")?)
            }
            ast::Trigger::Always => Trigger::Always,
            ast::Trigger::Else => Trigger::Else,
            ast::Trigger::Choice(name, threshold) => {
                let threshold = threshold
                    .as_ref()
                    .map_or(Some(DEFAULT_THRESHOLD), |threshold| self.threshold(threshold, "a threshold", 1.0));
                Trigger::Choice(self.choice(probe?, name)?, threshold?)
            }
            ast::Trigger::Entropy(limit) => {
                let limit = self.threshold(limit, "a limit on the entropy", f64::INFINITY);
                self.require_choices(probe?, true, handler.span)?;
                Trigger::Entropy(limit?)
            }
            ast::Trigger::Text(name) => {
                let local = self.bind(name, Some(Type::Text));
                self.require_choices(probe?, false, handler.span)?;
                Trigger::Text(local)
            }
        })
    }

    pub(super) fn choice(&mut self, probe: ProbeId, name: &Name) -> Option<u32> {
        self.mention(name, Sought::Choice(self.places.probes[probe]));
        self.require_choices(probe, true, name.span)?;
        let probe = &self.parts.probes[probe];
        let position = probe.choice_named(&name.text).map(|position| position as u32);
        if position.is_some() {
            return position;
        }
        let (owner, names): (String, Vec<String>) =
            (probe.signature.name.clone(), probe.choices.iter().map(|choice| choice.name.clone()).collect());
        self.unknown_member(&owner, "choice", name, &names)
    }

    /// Checks that a probe picks among choices, or that it generates a text.
    pub(super) fn require_choices(&mut self, probe: ProbeId, wanted: bool, span: Span) -> Option<()> {
        let probe = &self.parts.probes[probe];
        let name = &probe.signature.name;
        match (probe.max_tokens.is_some(), probe.choices.is_empty(), wanted) {
            (true, true, true) => self.mismatch(
                span,
                format!("`{name}` generates a text, and has no choices"),
                "its arms are `text(t)` and `else`",
            ),
            (false, false, false) => self.mismatch(
                span,
                format!("`{name}` picks a choice, and generates no text"),
                "name one of its choices, or give it `max_tokens` in their place",
            ),
            (false, true, _) => None,
            _ => Some(()),
        }
    }

    pub(super) fn threshold(&mut self, written: &ast::Expr, what: &str, max: f64) -> Option<f64> {
        let value = self.constant(written, &Type::Float, what, Code::BadThreshold)?.as_float()?;
        if !(0.0..=max).contains(&value) {
            let range = if max == 1.0 { "from 0 to 1" } else { "at least 0" };
            let help = if value > 1.0 && value <= 100.0 {
                format!("for {value}%, write `{}`", value / 100.0)
            } else {
                format!("give a number {range}")
            };
            self.report(Code::BadThreshold, written.span, format!("{what} is {range}, but this is {value}"), help);
            return None;
        }
        Some(value)
    }
}
