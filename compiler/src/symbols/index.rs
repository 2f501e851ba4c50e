//! Makes [`Symbols`] of the declarations, and of what the type checker took each name for.

use super::{Offer, Symbol, SymbolKind as Kind, Symbols};
use crate::lower::Lowered;
use crate::resolve::{Candidate, DONE_SPAN, ERROR_SPAN, Mentions, Names, REASON_SPAN};
use crate::sources::Sources;
use afsmc_grammar::ast::{self, Name, Span, ValueKind};
use afsmc_runtime::clipped;
use afsmc_runtime::listing::field_text;
use afsmc_runtime::table::Signature;
use foldhash::HashMap;

/// The most characters of a value, or of a list of them, in a symbol's detail.
const LONGEST_DETAIL: usize = 300;

struct Indexer<'a> {
    file: &'a ast::File,
    sources: &'a Sources,
    lowered: &'a Lowered,
    all: Vec<Symbol>,
    /// The symbol of each declaration, by the span of its name.
    declared: HashMap<Span, usize>,
}

pub(crate) fn index(
    file: &ast::File,
    sources: &Sources,
    names: &Names<'_>,
    mentions: Mentions,
    lowered: &Lowered,
) -> Symbols {
    let mut indexer = Indexer { file, sources, lowered, all: Vec::new(), declared: HashMap::default() };
    indexer.enums();
    indexer.values(&file.values, None);
    indexer.signatures(names);
    indexer.behaviour();
    for (span, ty) in mentions.locals {
        // A call's `reason` is declared nowhere, and a function's parameters are its fields.
        if span.start == span.end || indexer.declared.contains_key(&span) {
            continue;
        }
        let (name, ty) = (sources.text(span), indexer.type_at(span).or(ty));
        indexer.add(
            name,
            span,
            Kind::Local,
            None,
            format!("let {name}{}", ty.map(|ty| format!(": {ty}")).unwrap_or_default()),
        );
    }
    let Indexer { all, declared, .. } = indexer;
    let declarations = all.iter().enumerate().filter_map(|(position, symbol)| Some((symbol.span?, position)));
    let uses = mentions.uses.iter().filter_map(|(span, declaration)| Some((*span, *declared.get(declaration)?)));
    let mut names: Vec<_> = declarations.chain(uses).collect();
    names.sort_by_key(|&(span, _)| span);
    names.dedup_by_key(|&mut (span, _)| span);
    let offers = mentions.candidates.into_iter().flatten().filter_map(|candidate| match candidate {
        Candidate::Declared(span) => declared.get(&span).copied().map(Offer::Symbol),
        Candidate::Word(word, form) => Some(Offer::Word(word, form)),
    });
    let labels = mentions.labels.iter().filter_map(|field| declared.get(field).copied().map(Offer::Label));
    Symbols { offers: offers.chain(labels).collect(), all, names }
}

