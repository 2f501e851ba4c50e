//! Writes out the instances of components, and finds what a name such as `wheel[i].lost` stands for.

use super::Lowerer;
use super::statements::Local;
use crate::diagnostic::{Code, Diagnostic, Report};
use crate::load::MAX_SOURCE_BYTES;
use crate::typed::{self, InstanceKey, Module, ModuleKey, Reads, Segment, StateKey, ValueKey};
use afsmc_grammar::MAX_NESTING;
use afsmc_grammar::ast::{Name, Span};
use afsmc_runtime::table::{Comparison, Expr, State};
use afsmc_runtime::{ExprId, StateId, Type, Value};
use foldhash::HashMap;

pub(super) struct Instance<'a> {
    /// What its names begin with, such as `wheel[2].`.
    pub(super) prefix: String,
    pub(super) module: ModuleKey,
    /// Nothing, for the machine.
    pub(super) site: Option<Site<'a>>,
}

/// Where an instance is declared.
#[derive(Clone, Copy)]
pub(super) struct Site<'a> {
    pub(super) outer: InstanceKey,
    pub(super) index: Option<(Span, i64)>,
    pub(super) args: &'a typed::Arguments,
}

impl Instance<'_> {
    pub(super) const MACHINE: Self = Self { prefix: String::new(), module: ModuleKey::MACHINE, site: None };
}

/// A state of the table, with the declaration that it comes from.
#[derive(Clone, Copy)]
pub(super) struct Placed {
    pub(super) id: StateId,
    pub(super) key: StateKey,
    pub(super) outer: InstanceKey,
    /// The instance that it is.
    pub(super) inner: Option<InstanceKey>,
}

/// What has an index or lies in an instance, by its full name.
#[derive(Default)]
pub(super) struct Paths {
    pub(super) states: HashMap<String, StateId>,
    pub(super) values: HashMap<String, (InstanceKey, ValueKey)>,
    /// The first and the last index.
    indices: HashMap<String, (i64, i64)>,
}

/// Makes an expression of what has this full name, unless nothing has.
type Leaf<'l, 'a> = &'l dyn Fn(&mut Lowerer<'a>, &str) -> Option<ExprId>;

impl<'a> Lowerer<'a> {
    /// Lowers something as code of an instance, where at most an index is in scope.
    pub(super) fn inside<T>(
        &mut self,
        instance: InstanceKey,
        index: Option<(Span, i64)>,
        lower: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let locals = index.into_iter().map(|(name, index)| (name, Local::Index(index))).collect();
        let outer = (self.instance, std::mem::replace(&mut self.locals, locals), std::mem::take(&mut self.handled));
        self.instance = instance;
        let lowered = lower(self);
        (self.instance, self.locals, self.handled) = outer;
        lowered
    }

