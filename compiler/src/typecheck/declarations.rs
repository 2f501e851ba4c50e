//! Types, signatures, properties and `allow`.

use super::Checker;
use super::lookup::Usage;
use super::scope::{Context, Scope};
use crate::diagnostic::{Code, Report, Severity};
use crate::resolve::{BUILT_IN_TYPES, Candidate, DONE_SPAN, ERROR_SPAN, REASON_SPAN};
use crate::typed::{Annotation, Event, Field, Property, Signature};
use afsmc_grammar::ast::{self, ExprKind, Name, Span};
use afsmc_runtime::table::{Enum, MAX_FIELDS, MAX_TYPE_DEPTH, oversized_records};
use afsmc_runtime::{Arena, EventId, RecordId, Type};

/// What other languages call them.
const OTHER_TYPE_NAMES: [(&str, &[&str]); 4] = [
    ("text", &["string", "str"]),
    ("int", &["integer", "i32", "i64", "u32", "u64", "usize", "number"]),
    ("float", &["f32", "f64", "double", "real"]),
    ("bool", &["boolean"]),
];

/// How many lists may lie inside each other.
const MAX_LIST_DEPTH: usize = 16;

impl Checker<'_, '_> {
    /// Gives the enums their values and the fields of events and ops their types, which any expression may need.
    pub(super) fn declare_types(&mut self) {
        let declarations = self.input.declarations;
        self.machine.enums = declarations.enums.map(|declared| Enum {
            name: declared.name.text.clone(),
            variants: declared.variants.iter().map(|variant| variant.text.clone()).collect(),
        });
        self.declare_records();
        for (id, event) in declarations.events.entries() {
            let event = match event {
                Some(event) => {
                    Event { signature: self.declare_signature(&event.signature), is_internal: event.is_internal }
                }
                None => Event { signature: built_in_event(id), is_internal: true },
            };
            self.machine.events.push(event);
        }
        self.machine.ops = declarations.ops.map(|op| self.declare_signature(op));
    }

    fn declare_records(&mut self) {
        self.machine.records = self.input.declarations.records.map(|record| self.declare_signature(record));
        let types: Arena<_, Vec<_>> =
            self.machine.records.iter().map(|record| record.fields.iter().filter_map(Field::ty).collect()).collect();
        let oversized: Vec<RecordId> = oversized_records(&types).collect();
        let inner = |id: RecordId| types[id].iter().filter_map(|ty| ty.record());
        let holds_itself = |&&id: &&RecordId| {
            let (mut seen, mut pending) = (foldhash::HashSet::default(), Vec::from_iter(inner(id)));
            while let Some(next) = pending.pop().filter(|_| !seen.contains(&id)) {
                pending.extend(seen.insert(next).then(|| inner(next)).into_iter().flatten());
            }
            seen.contains(&id)
        };
        let cycle = oversized.iter().take(MAX_FIELDS / 100).find(holds_itself);
        if let Some(name) = cycle.or(oversized.first()).map(|&id| self.machine.records[id].name.clone()) {
            if cycle.is_some() {
                let help = "keep such things in a flat list, and let each name another by its position or its id";
                self.report(Code::TypeMismatch, name.span, format!("the record `{}` contains itself", name.text), help);
            } else {
                let message = format!(
                    "with the records in it, `{}` passes the limit of {MAX_TYPE_DEPTH} levels or {MAX_FIELDS} fields",
                    name.text
                );
                self.report(
                    Code::Limit,
                    name.span,
                    message,
                    "leave out what the machine does not read, and end the fields with `..`",
                );
            }
        }
        for id in oversized {
            let Signature { name, fields, .. } = &self.machine.records[id];
            let fields = fields.iter().map(|field| Field::outline(field.name.clone(), None, field.has_default));
            self.machine.records[id] = Signature::new(Name::clone(name), fields);
        }
    }

