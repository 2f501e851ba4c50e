//! A finding, as data. `render` draws it.

use afsmc_grammar::SyntaxError;
use afsmc_grammar::ast::Span;
use afsmc_runtime::clipped;
use afsmc_runtime::table::Extent;
use std::sync::Arc;

/// Something wrong with a machine: its place, its cause and a way out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    /// What kind of thing is wrong.
    pub code: Code,
    /// The cause.
    pub message: String,
    /// The place.
    pub span: Span,
    /// What to say at that place, if anything.
    pub label: String,
    /// Other places that bear on it.
    pub related: Vec<(Span, String)>,
    /// Further facts, such as the story of a counterexample.
    pub notes: Vec<String>,
    /// The way out.
    pub help: String,
    /// Input lines that lead to it, for `run --model none`.
    pub witness: Option<Vec<Arc<str>>>,
    /// Lines that can follow those again and again.
    pub repeated: Option<Vec<Arc<str>>>,
    /// The name of the property that it is about.
    pub property: Option<String>,
}

/// Whether a finding stops a machine from being run or built.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// It does.
    Error,
    /// It does not.
    Warning,
}

macro_rules! codes {
    ($($code:ident = $name:literal, $severity:ident;)*) => {
        /// The kinds of finding.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Code {
            $(#[doc = include_str!(concat!("explanations/", $name, ".md"))] $code,)*
        }

        impl Code {
            /// Every code.
            pub const ALL: &[Self] = &[$(Self::$code,)*];

            /// Its name, as `allow` and the output have it.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$code => $name,)*
                }
            }

            /// What it means and how to mend it, as Markdown: one sentence, then why, a bad example and a good one.
            pub fn explanation(self) -> &'static str {
                match self {
                    $(Self::$code => include_str!(concat!("explanations/", $name, ".md")),)*
                }
            }

            /// Whether it is an error or a warning.
            pub fn severity(self) -> Severity {
                match self {
                    $(Self::$code => Severity::$severity,)*
                }
            }
        }
    };
}

codes! {
    Syntax = "syntax", Error;
    UnknownName = "unknown-name", Error;
    DuplicateName = "duplicate-name", Error;
    TypeMismatch = "type-mismatch", Error;
    MissingElse = "missing-else", Error;
    BadThreshold = "bad-threshold", Error;
    Limit = "limit", Error;
    InvariantViolated = "invariant-violated", Error;
    OutOfRange = "out-of-range", Error;
    EndlessStep = "endless-step", Error;
    NotReachable = "not-reachable", Error;
    NotRecoverable = "not-recoverable", Error;
    LeadstoViolated = "leadsto-violated", Error;
    Unproved = "unproved", Error;
    TestFailed = "test-failed", Error;
    Unused = "unused", Warning;
    NoExample = "no-example", Warning;
    ConflictingExamples = "conflicting-examples", Warning;
    UnknownChild = "unknown-child", Warning;
    RegionRestart = "region-restart", Warning;
    UnreachableState = "unreachable-state", Warning;
    DeadTransition = "dead-transition", Warning;
    BlindInvariant = "blind-invariant", Warning;
    VacuousProperty = "vacuous-property", Warning;
    DeadEnd = "dead-end", Warning;
    ProbeLoop = "probe-loop", Warning;
    DroppedInput = "dropped-input", Warning;
}

impl Code {
    /// The code of this name.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|code| code.name() == name)
    }

    /// The first sentence of its explanation.
    pub fn summary(self) -> &'static str {
        self.explanation().lines().next().unwrap_or_default()
    }
}

impl Severity {
    /// Its name in the output.
    pub fn name(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Warning => "warning",
        }
    }
}

impl Diagnostic {
    /// A finding with a cause and a way out, and nothing more.
    pub fn new(code: Code, span: Span, message: impl Into<String>, help: impl Into<String>) -> Self {
        let (label, related, notes) = Default::default();
        Self {
            code,
            message: message.into(),
            span,
            label,
            related,
            notes,
            help: help.into(),
            witness: None,
            repeated: None,
            property: None,
        }
    }

    pub(crate) fn label(&mut self, label: impl Into<String>) -> &mut Self {
        self.label = label.into();
        self
    }

    pub(crate) fn related(&mut self, span: Span, label: impl Into<String>) -> &mut Self {
        self.related.push((span, label.into()));
        self
    }

    /// Its cause, notes and way out in one line, for where there is no source to point into.
    pub fn in_brief(&self) -> String {
        let parts = std::iter::once(&self.message).chain(&self.notes).chain([&self.help]);
        let brief = parts.map(|part| part.trim()).filter(|part| !part.is_empty()).collect::<Vec<_>>().join("; ");
        sanitise(&brief)
    }

    /// Whether it stops the machine from being run or built.
    pub fn is_error(&self) -> bool {
        self.code.severity() == Severity::Error
    }
}

/// How the stages add to their list of findings.
pub(crate) trait Report {
    fn report(
        &mut self,
        code: Code,
        span: Span,
        message: impl Into<String>,
        help: impl Into<String>,
    ) -> &mut Diagnostic;

    /// The same, for a caller that has nothing to give.
    fn fail<T>(&mut self, code: Code, span: Span, message: impl Into<String>, help: impl Into<String>) -> Option<T> {
        self.report(code, span, message, help);
        None
    }

    /// Reports an expression that passes the limits, once for a run of them.
    fn too_large<T>(&mut self, span: Span) -> Option<T>;
}

impl Report for Vec<Diagnostic> {
    fn report(
        &mut self,
        code: Code,
        span: Span,
        message: impl Into<String>,
        help: impl Into<String>,
    ) -> &mut Diagnostic {
        self.push_mut(Diagnostic::new(code, span, message, help))
    }

    fn too_large<T>(&mut self, span: Span) -> Option<T> {
        let (depth, operations) = (Extent::MAX_DEPTH, Extent::MAX_OPERATIONS);
        let message =
            format!("with its `let`s written out, this passes the limit of {depth} levels or {operations} operations");
        let help = "keep a part of it in a `var`, or in a `let` inside the block, so that it is worked out once";
        if self.last().is_none_or(|last| last.message != message) {
            self.report(Code::Limit, span, message, help);
        }
        None
    }
}

impl From<SyntaxError> for Diagnostic {
    fn from(error: SyntaxError) -> Self {
        Self::new(if error.is_limit { Code::Limit } else { Code::Syntax }, error.span, error.message, error.help)
    }
}

/// "`a`, `b` and `c`", with a long list cut short.
pub(crate) fn quoted_list<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    const SHOWN: usize = 8;
    let mut names = names.into_iter();
    let mut shown: Vec<String> = names.by_ref().take(SHOWN).map(|name| format!("`{name}`")).collect();
    shown.extend(Some(names.count()).filter(|&more| more > 0).map(|more| format!("{more} more")));
    match shown.split_last() {
        None => "none".into(),
        Some((only, [])) => only.clone(),
        Some((last, others)) => format!("{} and {last}", others.join(", ")),
    }
}

/// A message that may quote users' text, with each line cut short and nothing that a terminal would obey.
pub(crate) fn sanitise(text: &str) -> String {
    const LONGEST: usize = 400;
    let lines = text.lines().map(|line| clipped(line, LONGEST).replace(char::is_control, "?"));
    lines.collect::<Vec<_>>().join("\n")
}
