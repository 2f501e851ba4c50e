//! `a.b`, where `a` is a record, an instance, an event, an op or an enum.

use super::Checker;
use crate::typed::{Expr, Message, Operation};
use afsmc_grammar::ast::{self, Name, Span};
use afsmc_runtime::Type;

impl Checker<'_, '_> {
    pub(super) fn member_of(&mut self, owner: &ast::Expr, member: &Name, span: Span) -> Option<Expr> {
        if let ast::ExprKind::Name(name) = &owner.kind
            && self.is_declaration(name, member)
        {
            return self.path(name, member, span);
        }
        if self.is_instance(owner) {
            return self.value_of_instance(owner, member, span);
        }
        let record = self.expr(owner, None)?;
        let (position, ty) = self.field_of(&record.ty, member)?;
        Some(Expr::apply(Operation::Member(position), vec![record], ty, span))
    }

    /// Whether the name before a dot is meant as an event's, an op's or an enum's. A value or a state may have it too.
    fn is_declaration(&mut self, owner: &Name, member: &Name) -> bool {
        let (names, text) = (self.names, owner.text.as_str());
        let messages = names.events.id(text).map(Message::Event).into_iter().chain(names.ops.id(text).map(Message::Op));
        let has_field =
            |&message: &Message| self.machine.signature(message).fields.iter().any(|own| own.name.text == member.text);
        let is_at_hand = |message: &Message| {
            self.scope.known.iter().any(|(known, _)| known == message)
                || self.scope.handled.iter().any(|&event| Message::Event(event) == *message)
        };
        let is_declared = messages.clone().next().is_some() || names.enums.get(text).is_some();
        if let Some(local) = self.scope.locals.iter().rfind(|local| local.name.text == text) {
            return is_declared && !matches!(local.ty, None | Some(Type::Record(_)));
        }
        if messages.clone().filter(has_field).any(|message| is_at_hand(&message)) {
            return true;
        }
        if self.own().instances.contains_key(text) {
            return messages.clone().any(|message| has_field(&message)) && !self.instance_has(text, &member.text);
        }
        self.value_named(text).is_none_or(|value| is_declared && !self.is_record(value.id, owner))
    }

    /// The position and the type of a record's field.
    pub(super) fn field_of(&mut self, whole: &Type, name: &Name) -> Option<(u32, Type)> {
        let &Type::Record(id) = whole else {
            let help = match whole.record() {
                Some(_) => {
                    "pick an item first, as in `xs[0].field`, or go through them with `any`, `all`, `count` or `sum`"
                }
                None => "only a record has fields; a function comes before its argument, as in `len(x)`",
            };
            return self.mismatch(name.span, format!("{} has no field `{}`", self.describe(whole), name.text), help);
        };
        let record = self.machine.records[id].clone();
        let position =
            self.member((&record.name.text, "field"), name, record.fields.iter().map(|field| &field.name))?;
        Some((position as u32, record.fields[position].ty()?.clone()))
    }
}
