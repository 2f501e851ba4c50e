//! States, and the targets of arrows. Where a target lies is checked by lowering, which has the whole tree.

use super::Checker;
use super::handlers::Request;
use super::lookup::Usage;
use crate::diagnostic::Code;
use crate::resolve;
use crate::typed::{Reads, State, StateKey, StateName, StateRef};
use afsmc_grammar::ast::{self, Body, Name};
use afsmc_runtime::table::StateKind;

impl Checker<'_, '_> {
    pub(super) fn define_states(&mut self) {
        if let Some(exit) = self.input.loaded.file.body.exit.first() {
            let message = "this `exit` never runs, because the machine itself is never left";
            self.report(Code::Unused, exit.span, message, "move its statements into the `entry` of a `final` state");
        }
        let states = self.input.declarations.states.entries();
        self.machine.states =
            states.map(|(key, state)| self.inside(state.module, |checker| checker.define_state(key, state))).collect();
    }

    fn define_state(
        &mut self,
        key: StateKey,
        &resolve::State { ref name, kind, parent, body, ref children, instance, .. }: &resolve::State<'_>,
    ) -> State {
        let kind = match kind {
            ast::StateKind::Plain => StateKind::Plain,
            ast::StateKind::Parallel => StateKind::Parallel,
            ast::StateKind::Final => StateKind::Final,
            ast::StateKind::History => StateKind::History,
            ast::StateKind::DeepHistory => StateKind::DeepHistory,
        };
        if kind == StateKind::Final {
            self.check_final(body);
        }
        let instance = instance.and_then(|instance| {
            self.check_instance(name, kind, body);
            self.instance(instance)
        });
        let owner = parent.filter(|_| kind.is_history()).unwrap_or(key);
        let mut state = State {
            name: name.clone(),
            kind,
            children: children.clone(),
            instance,
            initial: self.targets(body.initial.iter(), Some(owner)),
            entry: body.entry.iter().flat_map(|action| self.block(&action.block)).collect(),
            exit: body.exit.iter().flat_map(|action| self.block(&action.block)).collect(),
            defers: body.defers.iter().filter_map(|event| self.event(event, Usage::Counts)).collect(),
            handlers: body.handlers.iter().map(|handler| self.handler(key, handler, Request::None)).collect(),
            decide: None,
            call: None,
        };
        if let Some(decide) = &body.decide {
            state.decide = self.decide(key, decide, &mut state.handlers);
        }
        if let Some(call) = &body.call {
            state.call = self.op_call(key, call, &mut state.handlers);
        }
        if let Some((decide, call)) = body.decide.as_ref().zip(body.call.as_ref()) {
            let help = "give each a state of its own: one after the other, or in the regions of a `parallel` state";
            let finding =
                self.report(Code::Syntax, call.request.call.span, "a state has a `decide` or a `call`, not both", help);
            finding.related(decide.call.span, "the `decide` is here");
        }
        self.scope.locals.clear();
        state
    }

    fn check_instance(&mut self, name: &Name, kind: StateKind, body: &Body) {
        let spans = body.states.iter().map(|state| state.name.span).chain(body.initial.iter().map(|state| state.span));
        if let Some(span) = spans.chain(body.requests().map(|request| request.call.span)).min() {
            let message = "the braces after an instance hold only handlers, `entry`, `exit` and `defer`";
            self.report(
                Code::Syntax,
                span,
                message,
                "move this into the component, or into a state around the instance",
            );
        } else if kind == StateKind::Final {
            self.report(Code::Syntax, name.span, "a `final` state cannot be an instance", "make it a `state`");
        }
    }

    fn check_final(&mut self, body: &Body) {
        let spans = body.states.iter().map(|state| &state.name).chain(&body.defers).map(|name| name.span);
        let spans = spans.chain(body.handlers.iter().map(|handler| handler.span));
        if let Some(span) = spans.chain(body.requests().map(|decide| decide.call.span)).min() {
            let help = "make it a `state`, or move this to its parent";
            self.report(Code::Syntax, span, "a `final` state may hold only `entry` and `exit`", help);
        }
    }

    /// States that are to be entered together, all of them below `within` if that is given.
    pub(super) fn targets<'n>(
        &mut self,
        names: impl Iterator<Item = &'n ast::Expr>,
        within: Option<StateKey>,
    ) -> Vec<StateRef> {
        let states = &self.input.declarations.states;
        let is_inside = |key| {
            std::iter::successors(states[key].parent, |&key| states[key].parent).any(|outer| Some(outer) == within)
        };
        let target = |path: &ast::Expr| {
            if let ast::ExprKind::Name(name) = &path.kind {
                self.offer(name, |checker| {
                    checker.own().states.spans(|key: StateKey| within.is_none() || is_inside(key))
                });
                return self.state(path).filter(|_| !self.own().repeated_states.contains(name.text.as_str()));
            }
            let state = self.state(path)?;
            let StateName::Path(segments) = &state.name else { return Some(state) };
            match segments.iter().flat_map(|segment| &segment.index).find(|index| index.reads != Reads::NOTHING) {
                Some(index) => self.mismatch(
                    index.span,
                    "a target's index must be constant",
                    "put the handler into the braces after the instance, or into its component",
                ),
                None => Some(state),
            }
        };
        names.filter_map(target).collect()
    }
}
