//! Notes what each name was taken for, when an editor asks.

use super::Lowering;
use super::scope::Place;
use afsmc_grammar::CURSOR;
use afsmc_grammar::ast::{Call, ExprKind, Name, Span};
use afsmc_runtime::{EnumId, EventId, StateId, Type};

#[derive(Default)]
pub(super) struct Mentions {
    pub(super) names: Vec<(Span, Sought)>,
    /// Each local's declaration, and its type unless that had a mistake.
    pub(super) locals: Vec<(Span, Option<Type>)>,
    pub(super) cursor: Option<Wanted>,
    /// The call whose argument the cursor begins, by the span of its name.
    pub(super) call_at_cursor: Option<Span>,
}

/// Where a name was looked for.
#[derive(Clone, Copy)]
pub(super) enum Sought {
    /// A state inside this one, or any.
    State(Option<StateId>),
    Event,
    Input,
    Op,
    Probe,
    Type,
    Value,
    Var,
    Param,
    Warning,
    /// A field of what the name at this place refers to.
    Field(Span),
    /// A choice of the probe that is declared at this place.
    Choice(Span),
    Variant(EnumId),
    /// What is declared at this place.
    Declared(Span),
}

/// What would have been looked for at the cursor.
pub(super) enum Wanted {
    Name(Sought),
    Operand { place: Place, locals: Vec<Span>, events: Vec<EventId>, hint: Option<Type> },
}

impl Lowering<'_> {
    /// Notes where a name is looked for. Of two notes on one name, the first counts.
    pub(super) fn mention(&mut self, name: &Name, sought: Sought) {
        let Some(mentions) = &mut self.mentions else { return };
        mentions.names.push((name.span, sought));
        if name.text.ends_with(CURSOR) {
            mentions.cursor.get_or_insert(Wanted::Name(sought));
        }
    }

    pub(super) fn mention_local(&mut self, name: &Name, ty: Option<&Type>) {
        if let Some(mentions) = &mut self.mentions {
            mentions.locals.push((name.span, ty.cloned()));
        }
    }

    /// Notes what is in scope, if this name of a value is at the cursor.
    pub(super) fn mention_operand(&mut self, name: &Name, hint: Option<&Type>) {
        if let Some(mentions) = self.mentions.as_mut().filter(|_| name.text.ends_with(CURSOR)) {
            let scope = &self.scope;
            let events = scope.handled.iter().copied().chain(scope.got.iter().map(|&(event, _)| event));
            mentions.cursor.get_or_insert(Wanted::Operand {
                place: scope.place,
                locals: scope.locals.iter().rev().map(|local| local.name.span).collect(),
                events: events.collect(),
                hint: hint.cloned(),
            });
        }
    }

    /// Notes the names of a call's arguments.
    pub(super) fn mention_labels(&mut self, call: &Call) {
        let Some(mentions) = &mut self.mentions else { return };
        for (label, argument) in &call.args {
            match (label, &argument.kind) {
                (Some(label), _) => mentions.names.push((label.span, Sought::Field(call.name.span))),
                (None, ExprKind::Name(name)) if name.text.ends_with(CURSOR) => {
                    mentions.call_at_cursor = Some(call.name.span);
                }
                (None, _) => {}
            }
        }
    }

    /// Notes the cursor among the arguments of a call that is too unfinished to be lowered.
    pub(super) fn mention_operands(&mut self, call: &Call) {
        for (_, argument) in &call.args {
            if self.mentions.is_some() && self.sources.text(argument.span).contains(CURSOR) {
                self.expr(argument, None);
            }
        }
    }
}