impl Indexer<'_> {
    fn add(&mut self, name: &str, declaration: Span, kind: Kind, parent: Option<usize>, detail: String) -> usize {
        let (position, extents) = (self.all.len(), &self.file.extents);
        let span = Some(declaration).filter(|&span| span < ERROR_SPAN);
        let is_part = matches!(kind, Kind::Field | Kind::Choice | Kind::Variant | Kind::Local);
        let extent = span
            .filter(|_| !is_part)
            .and_then(|span| extents[..extents.partition_point(|extent| extent.start <= span.start)].last().copied());
        self.declared.insert(declaration, position);
        self.all.push(Symbol { name: name.into(), kind, span, extent, parent, detail });
        position
    }

    fn declare(&mut self, name: &Name, kind: Kind, parent: Option<usize>, detail: String) -> usize {
        self.add(&name.text, name.span, kind, parent, detail)
    }

    fn enums(&mut self) {
        for ast::Enum { name, variants } in &self.file.enums {
            let listed = variants.iter().map(|variant| variant.text.as_str()).collect::<Vec<_>>().join(", ");
            let detail = format!("enum {} {{ {} }}", name.text, clipped(&listed, LONGEST_DETAIL));
            let parent = self.declare(name, Kind::Enum, None, detail);
            for variant in variants {
                self.declare(variant, Kind::Variant, Some(parent), format!("{}.{}", name.text, variant.text));
            }
        }
    }

    fn values(&mut self, values: &[ast::Value], parent: Option<usize>) {
        for value in values {
            let (kind, keyword) = match value.kind {
                ValueKind::Param => (Kind::Param, "param"),
                ValueKind::Var => (Kind::Var, "var"),
                ValueKind::Let => (Kind::Let, "let"),
                ValueKind::Function => (Kind::Function, "let"),
            };
            if let Some(signature) = &value.signature {
                let function = self.signature(signature, None, kind, keyword);
                self.all[function].detail +=
                    &format!(" = {}", clipped(self.sources.text(value.value.span), LONGEST_DETAIL));
                self.all[function].parent = parent;
                continue;
            }
            let ty = self.type_at(value.name.span).map(|ty| match &value.ty {
                Some(ast::Type::Range(min, max)) if kind != Kind::Var => {
                    format!(": {}", self.written(min.span.to(max.span)))
                }
                _ => format!(": {ty}"),
            });
            let public = if value.is_public { "pub " } else { "" };
            let detail = format!(
                "{public}{keyword} {}{} = {}",
                value.name.text,
                ty.unwrap_or_default(),
                self.written(value.value.span)
            );
            self.declare(&value.name, kind, parent, detail);
        }
    }

    fn signatures(&mut self, names: &Names<'_>) {
        let (file, parts) = (self.file, &self.lowered.parts);
        for (record, lowered) in file.records.iter().zip(parts.records.iter()) {
            let symbol = self.signature(record, Some(lowered), Kind::Record, "record");
            let detail = &mut self.all[symbol].detail;
            *detail = format!("{} }}", detail.replacen('(', " { ", 1).strip_suffix(')').unwrap_or_default());
        }
        for ast::Event { signature, is_internal } in &file.events {
            let (kind, keyword) =
                if *is_internal { (Kind::InternalEvent, "internal event") } else { (Kind::Event, "event") };
            let lowered = names.events.id(&signature.name.text).map(|id| &parts.events[id].signature);
            self.signature(signature, lowered, kind, keyword);
        }
        let error =
            self.add("error", ERROR_SPAN, Kind::InternalEvent, None, "internal event error(reason: text)".into());
        self.add("reason", REASON_SPAN, Kind::Field, Some(error), "reason: text".into());
        self.add("done", DONE_SPAN, Kind::InternalEvent, None, "internal event done".into());
        for op in &file.ops {
            self.signature(op, names.ops.id(&op.name.text).map(|id| &parts.ops[id]), Kind::Op, "op");
        }
        for probe in &file.probes {
            let lowered = names.probes.id(&probe.signature.name.text).map(|id| &parts.probes[id].signature);
            let parent = self.signature(&probe.signature, lowered, Kind::Probe, "probe");
            for ast::Choice { name, meaning, .. } in &probe.choices {
                self.declare(
                    name,
                    Kind::Choice,
                    Some(parent),
                    format!("choice {} {}", name.text, self.written(meaning.span)),
                );
            }
        }
    }

    fn signature(&mut self, written: &ast::Signature, lowered: Option<&Signature>, kind: Kind, keyword: &str) -> usize {
        let text_of = |(position, name): (usize, &Name)| {
            let field = lowered.and_then(|lowered| lowered.fields.get(position));
            let field = field.filter(|field| field.name == name.text && self.lowered.types.contains_key(&name.span));
            let by_type =
                || self.type_at(name.span).map_or_else(|| name.text.clone(), |ty| format!("{}: {ty}", name.text));
            field.map_or_else(by_type, |field| field_text(&self.lowered.parts, field))
        };
        let texts: Vec<_> = written.fields.iter().map(|field| &field.name).enumerate().map(text_of).collect();
        let result = written.result.as_ref().map(|(span, _)| format!(" {}", self.written(*span))).unwrap_or_default();
        let listed: Vec<&str> = texts.iter().map(String::as_str).chain(written.other_fields.map(|_| "..")).collect();
        let fields = if listed.is_empty() { String::new() } else { format!("({})", listed.join(", ")) };
        let parent =
            self.declare(&written.name, kind, None, format!("{keyword} {}{fields}{result}", written.name.text));
        for (field, text) in written.fields.iter().zip(texts) {
            self.declare(&field.name, Kind::Field, Some(parent), text);
        }
        parent
    }

    fn behaviour(&mut self) {
        let file = self.file;
        if let Some(name) = file.machine.as_ref().filter(|name| !name.text.is_empty()) {
            self.declare(name, Kind::Machine, None, format!("machine {}", name.text));
        }
        self.states(&file.body, None);
        self.properties(&file.properties, None);
        for component in &file.components {
            let parent = Some(self.signature(&component.signature, None, Kind::Component, "component"));
            self.values(&component.values, parent);
            self.states(&component.body, parent);
            self.properties(&component.properties, parent);
        }
        for test in &file.tests {
            self.declare(&test.name, Kind::Test, None, format!("test {}", self.written(test.name.span)));
        }
    }

    fn properties(&mut self, properties: &[ast::Property], parent: Option<usize>) {
        for ast::Property { name, kind, condition, premise, within } in properties {
            let claim = premise.as_ref().unwrap_or(condition).span.to(within.as_ref().unwrap_or(condition).span);
            self.declare(
                name,
                Kind::Property,
                parent,
                format!("{} {}: {}", kind.keyword(), name.text, self.written(claim)),
            );
        }
    }

    fn states(&mut self, body: &ast::Body, parent: Option<usize>) {
        for ast::State { kind, name, body, instance } in &body.states {
            let component = instance
                .as_ref()
                .map(|instance| format!(" = {}", self.written(instance.call.span)))
                .unwrap_or_default();
            let state = self.declare(name, Kind::State, parent, format!("{} {}{component}", kind.keyword(), name.text));
            self.states(body, Some(state));
        }
    }

    fn written(&self, span: Span) -> String {
        clipped(self.sources.text(span), LONGEST_DETAIL)
    }

    fn type_at(&self, declaration: Span) -> Option<String> {
        self.lowered.types.get(&declaration).map(|ty| ty.name(&self.lowered.parts).to_string())
    }
}
