//! Turns the declarations, and the notes that lowering made, into [`Symbols`].

use super::Lowering;
use super::coerce::widened;
use super::declarations::BUILT_IN_TYPES;
use super::functions::FUNCTIONS;
use super::mentions::{Mentions, Sought, Wanted};
use super::scope::Place;
use super::values::{Progress, Slot};
use crate::listing::field_text;
use crate::{Code, Offer, Severity, Symbol, SymbolKind as Kind, Symbols};
use afsmc_grammar::ast::{self, Name, Span, ValueKind};
use afsmc_runtime::table::Signature;
use afsmc_runtime::{EventId, Id, StateId, Type, clipped};
use foldhash::HashMap;

/// The most characters of a value, or of a list of them, in a symbol's detail.
const LONGEST_DETAIL: usize = 300;

struct Index<'a> {
    lowering: &'a Lowering<'a>,
    symbols: Symbols,
    /// The symbol of each name that is known so far, by its place.
    meanings: HashMap<Span, usize>,
    /// Fields, choices and enums' values by their parents, and built-in events by none.
    members: HashMap<(Option<usize>, Kind, &'a str), usize>,
}

pub(super) fn symbols<'a>(lowering: &'a Lowering<'a>, mentions: &Mentions) -> Symbols {
    let mut index =
        Index { lowering, symbols: Symbols::default(), meanings: HashMap::default(), members: HashMap::default() };
    index.declare_data(&lowering.loaded.file);
    index.declare_behaviour(&lowering.loaded.file);
    for (span, ty) in &mentions.locals {
        let name = lowering.sources.text(*span);
        index.add(name, Some(*span), Kind::Local, None, format!("let {name}{}", index.annotation(ty.as_ref())));
    }
    for &(span, sought) in &mentions.names {
        if let Some(symbol) = index.find(lowering.sources.text(span), sought) {
            index.meanings.entry(span).or_insert(symbol);
        }
    }
    let mut offers = mentions.cursor.as_ref().map(|wanted| index.offers(wanted)).unwrap_or_default();
    let called = mentions.call_at_cursor.into_iter().flat_map(|call| index.members_of(call, Kind::Field));
    offers.extend(called.map(Offer::Label));
    let mut names: Vec<_> = index.meanings.into_iter().collect();
    names.sort_unstable();
    Symbols { names, offers, ..index.symbols }
}

impl<'a> Index<'a> {
    fn add(&mut self, name: &'a str, span: Option<Span>, kind: Kind, parent: Option<usize>, detail: String) -> usize {
        let (position, extents) = (self.symbols.all.len(), &self.lowering.loaded.file.extents);
        let is_part = matches!(kind, Kind::Field | Kind::Choice | Kind::Variant | Kind::Local);
        let extent = span
            .filter(|_| !is_part)
            .and_then(|span| extents[..extents.partition_point(|extent| extent.start <= span.start)].last().copied());
        if is_part || span.is_none() {
            self.members.entry((parent, kind, name)).or_insert(position);
        }
        self.meanings.extend(span.map(|span| (span, position)));
        self.symbols.all.push(Symbol { name: name.into(), kind, span, extent, parent, detail });
        position
    }

    fn declare(&mut self, name: &'a Name, kind: Kind, parent: Option<usize>, detail: String) -> usize {
        self.add(&name.text, Some(name.span), kind, parent, detail)
    }

    fn declare_data(&mut self, file: &'a ast::File) {
        let Lowering { names, parts, .. } = self.lowering;
        for ast::Enum { name, variants } in &file.enums {
            let listed = variants.iter().map(|variant| variant.text.as_str()).collect::<Vec<_>>().join(", ");
            let detail = format!("enum {} {{ {} }}", name.text, clipped(&listed, LONGEST_DETAIL));
            let parent = self.declare(name, Kind::Enum, None, detail);
            for variant in variants {
                self.declare(variant, Kind::Variant, Some(parent), format!("{}.{}", name.text, variant.text));
            }
        }
        for (value, entry) in file.values.iter().zip(&names.value_entries) {
            let (kind, keyword) = match value.kind {
                ValueKind::Param => (Kind::Param, "param"),
                ValueKind::Var => (Kind::Var, "var"),
                ValueKind::Let => (Kind::Let, "let"),
            };
            let ty = match (&value.ty, entry.slot) {
                _ if !matches!(entry.progress, Progress::Done) => String::new(),
                (_, Slot::Var(id)) => self.annotation(Some(&parts.vars[id].ty)),
                (Some(ast::Type::Range(min, max)), _) => format!(": {}", self.written(min.span.to(max.span))),
                (_, Slot::Named(id)) => self.annotation(Some(&widened(&parts.exprs[parts.named[id].expr].ty))),
            };
            let public = if value.is_public { "pub " } else { "" };
            let detail = format!("{public}{keyword} {}{ty} = {}", value.name.text, self.written(value.value.span));
            self.declare(&value.name, kind, None, detail);
        }
        for ast::Event { signature, is_internal } in &file.events {
            let (kind, keyword) =
                if *is_internal { (Kind::InternalEvent, "internal event") } else { (Kind::Event, "event") };
            let lowered = names.events.peek(&signature.name.text).map(|id| &parts.events[id].signature);
            self.declare_signature(signature, lowered, kind, keyword);
        }
        for event in parts.events.iter().take(EventId::DONE.index() + 1) {
            let Signature { name, fields } = &event.signature;
            let texts: Vec<_> = fields.iter().map(|field| field_text(parts, field)).collect();
            let parent = self.add(name, None, Kind::InternalEvent, None, called("internal event", name, &texts));
            for (field, text) in fields.iter().zip(texts) {
                self.add(&field.name, None, Kind::Field, Some(parent), text);
            }
        }
        for op in &file.ops {
            self.declare_signature(op, names.ops.peek(&op.name.text).map(|id| &parts.ops[id]), Kind::Op, "op");
        }
        for probe in &file.probes {
            let lowered = names.probes.peek(&probe.signature.name.text).map(|id| &parts.probes[id].signature);
            let parent = self.declare_signature(&probe.signature, lowered, Kind::Probe, "probe");
            for ast::Choice { name, meaning, .. } in &probe.choices {
                let detail = format!("choice {} {}", name.text, self.written(meaning.span));
                self.declare(name, Kind::Choice, Some(parent), detail);
            }
        }
    }

