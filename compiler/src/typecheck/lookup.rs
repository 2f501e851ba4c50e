//! Looks names up, says what is wrong with one that stands for nothing, and notes both for an editor.

use super::Checker;
use crate::diagnostic::{Code, Report, quoted_list};
use crate::resolve::{Candidate, Namespace};
use crate::typed::{StateKey, StateRef};
use afsmc_grammar::ast::{Name, Span};
use afsmc_grammar::closest;
use afsmc_runtime::{EventId, OpId, ProbeId};

/// Looking for a near name takes time, so it stops once a file has this many mistakes.
const MOST_SUGGESTIONS: usize = 200;

/// Whether a name counts as used here. Raising an event does not use it: something must still handle it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Usage {
    Counts,
    DoesNotCount,
}

impl Checker<'_, '_> {
    /// Notes that a name refers to the declaration at this place.
    pub(super) fn mention(&mut self, name: &Name, declaration: Span) {
        if let Some(mentions) = &mut self.mentions {
            mentions.uses.push((name.span, declaration));
        }
    }

    /// Notes what could stand here, if this name is at the cursor. Of two notes, the first counts.
    pub(super) fn offer<C: Into<Candidate>>(&mut self, name: &Name, candidates: impl FnOnce(&Self) -> Vec<C>) {
        if self.mentions.as_ref().is_some_and(|mentions| mentions.wants_candidates(name)) {
            let candidates = candidates(self).into_iter().map(Into::into).collect();
            if let Some(mentions) = &mut self.mentions {
                mentions.candidates = Some(candidates);
            }
        }
    }

    /// Looks a name up as a `kind`. `form` is what follows the name in its declaration.
    fn find<Id: Copy>(
        &mut self,
        namespace: &Namespace<'_, Id>,
        (kind, form): (&str, &str),
        name: &Name,
        usage: Usage,
    ) -> Option<Id> {
        self.offer(name, |_| namespace.spans(|_| true));
        let Some(entry) = namespace.get(&name.text) else {
            return self.unknown(kind, name, &format!("{kind} {}{form}", name.text), namespace.names());
        };
        entry.is_used.set(entry.is_used.get() || usage == Usage::Counts);
        self.mention(name, entry.span);
        Some(entry.id)
    }

    pub(super) fn state(&mut self, name: &Name) -> Option<StateRef> {
        Some(StateRef { key: self.find(&self.names.states, ("state", ""), name, Usage::Counts)?, span: name.span })
    }

    /// A state, or the machine itself by its name.
    pub(super) fn state_or_machine(&mut self, name: &Name) -> Option<StateRef> {
        if name.text != self.names.machine.text || self.names.states.get(&name.text).is_some() {
            return self.state(name);
        }
        self.mention(name, self.names.machine.span);
        Some(StateRef { key: StateKey::MACHINE, span: name.span })
    }

    pub(super) fn event(&mut self, name: &Name, usage: Usage) -> Option<EventId> {
        self.find(&self.names.events, ("event", ""), name, usage)
    }

    pub(super) fn op(&mut self, name: &Name, usage: Usage) -> Option<OpId> {
        self.find(&self.names.ops, ("op", "(..)"), name, usage)
    }

    pub(super) fn probe(&mut self, name: &Name, usage: Usage) -> Option<ProbeId> {
        self.find(&self.names.probes, ("probe", "(..) { .. }"), name, usage)
    }

    /// The position of a field, a choice or a value among those of its owner.
    pub(super) fn member<'n>(
        &mut self,
        (owner, kind): (&str, &str),
        name: &Name,
        members: impl Iterator<Item = &'n Name> + Clone,
    ) -> Option<usize> {
        self.offer(name, |_| members.clone().map(|member| member.span).collect());
        let Some((position, member)) = members.clone().enumerate().find(|(_, member)| member.text == name.text) else {
            return self.unknown_member(owner, kind, name, members.map(|member| member.text.as_str()));
        };
        self.mention(name, member.span);
        Some(position)
    }

    /// Reports a name that is not declared as a `kind`.
    pub(super) fn unknown<'n, T>(
        &mut self,
        kind: &str,
        name: &Name,
        declaration: &str,
        candidates: impl Iterator<Item = &'n str>,
    ) -> Option<T> {
        if self.input.loaded.lacks_a_file || self.input.loaded.doubtful_names.contains(&name.text) {
            return None;
        }
        let mut known: Vec<&str> =
            if self.diagnostics.len() < MOST_SUGGESTIONS { candidates.collect() } else { Vec::new() };
        known.extend(self.scope.locals.iter().map(|local| local.name.text.as_str()).filter(|_| kind == "value"));
        let help = match (closest(&name.text, known), self.other_meaning(&name.text)) {
            (Some(near), _) => format!("did you mean `{near}`?"),
            (None, Some(meaning)) => format!("`{}` is {meaning}", name.text),
            (None, None) => format!("declare it with `{declaration}`"),
        };
        self.diagnostics.fail(Code::UnknownName, name.span, format!("there is no {kind} `{}`", name.text), help)
    }

    fn other_meaning(&self, name: &str) -> Option<String> {
        let names = self.names;
        let meanings = [
            names.states.id(name).map(|_| format!("a state: go there with `-> {name}`, or test it with `in {name}`")),
            names
                .events
                .id(name)
                .map(|_| format!("an event: handle it with `on {name}`, or send it with `raise {name}`")),
            names.ops.id(name).map(|_| format!("an op: call it with `do {name}(..)`")),
            names.probes.id(name).map(|_| format!("a probe: ask it with `decide {name}(..)`")),
            names.enums.id(name).map(|_| "an enum".to_owned()),
            names.values.id(name).map(|_| "a value".to_owned()),
        ];
        meanings.into_iter().flatten().next()
    }

    /// Reports a name that is not among the fields, choices or values of something.
    pub(super) fn unknown_member<'n, T>(
        &mut self,
        owner: &str,
        kind: &str,
        name: &Name,
        members: impl Iterator<Item = &'n str> + Clone,
    ) -> Option<T> {
        if self.input.loaded.doubtful_names.contains(&name.text) {
            return None;
        }
        let help = match closest(&name.text, members.clone()) {
            Some(near) => format!("did you mean `{near}`?"),
            None => format!("it has {}", quoted_list(members)),
        };
        self.diagnostics.fail(Code::UnknownName, name.span, format!("`{owner}` has no {kind} `{}`", name.text), help)
    }
}
