//! A statechart in no notation. Its expressions are already in our language.

use crate::finding::{Findings, excerpt};
use crate::names::{Names, legal};
use std::collections::BTreeMap;

pub(crate) type StateId = usize;
pub(crate) type EventId = usize;

/// The machine itself.
pub(crate) const ROOT: StateId = 0;
/// How deep the original's states and statements may nest. It leaves room for the states that lowering adds.
pub(crate) const MAX_NESTING: usize = 100;
/// How many pairs of a transition and an event that it takes there may be, once wildcards are written out.
pub(crate) const MAX_MATCHES: usize = 500_000;

pub(crate) struct Chart {
    pub(crate) dialect: Dialect,
    pub(crate) states: Vec<State>,
    pub(crate) events: Vec<Event>,
    /// The names and the types of each op's fields.
    pub(crate) ops: BTreeMap<String, Vec<(String, String)>>,
    /// Whole declarations of `var`s and `param`s.
    pub(crate) values: Vec<String>,
    pub(crate) state_names: Names,
    pub(crate) event_names: Names,
    pub(crate) value_names: Names,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dialect {
    Scxml,
    XState,
}

#[derive(Default)]
pub(crate) struct State {
    pub(crate) name: String,
    /// The lines of its doc comment.
    pub(crate) notes: Vec<String>,
    /// Its byte offset in the original.
    pub(crate) at: usize,
    pub(crate) kind: Kind,
    pub(crate) parent: Option<StateId>,
    /// Histories included.
    pub(crate) children: Vec<StateId>,
    /// Where it starts. For a history, the default.
    pub(crate) initial: Vec<StateId>,
    /// What is done on the way to `initial`, and so not when a transition names a state inside it.
    pub(crate) initial_actions: Vec<Action>,
    pub(crate) entry: Vec<Action>,
    pub(crate) exit: Vec<Action>,
    /// In the order in which they are tried.
    pub(crate) transitions: Vec<Transition>,
    /// The event that tells every state that this one is done.
    pub(crate) done: Option<EventId>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Kind {
    #[default]
    Plain,
    Parallel,
    Final,
    History,
    DeepHistory,
}

#[derive(Clone)]
pub(crate) struct Transition {
    pub(crate) at: usize,
    pub(crate) trigger: Trigger,
    pub(crate) guard: Option<String>,
    pub(crate) targets: Vec<StateId>,
    /// The state whose descendants it leaves, as SCXML defines the term. None without targets.
    pub(crate) domain: Option<StateId>,
    pub(crate) actions: Vec<Action>,
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Trigger {
    On(Vec<EventId>),
    /// Our own `done`, which only the finished state hears.
    Done,
    After(String),
    Always,
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Action {
    Assign(String, String),
    /// An op, with its arguments.
    Do(String),
    Raise(EventId),
    /// Conditions with their blocks, and the block of `else`.
    If(Vec<(String, Vec<Action>)>, Vec<Action>),
    /// An event for a later step.
    Send(Send),
    /// Withdraws the events that were sent under this id.
    Cancel(String),
    /// Stands where something was left out.
    Comment(String),
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Send {
    pub(crate) at: usize,
    pub(crate) event: EventId,
    pub(crate) delay: String,
    pub(crate) id: Option<String>,
}

#[derive(Default)]
pub(crate) struct Event {
    pub(crate) name: String,
    pub(crate) note: Option<String>,
    pub(crate) is_internal: bool,
    /// Their types, by name.
    pub(crate) fields: BTreeMap<String, String>,
}

impl Kind {
    pub(crate) fn is_history(self) -> bool {
        matches!(self, Self::History | Self::DeepHistory)
    }
}

impl Transition {
    pub(crate) fn new(at: usize, trigger: Trigger) -> Self {
        Self { at, trigger, guard: None, targets: Vec::new(), domain: None, actions: Vec::new() }
    }

    pub(crate) fn events(&self) -> &[EventId] {
        if let Trigger::On(events) = &self.trigger { events } else { &[] }
    }

    /// Lets it be taken only while a condition is false.
    pub(crate) fn unless(&mut self, condition: &str) {
        let own = self.guard.take().map(|guard| format!("{} and ", operand(&guard))).unwrap_or_default();
        self.guard = Some(format!("{own}not {}", operand(condition)));
    }
}

/// A condition that can stand after `not`, or beside `and`.
pub(crate) fn operand(condition: &str) -> String {
    let is_simple = !condition.trim_start_matches("not ").trim_start_matches("in ").contains(' ');
    if is_simple { condition.into() } else { format!("({condition})") }
}

impl Action {
    pub(crate) fn when(condition: String, block: Vec<Self>) -> Self {
        Self::If(vec![(condition, block)], Vec::new())
    }

    /// Calls `visit` on each action of a block, however deep.
    pub(crate) fn walk(block: &mut [Self], visit: &mut impl FnMut(&mut Self)) {
        for action in block {
            if let Self::If(branches, otherwise) = action {
                branches.iter_mut().for_each(|(_, block)| Self::walk(block, visit));
                Self::walk(otherwise, visit);
            }
            visit(action);
        }
    }
}

impl Chart {
    pub(crate) fn new(dialect: Dialect, name: &str) -> Self {
        Self {
            dialect,
            states: vec![State { name: legal(name), ..State::default() }],
            events: Vec::new(),
            ops: BTreeMap::new(),
            values: Vec::new(),
            state_names: Names::of_states(),
            event_names: Names::without(&["error"]),
            value_names: Names::of_values(),
        }
    }

    pub(crate) fn add_state(&mut self, parent: StateId, state: State) -> StateId {
        let id = self.states.len();
        self.states.push(State { parent: Some(parent), ..state });
        self.states[parent].children.push(id);
        id
    }

    /// Adds a state that the original does not have.
    pub(crate) fn invent_state(&mut self, parent: StateId, kind: Kind, name: &str) -> StateId {
        let state = State { name: self.state_names.claim(name), kind, at: self.states[parent].at, ..State::default() };
        self.add_state(parent, state)
    }

    pub(crate) fn adopt(&mut self, parent: StateId, children: Vec<StateId>) {
        children.iter().for_each(|&child| self.states[child].parent = Some(parent));
        self.states[parent].children.extend(children);
    }

    /// Declares the original's inputs, given with their places. Call it once the states are there.
    pub(crate) fn add_inputs(&mut self, inputs: &[(&str, usize)], findings: &mut Findings) {
        if self.states.iter().any(|state| state.kind == Kind::Final) {
            self.event_names.claim("done");
        }
        let names = self.event_names.claim_all(&inputs.iter().map(|input| input.0).collect::<Vec<_>>());
        for (name, &(original, at)) in names.into_iter().zip(inputs) {
            let note = (name != original).then(|| format!("Was `{}`.", excerpt(original)));
            if note.is_some() {
                findings.warn(at, format!("the event `{}` is called `{name}` here", excerpt(original)), "");
            }
            self.events.push(Event { name, note, ..Event::default() });
        }
    }

    /// Declares an input for all those that a wildcard takes and the original does not name.
    pub(crate) fn add_stand_in(&mut self, wildcard: &str, at: usize, findings: &mut Findings) -> EventId {
        let (name, wildcard) = (self.event_names.claim(&wildcard.replace('*', "other")), excerpt(wildcard));
        let message = format!("`{wildcard}` takes the events that the file names, and `{name}` for any other");
        findings.warn(at, message, "an event that is not declared is invalid here");
        let note = Some(format!("Stands for every other event that `{wildcard}` took."));
        self.events.push(Event { name, note, ..Event::default() });
        self.events.len() - 1
    }

    pub(crate) fn add_internal_event(&mut self, name: &str) -> EventId {
        self.events.push(Event { name: self.event_names.claim(name), is_internal: true, ..Event::default() });
        self.events.len() - 1
    }

    /// Declares a value, and gives its name. `rest` is what follows that.
    pub(crate) fn add_value(&mut self, note: &str, keyword: &str, name: &str, rest: &str) -> String {
        let name = self.value_names.claim(name);
        self.values.push(format!("/// {note}\n{keyword} {name}{rest}"));
        name
    }

    /// A call of an op with these fields, each a name, a type and a value. Other fields make another op.
    pub(crate) fn call(&mut self, op: &str, fields: &[(&str, &str, String)]) -> Action {
        let names = Names::without(&[]).claim_all(&fields.iter().map(|field| field.0).collect::<Vec<_>>());
        let signature: Vec<_> = names.iter().zip(fields).map(|(name, field)| (name.clone(), field.1.into())).collect();
        let (stem, mut number) = (legal(op), 1);
        let mut op = stem.clone();
        while *self.ops.entry(op.clone()).or_insert_with(|| signature.clone()) != signature {
            number += 1;
            op = format!("{stem}_{number}");
        }
        let arguments: Vec<_> = names.iter().zip(fields).map(|(name, field)| format!("{name}: {}", field.2)).collect();
        Action::Do(if arguments.is_empty() { op } else { format!("{op}({})", arguments.join(", ")) })
    }

    /// A state, and then its ancestors.
    pub(crate) fn lineage(&self, state: StateId) -> impl Iterator<Item = StateId> {
        std::iter::successors(Some(state), |&state| self.states[state].parent)
    }

    pub(crate) fn contains(&self, outer: StateId, state: StateId) -> bool {
        self.lineage(state).any(|other| other == outer)
    }

    pub(crate) fn is_below(&self, state: StateId, outer: StateId) -> bool {
        state != outer && self.contains(outer, state)
    }

    /// The children that can be active.
    pub(crate) fn substates(&self, state: StateId) -> impl Iterator<Item = StateId> {
        self.states[state].children.iter().copied().filter(|&child| !self.states[child].kind.is_history())
    }

    pub(crate) fn has_regions(&self, state: StateId) -> bool {
        self.states[state].kind == Kind::Parallel && self.substates(state).nth(1).is_some()
    }

    /// Whether nothing tells that the state itself was left and entered again.
    pub(crate) fn is_quiet(&self, id: StateId) -> bool {
        let state = &self.states[id];
        let has_history = self.substates(id).count() < state.children.len();
        state.entry.is_empty() && state.exit.is_empty() && state.initial_actions.is_empty() && !has_history
    }

    /// The targets that enter a state's inside as by default.
    pub(crate) fn default_targets(&self, state: StateId) -> Vec<StateId> {
        match &self.states[state] {
            State { kind: Kind::Parallel, .. } => self.substates(state).collect(),
            State { initial, .. } if initial.is_empty() => self.substates(state).take(1).collect(),
            State { initial, .. } => initial.clone(),
        }
    }

    /// Whether these states can be entered together.
    pub(crate) fn are_compatible(&self, targets: &[StateId]) -> bool {
        let owner = |id: StateId| self.states[id].parent.filter(|_| self.states[id].kind.is_history()).unwrap_or(id);
        targets.iter().enumerate().all(|(position, &one)| {
            targets[..position].iter().all(|&other| {
                let (one, other) = (owner(one), owner(other));
                let shared = self.lineage(one).find(|&outer| self.contains(outer, other)).unwrap_or(ROOT);
                shared != one && shared != other && self.states[shared].kind == Kind::Parallel
            })
        })
    }

    /// The condition that a state has finished.
    pub(crate) fn is_done(&self, state: StateId) -> String {
        let finals = self.substates(state).filter(|&child| self.states[child].kind == Kind::Final);
        let finals: Vec<_> = finals.map(|child| self.is_done(child)).collect();
        match self.states[state].kind {
            Kind::Final => format!("in {}", self.states[state].name),
            Kind::Parallel if self.substates(state).next().is_some() => {
                self.substates(state).map(|region| self.is_done(region)).collect::<Vec<_>>().join(" and ")
            }
            _ if finals.is_empty() => "false".into(),
            _ => operand(&finals.join(" or ")),
        }
    }

    pub(crate) fn can_finish(&self, state: StateId) -> bool {
        let mut children = self.substates(state).peekable();
        match self.states[state].kind {
            Kind::Final => true,
            Kind::Parallel => children.peek().is_some() && children.all(|region| self.can_finish(region)),
            _ => children.any(|child| self.states[child].kind == Kind::Final),
        }
    }

    /// Every transition, with its source.
    pub(crate) fn transitions(&self) -> impl Iterator<Item = (StateId, &Transition)> {
        self.states.iter().enumerate().flat_map(|(id, state)| state.transitions.iter().map(move |own| (id, own)))
    }

    /// For each event, the transitions that take it, by source and position.
    pub(crate) fn listeners(&self) -> Vec<Vec<(StateId, usize)>> {
        let mut listeners = vec![Vec::new(); self.events.len()];
        for (source, state) in self.states.iter().enumerate() {
            for (position, transition) in state.transitions.iter().enumerate() {
                transition.events().iter().for_each(|&event| listeners[event].push((source, position)));
            }
        }
        listeners
    }

    pub(crate) fn walk_actions(&mut self, mut visit: impl FnMut(&mut Action)) {
        for state in &mut self.states {
            let own = [&mut state.entry, &mut state.initial_actions, &mut state.exit];
            let blocks = own.into_iter().chain(state.transitions.iter_mut().map(|transition| &mut transition.actions));
            blocks.for_each(|block| Action::walk(block, &mut visit));
        }
    }
}
