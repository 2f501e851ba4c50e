//! Builds a file, and the declarations that stand at its top level.

use super::{Builder, Pair, by_keyword, child, children, has};
use crate::ast::*;
use crate::explain::Context;
use crate::parser::Rule;

impl<'a> Builder<'a> {
    pub(crate) fn file(&mut self, pair: Pair<'a>) -> File {
        let mut file = File::default();
        file.body = self.body(&pair, &mut file);
        file.allows = std::mem::take(&mut self.allows);
        file
    }

    pub(super) fn declaration(&mut self, pair: &Pair<'a>, file: &mut File) {
        match pair.as_rule() {
            Rule::machine => self.once(&mut file.machine, self.name_in(pair), pair),
            Rule::import => file.imports.push(match child(pair, Rule::kw_std) {
                Some(std) => Import::Std(self.span(&std)),
                None => Import::File(self.string_in(pair)),
            }),
            Rule::enumeration => {
                let mut variants = self.names_in(pair);
                file.enums.push(Enum { name: variants.remove(0), variants });
            }
            Rule::value => file.values.push(Value {
                kind: by_keyword(
                    pair,
                    [(Rule::kw_param, ValueKind::Param), (Rule::kw_var, ValueKind::Var)],
                    ValueKind::Let,
                ),
                is_public: has(pair, Rule::kw_pub),
                name: self.name_in(pair),
                ty: self.type_in(pair),
                value: self.expr_in(pair),
            }),
            Rule::event => {
                let is_internal = has(pair, Rule::kw_internal);
                file.events
                    .extend(self.signatures_in(pair).into_iter().map(|signature| Event { signature, is_internal }));
            }
            Rule::op => file.ops.extend(self.signatures_in(pair)),
            Rule::probe => file.probes.push(self.probe(pair)),
            Rule::property => file.properties.push(Property {
                kind: by_keyword(
                    pair,
                    [(Rule::kw_invariant, PropertyKind::Invariant), (Rule::kw_reachable, PropertyKind::Reachable)],
                    PropertyKind::Recoverable,
                ),
                name: self.name_in(pair),
                condition: self.expr_in(pair),
            }),
            _ => file.tests.push(Test { name: self.string_in(pair), lines: self.test_block_in(pair) }),
        }
    }

    fn signatures_in(&mut self, pair: &Pair<'a>) -> Vec<Signature> {
        let signature = |signature: Pair<'a>| Signature {
            name: self.name_in(&signature),
            fields: children(&signature, Rule::field).map(|field| self.field(&field)).collect(),
        };
        children(pair, Rule::signature).map(signature).collect()
    }

    fn field(&mut self, pair: &Pair<'a>) -> Field {
        let default = child(pair, Rule::expr).map(|default| self.expr(default));
        Field { name: self.name_in(pair), ty: self.type_in(pair).unwrap_or(Type::Error), default }
    }

    pub(super) fn type_in(&mut self, pair: &Pair<'a>) -> Option<Type> {
        let pair = child(pair, Rule::ty)?;
        if let Some(list) = child(&pair, Rule::list_ty) {
            let item = self.nested(&list, |builder| builder.type_in(&list)).flatten();
            return Some(item.map_or(Type::Error, |item| Type::List(Box::new(item))));
        }
        let mut bounds: Vec<Expr> = children(&pair, Rule::bound).map(|bound| self.expr(bound)).collect();
        Some(match (bounds.pop()?, bounds.pop()) {
            (max, Some(min)) => Type::Range(Box::new(min), Box::new(max)),
            (Expr { kind: ExprKind::Name(name), .. }, None) => Type::Named(name),
            (other, None) => {
                let help = "a type is `bool`, `int`, `float`, `duration`, `text`, an enum, `list<T>` or a range such as `0..=9`";
                self.error(other.span, "this is a value, where a type belongs", help);
                Type::Error
            }
        })
    }

    fn probe(&mut self, pair: &Pair<'a>) -> Probe {
        let mut probe = Probe { signature: self.signatures_in(pair).pop().unwrap_or_default(), ..Probe::default() };
        let is_whole = self.each_line(pair, Context::Probe, |builder, line| {
            let slot = match line.as_rule() {
                Rule::ask => &mut probe.ask,
                Rule::max_tokens => &mut probe.max_tokens,
                Rule::temperature => &mut probe.temperature,
                Rule::choice => return probe.choices.extend(builder.choice(&line)),
                Rule::examples => return probe.example_files.push(builder.example_file(&line)),
                Rule::model => return builder.once(&mut probe.role, builder.name_in(&line), &line),
                Rule::sample => return probe.sample = true,
                _ => return probe.in_conversation = true,
            };
            let value = builder.expr_in(&line);
            builder.once(slot, value, &line);
        });
        Probe { is_damaged: !is_whole, ..probe }
    }

    fn example_file(&mut self, pair: &Pair<'a>) -> ExampleFile {
        let label = child(pair, Rule::label_column).map(|column| match child(&column, Rule::word) {
            Some(word) => self.name(&word),
            None => self.string_in(&column),
        });
        ExampleFile { path: self.string_in(pair), label }
    }

    fn choice(&mut self, pair: &Pair<'a>) -> Option<Choice> {
        Some(Choice {
            name: self.name(&child(pair, Rule::word)?),
            meaning: self.text_literal(&child(pair, Rule::text)?),
            like: child(pair, Rule::list).map(|list| self.exprs_in(&list)).unwrap_or_default(),
        })
    }
}
