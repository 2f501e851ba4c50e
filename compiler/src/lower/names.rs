//! What each name stands for, and what to say of one that stands for nothing.

use super::Lowering;
use super::mentions::Sought;
use super::values::ValueEntry;
use crate::Code;
use crate::diagnostic::quoted_list;
use afsmc_grammar::ast::{Name, Span};
use afsmc_grammar::closest;
use afsmc_runtime::{EnumId, EventId, OpId, ProbeId, StateId};
use foldhash::{HashMap, HashSet};

/// Looking for a near name takes time, so it stops once a file has this many mistakes.
const MOST_SUGGESTIONS: usize = 200;

#[derive(Default)]
pub(super) struct Names<'a> {
    pub(super) states: Namespace<StateId>,
    pub(super) events: Namespace<EventId>,
    pub(super) ops: Namespace<OpId>,
    pub(super) probes: Namespace<ProbeId>,
    pub(super) enums: Namespace<EnumId>,
    /// Positions in `value_entries`.
    pub(super) values: Namespace<usize>,
    pub(super) value_entries: Vec<ValueEntry<'a>>,
    /// Every enum that has a value of this name, with the value's position.
    pub(super) variants: HashMap<String, Vec<(EnumId, usize)>>,
    /// A target of such a name may mean either state, so where it lies is not checked.
    pub(super) repeated_states: HashSet<String>,
    /// The fields whose types had mistakes, by the name of their event, op or probe and their own.
    pub(super) broken_fields: HashSet<(String, String)>,
}

/// The names of one kind of thing.
pub(super) struct Namespace<Id>(HashMap<String, Entry<Id>>);

struct Entry<Id> {
    id: Id,
    /// Where it is declared, unless it is built in.
    span: Option<Span>,
    is_used: bool,
}

impl<Id> Default for Namespace<Id> {
    fn default() -> Self {
        Self(HashMap::default())
    }
}

impl<Id: Copy> Namespace<Id> {
    /// Adds a name. If it is taken, gives where it was first declared.
    pub(super) fn declare(&mut self, name: &Name, id: Id) -> Result<(), Option<Span>> {
        if let Some(first) = self.0.get(&name.text) {
            return Err(first.span);
        }
        self.0.insert(name.text.clone(), Entry { id, span: Some(name.span), is_used: false });
        Ok(())
    }

    pub(super) fn build_in(&mut self, name: &str, id: Id) {
        self.0.insert(name.into(), Entry { id, span: None, is_used: true });
    }

    pub(super) fn peek(&self, name: &str) -> Option<Id> {
        self.0.get(name).map(|entry| entry.id)
    }

    /// Where a name is declared, unless it is built in.
    pub(super) fn place(&self, name: &str) -> Option<Span> {
        self.0.get(name)?.span
    }

    /// Looks a name up, and counts that as a use.
    pub(super) fn find(&mut self, name: &str) -> Option<Id> {
        let entry = self.0.get_mut(name)?;
        entry.is_used = true;
        Some(entry.id)
    }

    pub(super) fn is_used(&self, name: &str) -> bool {
        self.0.get(name).is_some_and(|entry| entry.is_used)
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }
}

