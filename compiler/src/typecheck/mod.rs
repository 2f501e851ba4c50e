//! The type checker: looks up every use of a name, and turns the syntax tree into the [typed tree](crate::typed).
//!
//! Whatever is wrong is reported where it is met and gives `None`, which its users pass on in
//! silence. So every mistake is found, and none that only follows from another.

mod arguments;
mod builtins;
mod child_names;
mod coerce;
mod components;
mod declarations;
mod expr;
mod functions;
mod handlers;
mod interface;
mod lookup;
mod members;
mod operators;
mod probes;
mod scope;
mod script;
mod statements;
mod states;
mod values;

pub(crate) use script::split_settings;
pub(crate) use values::Override;

use crate::diagnostic::{Code, Diagnostic, Report};
use crate::load::Loaded;
use crate::resolve::{Declarations, Duplicates, Mentions, Module, Names};
use crate::sources::Sources;
use crate::typed::{Machine, ModuleKey, TestLine, ValueKey};
use afsmc_grammar::ast::{self, Name, Span};
use afsmc_runtime::Arena;
use afsmc_runtime::table::Parts;
use scope::Scope;
use values::Status;

/// What the type checker reads.
#[derive(Clone, Copy)]
pub(crate) struct Input<'a> {
    pub(crate) loaded: &'a Loaded,
    pub(crate) sources: &'a Sources,
    pub(crate) declarations: &'a Declarations<'a>,
    pub(crate) names: &'a Names<'a>,
    pub(crate) overrides: &'a [Override],
    /// Values for params that go before the overrides.
    pub(crate) settings: &'a [(&'a Name, &'a ast::Expr)],
}

struct Checker<'a, 'out> {
    input: Input<'a>,
    names: &'a Names<'a>,
    diagnostics: &'out mut Vec<Diagnostic>,
    mentions: Option<&'out mut Mentions>,
    /// What has been checked so far.
    machine: Machine<'a>,
    statuses: Arena<ValueKey, Status>,
    scope: Scope,
    /// The machine or the component whose code is being checked.
    module: ModuleKey,
    /// How many expressions are being checked inside each other, through `let`s too.
    depth: u32,
}

pub(crate) fn check<'a>(
    input: Input<'a>,
    diagnostics: &mut Vec<Diagnostic>,
    mentions: Option<&mut Mentions>,
) -> Machine<'a> {
    let mut checker = Checker::new(input, diagnostics, mentions);
    checker.declare_types();
    checker.define_signatures();
    checker.define_values();
    checker.define_probes();
    checker.define_states();
    let file = &input.loaded.file;
    checker.define_modules();
    file.renames.iter().for_each(|(_, new)| checker.mention_renamed(new));
    checker.machine.tests = file.tests.iter().map(|test| checker.test(test)).collect();
    file.allows.iter().for_each(|allow| checker.allow(&allow.code));
    checker.machine
}

/// Checks lines of a test for a machine that is known only by its table.
pub(crate) fn check_lines(
    parts: &Parts,
    lines: &[ast::TestLine],
    sources: &Sources,
    diagnostics: &mut Vec<Diagnostic>,
) -> Vec<TestLine> {
    let (loaded, declarations, names) = (&Loaded::default(), &Declarations::default(), &Names::of_table(parts));
    let input = Input { loaded, sources, declarations, names, overrides: &[], settings: &[] };
    let mut checker = Checker::new(input, diagnostics, None);
    checker.machine = interface::of_table(parts);
    checker.statuses = checker.machine.values.map(|_| Status::Finished);
    checker.test_lines(lines)
}

impl<'a, 'out> Checker<'a, 'out> {
    fn new(input: Input<'a>, diagnostics: &'out mut Vec<Diagnostic>, mentions: Option<&'out mut Mentions>) -> Self {
        let values = &input.declarations.values;
        let machine = Machine { values: values.map(|_| None), ..Machine::default() };
        let statuses = values.map(|_| Status::Waiting);
        Self {
            input,
            names: input.names,
            diagnostics,
            mentions,
            machine,
            statuses,
            scope: Scope::default(),
            module: ModuleKey::MACHINE,
            depth: 0,
        }
    }

    /// The states and values of the code that is being checked.
    fn own(&self) -> &'a Module<'a> {
        &self.names.modules[self.module]
    }

    fn inside<T>(&mut self, module: ModuleKey, check: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.module, module);
        let checked = check(self);
        self.module = outer;
        checked
    }

    fn report(
        &mut self,
        code: Code,
        span: Span,
        message: impl Into<String>,
        help: impl Into<String>,
    ) -> &mut Diagnostic {
        self.diagnostics.report(code, span, message, help)
    }

    /// Reports a `type-mismatch`, for a caller that has nothing to give.
    fn mismatch<T>(&mut self, span: Span, message: impl Into<String>, help: impl Into<String>) -> Option<T> {
        self.diagnostics.fail(Code::TypeMismatch, span, message, help)
    }

    /// Keeps the first item of each name, and reports the others.
    fn distinct<'i, T>(&mut self, kind: &str, items: &'i [T], name_of: impl Fn(&T) -> &Name) -> Vec<&'i T> {
        Duplicates { sources: self.input.sources, diagnostics: self.diagnostics }.distinct(kind, items, name_of)
    }
}
