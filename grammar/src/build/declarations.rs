//! Builds a file, and the declarations that stand at its top level.

use super::{Builder, Node, by_keyword};
use crate::ast::*;
use crate::explain::Context;
use crate::parser::Rule;

impl<'a> Builder<'a> {
    pub(crate) fn file(&mut self, node: Node<'a>) -> File {
        let mut file = File::default();
        file.body = self.body(node, Context::File, &mut file);
        file.allows = std::mem::take(&mut self.allows);
        file
    }

    pub(super) fn declaration(&mut self, node: Node<'a>, file: &mut File) {
        match node.rule() {
            Rule::machine => self.once(&mut file.machine, self.name_in(node), node),
            Rule::import => file.imports.push(match node.child(Rule::kw_std) {
                Some(std) => Import::Std(self.span(std)),
                None => Import::File(self.string_in(node)),
            }),
            Rule::enumeration => {
                let mut variants = self.names_in(node);
                file.enums.push(Enum { name: variants.remove(0), variants });
            }
            Rule::value => file.values.push(Value {
                kind: by_keyword(
                    node,
                    [(Rule::kw_param, ValueKind::Param), (Rule::kw_var, ValueKind::Var)],
                    ValueKind::Let,
                ),
                is_public: node.has(Rule::kw_pub),
                name: self.name_in(node),
                ty: self.type_in(node),
                value: self.expr_in(node),
                signature: None,
            }),
            Rule::definition => {
                let signature = self.signatures_in(node).pop().unwrap_or_default();
                let (name, value) = (signature.name.clone(), self.expr_in(node));
                let (kind, signature) = (ValueKind::Function, Some(Box::new(signature)));
                file.values.push(Value { kind, is_public: false, name, ty: None, value, signature });
            }
            Rule::record => file.records.push(self.signature(node)),
            Rule::component => self.component(node, file),
            Rule::renamed => {
                let mut names = node.all(Rule::stored_name).map(|name| self.name(name));
                file.renames.extend(names.next().zip(names.next()));
            }
            Rule::event => {
                let is_internal = node.has(Rule::kw_internal);
                file.events
                    .extend(self.signatures_in(node).into_iter().map(|signature| Event { signature, is_internal }));
            }
            Rule::op => file.ops.extend(self.signatures_in(node)),
            Rule::probe => file.probes.push(self.probe(node)),
            Rule::property => file.properties.push(Property {
                kind: by_keyword(
                    node,
                    [(Rule::kw_invariant, PropertyKind::Invariant), (Rule::kw_reachable, PropertyKind::Reachable)],
                    PropertyKind::Recoverable,
                ),
                name: self.name_in(node),
                condition: self.expr_in(node),
                premise: None,
                within: None,
            }),
            Rule::leadsto => file.properties.push(Property {
                kind: PropertyKind::LeadsTo,
                name: self.name_in(node),
                premise: Some(self.expr_in(node)),
                condition: self.expr_in(node.child(Rule::consequence).unwrap_or(node)),
                within: node.child(Rule::deadline).map(|deadline| self.expr_in(deadline)),
            }),
            _ => file.tests.push(Test { name: self.string_in(node), lines: self.test_block_in(node) }),
        }
    }

    fn component(&mut self, node: Node<'a>, file: &mut File) {
        let (values, properties) = (file.values.len(), file.properties.len());
        let body = node
            .child(Rule::body)
            .and_then(|body| self.nested(node, |builder| builder.body(body, Context::Component, file)));
        file.components.push(Component {
            span: self.span(node),
            signature: self.signatures_in(node).pop().unwrap_or_default(),
            values: file.values.split_off(values),
            properties: file.properties.split_off(properties),
            body: body.unwrap_or_default(),
        });
    }

    /// Only an event's may end with `..`, and only an op's, a probe's or a function's with a type.
    fn signatures_in(&mut self, node: Node<'a>) -> Vec<Signature> {
        let signatures: Vec<_> = node.all(Rule::signature).map(|signature| self.signature(signature)).collect();
        for signature in &signatures {
            if let Some(span) = signature.other_fields.filter(|_| node.rule() != Rule::event) {
                self.error(span, "only a record or an event can have further fields", "remove the `..`");
            }
            if let Some(&(span, _)) = signature.result.as_ref().filter(|_| node.rule() == Rule::component) {
                self.error(
                    span,
                    "a component gives nothing back",
                    "remove this; it speaks by `raise`, and by reaching a `final`",
                );
            }
        }
        signatures
    }

    fn signature(&mut self, node: Node<'a>) -> Signature {
        Signature {
            name: self.name_in(node),
            fields: node.all(Rule::field).map(|field| self.field(field)).collect(),
            other_fields: node.child(Rule::other_fields).map(|dots| self.span(dots)),
            result: node.child(Rule::result).and_then(|result| Some((self.span(result), self.type_in(result)?))),
        }
    }

    fn field(&mut self, node: Node<'a>) -> Field {
        let default = node.child(Rule::expr).map(|default| self.expr(default));
        Field { name: self.name_in(node), ty: self.type_in(node).unwrap_or(Type::Error), default }
    }

    pub(super) fn type_in(&mut self, node: Node<'a>) -> Option<Type> {
        let node = node.child(Rule::ty)?;
        if let Some(list) = node.child(Rule::list_ty) {
            let item = self.nested(list, |builder| builder.type_in(list)).flatten();
            return Some(item.map_or(Type::Error, |item| Type::List(Box::new(item))));
        }
        let mut bounds: Vec<Expr> = node.all(Rule::bound).map(|bound| self.expr(bound)).collect();
        Some(match (bounds.pop()?, bounds.pop()) {
            (max, Some(min)) => Type::Range(Box::new(min), Box::new(max)),
            (Expr { kind: ExprKind::Name(name), .. }, None) => Type::Named(name),
            (other, None) => {
                let help = "a type is `bool`, `int`, `float`, `duration`, `text`, an enum, a record, `list<T>` or a range such as `0..=9`";
                self.error(other.span, "this is a value, where a type belongs", help);
                Type::Error
            }
        })
    }

    fn probe(&mut self, node: Node<'a>) -> Probe {
        let mut probe = Probe { signature: self.signatures_in(node).pop().unwrap_or_default(), ..Probe::default() };
        let is_whole = self.each_line(node, Context::Probe, |builder, line| {
            let slot = match line.rule() {
                Rule::ask => &mut probe.ask,
                Rule::max_tokens => &mut probe.max_tokens,
                Rule::temperature => &mut probe.temperature,
                Rule::choice => return probe.choices.extend(builder.choice(line)),
                Rule::examples => return probe.example_files.push(builder.example_file(line)),
                Rule::model => return builder.once(&mut probe.role, builder.name_in(line), line),
                Rule::sample => return probe.sample = true,
                _ => return probe.in_conversation = true,
            };
            let value = builder.expr_in(line);
            builder.once(slot, value, line);
        });
        Probe { is_damaged: !is_whole, ..probe }
    }

    fn example_file(&mut self, node: Node<'a>) -> ExampleFile {
        let label = node.child(Rule::label_column).map(|column| match column.child(Rule::word) {
            Some(word) => self.name(word),
            None => self.string_in(column),
        });
        ExampleFile { path: self.string_in(node), label }
    }

    fn choice(&mut self, node: Node<'a>) -> Option<Choice> {
        Some(Choice {
            name: self.name(node.child(Rule::word)?),
            meaning: self.text_literal(node.child(Rule::text)?),
            like: node.child(Rule::list).map(|list| self.exprs_in(list)).unwrap_or_default(),
        })
    }
}
