//! The tree of states, and where transitions may lead.

use super::Lowering;
use super::mentions::Sought;
use crate::Code;
use crate::load::machine_parts;
use afsmc_grammar::ast::{self, Body, File, Name, Span};
use afsmc_runtime::table::{State, StateKind};
use afsmc_runtime::{Id, StateId};

impl Lowering<'_> {
    pub(super) fn declare_states(&mut self, file: &File) {
        let name = file.machine.clone().unwrap_or_default();
        if file.machine.is_none()
            && self.diagnostics.iter().all(|mistake| mistake.span.start > machine_parts(file).unwrap_or_default().start)
            && !self.loaded.doubtful_names.contains("machine")
        {
            let help = "begin it with `machine NAME`; a file without that line is only for other files to `use`";
            self.report(Code::Syntax, Span::default(), "the file has no `machine` line", help);
        }
        self.parts.states.push(State { name: name.text, ..State::default() });
        self.places.states.push(name.span);
        self.declare_children(StateId::ROOT, &file.body);
    }

    fn declare_children(&mut self, parent: StateId, body: &Body) {
        for state in &body.states {
            let kind = match state.kind {
                ast::StateKind::Plain => StateKind::Plain,
                ast::StateKind::Parallel => StateKind::Parallel,
                ast::StateKind::Final => StateKind::Final,
                ast::StateKind::History => StateKind::History,
                ast::StateKind::DeepHistory => StateKind::DeepHistory,
            };
            let id = self.parts.states.push(State {
                name: state.name.text.clone(),
                parent: Some(parent),
                kind,
                ..State::default()
            });
            self.places.states.push(state.name.span);
            let outcome = self.names.states.declare(&state.name, id);
            if !self.is_first("state", &state.name, outcome) {
                self.names.repeated_states.insert(state.name.text.clone());
            }
            self.declare_children(id, &state.body);
        }
    }

    pub(super) fn define_states(&mut self, file: &File) {
        if let Some(exit) = file.body.exit.first() {
            let help = "move its statements into the `entry` of a `final` state";
            self.report(
                Code::Unused,
                exit.span,
                "this `exit` never runs, because the machine itself is never left",
                help,
            );
        }
        self.places.decides = self.places.states.clone();
        let mut pending = vec![&file.body];
        for id in self.parts.states.ids() {
            let Some(body) = pending.pop() else { return };
            pending.extend(body.states.iter().rev().map(|state| &state.body));
            self.define_state(id, body);
        }
    }

    fn define_state(&mut self, id: StateId, body: &Body) {
        let kind = self.parts.states[id].kind;
        if kind == StateKind::Final {
            self.check_final(body);
        }
        let owner = self.parts.states[id].parent.filter(|_| kind.is_history()).unwrap_or(id);
        self.parts.states[id].initial = self.targets(body.initial.iter(), Some(owner)).unwrap_or_default();
        let is_sibling_history = |&target: &StateId| {
            self.parts.states[target].kind.is_history() && self.parts.states[target].parent == Some(owner)
        };
        if kind.is_history() && self.parts.states[id].initial.iter().any(is_sibling_history) {
            self.report(
                Code::TypeMismatch,
                body.initial[0].span,
                "a history's default cannot be a history of the same state",
                "name a state to start in",
            );
        }
        self.parts.states[id].entry = self.blocks(body.entry.iter().map(|action| &action.block[..]));
        self.parts.states[id].exit = self.blocks(body.exit.iter().map(|action| &action.block[..]));
        self.parts.states[id].defers = body.defers.iter().filter_map(|event| self.event(event)).collect();
        for handler in &body.handlers {
            self.handler(id, handler, None);
        }
        if let Some(decide) = &body.decide {
            self.decide(id, decide);
        }
    }

    fn check_final(&mut self, body: &Body) {
        let spans = body.states.iter().map(|state| &state.name).chain(&body.defers).map(|name| name.span);
        let spans = spans
            .chain(body.handlers.iter().map(|handler| handler.span))
            .chain(body.decide.iter().map(|decide| decide.call.span));
        if let Some(span) = spans.min() {
            self.report(
                Code::Syntax,
                span,
                "a `final` state may hold only `entry` and `exit`",
                "make it a `state`, or move this to its parent",
            );
        }
    }

    /// Resolves states that are to be entered together, all of them below `within` if that is given.
    pub(super) fn targets<'n>(
        &mut self,
        names: impl Iterator<Item = &'n Name>,
        within: Option<StateId>,
    ) -> Option<Vec<StateId>> {
        let found: Vec<Option<(StateId, &Name)>> = names.map(|name| Some((self.target(name, within)?, name))).collect();
        let mut found: Vec<(StateId, &Name)> = found.into_iter().collect::<Option<_>>()?;
        found.sort_by_key(|&(id, _)| id);
        for pair in found.windows(2) {
            let ((first, one), (second, other)) = (pair[0], pair[1]);
            let shared = self.parts.lineage(second).find(|outer| outer.index() <= first.index())?;
            let is_its_history =
                |id: StateId| self.parts.states[id].kind.is_history() && self.parts.states[id].parent == Some(shared);
            if shared == first
                || self.parts.states[shared].kind != StateKind::Parallel
                || is_its_history(first)
                || is_its_history(second)
            {
                let message = format!("`{}` and `{}` are not in different regions", one.text, other.text);
                return self.mismatch(
                    other.span,
                    message,
                    "several targets must each lie in their own region of a `parallel` state",
                );
            }
        }
        Some(found.into_iter().map(|(id, _)| id).collect())
    }

    fn target(&mut self, name: &Name, within: Option<StateId>) -> Option<StateId> {
        self.mention(name, Sought::State(within));
        let target = self.state(name).filter(|_| !self.names.repeated_states.contains(&name.text))?;
        let Some(outer) = within.filter(|&outer| self.parts.lineage(target).skip(1).all(|around| around != outer))
        else {
            return Some(target);
        };
        let outer = self.parts.states[outer].name.clone();
        let help = format!("name a state inside `{outer}`; a handler leaves it with `-> {}`, without a dot", name.text);
        let declared = self.places.states[target];
        self.report(Code::UnknownName, name.span, format!("`{outer}` has no state `{}` inside it", name.text), help)
            .related(declared, "it is declared here");
        None
    }
}
