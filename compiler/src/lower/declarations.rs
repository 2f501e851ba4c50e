//! Enums, types, events, ops and properties.

use super::Lowering;
use super::mentions::Sought;
use super::scope::{Place, Scope};
use crate::Code;
use afsmc_grammar::ast::{self, ExprKind};
use afsmc_runtime::table::{Enum, Event, Field, Property, PropertyKind, Signature, StateKind};
use afsmc_runtime::{EnumId, EventId, Id, OpId, StateId, Type};

pub(super) const BUILT_IN_TYPES: [(&str, Type); 5] = [
    ("bool", Type::Bool),
    ("int", Type::INT),
    ("float", Type::Float),
    ("duration", Type::Duration),
    ("text", Type::Text),
];

/// What other languages call them.
const OTHER_TYPE_NAMES: [(&str, &[&str]); 4] = [
    ("text", &["string", "str"]),
    ("int", &["integer", "i32", "i64", "u32", "u64", "usize", "number"]),
    ("float", &["f32", "f64", "double", "real"]),
    ("bool", &["boolean"]),
];

/// How many lists may lie inside each other.
const MAX_LIST_DEPTH: usize = 16;

impl Lowering<'_> {
    pub(super) fn declare_enums(&mut self, enums: &[ast::Enum]) {
        for declared in enums {
            let id = EnumId::at(self.parts.enums.len());
            let is_built_in = BUILT_IN_TYPES.iter().any(|(name, _)| *name == declared.name.text);
            let outcome = if is_built_in { Err(None) } else { self.names.enums.declare(&declared.name, id) };
            if self.is_first("type", &declared.name, outcome) {
                let variants = self.distinct("value", &declared.variants, |variant| variant);
                let variants = variants.iter().map(|variant| variant.text.clone()).collect();
                self.parts.enums.push(Enum { name: declared.name.text.clone(), variants });
                self.name_variants(id);
            }
        }
    }

    pub(super) fn name_variants(&mut self, id: EnumId) {
        for (position, variant) in self.parts.enums[id].variants.iter().enumerate() {
            self.names.variants.entry(variant.clone()).or_default().push((id, position));
        }
    }

    pub(super) fn ty(&mut self, ty: &ast::Type) -> Option<Type> {
        match ty {
            ast::Type::Error => None,
            ast::Type::Named(name) => self.named_type(name),
            ast::Type::List(item) => {
                let span = first_span(item)?;
                let item = self.ty(item)?;
                self.list_of(item, span)
            }
            ast::Type::Range(min, max) => {
                let [low, high] =
                    [min, max].map(|bound| self.constant(bound, &Type::INT, "a range's bound", Code::TypeMismatch));
                let (low, high) = (low?.as_whole()?, high?.as_whole()?);
                if low > high {
                    return self.mismatch(
                        min.span.to(max.span),
                        format!("the range {low}..={high} is empty"),
                        "put the smaller bound first",
                    );
                }
                Some(Type::Whole(low, high))
            }
        }
    }

    pub(super) fn list_of(&mut self, item: Type, span: ast::Span) -> Option<Type> {
        let inner_lists =
            std::iter::successors(Some(&item), |ty| if let Type::List(inner) = ty { Some(inner) } else { None });
        if inner_lists.count() > MAX_LIST_DEPTH {
            self.report(
                Code::Limit,
                span,
                format!("lists nest too deep: the limit is {MAX_LIST_DEPTH}"),
                "use a flatter list",
            );
            return None;
        }
        Some(Type::List(Box::new(item)))
    }

    fn named_type(&mut self, name: &ast::Name) -> Option<Type> {
        self.mention(name, Sought::Type);
        let built_in = BUILT_IN_TYPES.iter().find(|(built_in, _)| *built_in == name.text).map(|(_, ty)| ty.clone());
        if let Some(ty) = built_in.or_else(|| self.names.enums.find(&name.text).map(Type::Enum)) {
            return Some(ty);
        }
        let lowercase = name.text.to_lowercase();
        let ours =
            OTHER_TYPE_NAMES.iter().find(|(_, others)| others.contains(&lowercase.as_str())).map(|&(ours, _)| ours);
        if let Some(ours) = ours.or((lowercase == "list").then_some("list<T>")) {
            self.report(
                Code::UnknownName,
                name.span,
                format!("there is no type `{}`", name.text),
                format!("did you mean `{ours}`?"),
            );
            return None;
        }
        self.unknown("type", name, &format!("enum {} {{ .. }}", name.text), |names| {
            names.enums.names().chain(["bool", "int", "float", "duration", "text"]).collect()
        })
    }

    pub(super) fn signature(&mut self, signature: &ast::Signature) -> Signature {
        let fields = self.distinct("field", &signature.fields, |field| &field.name).into_iter().map(|field| {
            let name = field.name.text.clone();
            let Some(ty) = self.ty(&field.ty) else {
                self.names.broken_fields.insert((signature.name.text.clone(), name.clone()));
                return Field { name, ty: Type::Bool, default: None };
            };
            let default = field.default.as_ref().map(|default| {
                self.constant(default, &ty, &format!("`{name}`"), Code::TypeMismatch).unwrap_or_else(|| ty.plainest())
            });
            Field { name, ty, default }
        });
        Signature { name: signature.name.text.clone(), fields: fields.collect() }
    }

    pub(super) fn declare_events(&mut self, events: &[ast::Event]) {
        let reason = Field { name: "reason".into(), ty: Type::Text, default: None };
        // Where no state can finish, `done` is free to be the name of an ordinary event.
        let can_finish =
            self.parts.states.iter().any(|state| state.kind == StateKind::Final && state.parent != Some(StateId::ROOT));
        let frees_done = !can_finish && events.iter().any(|event| event.signature.name.text == "done");
        for (name, fields) in [("error", vec![reason]), ("done", Vec::new())] {
            let id =
                self.parts.events.push(Event { signature: Signature { name: name.into(), fields }, internal: true });
            self.places.events.push(self.places.states[StateId::ROOT]);
            if id != EventId::DONE || !frees_done {
                self.names.events.build_in(name, id);
            }
        }
        let mut declared = Vec::new();
        for event in events {
            let name = &event.signature.name;
            let outcome = self.names.events.declare(name, EventId::at(self.parts.events.len()));
            if self.is_first("event", name, outcome) {
                let signature = Signature { name: name.text.clone(), fields: Vec::new() };
                self.places.events.push(name.span);
                declared.push((self.parts.events.push(Event { signature, internal: event.is_internal }), event));
            }
        }
        for (id, event) in declared {
            self.finished_events = id.index();
            self.parts.events[id].signature = self.signature(&event.signature);
            if let Some(field) =
                event.signature.fields.iter().find(|field| field.name.text == "event" && !event.is_internal)
            {
                let help = "an input line gives the event's own name as `event`, so call the field something else";
                self.report(Code::DuplicateName, field.name.span, "an input cannot have a field `event`", help);
            }
        }
        self.finished_events = self.parts.events.len();
    }

    pub(super) fn declare_ops(&mut self, ops: &[ast::Signature]) {
        for op in ops {
            let signature = self.signature(op);
            let outcome = self.names.ops.declare(&op.name, OpId::at(self.parts.ops.len()));
            if self.is_first("op", &op.name, outcome) {
                self.parts.ops.push(signature);
            }
        }
    }

    pub(super) fn declare_properties(&mut self, properties: &[ast::Property]) {
        self.distinct("property", properties, |property| &property.name);
        for property in properties {
            let (kind, place) = match property.kind {
                ast::PropertyKind::Invariant => (PropertyKind::Invariant, Place::Invariant),
                ast::PropertyKind::Reachable => (PropertyKind::Reachable, Place::Ordinary),
                ast::PropertyKind::Recoverable => (PropertyKind::Recoverable, Place::Ordinary),
            };
            if let (Some(expr), _) =
                self.within(Scope { place, ..Scope::default() }, |lowering| lowering.condition(&property.condition))
            {
                self.parts.properties.push(Property { name: property.name.text.clone(), kind, expr });
                self.places.properties.push(property.name.span);
            }
        }
    }
}

fn first_span(ty: &ast::Type) -> Option<ast::Span> {
    match ty {
        ast::Type::Named(name) => Some(name.span),
        ast::Type::Range(min, _) if !matches!(min.kind, ExprKind::Error) => Some(min.span),
        ast::Type::List(item) => first_span(item),
        _ => None,
    }
}
