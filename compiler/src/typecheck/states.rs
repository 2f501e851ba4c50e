//! States, and the targets of arrows. Where a target lies is checked by lowering, which has the whole tree.

use super::Checker;
use super::handlers::Request;
use super::lookup::Usage;
use crate::diagnostic::Code;
use crate::resolve;
use crate::typed::{State, StateKey, StateRef};
use afsmc_grammar::ast::{self, Body, Name};
use afsmc_runtime::table::StateKind;

impl Checker<'_, '_> {
    pub(super) fn define_states(&mut self) {
        if let Some(exit) = self.input.loaded.file.body.exit.first() {
            let message = "this `exit` never runs, because the machine itself is never left";
            self.report(Code::Unused, exit.span, message, "move its statements into the `entry` of a `final` state");
        }
        let states = self.input.declarations.states.entries();
        self.machine.states = states.map(|(key, state)| self.define_state(key, state)).collect();
    }

    fn define_state(
        &mut self,
        key: StateKey,
        &resolve::State { ref name, kind, parent, body }: &resolve::State<'_>,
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
        let owner = parent.filter(|_| kind.is_history()).unwrap_or(key);
        let mut state = State {
            name: name.clone(),
            kind,
            parent,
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
        state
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
        names: impl Iterator<Item = &'n Name>,
        within: Option<StateKey>,
    ) -> Vec<StateRef> {
        let states = &self.input.declarations.states;
        let is_inside = |key| {
            std::iter::successors(states[key].parent, |&key| states[key].parent).any(|outer| Some(outer) == within)
        };
        let target = |name: &Name| {
            self.offer(name, |checker| checker.names.states.spans(|key: StateKey| within.is_none() || is_inside(key)));
            self.state(name).filter(|_| !self.names.repeated_states.contains(name.text.as_str()))
        };
        names.filter_map(target).collect()
    }
}