    /// Adds the ranges and the defaults, which may read values.
    pub(super) fn define_signatures(&mut self) {
        let declarations = self.input.declarations;
        for (id, record) in declarations.records.entries() {
            self.machine.records[id] = self.define_signature(record, self.machine.records[id].clone());
        }
        for (id, event) in declarations.events.entries().filter_map(|(id, event)| Some((id, (*event)?))) {
            self.machine.events[id].signature =
                self.define_signature(&event.signature, self.machine.events[id].signature.clone());
            if let Some((span, _)) = event.signature.result {
                let help = "remove it; what goes out and gets a reply is an `op`, made with `call`";
                self.report(Code::Syntax, span, "an event gives nothing back", help);
            }
            if let Some(field) =
                event.signature.fields.iter().find(|field| field.name.text == "event" && !event.is_internal)
            {
                let help = "an input line gives the event's own name as `event`, so call the field something else";
                self.report(Code::DuplicateName, field.name.span, "an input cannot have a field `event`", help);
            }
        }
        for (id, op) in declarations.ops.entries() {
            self.machine.ops[id] = self.define_signature(op, self.machine.ops[id].clone());
        }
    }

    pub(super) fn signature(&mut self, written: &ast::Signature) -> Signature {
        let declared = self.declare_signature(written);
        self.define_signature(written, declared)
    }

    fn declare_signature(&mut self, written: &ast::Signature) -> Signature {
        let fields = self.distinct("field", &written.fields, |field| &field.name).into_iter();
        let fields =
            fields.map(|field| Field::outline(field.name.clone(), self.ty(&field.ty), field.default.is_some()));
        Signature { is_open: written.other_fields.is_some(), ..Signature::new(written.name.clone(), fields) }
    }

    fn define_signature(&mut self, written: &ast::Signature, declared: Signature) -> Signature {
        let result = written.result.as_ref().map(|(_, ty)| self.annotation(ty).map(Into::into));
        let mut written = written.fields.iter();
        let fields = declared.fields.iter().filter_map(|field| {
            let (name, written) = (field.name.clone(), written.find(|written| written.name.span == field.name.span)?);
            let annotation = field.ty().map(|ty| Annotation { ty: ty.clone(), range: self.range(&written.ty) });
            let default = written.default.as_ref().zip(field.ty());
            let default =
                default.and_then(|(default, ty)| self.constant(default, ty, &format_args!("`{}`", name.text)));
            Some(Field { name, annotation, has_default: field.has_default, default })
        });
        Signature { fields: fields.collect(), result, ..declared }
    }

    pub(super) fn annotation(&mut self, written: &ast::Type) -> Option<Annotation> {
        Some(Annotation { ty: self.ty(written)?, range: self.range(written) })
    }

    fn ty(&mut self, written: &ast::Type) -> Option<Type> {
        match written {
            ast::Type::Error => None,
            ast::Type::Named(name) => self.named_type(name),
            ast::Type::Range(..) => Some(Type::INT),
            ast::Type::List(item) => {
                let span = first_span(item)?;
                let item = self.ty(item)?;
                self.list_of(item, span)
            }
        }
    }

    fn range(&mut self, written: &ast::Type) -> Option<Box<[crate::typed::Expr; 2]>> {
        match written {
            ast::Type::List(item) => self.range(item),
            ast::Type::Range(min, max) => {
                let [min, max] = [min, max].map(|bound| self.constant(bound, &Type::INT, &"a range's bound"));
                Some(Box::new([min?, max?]))
            }
            _ => None,
        }
    }

    pub(super) fn list_of(&mut self, item: Type, span: Span) -> Option<Type> {
        let inner_lists = std::iter::successors(Some(&item), |ty| ty.item());
        if inner_lists.count() > MAX_LIST_DEPTH {
            let message = format!("lists nest too deep: the limit is {MAX_LIST_DEPTH}");
            return self.diagnostics.fail(Code::Limit, span, message, "use a flatter list");
        }
        Some(Type::List(Box::new(item)))
    }

