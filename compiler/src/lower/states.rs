//! The tree of states, their handlers, and where arrows may lead.

use super::Lowerer;
use super::components::Placed;
use crate::diagnostic::{Code, Report};
use crate::typed::{self, StateName, StateRef};
use afsmc_grammar::ast::Span;
use afsmc_runtime::table::{Decide, Handler, State, StateKind, Trigger};
use afsmc_runtime::{StateId, Type};

/// The confidence that an arm without `>= P` needs.
const DEFAULT_THRESHOLD: f64 = 0.8;

impl<'a> Lowerer<'a> {
    pub(super) fn define_state(&mut self, Placed { id, key, outer, inner }: Placed) {
        // An instance has its component's body, and then that of its braces.
        let component = inner
            .map(|inner| (inner, None, &self.machine.states[self.machine.modules[self.instances[inner].module].root]));
        let own = (outer, inner.and_then(|inner| self.instances[inner].site?.index), &self.machine.states[key]);
        let (bodies, (instance, _, main)) = (|| component.into_iter().chain([own]), component.unwrap_or(own));
        self.parts.states[id].initial = self.inside(instance, None, |lowerer| lowerer.initial(id, main));
        let [entry, exit] = [true, false].map(|is_entry| {
            let statements = bodies().flat_map(|(instance, index, body)| {
                self.inside(instance, index, |lowerer| {
                    lowerer.statements(if is_entry { &body.entry } else { &body.exit })
                })
            });
            let statements = statements.collect();
            self.block_of(statements)
        });
        let decide =
            main.decide.as_ref().and_then(|decide| self.inside(instance, None, |lowerer| lowerer.decide(decide)));
        let defers = bodies().flat_map(|(.., body)| &body.defers).copied().collect();
        let declared = std::mem::take(&mut self.parts.states[id]);
        self.parts.states[id] = State { entry, exit, decide, defers, ..declared };
        for is_arm in [false, true] {
            for (instance, index, body) in bodies() {
                let handlers = body.handlers.iter().filter(|handler| handler.is_arm() == is_arm);
                self.inside(instance, index, |lowerer| handlers.for_each(|handler| lowerer.handler(id, handler)));
            }
        }
        self.parts.states[id].call =
            main.call.as_ref().and_then(|call| self.inside(instance, None, |lowerer| lowerer.call(id, call)));
    }

    fn initial(&mut self, id: StateId, state: &'a typed::State) -> Vec<StateId> {
        let owner = self.parts.states[id].parent.filter(|_| state.kind.is_history()).unwrap_or(id);
        let initial = self.targets(&state.initial, Some(owner)).unwrap_or_default();
        if state.kind.is_history() && initial.iter().any(|&target| self.is_history_of(target, owner)) {
            let message = "a history's default cannot be a history of the same state";
            self.diagnostics.report(Code::TypeMismatch, state.initial[0].span, message, "name a state to start in");
        }
        initial
    }

    fn decide(&mut self, decide: &'a typed::Decide) -> Option<Decide> {
        let args = self.arguments(&decide.args, |parts| &parts.probes[decide.probe].signature);
        let guard = decide.guard.as_ref().and_then(|guard| self.expr(guard));
        Some(Decide { probe: decide.probe, args: args?, guard })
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
    fn targets(&mut self, targets: &'a [StateRef], within: Option<StateId>) -> Option<Vec<StateId>> {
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

    fn target(&mut self, target: &'a StateRef, within: Option<StateId>) -> Option<StateId> {
        let id = match &target.name {
            StateName::Own(key) => *self.states.get(&(self.instance, *key))?,
            StateName::Path(path) => {
                let name = self.constant_path(path)?;
                self.paths.states.get(&name).copied().or_else(|| self.missing(&name, target.span))?
            }
        };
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
