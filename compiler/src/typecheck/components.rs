//! Components, their instances, and the names that lead into those.
//!
//! A component is checked once, with its parameters as values that are not known yet.

use super::Checker;
use super::lookup::Usage;
use crate::diagnostic::{Code, Report};
use crate::typed::{
    Expr, ExprKind, Field, Instance, Module, ModuleKey, Reads, Segment, Signature, StateName, StateRef,
};
use afsmc_grammar::ast::{self, Name, Span, ValueKind};
use afsmc_runtime::Type;

impl Checker<'_, '_> {
    pub(super) fn define_modules(&mut self) {
        let declarations = self.input.declarations;
        for (key, component) in declarations.components.entries() {
            let properties = component.map_or(&self.input.loaded.file.properties, |component| &component.properties);
            let properties =
                self.inside(key, |checker| properties.iter().filter_map(|own| checker.property(own)).collect());
            let (span, root) =
                (component.map(|component| component.span).unwrap_or_default(), self.names.modules[key].root);
            self.machine.modules.push(Module { span, root, values: Vec::new(), properties });
        }
        declarations.values.entries().for_each(|(key, value)| self.machine.modules[value.module].values.push(key));
    }

    /// Its index stays in scope, for the braces after it.
    pub(super) fn instance(&mut self, written: &ast::Instance) -> Option<Box<Instance>> {
        let copies = written.copies.as_ref().map(|(index, domain)| {
            let range = match &domain.end {
                Some(end) => self.range_of(&domain.first, end),
                None => self.mismatch(
                    domain.first.span,
                    "an instance's index needs a range",
                    "write one such as `0..4` or `1..=3`",
                ),
            };
            self.bind_as(index, Some(Type::INT), Reads::NOTHING);
            Some((index.span, range?))
        });
        let component =
            self.find(&self.names.components, ("component", "(..) { .. }"), &written.call.name, Usage::Counts);
        let args = self.arguments(&written.call, component.and_then(|component| self.parameters(component)))?;
        if let Some(odd) = args.values.iter().flatten().find(|arg| arg.reads != Reads::NOTHING) {
            let help =
                "it may use literals, `param`s and the index; a component can read the machine's `var`s by itself";
            return self.mismatch(odd.span, "a component's argument must be constant", help);
        }
        let copies = if let Some(copies) = copies { Some(copies?) } else { None };
        Some(Box::new(Instance {
            component: component?,
            args,
            size: (written.span.end - written.span.start) as usize,
            copies,
        }))
    }

    fn parameters(&self, component: ModuleKey) -> Option<Signature> {
        let (written, own) =
            (&self.input.declarations.components[component]?.signature, &self.names.modules[component]);
        let field = |field: &ast::Field| {
            let value = own.values.id(&field.name.text).and_then(|key| self.machine.values[key].as_ref());
            Field::outline(field.name.clone(), value.map(|value| value.ty.clone()), field.default.is_some())
        };
        Some(Signature::new(written.name.clone(), written.fields.iter().map(field)))
    }

    /// Whether an expression names an instance. It reports nothing.
    pub(super) fn is_instance(&self, expr: &ast::Expr) -> bool {
        let is_shadowed = match &expr.kind {
            ast::ExprKind::Name(name) => self
                .scope
                .locals
                .iter()
                .any(|local| local.name.text == name.text && matches!(local.ty, Some(Type::Record(_)))),
            _ => false,
        };
        !is_shadowed && self.component_of(expr).is_some()
    }

    /// The component of an instance, which may be unknown.
    fn component_of(&self, expr: &ast::Expr) -> Option<Option<ModuleKey>> {
        let (module, name) = match &expr.kind {
            ast::ExprKind::Index(named, _) => return self.component_of(named),
            ast::ExprKind::Name(name) => (self.own(), name),
            ast::ExprKind::Member(owner, name) => match self.component_of(owner)? {
                Some(outer) => (&self.names.modules[outer], name),
                None => return Some(None),
            },
            _ => return None,
        };
        Some(module.instances.get(name.text.as_str())?.component)
    }

    pub(super) fn instance_has(&self, instance: &str, name: &str) -> bool {
        let inner =
            self.own().instances.get(instance).and_then(|own| own.component).map(|key| &self.names.modules[key]);
        inner.is_some_and(|inner| inner.values.get(name).is_some() || inner.states.get(name).is_some())
    }

    /// An instance that has a state or a value of this name, as it is written.
    pub(super) fn instance_with(&self, name: &str) -> Option<String> {
        let all = self.own().instances.iter().filter(|(instance, _)| self.instance_has(instance, name));
        all.map(|(name, instance)| format!("{name}{}", if instance.has_index { "[..]" } else { "" })).min()
    }

