//! What an expression may read where it stands, and what it does read.

use super::Lowering;
use afsmc_grammar::ast::{Name, Span};
use afsmc_runtime::table::Expr;
use afsmc_runtime::{EventId, LocalId, Type};
use std::ops::BitOr;

#[derive(Default)]
pub(super) struct Scope {
    pub(super) place: Place,
    /// The events of the `on` around it.
    pub(super) handled: Vec<EventId>,
    /// A name in that `on` was unknown, so any field may be one of its own.
    pub(super) is_doubtful: bool,
    /// The events that `got` has shown to be there, and whether a field of each has been read.
    pub(super) got: Vec<(EventId, bool)>,
    pub(super) locals: Vec<Local>,
    /// In a top-level `let`, the fields that must be readable wherever it is read.
    pub(super) needs: Vec<(EventId, u32)>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Place {
    #[default]
    Ordinary,
    /// An arm, which may read `confidence` and `entropy`.
    Arm,
    /// An invariant, which may use `was` and `got`.
    Invariant,
    /// A top-level `let`, which may use whatever the places that read it may.
    Let,
}

pub(super) struct Local {
    pub(super) name: Name,
    /// Nothing, if its value had a mistake.
    pub(super) meaning: Option<(LocalId, Type)>,
    pub(super) is_used: bool,
}

/// The kinds of thing that an expression reads.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Reads(u8);

impl Reads {
    /// The context and the time, which have a value before the start too.
    pub(super) const CONTEXT: Self = Self(1);
    /// Active states, fields, answers and a block's own values.
    pub(super) const RUN: Self = Self(2);
    /// `was` and `got`.
    pub(super) const STEP: Self = Self(4);

    pub(super) fn by(expr: &Expr) -> Self {
        match expr {
            Expr::Var(_) | Expr::Now => Self::CONTEXT,
            Expr::Local(_) | Expr::Field(..) | Expr::Confidence | Expr::Entropy | Expr::In(_) | Expr::Active(_) => {
                Self::RUN
            }
            Expr::Was(_) | Expr::Got(_) => Self::STEP,
            _ => Self::default(),
        }
    }

    pub(super) fn any_of(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

impl BitOr for Reads {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Lowering<'_> {
    /// Lowers something in a scope of its own, and gives that scope back as it was left.
    pub(super) fn within<T>(&mut self, scope: Scope, lower: impl FnOnce(&mut Self) -> T) -> (T, Scope) {
        let outer = std::mem::replace(&mut self.scope, scope);
        let lowered = lower(self);
        (lowered, std::mem::replace(&mut self.scope, outer))
    }

    /// Checks that `was` and `got` may be used here, directly or through a `let`.
    pub(super) fn require_step(&mut self, span: Span, what: &str) -> Option<()> {
        if matches!(self.scope.place, Place::Invariant | Place::Let) {
            return Some(());
        }
        let help = "only an `invariant` looks at the step just taken; elsewhere, keep the fact in a `var`";
        self.mismatch(span, format!("{what} may only be used in an invariant"), help)
    }

    /// Checks that a field may be read here, and gives its type.
    pub(super) fn require_field(&mut self, event: EventId, field: u32, span: Span) -> Option<Type> {
        let declared = self.parts.events[event].signature.fields[field as usize].clone();
        if let Some((_, is_read)) = self.scope.got.iter_mut().rfind(|(got, _)| *got == event) {
            *is_read = true;
            return Some(declared.ty);
        }
        if self.scope.place == Place::Let {
            if !self.scope.needs.contains(&(event, field)) {
                self.scope.needs.push((event, field));
            }
            return Some(declared.ty);
        }
        if self.scope.is_doubtful {
            return None;
        }
        let (name, field) = (self.event_name(event).to_owned(), &declared.name);
        if !self.scope.handled.contains(&event) {
            let help = match self.scope.place {
                Place::Invariant => format!("write `got {name} implies ..` or `got {name} and ..` before it"),
                _ => format!("only a handler `on {name}` can read it; to keep it for later, store it in a `var` there"),
            };
            self.report(crate::Code::UnknownName, span, format!("`{name}.{field}` cannot be read here"), help);
            return None;
        }
        self.scope.handled.clone().into_iter().try_fold(declared.ty.clone(), |ty, other| {
            let signature = &self.parts.events[other].signature;
            let theirs = signature.fields.iter().find(|theirs| theirs.name == *field);
            if let Some(both) = theirs.and_then(|theirs| super::coerce::hull(&ty, &theirs.ty)) {
                return Some(both);
            }
            let (code, flaw) = match theirs {
                None => (crate::Code::UnknownName, "has no such field"),
                Some(_) => (crate::Code::TypeMismatch, "gives that field another type"),
            };
            let message = format!("`{name}.{field}` cannot be read here: `{}` {flaw}", signature.name);
            self.report(
                code,
                span,
                message,
                "a handler of several events reads only what they all have; write one handler for each",
            );
            None
        })
    }
}
