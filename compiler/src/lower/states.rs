//! The tree of states, their handlers, and where arrows may lead.

use super::Lowerer;
use crate::diagnostic::{Code, Report};
use crate::typed::{self, StateKey, StateRef};
use afsmc_grammar::ast::Span;
use afsmc_runtime::table::{Decide, Handler, State, StateKind, Trigger};
use afsmc_runtime::{StateId, Type};

/// The confidence that an arm without `>= P` needs.
const DEFAULT_THRESHOLD: f64 = 0.8;

impl<'a> Lowerer<'a> {
    pub(super) fn declare_states(&mut self) {
        for state in self.machine.states.iter() {
            let (name, parent) = (state.name.text.clone(), state.parent.map(|parent| self.states[parent]));
            self.states.push(self.parts.states.push(State { name, parent, kind: state.kind, ..State::default() }));
            self.source_map.states.push(state.name.span);
            let request =
                state.decide.as_ref().map(|decide| &decide.args).or(state.call.as_ref().map(|call| &call.args));
            self.source_map.decides.push(request.map_or(state.name.span, |args| args.span));
        }
    }

    pub(super) fn define_state(&mut self, key: StateKey) {
        let (id, state) = (self.states[key], &self.machine.states[key]);
        let owner = self.parts.states[id].parent.filter(|_| state.kind.is_history()).unwrap_or(id);
        let initial = self.targets(&state.initial, Some(owner)).unwrap_or_default();
        if state.kind.is_history() && initial.iter().any(|&target| self.is_history_of(target, owner)) {
            let message = "a history's default cannot be a history of the same state";
            self.diagnostics.report(Code::TypeMismatch, state.initial[0].span, message, "name a state to start in");
        }
        let (entry, exit) = (self.block(&state.entry), self.block(&state.exit));
        let decide = state.decide.as_ref().and_then(|decide| {
            let args = self.arguments(&decide.args, |parts| &parts.probes[decide.probe].signature);
            let guard = decide.guard.as_ref().and_then(|guard| self.expr(guard));
            Some(Decide { probe: decide.probe, args: args?, guard })
        });
        let declared = std::mem::take(&mut self.parts.states[id]);
        self.parts.states[id] = State { initial, entry, exit, decide, defers: state.defers.clone(), ..declared };
        state.handlers.iter().for_each(|handler| self.handler(id, handler));
        self.parts.states[id].call = state.call.as_ref().and_then(|call| self.call(id, call));
    }

    fn handler(&mut self, source: StateId, handler: &'a typed::Handler) {
        let trigger = handler.trigger.as_ref().and_then(|trigger| self.trigger(trigger));
        let guard = handler.guard.as_ref().and_then(|guard| self.expr(guard));
        let targets = self.targets(&handler.targets, handler.stays_inside.then_some(source));
        let block = self.block(&handler.block);
        self.handled = &[];
        if let Some((trigger, targets)) = trigger.zip(targets) {
            self.parts.handlers.push(Handler {
                source,
                trigger,
                guard,
                targets,
                stays_inside: handler.stays_inside,
                block,
            });
            self.source_map.handlers.push(handler.span);
        }
    }

    fn trigger(&mut self, trigger: &'a typed::Trigger) -> Option<Trigger> {
        Some(match trigger {
            typed::Trigger::On(events) => {
                self.handled = events;
                Trigger::On(events.clone())
            }
            typed::Trigger::After(delay) => Trigger::After(self.expr(delay)?),
            typed::Trigger::Always => Trigger::Always,
            typed::Trigger::Choice(choice, threshold) => {
                let threshold = self.arm_threshold(threshold);
                Trigger::Choice((*choice)?, threshold?)
            }
            typed::Trigger::Entropy(limit) => {
                Trigger::Entropy(self.threshold(limit, "a limit on the entropy", f64::INFINITY)?)
            }
            typed::Trigger::Text(name) => Trigger::Text(self.bind(name, Type::Text)),
            typed::Trigger::Value(probe, name, threshold) => {
                let local = self.bind(name, self.parts.probes[*probe].signature.result.clone()?);
                Trigger::Value(local, self.arm_threshold(threshold)?)
            }
            typed::Trigger::Else => Trigger::Else,
            typed::Trigger::Ok(_, None) => Trigger::Ok(None),
            typed::Trigger::Ok(op, Some(name)) => {
                Trigger::Ok(Some(self.bind(name, self.parts.ops[*op].result.clone()?)))
            }
            typed::Trigger::Failed(reason) => Trigger::Failed(self.bind(reason, Type::Text)),
        })
    }

    fn arm_threshold(&mut self, written: &'a Option<typed::Expr>) -> Option<f64> {
        written.as_ref().map_or(Some(DEFAULT_THRESHOLD), |threshold| self.threshold(threshold, "a threshold", 1.0))
    }

    /// States that are to be entered together, in ascending order, all of them below `within` if that is given.
    fn targets(&mut self, targets: &[StateRef], within: Option<StateId>) -> Option<Vec<StateId>> {
        let found: Vec<_> = targets.iter().map(|target| Some((self.target(target, within)?, target.span))).collect();
        let mut found: Vec<(StateId, Span)> = found.into_iter().collect::<Option<_>>()?;
        found.sort_by_key(|&(id, _)| id);
        for &[(first, _), (second, span)] in found.array_windows() {
            let (states, shared) = (&self.parts.states, self.parts.lineage(second).find(|&outer| outer <= first)?);
            let is_its_history = self.is_history_of(first, shared) || self.is_history_of(second, shared);
            if shared == first || states[shared].kind != StateKind::Parallel || is_its_history {
                let message =
                    format!("`{}` and `{}` are not in different regions", states[first].name, states[second].name);
                let help = "several targets must each lie in their own region of a `parallel` state";
                return self.diagnostics.fail(Code::TypeMismatch, span, message, help);
            }
        }
        Some(found.into_iter().map(|(id, _)| id).collect())
    }

    fn is_history_of(&self, state: StateId, parent: StateId) -> bool {
        self.parts.states[state].kind.is_history() && self.parts.states[state].parent == Some(parent)
    }

    fn target(&mut self, target: &StateRef, within: Option<StateId>) -> Option<StateId> {
        let id = self.states[target.key];
        let Some(outer) = within.filter(|&outer| self.parts.lineage(id).skip(1).all(|around| around != outer)) else {
            return Some(id);
        };
        let (outer, name) = (&self.parts.states[outer].name, &self.parts.states[id].name);
        let help = format!("name a state inside `{outer}`; a handler leaves it with `-> {name}`, without a dot");
        let finding = self.diagnostics.report(
            Code::UnknownName,
            target.span,
            format!("`{outer}` has no state `{name}` inside it"),
            help,
        );
        finding.related(self.source_map.states[id], "it is declared here");
        None
    }
}
