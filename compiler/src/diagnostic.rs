//! A finding, as data. `render` draws it.

use afsmc_grammar::SyntaxError;
use afsmc_grammar::ast::Span;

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
    pub witness: Option<Vec<String>>,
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
    ($($(#[$doc:meta])* $code:ident = $name:literal, $severity:ident;)*) => {
        /// The kinds of finding.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Code {
            $($(#[$doc])* $code,)*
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
    /// The text is not written as the language has it.
    Syntax = "syntax", Error;
    /// A name stands for nothing here.
    UnknownName = "unknown-name", Error;
    /// A name is declared twice.
    DuplicateName = "duplicate-name", Error;
    /// Something is of the wrong kind for its place.
    TypeMismatch = "type-mismatch", Error;
    /// A `decide` has no `else`.
    MissingElse = "missing-else", Error;
    /// A threshold or a temperature is not a constant in its range.
    BadThreshold = "bad-threshold", Error;
    /// Something is past a stated limit.
    Limit = "limit", Error;
    /// Some run breaks an invariant.
    InvariantViolated = "invariant-violated", Error;
    /// Some run stores a value outside its range, divides by zero or uses a bad index.
    OutOfRange = "out-of-range", Error;
    /// Some step never settles.
    EndlessStep = "endless-step", Error;
    /// No run makes a `reachable` property hold.
    NotReachable = "not-reachable", Error;
    /// After some run, a `recoverable` property can never hold again.
    NotRecoverable = "not-recoverable", Error;
    /// Something could be neither proved nor refuted.
    Unproved = "unproved", Error;
    /// A test failed.
    TestFailed = "test-failed", Error;
    /// Something is declared, and nothing uses it.
    Unused = "unused", Warning;
    /// A probe has examples, but none for one of its choices.
    NoExample = "no-example", Warning;
    /// No run enters a state.
    UnreachableState = "unreachable-state", Warning;
    /// No run takes a handler.
    DeadTransition = "dead-transition", Warning;
    /// A run can come to where it is not finished, yet nothing can be handled.
    DeadEnd = "dead-end", Warning;
    /// Answers alone can keep the machine asking for ever.
    ProbeLoop = "probe-loop", Warning;
    /// An event is refused only because a model has not answered yet.
    DroppedInput = "dropped-input", Warning;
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
    pub(crate) fn new(code: Code, span: Span, message: impl Into<String>, help: impl Into<String>) -> Self {
        let (label, related, notes) = Default::default();
        Self { code, message: message.into(), span, label, related, notes, help: help.into(), witness: None }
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
        crate::render::tame(&brief)
    }

    /// Whether it stops the machine from being run or built.
    pub fn is_error(&self) -> bool {
        self.code.severity() == Severity::Error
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

/// "1 state", "1,200 states".
pub fn counted(count: usize, noun: &str) -> String {
    let digits = count.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    format!("{} {noun}{}", groups.join(","), if count == 1 { "" } else { "s" })
}