    fn named_type(&mut self, name: &Name) -> Option<Type> {
        let (enums, records) = (&self.names.enums, &self.names.records);
        self.offer(name, |_| {
            let built_in = BUILT_IN_TYPES.map(|(name, _)| Candidate::Word(name, ""));
            let declared = enums.spans(|_| true).into_iter().chain(records.spans(|_| true)).map(Candidate::from);
            declared.chain(built_in).chain([Candidate::Word("list", "list<TYPE>")]).collect()
        });
        if let Some((_, ty)) = BUILT_IN_TYPES.iter().find(|(built_in, _)| *built_in == name.text) {
            return Some(ty.clone());
        }
        if let Some(entry) = enums.get(&name.text) {
            entry.is_used.set(true);
            self.mention(name, entry.span);
            return Some(Type::Enum(entry.id));
        }
        if records.get(&name.text).is_some() {
            return self.find(records, ("type", ""), name, Usage::Counts).map(Type::Record);
        }
        let lowercase = name.text.to_lowercase();
        let ours =
            OTHER_TYPE_NAMES.iter().find(|(_, others)| others.contains(&lowercase.as_str())).map(|&(ours, _)| ours);
        if let Some(ours) = ours.or((lowercase == "list").then_some("list<T>")) {
            let message = format!("there is no type `{}`", name.text);
            return self.diagnostics.fail(Code::UnknownName, name.span, message, format!("did you mean `{ours}`?"));
        }
        let candidates = enums.names().chain(records.names()).chain(BUILT_IN_TYPES.map(|(name, _)| name));
        self.unknown("type", name, &format!("enum {} {{ .. }}", name.text), candidates)
    }

    pub(super) fn property(&mut self, property: &ast::Property) -> Option<Property> {
        let looks_at_the_step = matches!(property.kind, ast::PropertyKind::Invariant | ast::PropertyKind::LeadsTo);
        let scope = Scope::of(if looks_at_the_step { Context::Step } else { Context::Ordinary });
        let ((premise, condition), _) = self.within(scope, |checker| {
            (
                property.premise.as_ref().and_then(|premise| checker.condition(premise)),
                checker.condition(&property.condition),
            )
        });
        let within = property
            .within
            .as_ref()
            .and_then(|within| self.constant(within, &Type::Duration, &"the time after `within`"));
        Some(Property { name: property.name.clone(), kind: property.kind, condition: condition?, premise, within })
    }

    pub(super) fn allow(&mut self, name: &Name) {
        let warnings = Code::ALL.iter().filter(|code| code.severity() == Severity::Warning).map(|code| code.name());
        self.offer(name, |_| warnings.clone().map(|code| Candidate::Word(code, "")).collect());
        match Code::named(&name.text).map(Code::severity) {
            Some(Severity::Warning) => {}
            Some(Severity::Error) => {
                let message = format!("`{}` is an error, so this `allow` does nothing", name.text);
                self.report(Code::Unused, name.span, message, "remove it: only warnings can be silenced");
            }
            None => _ = self.unknown_member::<()>("allow", "warning", name, warnings),
        }
    }
}

fn built_in_event(id: EventId) -> Signature {
    let name = |text: &str, span| Name { text: text.into(), span };
    if id == EventId::DONE {
        return Signature::new(name("done", DONE_SPAN), []);
    }
    Signature::new(name("error", ERROR_SPAN), [Field::outline(name("reason", REASON_SPAN), Some(Type::Text), false)])
}

fn first_span(ty: &ast::Type) -> Option<Span> {
    match ty {
        ast::Type::Named(name) => Some(name.span),
        ast::Type::Range(min, _) if !matches!(min.kind, ExprKind::Error) => Some(min.span),
        ast::Type::List(item) => first_span(item),
        _ => None,
    }
}
