//! The symbol table: what each name stands for.

use crate::typed::{StateKey, ValueKey};
use afsmc_grammar::ast::{Name, Span};
use afsmc_runtime::table::Parts;
use afsmc_runtime::{EnumId, EventId, Id, OpId, ProbeId};
use foldhash::{HashMap, HashSet};
use std::cell::Cell;

/// A declaration is known by the span of its name. What is built in has one past the end of every text.
pub(crate) const ERROR_SPAN: Span = Span { start: u32::MAX - 2, end: u32::MAX };
pub(crate) const REASON_SPAN: Span = Span { start: u32::MAX - 1, end: u32::MAX };
pub(crate) const DONE_SPAN: Span = Span { start: u32::MAX, end: u32::MAX };

#[derive(Default)]
pub(crate) struct Names<'a> {
    pub(crate) machine: Name,
    pub(crate) states: Namespace<'a, StateKey>,
    pub(crate) values: Namespace<'a, ValueKey>,
    pub(crate) events: Namespace<'a, EventId>,
    pub(crate) ops: Namespace<'a, OpId>,
    pub(crate) probes: Namespace<'a, ProbeId>,
    pub(crate) enums: Namespace<'a, EnumId>,
    /// The values of this name, one for each enum that has it.
    pub(crate) variants: HashMap<&'a str, Vec<Variant>>,
    /// A target of such a name may mean either state, so where it lies is not checked.
    pub(crate) repeated_states: HashSet<&'a str>,
}

#[derive(Clone, Copy)]
pub(crate) struct Variant {
    pub(crate) owner: EnumId,
    pub(crate) position: usize,
    pub(crate) span: Span,
}

/// The names of one kind of thing.
pub(crate) struct Namespace<'a, Id>(HashMap<&'a str, Entry<Id>>);

pub(crate) struct Entry<Id> {
    pub(crate) id: Id,
    pub(crate) span: Span,
    pub(crate) is_used: Cell<bool>,
}

impl<'a> Names<'a> {
    /// The names of a finished table, for lines that are typed into a run. Its vars come before its other values.
    pub(crate) fn of_table(parts: &'a Parts) -> Self {
        let mut names = Self { machine: Name { text: parts.name().into(), span: Span::default() }, ..Self::default() };
        let values = parts.vars.iter().map(|var| &var.name).chain(parts.named.iter().map(|named| &named.name));
        names.values.extend(values);
        for (id, state) in parts.states.entries().skip(1) {
            names.states.insert(&state.name, Span::default(), StateKey::at(id.index()));
        }
        names.events.extend(parts.events.iter().map(|event| &event.signature.name));
        names.ops.extend(parts.ops.iter().map(|op| &op.name));
        names.probes.extend(parts.probes.iter().map(|probe| &probe.signature.name));
        names.enums.extend(parts.enums.iter().map(|declared| &declared.name));
        for (id, declared) in parts.enums.entries() {
            names.add_variants(id, declared.variants.iter().map(|variant| (variant.as_str(), Span::default())));
        }
        names
    }

    pub(super) fn add_variants(&mut self, owner: EnumId, variants: impl Iterator<Item = (&'a str, Span)>) {
        for (position, (name, span)) in variants.enumerate() {
            self.variants.entry(name).or_default().push(Variant { owner, position, span });
        }
    }
}

impl<Id> Default for Namespace<'_, Id> {
    fn default() -> Self {
        Self(HashMap::default())
    }
}

impl<'a, I: Copy> Namespace<'a, I> {
    pub(super) fn insert(&mut self, name: &'a str, span: Span, id: I) {
        self.0.insert(name, Entry { id, span, is_used: Cell::new(false) });
    }

    /// Adds names without places, in the order of their ids.
    fn extend(&mut self, names: impl Iterator<Item = &'a String>)
    where
        I: Id,
    {
        names.enumerate().for_each(|(position, name)| self.insert(name, Span::default(), I::at(position)));
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Entry<I>> {
        self.0.get(name)
    }

    pub(crate) fn id(&self, name: &str) -> Option<I> {
        self.get(name).map(|entry| entry.id)
    }

    pub(crate) fn mark_used(&self, name: &str) {
        self.get(name).into_iter().for_each(|entry| entry.is_used.set(true));
    }

    pub(crate) fn is_used(&self, name: &str) -> bool {
        self.get(name).is_some_and(|entry| entry.is_used.get())
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &'a str> {
        self.0.keys().copied()
    }

    /// The declarations that pass a test, in the order of the text.
    pub(crate) fn spans(&self, fits: impl Fn(I) -> bool) -> Vec<Span> {
        let mut spans: Vec<Span> = self.0.values().filter(|entry| fits(entry.id)).map(|entry| entry.span).collect();
        spans.sort_unstable();
        spans
    }
}
