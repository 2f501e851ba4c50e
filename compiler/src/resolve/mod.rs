//! Name resolution: gives each declaration its id and its name's entry, and finds the names that are declared twice.
//!
//! A use is looked up by the type checker, since what `ok` or `x.f` means depends on the types around it.

mod mentions;
mod names;

pub(crate) use mentions::{Candidate, Mentions};
pub(crate) use names::{DONE_SPAN, ERROR_SPAN, Entry, Instance, Module, Names, Namespace, REASON_SPAN};

use crate::diagnostic::{Code, Diagnostic, Report};
use crate::load::{Loaded, machine_parts};
use crate::sources::Sources;
use crate::typed::{ModuleKey, StateKey, ValueKey};
use afsmc_grammar::ast::{self, Name, Span};
use afsmc_runtime::{Arena, EnumId, EventId, Id, OpId, ProbeId, RecordId, Type};

pub(crate) const BUILT_IN_TYPES: [(&str, Type); 5] = [
    ("bool", Type::Bool),
    ("int", Type::INT),
    ("float", Type::Float),
    ("duration", Type::Duration),
    ("text", Type::Text),
];

/// A machine's declarations by id. A second one of a name has an id too, so that its own mistakes are found.
#[derive(Default)]
pub(crate) struct Declarations<'a> {
    pub(crate) enums: Arena<EnumId, Enum<'a>>,
    pub(crate) records: Arena<RecordId, &'a ast::Signature>,
    /// Nothing, for the machine.
    pub(crate) components: Arena<ModuleKey, Option<&'a ast::Component>>,
    /// The machine's, then each component's, in the order of the text and after the whole body as a state.
    pub(crate) states: Arena<StateKey, State<'a>>,
    pub(crate) values: Arena<ValueKey, Value<'a>>,
    /// Nothing, for those that are built in.
    pub(crate) events: Arena<EventId, Option<&'a ast::Event>>,
    pub(crate) ops: Arena<OpId, &'a ast::Signature>,
    pub(crate) probes: Arena<ProbeId, &'a ast::Probe>,
}

pub(crate) struct Enum<'a> {
    pub(crate) name: &'a Name,
    pub(crate) variants: Vec<&'a Name>,
}

pub(crate) struct State<'a> {
    pub(crate) name: Name,
    pub(crate) kind: ast::StateKind,
    pub(crate) parent: Option<StateKey>,
    pub(crate) module: ModuleKey,
    pub(crate) children: Vec<StateKey>,
    pub(crate) body: &'a ast::Body,
    pub(crate) instance: Option<&'a ast::Instance>,
}

/// A component's parameter counts as a `param`, with its default as its value.
#[derive(Clone, Copy)]
pub(crate) struct Value<'a> {
    pub(crate) name: &'a Name,
    pub(crate) kind: ast::ValueKind,
    pub(crate) module: ModuleKey,
    pub(crate) is_public: bool,
    pub(crate) ty: Option<&'a ast::Type>,
    pub(crate) value: Option<&'a ast::Expr>,
    pub(crate) signature: Option<&'a ast::Signature>,
}

struct Resolver<'a, 'd> {
    declarations: Declarations<'a>,
    names: Names<'a>,
    duplicates: Duplicates<'d>,
}

pub(crate) fn resolve<'a>(
    loaded: &'a Loaded,
    sources: &Sources,
    diagnostics: &mut Vec<Diagnostic>,
) -> (Declarations<'a>, Names<'a>) {
    let file = &loaded.file;
    let starts_well =
        || diagnostics.iter().all(|mistake| mistake.span.start > machine_parts(file).unwrap_or_default().start);
    if file.machine.is_none() && starts_well() && !loaded.doubtful_names.contains("machine") {
        let help = "begin it with `machine NAME`; a file without that line is only for other files to `use`";
        diagnostics.report(Code::Syntax, Span::default(), "the file has no `machine` line", help);
    }
    let (declarations, names) = Default::default();
    let mut resolver = Resolver { declarations, names, duplicates: Duplicates { sources, diagnostics } };
    resolver.enums(&file.enums);
    resolver.records(&file.records);
    for (position, component) in (1..).zip(&file.components) {
        let Resolver { names, duplicates, .. } = &mut resolver;
        duplicates.declare(&mut names.components, "component", &component.signature.name, ModuleKey::at(position));
        duplicates.distinct("property", &component.properties, |property| &property.name);
    }
    resolver.module(file.machine.clone().unwrap_or_default(), None, &file.body, &file.values);
    for component in &file.components {
        resolver.module(component.signature.name.clone(), Some(component), &component.body, &component.values);
    }
    resolver.events(&file.events);
    let Resolver { mut declarations, mut names, mut duplicates } = resolver;
    for op in &file.ops {
        duplicates.declare(&mut names.ops, "op", &op.name, declarations.ops.push(op));
    }
    for probe in &file.probes {
        duplicates.declare(&mut names.probes, "probe", &probe.signature.name, declarations.probes.push(probe));
    }
    duplicates.distinct("property", &file.properties, |property| &property.name);
    duplicates.distinct("old name", &file.renames, |(old, _)| old);
    duplicates.distinct("test", &file.tests, |test| &test.name);
    (declarations, names)
}

