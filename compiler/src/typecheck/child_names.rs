//! Texts that are compared with `active(s)`, and so name a child of `s`.

use super::Checker;
use crate::diagnostic::{Code, quoted_list};
use crate::typed::{Expr, ExprKind, Operation, StateKey, StateName, StateQuery, StateRef};
use afsmc_grammar::ast::{self, Name, Span, StateKind};
use afsmc_runtime::Value;
use afsmc_runtime::table::{self, Comparison};

impl Checker<'_, '_> {
    /// Warns of a text that no `active` on the other side can give, and lets an editor rename the others.
    pub(super) fn check_child_names(&mut self, comparison: Comparison, sides: &[Expr]) {
        for (one, other) in [(&sides[0], &sides[1]), (&sides[1], &sides[0])] {
            let Some(parent) = self.parent_in(one) else { continue };
            let texts = match &other.kind {
                ExprKind::Apply(Operation::List, items) => items,
                _ if comparison == Comparison::Within => continue,
                _ => std::slice::from_ref(other),
            };
            for text in texts {
                if let ExprKind::Leaf(table::Expr::Const(Value::Text(name))) = &text.kind {
                    self.check_child_name(parent, name, text.span);
                }
            }
        }
    }

    /// The state in `active(s)`, also behind a `let`.
    fn parent_in<'e>(&'e self, mut expr: &'e Expr) -> Option<StateKey> {
        loop {
            match &expr.kind {
                ExprKind::State(StateQuery::Active, StateRef { name: StateName::Own(key), .. }) => return Some(*key),
                ExprKind::Value(key) => expr = self.machine.values[*key].as_ref()?.value.as_ref()?,
                _ => return None,
            }
        }
    }

    fn check_child_name(&mut self, parent: StateKey, name: &str, span: Span) {
        let states = &self.input.declarations.states;
        if name.is_empty() || states.is_empty() || self.input.loaded.doubtful_names.contains(name) {
            return;
        }
        // The children of an instance are named as `dock.align`, and its copies as `wheel[2]`.
        let (mut body, mut own, mut prefix) = (states[parent].body, name, String::new());
        if let Some(instance) = states[parent].instance {
            let components = &self.input.declarations.components;
            let Some(component) = self.names.components.id(&instance.call.name.text).and_then(|key| components[key])
            else {
                return;
            };
            (body, prefix) = (&component.body, format!("{}.", states[parent].name.text));
            own = name.strip_prefix(&prefix).unwrap_or_default();
        }
        let is_named = |child: &&ast::State| match own.strip_prefix(&child.name.text) {
            Some(index) if child.instance.as_ref().is_some_and(|instance| instance.copies.is_some()) => {
                index.starts_with('[')
            }
            rest => rest == Some(""),
        };
        let children =
            body.states.iter().filter(|child| !matches!(child.kind, StateKind::History | StateKind::DeepHistory));
        if let Some(child) = children.clone().find(is_named) {
            // Unless it has escapes or brackets, the name is what stands between the quotes.
            if (span.end - span.start) as usize == name.len() + 2 {
                let start = span.start + 1 + prefix.len() as u32;
                let span = Span { start, end: start + child.name.text.len() as u32 };
                self.mention(&Name { text: String::new(), span }, child.name.span);
            }
            return;
        }
        let children: Vec<_> = children.map(|child| format!("{prefix}{}", child.name.text)).collect();
        let (parent, children) = (&states[parent].name.text, children.iter().map(String::as_str));
        let help = match afsmc_grammar::closest(name, children.clone()) {
            _ if self.own().states.get(name).is_some() => format!("`active` names only a child; write `in {name}`"),
            Some(near) => format!("did you mean \"{near}\"?"),
            None => format!("its children are {}", quoted_list(children)),
        };
        self.report(
            Code::UnknownChild,
            span,
            format!("`{parent}` has no child `{name}`, so `active({parent})` is never this"),
            help,
        );
    }
}
