//! Name resolution: gives each declaration its id and its name's entry, and finds the names that are declared twice.
//!
//! A use is looked up by the type checker, since what `ok` or `x.f` means depends on the types around it.

mod mentions;
mod names;

pub(crate) use mentions::{Candidate, Mentions};
pub(crate) use names::{DONE_SPAN, ERROR_SPAN, Names, Namespace, REASON_SPAN};

use crate::diagnostic::{Code, Diagnostic, Report};
use crate::load::{Loaded, machine_parts};
use crate::sources::Sources;
use crate::typed::{StateKey, ValueKey};
use afsmc_grammar::ast::{self, Name, Span};
use afsmc_runtime::{Arena, EnumId, EventId, Id, OpId, ProbeId, Type};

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
    /// In the order of the text. The first is the machine.
    pub(crate) states: Arena<StateKey, State<'a>>,
    pub(crate) values: Arena<ValueKey, &'a ast::Value>,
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
    pub(crate) body: &'a ast::Body,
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
    let name = file.machine.clone().unwrap_or_default();
    resolver.names.machine = name.clone();
    resolver.state(State { name, kind: ast::StateKind::Plain, parent: None, body: &file.body });
    resolver.events(&file.events);
    let Resolver { mut declarations, mut names, mut duplicates } = resolver;
    for value in &file.values {
        duplicates.declare(&mut names.values, "value", &value.name, declarations.values.push(value));
    }
    for op in &file.ops {
        duplicates.declare(&mut names.ops, "op", &op.name, declarations.ops.push(op));
    }
    for probe in &file.probes {
        duplicates.declare(&mut names.probes, "probe", &probe.signature.name, declarations.probes.push(probe));
    }
    duplicates.distinct("property", &file.properties, |property| &property.name);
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

    fn state(&mut self, state: State<'a>) {
        let (body, parent) = (state.body, Some(self.declarations.states.push(state)));
        for ast::State { kind, name, body } in &body.states {
            let key = StateKey::at(self.declarations.states.len());
            if !self.duplicates.declare(&mut self.names.states, "state", name, key) {
                self.names.repeated_states.insert(&name.text);
            }
            self.state(State { name: name.clone(), kind: *kind, parent, body });
        }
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
            Some(first) => {
                // The machine's own file is the one to mend.
                let is_used_file = self.sources.index_of(name.span) > 0;
                let (second, first) = if is_used_file { (first, name.span) } else { (name.span, first) };
                let message = format!("the {kind} `{}` is declared twice", name.text);
                let finding = self.diagnostics.report(Code::DuplicateName, second, message, "rename one of them");
                finding.related(first, "the other is here");
            }
        }
        false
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
