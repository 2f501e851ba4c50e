//! The symbol table: what each name stands for.

use crate::typed::{ModuleKey, StateKey, ValueKey};
use afsmc_grammar::ast::{Name, Span};
use afsmc_runtime::table::Parts;
use afsmc_runtime::{Arena, EnumId, EventId, Id, OpId, ProbeId, RecordId};
use foldhash::{HashMap, HashSet};
use std::cell::Cell;

/// A declaration is known by the span of its name. What is built in has one past the end of every text.
pub(crate) const ERROR_SPAN: Span = Span { start: u32::MAX - 2, end: u32::MAX };
pub(crate) const REASON_SPAN: Span = Span { start: u32::MAX - 1, end: u32::MAX };
pub(crate) const DONE_SPAN: Span = Span { start: u32::MAX, end: u32::MAX };

#[derive(Default)]
pub(crate) struct Names<'a> {
    pub(crate) modules: Arena<ModuleKey, Module<'a>>,
    pub(crate) components: Namespace<'a, ModuleKey>,
    pub(crate) records: Namespace<'a, RecordId>,
    pub(crate) events: Namespace<'a, EventId>,
    pub(crate) ops: Namespace<'a, OpId>,
    pub(crate) probes: Namespace<'a, ProbeId>,
    pub(crate) enums: Namespace<'a, EnumId>,
    /// The values of this name, one for each enum that has it.
    pub(crate) variants: HashMap<&'a str, Vec<Variant>>,
}

/// The names that the machine or a component has to itself.
pub(crate) struct Module<'a> {
    pub(crate) name: Name,
    pub(crate) root: StateKey,
    pub(crate) states: Namespace<'a, StateKey>,
    pub(crate) values: Namespace<'a, ValueKey>,
    /// Those of its states that are instances.
    pub(crate) instances: HashMap<&'a str, Instance>,
    /// A target of such a name may mean either state, so where it lies is not checked.
    pub(crate) repeated_states: HashSet<&'a str>,
}

#[derive(Clone, Copy)]
pub(crate) struct Instance {
    /// Nothing, if it is unknown.
    pub(crate) component: Option<ModuleKey>,
    pub(crate) has_index: bool,
}

impl Module<'_> {
    pub(super) fn new(name: Name, root: StateKey) -> Self {
        let (states, values, instances, repeated_states) = Default::default();
        Self { name, root, states, values, instances, repeated_states }
    }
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
    pub(crate) fn machine(&self) -> &Module<'a> {
        &self.modules[ModuleKey::MACHINE]
    }

    /// The names of a finished table, for lines that are typed into a run. Its vars come first, and its functions last.
    pub(crate) fn of_table(parts: &'a Parts) -> Self {
        let mut names = Self::default();
        names.modules.push(Module::new(Name { text: parts.name().into(), span: Span::default() }, StateKey::MACHINE));
        for (id, state) in parts.states.entries().skip(1) {
            let (module, own) = names.module_for(&state.name);
            let name = own.split('[').next().unwrap_or(own);
            names.modules[module].states.insert(name, Span::default(), StateKey::at(id.index()));
            if name != own {
                names.instance_for(module, own);
            }
        }
        let named = parts.named.iter().map(|named| (&named.name, !named.is_call()));
        let functions = parts.functions.iter().map(|function| (&function.signature.name, true));
        let values = parts.vars.iter().map(|var| (&var.name, !var.name.contains(':'))).chain(named).chain(functions);
        for (position, (name, _)) in values.enumerate().filter(|&(_, (_, is_declared))| is_declared) {
            let (module, own) = names.module_for(name);
            names.modules[module].values.insert(own, Span::default(), ValueKey::at(position));
        }
        names.records.extend(parts.records.iter().map(|record| &record.name));
        names.events.extend(parts.events.iter().map(|event| &event.signature.name));
        names.ops.extend(parts.ops.iter().map(|op| &op.name));
        names.probes.extend(parts.probes.iter().map(|probe| &probe.signature.name));
        names.enums.extend(parts.enums.iter().map(|declared| &declared.name));
        for (id, declared) in parts.enums.entries() {
            names.add_variants(id, declared.variants.iter().map(|variant| (variant.as_str(), Span::default())));
        }
        names
    }

    /// The module of a name such as `wheel[2].misses`, and the last part of the name.
    fn module_for(&mut self, name: &'a str) -> (ModuleKey, &'a str) {
        let Some((outer, own)) = name.rsplit_once('.') else { return (ModuleKey::MACHINE, name) };
        (outer.split('.').fold(ModuleKey::MACHINE, |module, segment| self.instance_for(module, segment)), own)
    }

    /// A table knows no components, so each instance gets a module of its own, but for its index.
    fn instance_for(&mut self, outer: ModuleKey, segment: &'a str) -> ModuleKey {
        let name = segment.split('[').next().unwrap_or(segment);
        if let Some(known) = self.modules[outer].instances.get(name).and_then(|instance| instance.component) {
            return known;
        }
        let module =
            self.modules.push(Module::new(Name { text: name.into(), span: Span::default() }, StateKey::MACHINE));
        self.modules[outer].instances.insert(name, Instance { component: Some(module), has_index: name != segment });
        module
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

    pub(crate) fn sorted(&self) -> Vec<&'a str> {
        let mut names: Vec<_> = self.names().collect();
        names.sort_unstable();
        names
    }

    /// The declarations that pass a test, in the order of the text.
    pub(crate) fn spans(&self, fits: impl Fn(I) -> bool) -> Vec<Span> {
        let mut spans: Vec<Span> = self.0.values().filter(|entry| fits(entry.id)).map(|entry| entry.span).collect();
        spans.sort_unstable();
        spans
    }
}