    pub(super) fn value_of_instance(&mut self, owner: &ast::Expr, name: &Name, span: Span) -> Option<Expr> {
        let (mut path, component) = self.enter(owner)?;
        let (inner, declared) = (&self.names.modules[component], &self.input.declarations.values);
        self.offer(name, |_| inner.values.spans(|key| declared[key].kind != ValueKind::Function));
        let Some(entry) = inner.values.get(&name.text) else {
            if inner.states.get(&name.text).is_some() {
                let help = format!("test it with `in {}`", self.input.sources.text(span));
                return self.mismatch(name.span, format!("`{}` is a state, not a value", name.text), help);
            }
            return self.unknown_member(&inner.name.text, "value", name, inner.values.sorted().into_iter());
        };
        entry.is_used.set(true);
        self.mention(name, entry.span);
        let value = self.read_value(entry.id, name)?;
        let reads = value.reads | Reads::of(path.iter().flat_map(|segment| &segment.index));
        path.push(Segment { name: name.text.clone(), index: None });
        Some(Expr { kind: ExprKind::Path(path), ty: value.ty, span, reads })
    }

    /// A state, or the whole of the machine or the component by its name.
    pub(super) fn queried_state(&mut self, path: &ast::Expr) -> Option<StateRef> {
        let own = self.own();
        match &path.kind {
            ast::ExprKind::Name(name) if name.text == own.name.text && own.states.get(&name.text).is_none() => {
                self.mention(name, own.name.span);
                Some(StateRef { name: StateName::Own(own.root), span: path.span })
            }
            _ => self.state(path),
        }
    }

    pub(super) fn state(&mut self, path: &ast::Expr) -> Option<StateRef> {
        let name = match &path.kind {
            ast::ExprKind::Name(name)
                if !self.own().instances.get(name.text.as_str()).is_some_and(|own| own.has_index) =>
            {
                StateName::Own(self.find(&self.own().states, ("state", ""), name, Usage::Counts)?)
            }
            _ => StateName::Path(self.segments(path)?.0),
        };
        Some(StateRef { name, span: path.span })
    }

    /// The way into an instance, and its component.
    fn enter(&mut self, instance: &ast::Expr) -> Option<(Vec<Segment>, ModuleKey)> {
        let (path, found) = self.segments(instance)?;
        let Some(found) = found else {
            let message = format!("`{}` is no instance of a component, so no name lies inside it", path.last()?.name);
            return self.mismatch(instance.span, message, "no two states share a name, so write the inner one alone");
        };
        Some((path, found.component?))
    }

    /// The way to a state, and what it is an instance of.
    fn segments(&mut self, path: &ast::Expr) -> Option<(Vec<Segment>, Option<crate::resolve::Instance>)> {
        let (named, index) =
            if let ast::ExprKind::Index(named, index) = &path.kind { (&**named, Some(index)) } else { (path, None) };
        let (mut segments, module, name) = match &named.kind {
            ast::ExprKind::Name(name) => {
                self.find(&self.own().states, ("state", ""), name, Usage::Counts)?;
                (Vec::new(), self.own(), name)
            }
            ast::ExprKind::Member(owner, name) => {
                let (segments, component) = self.enter(owner)?;
                let inner = &self.names.modules[component];
                self.offer(name, |_| inner.states.spans(|_| true));
                let Some(entry) = inner.states.get(&name.text) else {
                    return self.unknown_member(&inner.name.text, "state", name, inner.states.sorted().into_iter());
                };
                self.mention(name, entry.span);
                (segments, inner, name)
            }
            ast::ExprKind::Error => return None,
            _ => {
                return self.diagnostics.fail(
                    Code::Syntax,
                    path.span,
                    "this is no state's name",
                    "write one such as `idle`, `dock.align` or `wheel[2].lost`",
                );
            }
        };
        let (instance, text) = (module.instances.get(name.text.as_str()).copied(), &name.text);
        let index = match (index, instance.is_some_and(|instance| instance.has_index)) {
            (Some(index), true) => Some(self.expect(index, &Type::INT, &"an index")?),
            (None, false) => None,
            (Some(index), false) => {
                return self.mismatch(index.span, format!("there is only one `{text}`"), "remove the index");
            }
            (None, true) => {
                let help = format!("say which, as in `{text}[0]`; `any` and `all` go through them");
                return self.mismatch(name.span, format!("there are several `{text}`"), help);
            }
        };
        segments.push(Segment { name: text.clone(), index });
        Some((segments, instance))
    }

    /// Lets an editor follow the new name of a `renamed`. Lowering checks it, since only that knows the instances.
    pub(super) fn mention_renamed(&mut self, new: &Name) {
        let (names, own, text) = (self.names, self.own(), new.text.as_str());
        let spans = [
            own.states.get(text).map(|entry| entry.span),
            own.values.get(text).map(|entry| entry.span),
            names.events.get(text).map(|entry| entry.span),
            names.ops.get(text).map(|entry| entry.span),
        ];
        spans.into_iter().flatten().take(1).for_each(|declared| self.mention(new, declared));
    }
}