    fn declare_signature(
        &mut self,
        written: &'a ast::Signature,
        lowered: Option<&Signature>,
        kind: Kind,
        keyword: &str,
    ) -> usize {
        let lowered = |position: usize, name: &str| {
            let field = lowered?.fields.get(position).filter(|field| field.name == name)?;
            (!self.lowering.is_broken(&written.name.text, name)).then(|| field_text(&self.lowering.parts, field))
        };
        let names = written.fields.iter().map(|field| &field.name.text).enumerate();
        let texts: Vec<_> =
            names.map(|(position, name)| lowered(position, name).unwrap_or_else(|| name.clone())).collect();
        let parent = self.declare(&written.name, kind, None, called(keyword, &written.name.text, &texts));
        for (field, text) in written.fields.iter().zip(texts) {
            self.declare(&field.name, Kind::Field, Some(parent), text);
        }
        parent
    }

    fn declare_behaviour(&mut self, file: &'a ast::File) {
        let Lowering { parts, places, .. } = self.lowering;
        for (id, state) in parts.states.entries().filter(|(_, state)| !state.name.is_empty()) {
            let (kind, keyword) =
                if id == StateId::ROOT { (Kind::Machine, "machine") } else { (Kind::State, state.kind.keyword()) };
            let parent = state.parent.filter(|&parent| parent != StateId::ROOT);
            let parent = parent.and_then(|parent| self.meanings.get(&places.states[parent]).copied());
            self.add(&state.name, Some(places.states[id]), kind, parent, format!("{keyword} {}", state.name));
        }
        for ast::Property { name, kind, condition } in &file.properties {
            let keyword = match kind {
                ast::PropertyKind::Invariant => "invariant",
                ast::PropertyKind::Reachable => "reachable",
                ast::PropertyKind::Recoverable => "recoverable",
            };
            let detail = format!("{keyword} {}: {}", name.text, self.written(condition.span));
            self.declare(name, Kind::Property, None, detail);
        }
        for test in &file.tests {
            self.declare(&test.name, Kind::Test, None, format!("test {}", self.written(test.name.span)));
        }
    }

    fn written(&self, span: Span) -> String {
        clipped(self.lowering.sources.text(span), LONGEST_DETAIL)
    }

    fn annotation(&self, ty: Option<&Type>) -> String {
        ty.map(|ty| format!(": {}", ty.name(&self.lowering.parts))).unwrap_or_default()
    }

    /// The symbol that lowering came to, when it looked for this name there.
    fn find(&self, name: &str, sought: Sought) -> Option<usize> {
        let Lowering { names, parts, .. } = self.lowering;
        let at = |span: Option<Span>| self.meanings.get(&span?).copied();
        let member = |parent, kind| self.members.get(&(Some(parent), kind, name)).copied();
        match sought {
            Sought::State(_) => at(names.states.place(name)),
            Sought::Event | Sought::Input => {
                at(names.events.place(name)).or_else(|| self.members.get(&(None, Kind::InternalEvent, name)).copied())
            }
            Sought::Op => at(names.ops.place(name)),
            Sought::Probe => at(names.probes.place(name)),
            Sought::Type => at(names.enums.place(name)),
            Sought::Value | Sought::Var | Sought::Param => at(names.values.place(name)),
            Sought::Warning => None,
            Sought::Field(owner) => member(at(Some(owner))?, Kind::Field),
            Sought::Choice(probe) => member(at(Some(probe))?, Kind::Choice),
            Sought::Variant(id) => member(at(names.enums.place(&parts.enums[id].name))?, Kind::Variant),
            Sought::Declared(span) => at(Some(span)),
        }
    }

