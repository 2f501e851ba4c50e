//! What an expression may read where it stands.

use super::Checker;
use crate::diagnostic::{Code, Report};
use crate::typed::{Message, Reads};
use afsmc_grammar::ast::{Name, Span};
use afsmc_runtime::{EventId, Type};

#[derive(Default)]
pub(super) struct Scope {
    pub(super) context: Context,
    /// The events of the `on` around it.
    pub(super) handled: Vec<EventId>,
    /// A name in that `on` was unknown, so any field may be one of its own.
    pub(super) is_doubtful: bool,
    /// What `got` and `did` have shown to be there, and whether a field of each has been read.
    pub(super) known: Vec<(Message, bool)>,
    pub(super) locals: Vec<Local>,
    /// In a top-level `let`, the fields that must be readable wherever it is read.
    pub(super) fields: Vec<(Message, u32)>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Context {
    #[default]
    Ordinary,
    /// An arm of a `decide`, which may read `confidence` and `entropy`.
    Arm,
    /// An `invariant` or a `leadsto`, which may use `was`, `got` and `did`.
    Step,
    /// An `expect`, which may use `did`.
    Expect,
    /// A top-level `let`, which may use whatever the places that read it may.
    Let,
}

#[derive(Clone)]
pub(super) struct Local {
    pub(super) name: Name,
    /// Nothing, if its value had a mistake.
    pub(super) ty: Option<Type>,
    pub(super) reads: Reads,
    pub(super) is_used: bool,
}

impl Scope {
    pub(super) fn of(context: Context) -> Self {
        Self { context, ..Self::default() }
    }
}

impl Checker<'_, '_> {
    /// Checks something in a scope of its own, and gives that scope back as it was left.
    pub(super) fn within<T>(&mut self, scope: Scope, check: impl FnOnce(&mut Self) -> T) -> (T, Scope) {
        let outer = std::mem::replace(&mut self.scope, scope);
        let checked = check(self);
        (checked, std::mem::replace(&mut self.scope, outer))
    }

    /// Gives a name to a value for the rest of the block.
    pub(super) fn bind(&mut self, name: &Name, ty: Option<Type>) {
        self.bind_as(name, ty, Reads::RUN);
    }

    pub(super) fn bind_as(&mut self, name: &Name, ty: Option<Type>, reads: Reads) {
        let shown = ty.as_ref().filter(|_| self.mentions.is_some()).map(|ty| self.type_name(ty));
        if let Some(mentions) = &mut self.mentions {
            mentions.locals.push((name.span, shown));
        }
        self.scope.locals.push(Local { name: name.clone(), ty, reads, is_used: false });
    }

    /// Checks that `was`, `got` and `did` may be used here, if they are among what is read directly or through a `let`.
    pub(super) fn require_step(&mut self, reads: Reads, span: Span, what: &dyn std::fmt::Display) -> Option<()> {
        let places = match self.scope.context {
            Context::Step | Context::Let => return Some(()),
            _ if reads.any_of(Reads::STEP) => "an invariant or a `leadsto`",
            context if reads.any_of(Reads::OPS) && context != Context::Expect => {
                "an invariant, a `leadsto` or an `expect`"
            }
            _ => return Some(()),
        };
        let help = "only these look at the step just taken; elsewhere, keep the fact in a `var`";
        self.mismatch(span, format!("{what} may only be used in {places}"), help)
    }

    /// Checks that a field may be read here, and gives its type.
    pub(super) fn require_field(&mut self, message: Message, position: u32, span: Span) -> Option<Type> {
        let signature = self.machine.signature(message).clone();
        let (name, field) = (&signature.name.text, &signature.fields[position as usize]);
        let (ty, field) = (field.ty()?.clone(), &field.name.text);
        if let Some((_, is_read)) = self.scope.known.iter_mut().rfind(|(known, _)| *known == message) {
            *is_read = true;
            return Some(ty);
        }
        if self.scope.context == Context::Let {
            if !self.scope.fields.contains(&(message, position)) {
                self.scope.fields.push((message, position));
            }
            return Some(ty);
        }
        if self.scope.is_doubtful {
            return None;
        }
        if !self.scope.handled.iter().any(|&event| message == Message::Event(event)) {
            let help = match self.scope.context {
                _ if matches!(message, Message::Op(_)) => format!(
                    "in a property or an `expect`, write `did {name} implies ..` or `did {name} and ..` before it"
                ),
                Context::Step => format!("write `got {name} implies ..` or `got {name} and ..` before it"),
                _ => format!("only a handler `on {name}` can read it; to keep it for later, store it in a `var` there"),
            };
            return self.diagnostics.fail(
                Code::UnknownName,
                span,
                format!("`{name}.{field}` cannot be read here"),
                help,
            );
        }
        for other in self.scope.handled.iter().map(|&other| &self.machine.events[other].signature) {
            let (code, flaw) = match other.fields.iter().find(|theirs| theirs.name.text == *field) {
                Some(theirs) if *theirs.ty()? == ty => continue,
                Some(_) => (Code::TypeMismatch, "gives that field another type"),
                None => (Code::UnknownName, "has no such field"),
            };
            let message = format!("`{name}.{field}` cannot be read here: `{}` {flaw}", other.name.text);
            let help = "a handler of several events reads only what they all have; write one handler for each";
            return self.diagnostics.fail(code, span, message, help);
        }
        Some(ty)
    }
}
