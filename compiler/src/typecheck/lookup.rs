//! Looks names up, says what is wrong with one that stands for nothing, and notes both for an editor.

use super::Checker;
use crate::diagnostic::{Code, Report, quoted_list};
use crate::resolve::{Candidate, Entry, Namespace};
use crate::typed::{ModuleKey, ValueKey};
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

impl<'a> Checker<'a, '_> {
    /// The values that can be named here: a component's own, and then the machine's.
    pub(super) fn values(&self) -> impl Iterator<Item = &'a Namespace<'a, ValueKey>> + Clone + use<'a> {
        let machine = (self.module != ModuleKey::MACHINE).then(|| &self.names.machine().values);
        std::iter::once(&self.own().values).chain(machine)
    }

    pub(super) fn value_named(&self, name: &str) -> Option<&'a Entry<ValueKey>> {
        self.values().find_map(|values| values.get(name))
    }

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
    pub(super) fn find<Id: Copy>(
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
            self.own().states.id(name).map(|_| format!("a state: go there with `-> {name}`, or test it with `in {name}`")),
            names.machine().states.id(name).map(|_| "a state of the machine, which a component cannot name; it speaks by `raise`, and by reaching a `final`".into()),
            names
                .events
                .id(name)
                .map(|_| format!("an event: handle it with `on {name}`, or send it with `raise {name}`")),
            names.ops.id(name).map(|_| format!("an op: call it with `do {name}(..)`")),
            names.probes.id(name).map(|_| format!("a probe: ask it with `decide {name}(..)`")),
            names.enums.id(name).map(|_| "an enum".to_owned()),
            self.value_named(name).map(|_| "a value".to_owned()),
            names.records.id(name).map(|_| format!("a record: make one with `{name}(..)`")),
            names.components.id(name).map(|_| format!("a component: use it with `state NAME = {name}(..)`")),
            self.instance_with(name).map(|instance| format!("a name inside an instance: write `{instance}.{name}`")),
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