    fn of_kinds(&self, kinds: &[Kind]) -> Vec<usize> {
        (0..self.symbols.all.len()).filter(|&position| kinds.contains(&self.symbols.all[position].kind)).collect()
    }

    fn members_of(&self, owner: Span, kind: Kind) -> Vec<usize> {
        let children = self.meanings.get(&owner).into_iter().flat_map(|&owner| self.symbols.members(owner));
        children.filter(|(_, symbol)| symbol.kind == kind).map(|(position, _)| position).collect()
    }

    /// Every symbol that could have been found there.
    fn candidates(&self, sought: Sought) -> Vec<usize> {
        let Lowering { names, parts, places, .. } = self.lowering;
        match sought {
            Sought::State(outer) => {
                let is_inside =
                    |&id: &StateId| parts.lineage(id).skip(1).any(|around| outer.is_none_or(|outer| outer == around));
                parts
                    .states
                    .ids()
                    .filter(is_inside)
                    .filter_map(|id| self.meanings.get(&places.states[id]).copied())
                    .collect()
            }
            Sought::Event => self.of_kinds(&[Kind::Event, Kind::InternalEvent]),
            Sought::Input => self.of_kinds(&[Kind::Event]),
            Sought::Op => self.of_kinds(&[Kind::Op]),
            Sought::Probe => self.of_kinds(&[Kind::Probe]),
            Sought::Type => self.of_kinds(&[Kind::Enum]),
            Sought::Value => self.of_kinds(&[Kind::Var, Kind::Let, Kind::Param]),
            Sought::Var => self.of_kinds(&[Kind::Var]),
            Sought::Param => self.of_kinds(&[Kind::Param]),
            Sought::Warning => Vec::new(),
            Sought::Field(owner) => self.members_of(owner, Kind::Field),
            Sought::Choice(probe) => self.members_of(probe, Kind::Choice),
            Sought::Variant(id) => {
                self.members_of(names.enums.place(&parts.enums[id].name).unwrap_or_default(), Kind::Variant)
            }
            Sought::Declared(span) => self.meanings.get(&span).copied().into_iter().collect(),
        }
    }

    fn offers(&self, wanted: &Wanted) -> Vec<Offer> {
        let (symbols, words): (_, Vec<(&str, &str)>) = match wanted {
            Wanted::Name(Sought::Warning) => {
                let warnings = Code::ALL.iter().filter(|code| code.severity() == Severity::Warning);
                (Vec::new(), warnings.map(|code| (code.name(), "")).collect())
            }
            Wanted::Name(Sought::Type) => {
                let built_in = BUILT_IN_TYPES.map(|(name, _)| (name, ""));
                (self.candidates(Sought::Type), built_in.into_iter().chain([("list", "list<TYPE>")]).collect())
            }
            Wanted::Name(sought) => (self.candidates(*sought), Vec::new()),
            Wanted::Operand { place, locals, events, hint } => {
                let (mut symbols, mut further) = match hint {
                    Some(Type::Enum(id)) => (self.candidates(Sought::Variant(*id)), Vec::new()),
                    _ => (Vec::new(), self.of_kinds(&[Kind::Variant])),
                };
                symbols.extend(locals.iter().flat_map(|&local| self.candidates(Sought::Declared(local))));
                // A `let` may read the fields of any event.
                let events = self.lowering.parts.events.entries().filter(|(id, event)| {
                    !event.signature.fields.is_empty() && (events.contains(id) || *place == Place::Let)
                });
                symbols.extend(events.filter_map(|(_, event)| self.find(&event.signature.name, Sought::Event)));
                symbols.extend(self.candidates(Sought::Value));
                symbols.append(&mut further);
                symbols.extend(self.candidates(Sought::Type));
                (symbols, operand_words(*place))
            }
        };
        symbols
            .into_iter()
            .map(Offer::Symbol)
            .chain(words.into_iter().map(|(word, form)| Offer::Word(word, form)))
            .collect()
    }
}

fn operand_words(place: Place) -> Vec<(&'static str, &'static str)> {
    let own: &[_] = match place {
        Place::Ordinary => &[],
        Place::Arm => &[("confidence", "confidence: float"), ("entropy", "entropy: float")],
        Place::Invariant | Place::Let => &[("was", "was STATE"), ("got", "got EVENT")],
    };
    let anywhere = [("in", "in STATE"), ("not", ""), ("true", ""), ("false", ""), ("now", "now: duration")];
    [own, &anywhere, &FUNCTIONS].concat()
}

fn called(keyword: &str, name: &str, fields: &[String]) -> String {
    if fields.is_empty() { format!("{keyword} {name}") } else { format!("{keyword} {name}({})", fields.join(", ")) }
}