impl Lowering<'_> {
    pub(super) fn state(&mut self, name: &Name) -> Option<StateId> {
        self.mention(name, Sought::State(None));
        let found = self.names.states.find(&name.text);
        found.or_else(|| {
            self.unknown("state", name, &format!("state {}", name.text), |names| names.states.names().collect())
        })
    }

    /// A state, or the machine itself by its name.
    pub(super) fn state_or_machine(&mut self, name: &Name) -> Option<StateId> {
        let is_machine = self.names.states.peek(&name.text).is_none() && name.text == self.parts.name();
        if !is_machine {
            return self.state(name);
        }
        self.mention(name, Sought::Declared(self.places.states[StateId::ROOT]));
        Some(StateId::ROOT)
    }

    pub(super) fn event(&mut self, name: &Name) -> Option<EventId> {
        self.mention(name, Sought::Event);
        let found = self.names.events.find(&name.text);
        found.or_else(|| {
            self.unknown("event", name, &format!("event {}", name.text), |names| names.events.names().collect())
        })
    }

    pub(super) fn op(&mut self, name: &Name) -> Option<OpId> {
        self.mention(name, Sought::Op);
        let found = self.names.ops.find(&name.text);
        found
            .or_else(|| self.unknown("op", name, &format!("op {}(..)", name.text), |names| names.ops.names().collect()))
    }

    pub(super) fn probe(&mut self, name: &Name) -> Option<ProbeId> {
        self.mention(name, Sought::Probe);
        let found = self.names.probes.find(&name.text);
        found.or_else(|| {
            self.unknown("probe", name, &format!("probe {}(..) {{ .. }}", name.text), |names| {
                names.probes.names().collect()
            })
        })
    }

    /// Reports a name that is not declared as a `kind`.
    pub(super) fn unknown<T>(
        &mut self,
        kind: &str,
        name: &Name,
        declaration: &str,
        candidates: impl for<'n> FnOnce(&'n Names<'_>) -> Vec<&'n str>,
    ) -> Option<T> {
        if self.loaded.lacks_a_file || self.loaded.doubtful_names.contains(&name.text) {
            return None;
        }
        let mut known = if self.diagnostics.len() < MOST_SUGGESTIONS { candidates(&self.names) } else { Vec::new() };
        known.extend(self.scope.locals.iter().map(|local| local.name.text.as_str()).filter(|_| kind == "value"));
        let help = match (closest(&name.text, known), self.other_meaning(&name.text)) {
            (Some(near), _) => format!("did you mean `{near}`?"),
            (None, Some(meaning)) => format!("`{}` is {meaning}", name.text),
            (None, None) => format!("declare it with `{declaration}`"),
        };
        self.report(Code::UnknownName, name.span, format!("there is no {kind} `{}`", name.text), help);
        None
    }

    fn other_meaning(&self, name: &str) -> Option<String> {
        let names = &self.names;
        let meanings = [
            names.states.peek(name).map(|_| format!("a state: go there with `-> {name}`, or test it with `in {name}`")),
            names
                .events
                .peek(name)
                .map(|_| format!("an event: handle it with `on {name}`, or send it with `raise {name}`")),
            names.ops.peek(name).map(|_| format!("an op: call it with `do {name}(..)`")),
            names.probes.peek(name).map(|_| format!("a probe: ask it with `decide {name}(..)`")),
            names.enums.peek(name).map(|_| "an enum".to_owned()),
            names.values.peek(name).map(|_| "a value".to_owned()),
        ];
        meanings.into_iter().flatten().next()
    }

    /// Reports a name that is not among the fields, choices or values of something.
    pub(super) fn unknown_member<T>(&mut self, owner: &str, kind: &str, name: &Name, members: &[String]) -> Option<T> {
        if !self.loaded.doubtful_names.contains(&name.text) {
            let members = members.iter().map(String::as_str);
            let help = match closest(&name.text, members.clone()) {
                Some(near) => format!("did you mean `{near}`?"),
                None => format!("it has {}", quoted_list(members)),
            };
            self.report(Code::UnknownName, name.span, format!("`{owner}` has no {kind} `{}`", name.text), help);
        }
        None
    }

    /// Reports the second declaration of a name, and says whether this was the first.
    pub(super) fn is_first(&mut self, kind: &str, name: &Name, declared: Result<(), Option<Span>>) -> bool {
        match declared {
            Ok(()) => {}
            Err(Some(first)) => {
                let (second, first) =
                    if self.sources.index_of(name.span) > 0 { (first, name.span) } else { (name.span, first) };
                let message = format!("the {kind} `{}` is declared twice", name.text);
                self.report(Code::DuplicateName, second, message, "rename one of them")
                    .related(first, "the other is here");
            }
            Err(None) => {
                self.report(
                    Code::DuplicateName,
                    name.span,
                    format!("the {kind} `{}` is built in", name.text),
                    "give yours another name",
                );
            }
        }
        declared.is_ok()
    }

    /// Keeps the first item of each name, and reports the others.
    pub(super) fn distinct<'i, T>(&mut self, kind: &str, items: &'i [T], name_of: impl Fn(&T) -> &Name) -> Vec<&'i T> {
        let mut seen = Namespace::default();
        items.iter().filter(|item| self.is_first(kind, name_of(item), seen.declare(name_of(item), ()))).collect()
    }
}