impl<'a> Resolver<'a, '_> {
    fn enums(&mut self, enums: &'a [ast::Enum]) {
        for ast::Enum { name, variants } in enums {
            let id = EnumId::at(self.declarations.enums.len());
            if BUILT_IN_TYPES.iter().any(|(built_in, _)| *built_in == name.text) {
                self.duplicates.built_in("type", name);
            } else if self.duplicates.declare(&mut self.names.enums, "type", name, id) {
                let variants = self.duplicates.distinct("value", variants, |variant| variant);
                self.names.add_variants(id, variants.iter().map(|variant| (variant.text.as_str(), variant.span)));
                self.declarations.enums.push(Enum { name, variants });
            }
        }
    }

    fn records(&mut self, records: &'a [ast::Signature]) {
        for record @ ast::Signature { name, .. } in records {
            let id = self.declarations.records.push(record);
            if BUILT_IN_TYPES.iter().any(|(built_in, _)| *built_in == name.text) {
                self.duplicates.built_in("type", name);
            } else if let Some(first) = self.names.enums.get(&name.text) {
                self.duplicates.twice("type", name, first.span);
            } else {
                self.duplicates.declare(&mut self.names.records, "type", name, id);
            }
        }
    }

    fn module(
        &mut self,
        name: Name,
        component: Option<&'a ast::Component>,
        body: &'a ast::Body,
        values: &'a [ast::Value],
    ) {
        let module = self.declarations.components.push(component);
        self.names.modules.push(Module::new(name.clone(), StateKey::at(self.declarations.states.len())));
        let kind = ast::StateKind::Plain;
        self.state(State { name, kind, parent: None, module, children: Vec::new(), body, instance: None });
        let parameters = component.into_iter().flat_map(|component| &component.signature.fields).map(|field| Value {
            name: &field.name,
            kind: ast::ValueKind::Param,
            module,
            is_public: false,
            ty: Some(&field.ty),
            value: field.default.as_ref(),
            signature: None,
        });
        let values = values.iter().map(|value| Value {
            name: &value.name,
            kind: value.kind,
            module,
            is_public: value.is_public,
            ty: value.ty.as_ref(),
            value: Some(&value.value),
            signature: value.signature.as_deref(),
        });
        for value in parameters.chain(values) {
            // The grammar reads the patterns of these as they are written.
            if value.signature.is_some() && matches!(value.name.text.as_str(), "matches" | "find" | "replace") {
                self.duplicates.built_in("function", value.name);
            }
            let key = self.declarations.values.push(value);
            self.duplicates.declare(&mut self.names.modules[module].values, "value", value.name, key);
        }
    }

    fn state(&mut self, state: State<'a>) -> StateKey {
        let (body, module, parent) = (state.body, state.module, self.declarations.states.push(state));
        for ast::State { kind, name, body, instance } in &body.states {
            let (key, own) = (StateKey::at(self.declarations.states.len()), &mut self.names.modules[module]);
            if !self.duplicates.declare(&mut own.states, "state", name, key) {
                own.repeated_states.insert(&name.text);
            } else if let Some(instance) = instance {
                let component = self.names.components.id(&instance.call.name.text);
                own.instances.insert(&name.text, Instance { component, has_index: instance.copies.is_some() });
            }
            let (name, instance) = (name.clone(), instance.as_deref());
            let child = self.state(State {
                name,
                kind: *kind,
                parent: Some(parent),
                module,
                children: Vec::new(),
                body,
                instance,
            });
            self.declarations.states[parent].children.push(child);
        }
        parent
    }

    fn events(&mut self, events: &'a [ast::Event]) {
        let is_inner_final =
            |state: &State<'_>| state.kind == ast::StateKind::Final && state.parent != Some(StateKey::MACHINE);
        // Where no state can finish, `done` is free to be the name of an ordinary event.
        let frees_done = !self.declarations.states.iter().any(is_inner_final)
            && events.iter().any(|event| event.signature.name.text == "done");
        for (name, span) in [("error", ERROR_SPAN), ("done", DONE_SPAN)] {
            let id = self.declarations.events.push(None);
            if id != EventId::DONE || !frees_done {
                self.names.events.insert(name, span, id);
            }
        }
        for event in events {
            let id = self.declarations.events.push(Some(event));
            self.duplicates.declare(&mut self.names.events, "event", &event.signature.name, id);
        }
    }
}

/// Reports names that are declared twice.
pub(crate) struct Duplicates<'d> {
    pub(crate) sources: &'d Sources,
    pub(crate) diagnostics: &'d mut Vec<Diagnostic>,
}

impl Duplicates<'_> {
    /// Adds a name unless it is taken, and says whether it was free.
    fn declare<'a, Id: Copy>(&mut self, namespace: &mut Namespace<'a, Id>, kind: &str, name: &'a Name, id: Id) -> bool {
        match namespace.get(&name.text).map(|first| first.span) {
            None => {
                namespace.insert(&name.text, name.span, id);
                return true;
            }
            Some(ERROR_SPAN | DONE_SPAN) => self.built_in(kind, name),
            Some(first) => self.twice(kind, name, first),
        }
        false
    }

    fn twice(&mut self, kind: &str, name: &Name, first: Span) {
        // The machine's own file is the one to mend.
        let is_used_file = self.sources.index_of(name.span) > 0;
        let (second, first) = if is_used_file { (first, name.span) } else { (name.span, first) };
        let message = format!("the {kind} `{}` is declared twice", name.text);
        let finding = self.diagnostics.report(Code::DuplicateName, second, message, "rename one of them");
        finding.related(first, "the other is here");
    }

    fn built_in(&mut self, kind: &str, name: &Name) {
        let message = format!("the {kind} `{}` is built in", name.text);
        self.diagnostics.report(Code::DuplicateName, name.span, message, "give yours another name");
    }

    /// Keeps the first item of each name, and reports the others.
    pub(crate) fn distinct<'i, T>(&mut self, kind: &str, items: &'i [T], name_of: impl Fn(&T) -> &Name) -> Vec<&'i T> {
        let mut seen = Namespace::default();
        items.iter().filter(|item| items.len() == 1 || self.declare(&mut seen, kind, name_of(item), ())).collect()
    }
}