    pub(super) fn in_each_instance(&mut self, lower: impl Fn(&mut Self, &'a Module)) {
        for instance in self.instances.ids() {
            let module = &self.machine.modules[self.instances[instance].module];
            self.inside(instance, None, |lowerer| lower(lowerer, module));
        }
    }

    pub(super) fn full_name(&self, name: &Name) -> String {
        [&self.instances[self.instance].prefix, name.text.as_str()].concat()
    }

    /// Counts so many bytes as written out, unless they are too many.
    pub(super) fn write_out(&mut self, bytes: usize, span: Span) -> Option<()> {
        let was_within = self.written_out <= MAX_SOURCE_BYTES;
        self.written_out = self.written_out.saturating_add(bytes);
        if was_within && self.written_out > MAX_SOURCE_BYTES {
            let message = format!(
                "written out, the instances, functions and ranges pass the limit of {} MiB",
                MAX_SOURCE_BYTES >> 20
            );
            self.diagnostics.report(
                Code::Limit,
                span,
                message,
                "use fewer of them; `any`, `all`, `count` and `sum` over a list are not written out",
            );
        }
        (self.written_out <= MAX_SOURCE_BYTES).then_some(())
    }

    /// Every state, in the order of the table.
    pub(super) fn declare_states(&mut self) -> Vec<Placed> {
        let mut all = Vec::with_capacity(self.machine.states.len());
        self.declare_state(StateKey::MACHINE, None, &mut all);
        all
    }

    fn declare_state(&mut self, key: StateKey, parent: Option<StateId>, all: &mut Vec<Placed>) -> Option<()> {
        let (state, outer) = (&self.machine.states[key], self.instance);
        let Some(instance) = &state.instance else {
            let id = self.push_state(key, self.full_name(&state.name), parent, key)?;
            all.push(Placed { id, key, outer, inner: None });
            state.children.iter().for_each(|&child| _ = self.declare_state(child, Some(id), all));
            return Some(());
        };
        let module = &self.machine.modules[instance.component];
        let mut around = std::iter::successors(Some(outer), |&inner| Some(self.instances[inner].site?.outer));
        if around.any(|own| self.instances[own].module == instance.component) {
            let message = format!("the component `{}` contains itself", self.machine.states[module.root].name.text);
            return self.diagnostics.fail(
                Code::TypeMismatch,
                instance.args.span,
                message,
                "an instance is written out, so that would never end; for a loop, use an arrow",
            );
        }
        let indices = match &instance.copies {
            Some((name, range)) => self.range(range, *name)?.map(|index| Some((*name, index))).collect(),
            None => vec![None],
        };
        for index in indices {
            let name = self.full_name(&state.name) + &index.map(|(_, index)| format!("[{index}]")).unwrap_or_default();
            // A name takes a few bytes of source at the least, and each gets the prefix.
            let bytes = (module.span.end - module.span.start) as usize + instance.size;
            self.write_out(bytes.saturating_mul(1 + name.len() / 64), instance.args.span)?;
            let (prefix, id) = (format!("{name}."), self.push_state(key, name, parent, module.root)?);
            let site = Some(Site { outer, index, args: &instance.args });
            let inner = self.instances.push(Instance { prefix, module: instance.component, site });
            self.states.insert((inner, module.root), id);
            all.push(Placed { id, key, outer, inner: Some(inner) });
            self.inside(inner, None, |lowerer| {
                lowerer.declare_values();
                lowerer.machine.states[module.root]
                    .children
                    .iter()
                    .for_each(|&child| _ = lowerer.declare_state(child, Some(id), all));
            });
        }
        Some(())
    }

    /// `body` is the state that has its `decide` or `call`.
    fn push_state(&mut self, key: StateKey, name: String, parent: Option<StateId>, body: StateKey) -> Option<StateId> {
        let (state, body) = (&self.machine.states[key], &self.machine.states[body]);
        if self.instance != InstanceKey::MACHINE && self.parts.lineage(parent?).count() > MAX_NESTING {
            let message = format!("written out, the states nest too deep: the limit is {MAX_NESTING} levels");
            return self.diagnostics.fail(
                Code::Limit,
                state.name.span,
                message,
                "put fewer instances inside each other",
            );
        }
        let id = afsmc_runtime::Id::at(self.parts.states.len());
        self.place_state(key, id, &name);
        self.source_map.states.push(state.name.span);
        let request = body.decide.as_ref().map(|decide| &decide.args).or(body.call.as_ref().map(|call| &call.args));
        self.source_map.decides.push(request.map_or(state.name.span, |args| args.span));
        Some(self.parts.states.push(State { name, parent, kind: state.kind, ..State::default() }))
    }

    pub(super) fn place_state(&mut self, key: StateKey, id: StateId, name: &str) {
        self.states.insert((self.instance, key), id);
        if name.contains(['.', '[']) {
            self.paths.states.insert(name.into(), id);
        }
        if let Some((array, index)) = name.strip_suffix(']').and_then(|name| name.rsplit_once('['))
            && let Ok(index) = index.parse()
        {
            self.paths.indices.entry(array.into()).or_insert((index, index)).1 = index;
        }
    }

    /// The full name of a path whose indices are constant.
    pub(super) fn constant_path(&mut self, path: &'a [Segment]) -> Option<String> {
        let mut name = self.instances[self.instance].prefix.clone();
        for (position, segment) in path.iter().enumerate() {
            name = format!("{name}{}{}", if position == 0 { "" } else { "." }, segment.name);
            if let Some(index) = &segment.index {
                name = format!("{name}[{}]", self.constant_index(&name, index)?);
            }
        }
        Some(name)
    }

    fn constant_index(&mut self, array: &str, index: &'a typed::Expr) -> Option<i64> {
        let (number, (first, last)) = (self.constant(index)?.as_whole()?, self.indices(array, index.span)?);
        if !(first..=last).contains(&number) {
            let help = format!("its index goes from {first} to {last}");
            return self.diagnostics.fail(
                Code::UnknownName,
                index.span,
                format!("there is no `{array}[{number}]`"),
                help,
            );
        }
        Some(number)
    }

    fn indices(&mut self, array: &str, span: Span) -> Option<(i64, i64)> {
        self.paths.indices.get(array).copied().or_else(|| self.missing(array, span))
    }

    /// After a mistake an instance may be missing, which is then no further one.
    pub(super) fn missing<T>(&mut self, name: &str, span: Span) -> Option<T> {
        if self.diagnostics.iter().any(Diagnostic::is_error) {
            return None;
        }
        let help = "its range must not be empty, and an instance's range cannot depend on a later instance";
        self.diagnostics.fail(Code::UnknownName, span, format!("there is no `{name}` here"), help)
    }

    /// Reads what a path names. An index that is not constant picks among all that it may name.
    pub(super) fn follow(&mut self, path: &'a [Segment], span: Span, leaf: Leaf<'_, 'a>) -> Option<ExprId> {
        self.follow_from(&self.instances[self.instance].prefix.clone(), path, span, leaf)
    }

    fn follow_from(&mut self, prefix: &str, path: &'a [Segment], span: Span, leaf: Leaf<'_, 'a>) -> Option<ExprId> {
        let Some((segment, rest)) = path.split_first() else { return leaf(self, prefix.trim_end_matches('.')) };
        let name = format!("{prefix}{}", segment.name);
        let Some(index) = &segment.index else { return self.follow_from(&format!("{name}."), rest, span, leaf) };
        if index.reads == Reads::NOTHING {
            let number = self.constant_index(&name, index)?;
            return self.follow_from(&format!("{name}[{number}]."), rest, span, leaf);
        }
        let (first, last) = self.indices(&name, index.span)?;
        let index = self.stored(index, &Type::Whole(first, last), &format_args!("the index of `{name}`"))?;
        let each = (first..=last).map(|number| {
            self.write_out((span.end - span.start) as usize, span)?;
            Some((number, self.follow_from(&format!("{name}[{number}]."), rest, span, leaf)?))
        });
        let mut all = each.collect::<Option<Vec<_>>>()?;
        // The index is checked even if there is only one.
        if let [only] = all[..] {
            all.push(only);
        }
        self.pick(index, &all, span)
    }

    fn pick(&mut self, index: ExprId, among: &[(i64, ExprId)], span: Span) -> Option<ExprId> {
        let (low, high @ &[(middle, first), ..]) = among.split_at(among.len() / 2) else { return None };
        if low.is_empty() {
            return Some(first);
        }
        let middle = self.literal(Value::Whole(middle), Type::INT, span)?;
        let is_low = self.push(Expr::Compare(Comparison::Less, index, middle), Type::Bool, span)?;
        let branch = Expr::If(is_low, self.pick(index, low, span)?, self.pick(index, high, span)?);
        self.push_narrowed(branch, &self.parts.exprs[first].ty.widened(), span)
    }
}
